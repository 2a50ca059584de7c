"""What the caller knows about a wheel that the file does not say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rockwheel.core.findings import Allowance


@dataclass(frozen=True)
class Expectations:
    targets: tuple[str, ...] = ()
    """The GPU targets that must have code. Empty only lists what is there."""
    siblings: tuple[Path, ...] = ()
    """Wheels and folders whose files are there at run time."""
    build_dir: Path | None = None
    """scikit-build-core's build folder; it turns on the install-rule check."""
    config_settings: Mapping[str, str] = field(default_factory=dict)
    build_env: Mapping[str, str] = field(default_factory=dict)
    required: tuple[str, ...] | None = None
    """Paths that must ship; a folder ends in `/`. None with a `build_dir`: every DLL and `_rocm_init.py`."""
    staged: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256, in hexadecimal, that the file at each of these paths must have."""
    forbidden: tuple[str, ...] = ()
    allow: Sequence[Allowance] = ()
    explain_dead_imports: Callable[[], str] | None = None
    """Called only if there is a dead import. Text that is not empty replaces the general fix."""
