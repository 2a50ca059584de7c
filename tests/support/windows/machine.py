"""Sets up a Wine prefix with rockwheel installed, and runs programs in it."""

import shutil
import subprocess
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from installer import install
from installer.destinations import SchemeDictionaryDestination
from installer.sources import WheelFile

from rockwheel.system.host import Host
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.wine import Launcher, find_launcher, ready
from support.runs import Run, members
from support.windows.packages import PYTHON, build_rockwheel, dependencies_folder
from support.windows.programs import HERE, windows_path, windows_words, write_bcryptprimitives

AWKWARD_USER = "Jürgen Łoś"  # a space, a letter of the machine's code pages, and two that they lack


@dataclass(frozen=True)
class Machine:
    """A Wine prefix with a home folder, in which a virtual environment has rockwheel."""

    host: Host
    launcher: Launcher
    home: Path
    base_python: Path
    wheels: Path

    @property
    def drive_c(self):
        return Path(self.launcher.environment["WINEPREFIX"], "drive_c")

    @property
    def python(self):
        return self.home / "venv/Scripts/python.exe"

    @property
    def site(self):
        return self.home / "venv/Lib/site-packages"

    def install_script(self, name):
        """Copy one of this folder's scripts to the machine, which may outlive this checkout, and return the copy."""
        return Path(shutil.copy(HERE / name, self.drive_c))

    def install(self, wheels):
        """Install wheels into the virtual environment from Linux, since pip under Wine would take minutes."""
        scripts = self.python.parent
        scheme = {"purelib": self.site, "platlib": self.site, "scripts": scripts, "data": scripts.parent}
        destination = SchemeDictionaryDestination(
            {name: str(path) for name, path in scheme.items()},
            windows_path(self.python),
            "win-amd64",
            overwrite_existing=True,
        )
        for wheel in wheels:
            with warnings.catch_warnings(), WheelFile.open(wheel) as source:
                warnings.simplefilter("ignore")
                install(source, destination, {})

    def _call(self, command, cwd, env):
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"file:///Z:{self.wheels.as_uri()[7:]}"}
        return {
            "command": [*self.launcher.prefix, *windows_words(command)],
            "cwd": cwd or self.home,
            "env": {**self.launcher.environment, **offline, **(env or {})},
        }

    def run(self, *command, cwd=None, env=None, timeout=3600):
        """Run a program and return its result. A Path among the words is given as Windows would spell it."""
        done = self.host.runner.capture(**self._call(command, cwd, env), timeout=timeout)
        return Run(done.code, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))

    def start(self, *command, cwd=None, env=None):
        return self.host.runner.start(**self._call(command, cwd, env))

    def rockwheel(self, *arguments, code=0, as_json=True, **how):
        run = self.run(self.python.with_name("rockwheel.exe"), *arguments, *["--json"] * as_json, **how)
        assert "Traceback" not in run.stderr, run.stderr
        assert run.code == code, run.stdout + run.stderr
        return run


def linux_path(path):
    assert str(path).startswith("Z:"), path
    return Path(str(path)[2:].replace("\\", "/"))


@contextmanager
def windows_machine(host, llvm, folder, user=AWKWARD_USER, more_packages=()):
    """Start the machine in this folder, with this checkout's rockwheel, and shut it down afterwards.

    A folder that has been used before keeps its Wine prefix and its home folder. `more_packages` are
    requirements that the machine must be able to install, since it has no network.
    """
    shutil.rmtree(folder / "dist", ignore_errors=True)
    wheel = build_rockwheel(folder / "dist")
    private = replace(host, cache=folder)
    launcher = find_launcher(private)
    python = find_python(host, PYTHON).executable
    machine = Machine(host, launcher, folder / user, python, dependencies_folder(host, wheel, more_packages))
    machine.home.mkdir(exist_ok=True)
    try:
        with ready(private, launcher):
            system = machine.drive_c / "windows/system32"
            if not (system / "bcryptprimitives.dll").exists():
                write_bcryptprimitives(llvm, system)
            # After a new python.exe or a new install of rockwheel, a kept machine would make its wheels again.
            if not machine.python.exists():
                made = machine.run(python, "-m", "venv", "--without-pip", machine.home / "venv")
                assert made.code == 0, made.stderr
            machine.install(machine.wheels.glob("*.whl"))
            if not _has_this_rockwheel(machine, wheel):
                shutil.rmtree(machine.site / "rockwheel", ignore_errors=True)
                machine.install([wheel])
            shutil.copy(HERE / "sitecustomize.py", machine.site)
            yield machine
    finally:
        if server := host.which("wineserver"):
            subprocess.run([server, "--kill"], env=launcher.environment)


def _has_this_rockwheel(machine, wheel):
    packed = {name: content for name, content in members(wheel).items() if name.startswith("rockwheel/")}
    installed = {
        path.relative_to(machine.site).as_posix(): path.read_bytes()
        for path in (machine.site / "rockwheel").rglob("*")
        if path.is_file() and path.parent.name != "__pycache__"
    }
    return installed == packed
