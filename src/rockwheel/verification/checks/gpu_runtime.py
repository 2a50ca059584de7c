"""The GPU runtime that the binaries import is the one that the wheel's version names."""

import re

from rockwheel.verification.wheel_set import Results, WheelSet

_LABEL = re.compile(r"(?:^|\.)(?:dev)?(?:(rocm)(\d+)|(cu)(\d\d)\d)")
_RUNTIME = re.compile(r"(amdhip64)(?:_(\d+))?\.dll|(cudart)64_(\d\d)\d?\.dll", re.IGNORECASE)
# ROCm 5's DLL has no number. Releases after 7 are not known to have changed it.
_UNNUMBERED, _NEWEST_KNOWN = 5, 7


def check(wheels: WheelSet) -> Results:
    version = wheels.wheel.name.version
    label = _LABEL.search(version.local or "")
    for edge in wheels.graph.edges:
        runtime = _RUNTIME.fullmatch(edge.dll)
        if label and runtime and edge.importer in wheels.wheel.files and not _fits(label, runtime):
            message = f"{edge.importer} imports {edge.dll}, and the wheel's version is {version}."
            fix = (
                "Build it from a clean folder against the SDK that the version names, or correct the version."
            )
            yield wheels.graph.finding(edge, "wrong-runtime", "error", message, fix)


def _fits(label: re.Match[str], runtime: re.Match[str]) -> bool:
    if label[3]:
        return label[4] == runtime[4]
    labelled, linked = int(label[2]), int(runtime[2] or _UNNUMBERED)
    return bool(runtime[1]) and min(labelled, _NEWEST_KNOWN) <= linked <= labelled
