"""Where a job keeps what, in its work folder."""

from dataclasses import dataclass
from pathlib import Path

from rockwheel.system.host import Host
from rockwheel.toolchain.virtual_env import Venv

SOURCE = "src"
"""Short, since PyTorch's paths come close to Windows' limit."""


@dataclass(frozen=True)
class Layout:
    work: Path
    """Shared by all targets and Pythons of a checkout, so that they share objects."""
    cmake: Path
    wheels: Path
    """This job's own."""

    @property
    def source(self) -> Path:
        """The copy of the checkout."""
        return self.work / SOURCE

    @property
    def launcher(self) -> Path:
        return self.work / "launch.py"

    @property
    def scratch(self) -> Path:
        return self.work / "tmp"

    @property
    def verify_cache(self) -> Path:
        return self.work / "verify.cache"

    @property
    def symbols(self) -> Path:
        return self.wheels / "symbols"

    @property
    def log(self) -> Path:
        return self.wheels / "build.log"

    def venv(self, host: Host) -> Venv:
        """One path for every Python, so that the paths of CMake and ninja never change."""
        return Venv(self.work / "venv", host.windows)
