"""The environment that --install names. Its files say all that we need, so its Python is never run."""

import re
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.text import read_text


@dataclass(frozen=True)
class InstallTarget:
    python: Path
    prefix: Path
    version: str

    @property
    def site(self) -> Path:
        return self.prefix / "Lib" / "site-packages"


def find_install_target(text: str) -> InstallTarget:
    """`text` is a python.exe, or the folder of a virtual environment or an installed Python."""
    given = Path(text).expanduser().absolute()
    for python in (
        given,
        Path(f"{given}.exe"),
        given / "python.exe",
        given / "Scripts/python.exe",
    ):
        if python.suffix.lower() == ".exe" and python.is_file():
            prefix = python.parents[python.parent.name.lower() == "scripts"]
            if version := _version(prefix):
                return InstallTarget(python, prefix, version)
    fault = (
        "is not a Windows Python, and only those can use these wheels" if given.exists() else "does not exist"
    )
    raise UsageError(
        f"--install {text} {fault}.",
        f"Give the path of a python.exe, as in --install {Path('.venv/Scripts/python.exe')}.",
    )


def _version(prefix: Path) -> str | None:
    settings = prefix / "pyvenv.cfg"
    text = (
        read_text(settings) if settings.is_file() else " ".join(it.name for it in prefix.glob("python3*.dll"))
    )
    minor = re.search(r"(?m)^version(?:_info)? *= *3\.(\d+)|\bpython3(\d+)t?\.dll", text)
    return f"3.{minor[1] or minor[2]}" if minor else None
