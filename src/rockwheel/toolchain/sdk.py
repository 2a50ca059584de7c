"""Asks `python -m rocm_sdk` about the ROCm SDK."""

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
_NOT_INSTALLED = 86
# `python -m rocm_sdk` for each question, in one launch: five would take a third of a rebuild.
_ASK = f"""
import contextlib, importlib.util, io, json, runpy, sys
spec = importlib.util.find_spec("rocm_sdk")
answers = [spec and spec.origin or sys.exit({_NOT_INSTALLED})]
for question in sys.argv[1:]:
    sys.argv[1:] = question.split()
    with contextlib.redirect_stdout(io.StringIO()) as said:
        try:
            runpy.run_module("rocm_sdk", run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise
    answers.append(said.getvalue().strip().rpartition(chr(10))[2])
print(json.dumps(answers))
"""


@dataclass(frozen=True)
class Sdk:
    version: str
    targets: tuple[str, ...]
    root: Path
    bin: Path
    cmake: Path
    site: Path
    """The folder that holds `rocm_sdk` and its `_rocm_sdk_*` packages."""

    @property
    def runtime_packages(self) -> tuple[Path, ...]:
        """What `rocm[libraries]` gives to a user: all but the development files."""
        return tuple(
            path
            for path in sorted(self.site.glob("_rocm_sdk_*"))
            if path.is_dir() and "devel" not in path.name
        )

    @property
    def device_targets(self) -> tuple[str, ...]:
        """Those whose kernels come in a package of their own, `rocm-sdk-device-gfxN`. Older SDKs have none."""
        files = self.site.glob("rocm-*.dist-info/METADATA")
        extras = [
            name for file in files for name in parse_fields(file.read_bytes()).get("provides-extra", ())
        ]
        return tuple(name.removeprefix("device-") for name in extras if name.startswith("device-gfx"))

    def satisfies(self, wanted: Requirement) -> bool:
        """Whether this SDK, as installed, meets a requirement on `rocm` or one of its packages."""
        named = [canonicalize_name(wanted.name).removeprefix("rocm-sdk-"), *wanted.extras]
        return wanted.specifier.contains(self.version, prereleases=True) and all(
            any(self.site.glob(f"rocm_sdk_device_{target}-*.dist-info"))
            for target in self.device_targets
            if f"device-{target}" in named
        )


def find_sdk(host: Host, pythons: Sequence[Path], site: Path | None = None) -> Sdk:
    """The SDK in the folder `site`, or else that of the first of these Pythons to have one."""
    env = {**host.environment, "PYTHONIOENCODING": "utf-8"}
    if site:
        env["PYTHONPATH"] = str(site)
    for python in pythons:
        # The first `path` unpacks the development files, and two at once can fail.
        with host.lock(host.cache / "sdk.lock", "the ROCm SDK"):
            done = host.runner.capture([python, "-c", _ASK, *_QUESTIONS], env=env)
        if done.code == _NOT_INSTALLED:
            continue
        if done.code:
            raise HostError(
                f"`python -m rocm_sdk` fails in {python}: {done.complaint}",
                "Install the whole SDK again with `rockwheel install-rocm`.",
            )
        module, root, binaries, cmake, version, targets = json.loads(done.text.rpartition("\n")[2])
        try:
            Version(version)  # it goes into the wheel's name, its requirements and its code
        except InvalidVersion:
            raise HostError(
                f"The ROCm SDK in {Path(module).parents[1]} gives {version!r}, which is not a valid version.",
                "Install it again with `rockwheel install-rocm`.",
            ) from None
        listed = tuple(filter(None, re.split(r"[\s;,]+", targets)))
        return Sdk(version, listed, Path(root), Path(binaries), Path(cmake), Path(module).parents[1])
    raise HostError(
        f"The ROCm SDK is not installed in {site or ' or '.join(map(str, pythons))}.",
        "On Windows, run `rockwheel install-rocm --index-url URL` with AMD's index. "
        "To try rockwheel without the SDK, use --sample.",
    )


def sdk_environment(sdk: Sdk) -> dict[str, str]:
    """What PyTorch and its extensions read to find the SDK."""
    # Forward slashes, since CMake code reads a backslash in these as an escape.
    root = sdk.root.as_posix()
    variables = {"CMAKE_PREFIX_PATH": sdk.cmake.as_posix(), "ROCM_HOME": root, "ROCM_PATH": root}
    bitcode, host_math = sdk.root / "lib/llvm/amdgcn/bitcode", sdk.root / "lib/host-math"
    # An SDK that is not there yet, in a dry run, is taken to be complete.
    if bitcode.exists() or not sdk.root.exists():
        variables["HIP_DEVICE_LIB_PATH"] = bitcode.as_posix()
    if host_math.exists() or not sdk.root.exists():
        variables |= {
            "BLAS": "OpenBLAS",
            "OpenBLAS_HOME": host_math.as_posix(),
            "OpenBLAS_LIB_NAME": "rocm-openblas",
        }
    return variables
