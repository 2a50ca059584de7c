"""Keeps the pip index of an output folder. `update.py` is the place to start."""

from rockwheel.release.index.update import write_index

__all__ = ["write_index"]
