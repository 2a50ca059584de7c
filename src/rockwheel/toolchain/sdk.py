"""Asks `python -m rocm_sdk` about the ROCm SDK."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.system.host import Host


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


def find_sdk(host: Host, pythons: Sequence[Path], site: Path | None = None) -> Sdk:
    """The SDK in the folder `site`, or else that of the first of these Pythons to have one."""
    env = {**host.environment, "PYTHONIOENCODING": "utf-8"}
    if site:
        env["PYTHONPATH"] = str(site)
    for python in pythons:
        located = host.runner.capture([python, "-c", "import rocm_sdk; print(rocm_sdk.__file__)"], env=env)
        if not located.code:
            break
    else:
        raise HostError(
            f"The ROCm SDK is not installed in {site or ' or '.join(map(str, pythons))}.",
            "On Windows, run `rockwheel install-rocm --index-url URL` with AMD's index. "
            "To try rockwheel without the SDK, use --sample.",
        )

    def ask(*arguments: str) -> str:
        done = host.runner.capture([python, "-m", "rocm_sdk", *arguments], env=env)
        if done.code:
            raise HostError(
                f"`python -m rocm_sdk {' '.join(arguments)}` failed: {done.complaint}",
                "Install the whole SDK again with `rockwheel install-rocm`.",
            )
        return done.text.rpartition("\n")[2]

    # The first `path` unpacks the development files, and two at once can fail.
    with host.lock(host.cache / "sdk.lock", "the ROCm SDK"):
        root = Path(ask("path", "--root"))
    return Sdk(
        version=ask("version"),
        targets=tuple(filter(None, re.split(r"[\s;,]+", ask("targets")))),
        root=root,
        bin=Path(ask("path", "--bin")),
        cmake=Path(ask("path", "--cmake")),
        site=Path(located.text.rpartition("\n")[2]).parents[1],
    )


def sdk_environment(sdk: Sdk) -> dict[str, str]:
    """What PyTorch and its extensions read to find the SDK."""
    variables = {"CMAKE_PREFIX_PATH": str(sdk.cmake), "ROCM_HOME": str(sdk.root), "ROCM_PATH": str(sdk.root)}
    bitcode, host_math = sdk.root / "lib/llvm/amdgcn/bitcode", sdk.root / "lib/host-math"
    # An SDK that is not there yet, in a dry run, is taken to be whole.
    if bitcode.exists() or not sdk.root.exists():
        variables["HIP_DEVICE_LIB_PATH"] = str(bitcode)
    if host_math.exists() or not sdk.root.exists():
        variables |= {
            "BLAS": "OpenBLAS",
            "OpenBLAS_HOME": str(host_math),
            "OpenBLAS_LIB_NAME": "rocm-openblas",
        }
    return variables
