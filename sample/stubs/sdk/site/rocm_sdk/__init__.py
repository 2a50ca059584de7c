"""A stub for AMD's rocm_sdk package, with the same interface and no GPU."""

import ctypes
import fnmatch
import importlib
import warnings
from pathlib import Path

from ._dist_info import __version__

__all__ = ["__version__", "find_libraries", "initialize_process"]

_LIBRARIES = {
    "amd_comgr": ("core", "amd_comgr*.dll"),
    "amdhip64": ("core", "amdhip64*.dll"),
    "hiprtc": ("core", "hiprtc0*.dll"),
    "rocm-openblas": ("core", "rocm-openblas*.dll"),
    "hipblas": ("libraries", "hipblas.dll"),
    "hipblaslt": ("libraries", "*hipblaslt.dll"),
    "hipfft": ("libraries", "hipfft.dll"),
    "hiprand": ("libraries", "hiprand.dll"),
    "hipsparse": ("libraries", "hipsparse.dll"),
    "hipsolver": ("libraries", "hipsolver.dll"),
    "miopen": ("libraries", "MIOpen.dll"),
    "hipdnn": ("libraries", "hipdnn_backend.dll"),
}
_NOT_ON_WINDOWS = {"hipsparselt"}


def package_folder(part: str) -> Path:
    return Path(next(iter(importlib.import_module(f"_rocm_sdk_{part}").__path__)))


def find_libraries(*shortnames: str) -> list[Path]:
    found = []
    for name in shortnames:
        if name in _NOT_ON_WINDOWS:
            continue
        if name not in _LIBRARIES:
            raise ModuleNotFoundError(f"The SDK has no library named {name}.")
        part, pattern = _LIBRARIES[name]
        path = min((package_folder(part) / "bin").glob(pattern), default=None)
        if path is None:
            raise FileNotFoundError(f"rocm-sdk-{part} lacks {pattern}.")
        found.append(path)
    return found


def initialize_process(
    *, preload_shortnames: list[str] | None = None, check_version: str | None = None, **ignored: object
) -> None:
    for path in find_libraries(*preload_shortnames or ()):
        ctypes.CDLL(str(path))
    if check_version and not fnmatch.fnmatchcase(__version__, check_version):
        warnings.warn(f"Built against ROCm {check_version}, but {__version__} is installed.", stacklevel=2)
