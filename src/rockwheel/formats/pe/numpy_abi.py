"""Tells from a binary's strings whether it was compiled for NumPy 1 alone.

A binary reaches NumPy's C functions through the attribute `_ARRAY_API` of one of NumPy's modules. NumPy 2 moved
those modules from `numpy.core` to `numpy._core`, and refuses a binary that knows only the old place. A binary
that was compiled for NumPy 2 names both places, and works with either version.
"""

from enum import Enum

from rockwheel.formats.pe.image import Image

_DATA_SECTIONS = (".rdata", ".data", ".rodata")
_BLOCK_SIZE = 1 << 20

_API_ATTRIBUTE = b"_ARRAY_API"
_OLD_PACKAGE = b"numpy.core."
_NEW_PACKAGE = b"numpy._core"
_NEW_MODULE = b"numpy._core._multiarray_umath"
_IMPORT_ARRAY_MESSAGE = b"module compiled against ABI version"
_MARKERS = (_API_ATTRIBUTE, _OLD_PACKAGE, _NEW_PACKAGE, _NEW_MODULE, _IMPORT_ARRAY_MESSAGE)


class Numpy1Use(Enum):
    """This says how a binary that knows only NumPy 1 uses it, and so when it fails with NumPy 2."""

    HEADERS = "headers"
    """It was compiled with NumPy's headers. Their `import_array()` fails as the module starts."""
    BINDINGS = "bindings"
    """It uses a library such as pybind11 or rust-numpy, which looks for NumPy when it first meets an array."""


def find_numpy1_use(image: Image) -> Numpy1Use | None:
    """Return how the binary depends on NumPy 1, or None if it works with NumPy 2 or does not use NumPy."""
    markers = _markers_in(image)
    if _API_ATTRIBUTE not in markers or _OLD_PACKAGE not in markers:
        return None
    if _IMPORT_ARRAY_MESSAGE in markers:
        # Cython's messages may mention the new package, so only the module's whole name counts.
        return None if _NEW_MODULE in markers else Numpy1Use.HEADERS
    return None if _NEW_PACKAGE in markers else Numpy1Use.BINDINGS


def _markers_in(image: Image) -> set[bytes]:
    """Return the marker strings that occur in the binary's data."""
    found: set[bytes] = set()
    for section in image.sections:
        if section.name in _DATA_SECTIONS:
            for _, block in section.stored.blocks(_BLOCK_SIZE, overlap=max(map(len, _MARKERS))):
                found.update(marker for marker in _MARKERS if marker in block)
    return found
