"""The environment that the build backend runs in. The caller's own is never touched."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.build.backend.session import BackendCall
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import HostError, RefusedError, ToolError
from rockwheel.core.findings import Allowance
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.process import Completed
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.uv import Uv, windows_flags
from rockwheel.toolchain.discover import Toolchain
from rockwheel.toolchain.inherited import all_inherited
from rockwheel.toolchain.requirements import find_needs, resolve
from rockwheel.toolchain.virtual_env import Venv
from rockwheel.verification.allowances import waive

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


@dataclass(frozen=True)
class Requirements:
    recipe: Recipe
    of_backend: tuple[str, ...]
    wheels: tuple[Path, ...]
    """Those of this run that the project is built against."""
    index: Index
    allow: tuple[Allowance, ...]

    def not_built_here(self, requirements: Iterable[str]) -> list[str]:
        return [text for text in requirements if _name(text) not in set(map(_name, self.recipe.needs))]

    def files(self, tree: Path) -> list[str]:
        return [name for name in self.recipe.requirements if (tree / name).is_file()]

    def installs(self, tree: Path) -> list[list[str]]:
        """uv's arguments for what the tree asks, then for the recipe's, which overrules a tree's broken pin."""
        own = self.not_built_here(self.of_backend) + [it for name in self.files(tree) for it in ("-r", name)]
        return [["install", *wanted] for wanted in (own, self.recipe.build_requires) if wanted]


def prepare_build_venv(wanted: Requirements, toolchain: Toolchain, call: BackendCall, host: Host) -> None:
    """It is kept, and made anew when what it should hold has changed."""
    venv, tree = call.layout.venv(host), call.layout.source
    build_files = [tree / name for name in _BUILD_FILES]
    contents = [
        toolchain.build_python,
        toolchain.inherited_packages,
        toolchain.sdk.site,
        wanted.installs(tree),
        [(tree / name).read_bytes() for name in wanted.files(tree)],
        [(wheel, size_and_time(wheel)) for wheel in wanted.wheels],
    ]
    # Each sentinel file is written last, so an interrupted run leaves none.
    filled = venv.folder / f"filled-{fingerprint(contents)[:16]}"
    asked = venv.folder / f"asked-{fingerprint([f.read_bytes() for f in build_files if f.is_file()])[:16]}"
    uv = Uv(host, wanted.index)
    if not (filled.exists() and venv.python.exists()):
        _create(wanted, toolchain, tree, uv, venv)
        filled.touch()
    if not asked.exists():
        more = wanted.not_built_here(_ask_backend(call, host, venv))
        if more and not all_inherited(more, [], toolchain.inherited_packages):
            _check(uv.fetch("install", *more, python=venv.python, cwd=tree), venv)
        for earlier in venv.folder.glob("asked-*"):
            remove(earlier)
        asked.touch()


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _installed(venv: Venv) -> set[str]:
    return {_name(each.name) for each in distributions(path=[str(venv.site)])}


def _check(done: Completed, venv: Venv) -> None:
    if done.code:
        raise HostError(
            f"Cannot make the build environment {venv.folder}: {done.complaint}",
            "Check the network, pip's settings and the tree's requirements, then run again.",
        )


def _create(wanted: Requirements, toolchain: Toolchain, tree: Path, uv: Uv, venv: Venv) -> None:
    inherited = toolchain.inherited_packages
    uv.host.progress.update("making the build environment")
    remove(venv.folder)
    _check(uv.host.runner.capture([toolchain.build_python, "-m", "venv", "--without-pip", venv.folder]), venv)
    paths = "".join(f"import site; site.addsitedir({entry!a})\n" for entry in inherited)
    (venv.site / "rockwheel_inherited.pth").write_text(paths, encoding="ascii")
    venv.inherit_sdk(toolchain.sdk)
    tools = [*wanted.not_built_here(wanted.of_backend), *wanted.recipe.build_requires]
    if not all_inherited(tools, [tree / name for name in wanted.files(tree)], inherited):
        for command, *words in wanted.installs(tree):
            # uv does not see inherited packages. One in the environment itself hides them.
            own = _installed(venv)
            met = {text for text in tools if _name(text) not in own and all_inherited([text], [], inherited)}
            if words := [word for word in words if word not in met]:
                _check(uv.fetch(command, *words, python=venv.python, cwd=tree), venv)
    if not wanted.wheels:
        return
    version = toolchain.python.version
    pins, findings = resolve(uv, find_needs(wanted.wheels, version), version)
    if refused := [each for each in findings if waive(each, wanted.allow).severity == "error"]:
        raise RefusedError(refused)
    # torch asks for any setuptools, and must not replace the one that the build needs.
    present = {*map(_name, tools), *_installed(venv)}
    flags = [] if venv.windows else windows_flags(version)
    if pins := [pin for pin in pins if _name(pin) not in present]:
        _check(
            uv.fetch("install", "--no-deps", *flags, "--only-binary=:all:", *pins, python=venv.python), venv
        )
    for wheel in wanted.wheels:
        _check(uv.install_file(wheel, *flags, "--no-cache", python=venv.python), venv)


def _ask_backend(call: BackendCall, host: Host, venv: Venv) -> Sequence[str]:
    def run(command: Sequence[str], variables: Mapping[str, str]) -> None:
        env = {**call.environment.whole, **variables}
        if (done := host.runner.capture(command, cwd=call.layout.source, env=env)).code:
            raise ToolError(
                f"The build backend {call.backend.name} cannot list what it requires:\n{done.complaint}",
                "Correct that in the tree's pyproject.toml or setup.py.",
            )

    with call.hooks(venv.python, run) as hooks:
        return [str(Requirement(text)) for text in hooks.get_requires_for_build_wheel(call.config_settings)]
