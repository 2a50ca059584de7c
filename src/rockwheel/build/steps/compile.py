"""Runs ninja."""

import time
from collections.abc import Sequence
from pathlib import Path

from rockwheel.build.backend import RunningBackend
from rockwheel.build.cmake_folder import generated_late


def compile_targets(backend: RunningBackend, cmake_dir: Path, targets: Sequence[str], *, stop: bool) -> None:
    """With no targets, all that the backend builds. With `stop`, the backend gets no further."""
    started = time.time_ns()
    if stop:
        backend.build(targets)
    else:
        backend.run_until("compiled")
    if backend.reached in ("configured", "compiled") and generated_late(cmake_dir, started):
        backend.build(targets)
