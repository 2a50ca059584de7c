from .. import _C


def is_available() -> bool:
    return hasattr(_C, "has_openmp")
