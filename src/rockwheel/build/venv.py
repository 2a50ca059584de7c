"""The environment that the build backend runs in. The caller's own is never touched."""

import os
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.build.job import Job
from rockwheel.core.errors import HostError, RefusedError, ToolError
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.host import Host
from rockwheel.system.process import Completed
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.uv import Uv, windows_flags
from rockwheel.toolchain.inherited import all_inherited
from rockwheel.toolchain.requirements import find_needs, resolve
from rockwheel.toolchain.virtual_env import Venv
from rockwheel.verification.allowances import waive

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def build_venv(job_work: Path, host: Host) -> Venv:
    """One path for every Python, so that the paths of CMake and ninja never change."""
    return Venv(job_work / "venv", host.windows)


def install_commands(job: Job, venv: Venv) -> list[list[str]]:
    """For what the tree asks, then for the recipe's, which overrules a tree's broken pin."""
    own = _not_built_here(job, job.backend.requires)
    tree = job.source if job.source.exists() else job.checkout  # a dry run makes no copy
    own += [word for name in job.recipe.requirements if (tree / name).is_file() for word in ("-r", name)]
    return [["install", *wanted] for wanted in (own, job.recipe.build_requires) if wanted]


def prepare_build_venv(job: Job, host: Host) -> Venv:
    """The job's kept environment, made anew when what it should hold has changed."""
    venv, toolchain = build_venv(job.work, host), job.toolchain
    siblings = job.siblings if job.recipe.needs else ()
    build_files = [job.source / name for name in _BUILD_FILES]
    contents = [
        toolchain.build_python,
        toolchain.inherited_packages,
        toolchain.sdk.site,
        install_commands(job, venv),
        [file.read_bytes() for file in _requirement_files(job)],
        [(wheel, size_and_time(wheel)) for wheel in siblings],
    ]
    # Each sentinel file is written last, so an interrupted run leaves none.
    filled = venv.folder / f"filled-{fingerprint(contents)[:16]}"
    asked = venv.folder / f"asked-{fingerprint([f.read_bytes() for f in build_files if f.is_file()])[:16]}"
    uv = Uv(host, job.index)
    if not (filled.exists() and venv.python.exists()):
        _create(job, uv, venv, siblings)
        filled.touch()
    if not asked.exists():
        more = _not_built_here(job, _ask_backend(job, host, venv))
        if more and not all_inherited(more, [], toolchain.inherited_packages):
            _check(uv.fetch("install", *more, python=venv.python, cwd=job.source), venv)
        for earlier in venv.folder.glob("asked-*"):
            remove(earlier)
        asked.touch()
    return venv


def _not_built_here(job: Job, requirements: Sequence[str]) -> list[str]:
    built_here = {canonicalize_name(name) for name in job.recipe.needs}
    return [text for text in requirements if _name(text) not in built_here]


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _requirement_files(job: Job) -> list[Path]:
    return [job.source / name for name in job.recipe.requirements if (job.source / name).is_file()]


def _check(done: Completed, venv: Venv) -> None:
    if done.code:
        raise HostError(
            f"Cannot make the build environment {venv.folder}: {done.complaint}",
            "Check the network, pip's settings and the tree's requirements, then run again.",
        )


def _create(job: Job, uv: Uv, venv: Venv, siblings: Sequence[Path]) -> None:
    toolchain, inherited = job.toolchain, job.toolchain.inherited_packages
    uv.host.progress.update("making the build environment")
    remove(venv.folder)
    _check(uv.host.runner.capture([toolchain.build_python, "-m", "venv", "--without-pip", venv.folder]), venv)
    paths = "".join(f"import site; site.addsitedir({entry!a})\n" for entry in inherited)
    (venv.site / "rockwheel_inherited.pth").write_text(paths, encoding="ascii")
    venv.inherit_sdk(toolchain.sdk)
    tools = [*_not_built_here(job, job.backend.requires), *job.recipe.build_requires]
    if not all_inherited(tools, _requirement_files(job), inherited):
        for command, *wanted in install_commands(job, venv):
            # uv does not see inherited packages. One in the environment itself hides them.
            own = {_name(each.name) for each in distributions(path=[str(venv.site)])}
            met = {text for text in tools if _name(text) not in own and all_inherited([text], [], inherited)}
            if wanted := [word for word in wanted if word not in met]:
                _check(uv.fetch(command, *wanted, python=venv.python, cwd=job.source), venv)
    if not siblings:
        return
    version = toolchain.python.version
    pins, findings = resolve(uv, find_needs(siblings, version), version)
    if refused := [each for each in findings if waive(each, job.allow).severity == "error"]:
        raise RefusedError(refused)
    # torch asks for any setuptools, and must not replace the one that the build needs.
    present = {*map(_name, tools), *(_name(each.name) for each in distributions(path=[str(venv.site)]))}
    flags = [] if venv.windows else windows_flags(version)
    if pins := [pin for pin in pins if _name(pin) not in present]:
        _check(
            uv.fetch("install", "--no-deps", *flags, "--only-binary=:all:", *pins, python=venv.python), venv
        )
    for wheel in siblings:
        _check(uv.install_file(wheel, *flags, "--no-cache", python=venv.python), venv)


def _ask_backend(job: Job, host: Host, venv: Venv) -> Sequence[str]:
    """PEP 517's `get_requires_for_build_wheel`."""
    import pyproject_hooks  # most builds never get here

    def run(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        env = {**job.environment.whole, **(extra_environ or {})}
        if (done := host.runner.capture(cmd, cwd=job.source, env=env)).code:
            raise failed(done.complaint)

    def failed(reason: str) -> ToolError:
        return ToolError(
            f"The build backend {job.backend.name} cannot list what it requires:\n{reason}",
            "Correct that in the tree's pyproject.toml or setup.py.",
        )

    try:
        hooks = pyproject_hooks.BuildBackendHookCaller(
            str(job.source), job.backend.name, job.backend.path, run, os.fspath(venv.python)
        )
        return [str(Requirement(text)) for text in hooks.get_requires_for_build_wheel(job.config_settings)]
    except (pyproject_hooks.BackendUnavailable, ValueError) as error:
        raise failed(str(error)) from error
