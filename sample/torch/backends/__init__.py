from . import cuda, openmp

__all__ = ["cuda", "openmp"]
