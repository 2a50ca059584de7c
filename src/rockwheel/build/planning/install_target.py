"""Finds the environment that --install names. Its files say all that we need, so its Python is never run."""

import re
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.text import read_text

# venv writes `version`, and uv and virtualenv write `version_info`.
_VERSION_SETTING = re.compile(r"^version(?:_info)? *= *3\.(?P<minor>\d+)", re.MULTILINE | re.IGNORECASE)
_VERSIONED_DLL = re.compile(r"\bpython3(?P<minor>\d+)t?\.dll")


@dataclass(frozen=True)
class InstallTarget:
    """Describes a Windows virtual environment or installed Python. `version` is spelled like `3.12`."""

    python: Path
    prefix: Path
    version: str

    @property
    def site(self) -> Path:
        return self.prefix / "Lib" / "site-packages"


def find_install_target(argument: str) -> InstallTarget:
    """Return the environment of a python.exe, or of the folder of a virtual environment or an installed Python."""
    given = Path(argument).expanduser().absolute()
    for python in (given, Path(f"{given}.exe"), given / "python.exe", given / "Scripts/python.exe"):
        if python.suffix.lower() == ".exe" and python.is_file():
            in_scripts_folder = python.parent.name.lower() == "scripts"
            prefix = python.parent.parent if in_scripts_folder else python.parent
            if version := _python_version(prefix):
                return InstallTarget(python, prefix, version)
    fix = f"Give the path of a python.exe, as in --install {Path('.venv/Scripts/python.exe')}."
    if not given.exists():
        raise UsageError(f"--install {argument} does not exist.", fix)
    raise UsageError(
        f"--install {argument} is not a Windows Python, and only those can use these wheels.", fix
    )


def _python_version(prefix: Path) -> str | None:
    """Return the version that a virtual environment's settings give, or else the name of Python's DLL."""
    settings = prefix / "pyvenv.cfg"
    if settings.is_file():
        match = _VERSION_SETTING.search(read_text(settings))
        if match is None:
            raise UsageError(
                f"{settings} does not say which version of Python the environment has.",
                "Add a line such as `version = 3.12.4`, or make the environment again.",
            )
    else:
        match = _VERSIONED_DLL.search(" ".join(dll.name for dll in prefix.glob("python3*.dll")))
    return f"3.{match['minor']}" if match else None
