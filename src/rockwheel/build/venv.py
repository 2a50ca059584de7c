"""Makes virtual environments, and fills them without touching the caller's."""

import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.build.job import Job
from rockwheel.core.errors import HostError
from rockwheel.formats.wheel import parse_name
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.host import Host
from rockwheel.system.pip import pip
from rockwheel.system.process import Completed
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.system.state import load_state, save_state
from rockwheel.toolchain.inherited import all_inherited
from rockwheel.toolchain.sdk import Sdk

_SDK_FINDER = '''"""Lends the ROCm SDK's packages, and nothing else, from the folder that holds them."""
import sys
from importlib.machinery import PathFinder


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if path is None and name.lstrip("_").startswith("rocm_sdk"):
            return PathFinder.find_spec(name, [{site}])


sys.meta_path.append(Finder)
'''


@dataclass(frozen=True)
class Venv:
    folder: Path
    windows: bool

    @property
    def scripts(self) -> Path:
        return self.folder / ("Scripts" if self.windows else "bin")

    @property
    def python(self) -> Path:
        return self.scripts / ("python.exe" if self.windows else "python")

    @property
    def site(self) -> Path:
        return next(self.folder.glob("Lib/site-packages" if self.windows else "lib/*/site-packages"))

    def lend_sdk(self, sdk: Sdk) -> None:
        finder = _SDK_FINDER.format(site=json.dumps(str(sdk.site), ensure_ascii=False))
        (self.site / "_rockwheel_sdk.py").write_text(finder, encoding="utf-8")
        (self.site / "rockwheel_sdk.pth").write_text("import _rockwheel_sdk\n", encoding="utf-8")

    def install(self, wheels: Iterable[Path]) -> None:
        """Unpack wheels, which may be for another platform than ours."""
        from installer import install
        from installer.destinations import SchemeDictionaryDestination
        from installer.sources import WheelFile

        places = {"purelib": self.site, "platlib": self.site, "scripts": self.scripts, "data": self.folder}
        scheme = {name: str(path) for name, path in {**places, "headers": self.folder / "include"}.items()}
        destination = SchemeDictionaryDestination(scheme, str(self.python), "posix", overwrite_existing=True)
        for wheel in wheels:
            with warnings.catch_warnings(), WheelFile.open(wheel) as source:
                warnings.simplefilter("ignore")
                install(source, destination, {})


def build_venv(job_work: Path, host: Host) -> Venv:
    return Venv(job_work / "venv", host.windows)


def install_commands(job: Job, venv: Venv) -> list[list[str]]:
    """pip's arguments: for what the tree asks, then for the recipe's, which overrules a tree's broken pin."""
    own = _backend_requirements(job)
    own += [word for name in _requirement_files(job) for word in ("-r", name)]
    install = ["--python", str(venv.python), "install", "--no-compile", *job.index.cache_flags]
    return [[*install, *wanted] for wanted in (own, job.recipe.build_requires) if wanted]


def _backend_requirements(job: Job) -> list[str]:
    built_here = {canonicalize_name(name) for name in job.recipe.needs}
    return [
        text for text in job.backend.requires if canonicalize_name(Requirement(text).name) not in built_here
    ]


def _requirement_files(job: Job) -> list[str]:
    return [name for name in job.recipe.requirements if (job.source / name).is_file()]


def prepare_build_venv(job: Job, host: Host, dependencies: Sequence[Path]) -> Venv:
    """The job's kept environment, made anew when what it should hold has changed."""
    venv, toolchain = build_venv(job.work, host), job.toolchain
    wheels = [*dependencies, *job.siblings] if job.recipe.needs else []
    key = fingerprint(
        [
            toolchain.build_python,
            toolchain.inherited_packages,
            toolchain.sdk.site,
            install_commands(job, venv),
            [(job.source / name).read_bytes() for name in _requirement_files(job)],
        ]
    )
    record = venv.folder / "rockwheel.json"
    state = load_state(record)
    if state.get("key") != key or not venv.python.exists():
        state = {}
        _create(job, host, venv)

    installed = fingerprint([(wheel, size_and_time(wheel)) for wheel in wheels])
    if state.get("installed") != installed:
        remove(record)
        for name in state.get("files", ()):
            remove(venv.site / name)
        before = snapshot(venv.site) if wheels else {}
        # torch asks for any setuptools, and must not overwrite the one that the build needs.
        present = {canonicalize_name(name.partition("-")[0]) for name in before if name.endswith("/METADATA")}
        venv.install(each for each in wheels if each in job.siblings or parse_name(each).name not in present)
        added = sorted(snapshot(venv.site).keys() - before.keys()) if wheels else []
        save_state(record, {"key": key, "installed": installed, "files": added})
    return venv


def _create(job: Job, host: Host, venv: Venv) -> None:
    def require(done: Completed) -> None:
        if done.code:
            raise HostError(
                f"Cannot make the build environment {venv.folder}: {done.complaint}",
                "Check the network, pip's settings and the tree's requirements, then run again.",
            )

    host.progress.update("making the build environment")
    remove(venv.folder)
    require(host.runner.capture([job.toolchain.build_python, "-m", "venv", "--without-pip", venv.folder]))
    lent = "".join(f"import site; site.addsitedir({entry!a})\n" for entry in job.toolchain.inherited_packages)
    (venv.site / "rockwheel_lent.pth").write_text(lent, encoding="ascii")
    venv.lend_sdk(job.toolchain.sdk)
    files = [job.source / name for name in _requirement_files(job)]
    if not all_inherited(
        [*_backend_requirements(job), *job.recipe.build_requires], files, job.toolchain.inherited_packages
    ):
        for arguments in install_commands(job, venv):
            require(pip(host, *arguments, cwd=job.source))
