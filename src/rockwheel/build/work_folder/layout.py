"""Names the parts of a job's work folder."""

from dataclasses import dataclass
from pathlib import Path

from rockwheel.system.host import Host
from rockwheel.toolchain.virtual_env import Venv

SOURCE = "src"
"""The copy's folder has a short name, since PyTorch's paths come close to Windows' limit."""


@dataclass(frozen=True)
class Layout:
    """Says where one job keeps its files."""

    work: Path
    """All targets and Pythons of a checkout use this folder, so that they share their objects."""
    cmake: Path
    """CMake and ninja run in this folder."""
    configuration: str
    """This names the job's targets and its Python, as `gfx1201-cp312` does."""
    installs: bool = False
    """This is true if the job's wheel is only installed, and so is not compressed."""

    @property
    def wheels(self) -> Path:
        """Return the folder that belongs to the job alone, and holds its wheels and its log."""
        return (
            self.work / "wheels" / (f"{self.configuration}-install" if self.installs else self.configuration)
        )

    @property
    def source(self) -> Path:
        """Return the copy of the checkout."""
        return self.work / SOURCE

    @property
    def launcher(self) -> Path:
        """Return the script that CMake runs each compile through."""
        return self.work / "launch.py"

    @property
    def scratch(self) -> Path:
        """Return the folder for the backend's temporary files, which each build empties."""
        return self.work / "tmp"

    @property
    def symbols(self) -> Path:
        """Return the folder with the .pdb files of the job's wheel."""
        return self.wheels / "symbols"

    @property
    def log(self) -> Path:
        """Return the file that gets the output of the build's tools."""
        return self.wheels / "build.log"

    def venv(self, host: Host) -> Venv:
        """Return the build environment. Every Python uses the same path, so those of CMake and ninja stay."""
        return Venv(self.work / "venv", host.windows)
