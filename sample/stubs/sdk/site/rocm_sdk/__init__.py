"""Stands in for AMD's rocm_sdk package, with the same interface and no GPU."""

import ctypes
import fnmatch
import importlib
import warnings
from pathlib import Path

from ._dist_info import ALL_LIBRARIES, __version__

__all__ = ["__version__", "find_libraries", "initialize_process"]


def package_folder(part: str) -> Path:
    """Return the folder of the package that holds a part of the SDK, such as `core`."""
    return Path(next(iter(importlib.import_module(f"_rocm_sdk_{part}").__path__)))


def find_libraries(*shortnames: str) -> list[Path]:
    """Return the DLLs with these short names. A library that exists on Linux only is passed over."""
    paths = []
    for name in shortnames:
        if name not in ALL_LIBRARIES:
            raise ModuleNotFoundError(f"The SDK has no library named {name}.")
        library = ALL_LIBRARIES[name]
        if not library.dll_pattern:
            continue
        matches = sorted((package_folder(library.package_name) / "bin").glob(library.dll_pattern))
        if not matches:
            raise FileNotFoundError(f"rocm-sdk-{library.package_name} lacks {library.dll_pattern}.")
        paths.append(matches[0])
    return paths


def initialize_process(
    *, preload_shortnames: list[str] | None = None, check_version: str | None = None, **ignored: object
) -> None:
    """Load the named libraries, and warn if the SDK has another version than the caller expects."""
    for path in find_libraries(*preload_shortnames or ()):
        ctypes.CDLL(str(path))
    if check_version and not fnmatch.fnmatchcase(__version__, check_version):
        warnings.warn(f"Built against ROCm {check_version}, but {__version__} is installed.", stacklevel=2)
