"""Finds the ROCm SDK by asking `python -m rocm_sdk`, and tells a build where the SDK's parts are."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import HostError
from rockwheel.formats.wheels.wheel import parse_fields
from rockwheel.system.host import Host

_QUESTIONS = ("path --root", "path --bin", "path --cmake", "version", "targets")
_EXIT_NOT_INSTALLED = 86
# This script runs `python -m rocm_sdk` for every question in one process, since five processes would take
# a third of a rebuild's time. It prints a JSON list: the module's file, and then each answer's last line.
_ASK_SDK = f"""
import contextlib, importlib.util, io, json, runpy, sys
spec = importlib.util.find_spec("rocm_sdk")
if not (spec and spec.origin):
    sys.exit({_EXIT_NOT_INSTALLED})
answers = [spec.origin]
for question in sys.argv[1:]:
    sys.argv[1:] = question.split()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("rocm_sdk", run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise
    answers.append(output.getvalue().strip().rpartition("\\n")[2])
print(json.dumps(answers))
"""


@dataclass(frozen=True)
class Sdk:
    """Describes an installed ROCm SDK: its version, the GPU targets that it supports, and its folders."""

    version: str
    targets: tuple[str, ...]
    root: Path
    bin: Path
    cmake: Path
    site: Path
    """This folder holds `rocm_sdk` and its `_rocm_sdk_*` packages."""

    @property
    def runtime_packages(self) -> tuple[Path, ...]:
        """Return the folders that a user gets with `rocm[libraries]`: all but the development files."""
        packages = sorted(self.site.glob("_rocm_sdk_*"))
        return tuple(path for path in packages if path.is_dir() and "devel" not in path.name)

    @property
    def device_targets(self) -> tuple[str, ...]:
        """Return the targets whose kernels come in a `rocm-sdk-device-gfxN` package. Older SDKs have none."""
        extras: list[str] = []
        for metadata in self.site.glob("rocm-*.dist-info/METADATA"):
            extras += parse_fields(metadata.read_bytes()).get("provides-extra", ())
        return tuple(extra.removeprefix("device-") for extra in extras if extra.startswith("device-gfx"))

    def satisfies(self, requirement: Requirement) -> bool:
        """Return whether this SDK has the version and the device packages that a requirement asks for.

        The requirement is on `rocm`, perhaps with extras, or on one of the `rocm-sdk-*` packages.
        """
        if not requirement.specifier.contains(self.version, prereleases=True):
            return False
        required_parts = [canonicalize_name(requirement.name).removeprefix("rocm-sdk-"), *requirement.extras]
        required_targets = [target for target in self.device_targets if f"device-{target}" in required_parts]
        return all(self._has_device_package(target) for target in required_targets)

    def _has_device_package(self, target: str) -> bool:
        return any(self.site.glob(f"rocm_sdk_device_{target}-*.dist-info"))


def find_sdk(host: Host, pythons: Sequence[Path], site: Path | None = None) -> Sdk:
    """Return the SDK in the folder `site`, or else the SDK of the first of these Pythons that has one."""
    environment = {**host.environment, "PYTHONIOENCODING": "utf-8"}
    if site:
        environment["PYTHONPATH"] = str(site)
    for python in pythons:
        # The first `path` question unpacks the development files, and two of those at once can fail.
        with host.lock(host.cache / "sdk.lock", "the ROCm SDK"):
            result = host.runner.capture([python, "-c", _ASK_SDK, *_QUESTIONS], env=environment)
        if result.code == _EXIT_NOT_INSTALLED:
            continue
        if result.code:
            raise HostError(f"`python -m rocm_sdk` fails in {python}: {result.complaint}", _how_to_get(host))
        return _parse_answers(host, result.text.rpartition("\n")[2])
    raise HostError(
        f"The ROCm SDK is not installed in {site or ' or '.join(map(str, pythons))}.",
        f"{_how_to_get(host)} To try rockwheel without the SDK, use --sample.",
    )


def _parse_answers(host: Host, answers: str) -> Sdk:
    """Return the SDK that the JSON list from `_ASK_SDK` describes."""
    module, root, binaries, cmake, version, targets = json.loads(answers)
    site = Path(module).parents[1]
    try:
        Version(version)  # The version goes into the wheel's name, its requirements and its code.
    except InvalidVersion:
        raise HostError(
            f"The ROCm SDK in {site} gives {version!r}, which is not a valid version.", _how_to_get(host)
        ) from None
    target_names = tuple(re.findall(r"[^\s;,]+", targets))
    return Sdk(version, target_names, Path(root), Path(binaries), Path(cmake), site)


def _how_to_get(host: Host) -> str:
    """Return the advice for a missing or broken SDK. On Linux, pip would install the SDK for Linux."""
    if host.windows:
        return "Run `rockwheel install-rocm --index-url URL` with AMD's index."
    return (
        "Run `rockwheel install-rocm --index-url URL` with AMD's index on a Windows machine, "
        "and name a copy of its site-packages with --sdk-site."
    )


def sdk_environment(sdk: Sdk) -> dict[str, str]:
    """Return the variables by which PyTorch and its extensions find the SDK.

    The paths have forward slashes, since CMake code reads a backslash in them as an escape.
    """
    root = sdk.root.as_posix()
    variables = {"CMAKE_PREFIX_PATH": sdk.cmake.as_posix(), "ROCM_HOME": root, "ROCM_PATH": root}
    is_placeholder = not sdk.root.exists()  # A dry run without an SDK shows a complete one's variables.
    device_libraries = sdk.root / "lib/llvm/amdgcn/bitcode"
    if is_placeholder or device_libraries.exists():
        variables["HIP_DEVICE_LIB_PATH"] = device_libraries.as_posix()
    openblas = sdk.root / "lib/host-math"
    if is_placeholder or openblas.exists():
        variables |= {
            "BLAS": "OpenBLAS",
            "OpenBLAS_HOME": openblas.as_posix(),
            "OpenBLAS_LIB_NAME": "rocm-openblas",
        }
    return variables
