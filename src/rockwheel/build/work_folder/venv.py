"""Makes the virtual environment that the build backend runs in. The caller's own environment is never changed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import distributions, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.build.backend.session import BackendCall, HookCommand
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import HostError, RefusedError, ToolError
from rockwheel.core.findings import Allowance
from rockwheel.formats.cmake import skbuild_internals
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.process import Completed
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.uv import Uv, windows_flags
from rockwheel.toolchain.discover import Toolchain
from rockwheel.toolchain.requirements import find_needs, resolve
from rockwheel.toolchain.virtual_env import Venv, all_inherited
from rockwheel.verification.allowances import waive

_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# A cross build takes these from rockwheel's own environment even if the tree does not ask for them.
_ALWAYS_INHERITED = ("cmake", "ninja", "scikit-build-core", "setuptools")
_METADATA_FOLDER = re.compile(r"(?P<name>[A-Za-z0-9][\w.]*)-(?P<version>\d[\w.+!]*)\.dist-info", re.ASCII)
_NAME_IN_REQUIREMENTS_FILE = re.compile(r"^[A-Za-z0-9][\w.-]*", re.MULTILINE)


@dataclass(frozen=True)
class Requirements:
    """Holds what a project's build environment must have, and where to get it."""

    recipe: Recipe
    of_backend: tuple[str, ...]
    """These are the `requires` of the tree's [build-system] table."""
    wheels: tuple[Path, ...]
    """The project is built against these wheels, which come from the same run."""
    index: Index
    allow: tuple[Allowance, ...]

    def not_built_here(self, requirements: Iterable[str]) -> list[str]:
        """Return the requirements without those that a wheel of this run meets, such as torchvision's on torch."""
        built_here = {_project_name(name) for name in self.recipe.needs}
        return [text for text in requirements if _project_name(text) not in built_here]

    def files(self, tree: Path) -> list[str]:
        """Return the names of the recipe's requirements files that this tree has."""
        return [name for name in self.recipe.requirements if (tree / name).is_file()]

    def installs(self, tree: Path) -> list[list[str]]:
        """Return the arguments of each `uv pip` command that installs the build tools.

        The tree's requirements come first, so that the recipe's can overrule a broken pin.
        """
        from_tree = self.not_built_here(self.of_backend)
        for name in self.files(tree):
            from_tree += ["-r", name]
        return [["install", *arguments] for arguments in (from_tree, self.recipe.build_requires) if arguments]


def prepare_build_venv(
    requirements: Requirements,
    toolchain: Toolchain,
    call: BackendCall,
    host: Host,
    pins: Mapping[str, str] | None = None,
) -> None:
    """Bring the build environment up to date. It is kept between builds, and made anew when its inputs change.

    `pins` has the version of each package that a rebuild must use.
    """
    builder = _VenvBuilder(
        requirements, toolchain, call, call.layout.venv(host), Uv(host, requirements.index)
    )
    venv = builder.venv
    # Each marker file is written last, so an interrupted run leaves none.
    filled_marker = venv.folder / f"filled-{builder.contents_digest()[:16]}"
    if not (filled_marker.exists() and venv.python.exists()):
        host.progress.update("making the build environment")
        builder.create()
        builder.install_build_tools()
        builder.install_sibling_wheels()
        filled_marker.touch()

    builder.move_to_pinned_versions(pins or {})  # The backend's answer below may depend on its version.
    build_files = [call.layout.source / name for name in _BUILD_FILES]
    build_files_digest = fingerprint([file.read_bytes() for file in build_files if file.is_file()])
    asked_marker = venv.folder / f"asked-{build_files_digest[:16]}"
    if not asked_marker.exists():
        builder.install_what_the_backend_asks_for()
        for earlier_marker in venv.folder.glob("asked-*"):
            remove(earlier_marker)
        asked_marker.touch()
        builder.move_to_pinned_versions(pins or {})


def installed_requirements(
    requirements: Requirements, toolchain: Toolchain, call: BackendCall, host: Host
) -> dict[str, str]:
    """Return the version of each package that takes part in the build, apart from the wheels it is built against.

    Of the inherited packages, only those that the build asks for count. The others are rockwheel's or the user's.
    """
    tree = call.layout.source
    wanted = {
        *_ALWAYS_INHERITED,
        *map(_project_name, (*requirements.of_backend, *requirements.recipe.build_requires)),
    }
    for name in requirements.files(tree):
        text = (tree / name).read_text(encoding="utf-8-sig", errors="replace")
        wanted.update(map(canonicalize_name, _NAME_IN_REQUIREMENTS_FILE.findall(text)))
    versions: dict[str, str] = {}
    for folder in reversed(toolchain.inherited_packages):
        versions |= {name: found for name, found in _versions_in(Path(folder)).items() if name in wanted}
    versions |= _versions_in(call.layout.venv(host).site)
    siblings = {canonicalize_name(wheel.name.partition("-")[0]) for wheel in requirements.wheels}
    return {name: versions[name] for name in sorted(requirements.not_built_here(versions.keys() - siblings))}


def _versions_in(site: Path) -> dict[str, str]:
    """Return each package's version from the name of its metadata folder, which is quicker than reading that."""
    matches = (_METADATA_FOLDER.fullmatch(path.name) for path in site.glob("*.dist-info"))
    return {canonicalize_name(match["name"]): match["version"] for match in matches if match}


@dataclass(frozen=True)
class _VenvBuilder:
    """Carries out the steps that fill a build environment."""

    requirements: Requirements
    toolchain: Toolchain
    call: BackendCall
    venv: Venv
    uv: Uv

    @property
    def _tree(self) -> Path:
        return self.call.layout.source

    @property
    def _build_tools(self) -> list[str]:
        requirements = self.requirements
        return [*requirements.not_built_here(requirements.of_backend), *requirements.recipe.build_requires]

    def contents_digest(self) -> str:
        """Return a digest of everything that decides what the environment holds."""
        return fingerprint(
            [
                self.toolchain.build_python,
                self.toolchain.inherited_packages,
                self.toolchain.sdk.site,
                self.requirements.installs(self._tree),
                [(self._tree / name).read_bytes() for name in self.requirements.files(self._tree)],
                [(wheel, size_and_time(wheel)) for wheel in self.requirements.wheels],
            ]
        )

    def create(self) -> None:
        """Make an empty environment that sees the ROCm SDK and the packages that it inherits from rockwheel's."""
        remove(self.venv.folder)
        command: list[str | Path] = [
            self.toolchain.build_python,
            "-m",
            "venv",
            "--without-pip",
            self.venv.folder,
        ]
        self._check(self.uv.host.runner.capture(command))
        lines = [
            f"import site; site.addsitedir({folder!a})\n" for folder in self.toolchain.inherited_packages
        ]
        (self.venv.site / "rockwheel_inherited.pth").write_text("".join(lines), encoding="ascii")
        self.venv.inherit_sdk(self.toolchain.sdk)

    def install_build_tools(self) -> None:
        """Install what the tree and the recipe require. If all of that is inherited, no index is needed."""
        files = [self._tree / name for name in self.requirements.files(self._tree)]
        if all_inherited(self._build_tools, files, self.toolchain.inherited_packages):
            return
        for _install, *arguments in self.requirements.installs(self._tree):
            inherited_tools = self._inherited_tools()  # uv does not see those, and would install them again
            arguments = [argument for argument in arguments if argument not in inherited_tools]
            if arguments:
                self._install(*arguments, *_tested_backend_requirement(arguments))

    def install_sibling_wheels(self) -> None:
        """Install the wheels of this run that the project is built against, with their dependencies."""
        wheels, python_version = self.requirements.wheels, self.toolchain.python.version
        if not wheels:
            return
        pins, findings = resolve(self.uv, find_needs(wheels, python_version), python_version)
        errors = [
            finding for finding in findings if waive(finding, self.requirements.allow).severity == "error"
        ]
        if errors:
            raise RefusedError(errors)
        # torch asks for any setuptools, and must not replace the one that the build needs.
        present = {*map(_project_name, self._build_tools), *self._installed_projects()}
        missing_pins = [pin for pin in pins if _project_name(pin) not in present]
        platform_flags = [] if self.venv.windows else windows_flags(python_version)
        if missing_pins:
            self._install("--no-deps", *platform_flags, "--only-binary=:all:", *missing_pins)
        for wheel in wheels:
            self._check(self.uv.install_file(wheel, *platform_flags, "--no-cache", python=self.venv.python))

    def install_what_the_backend_asks_for(self) -> None:
        """Install the further requirements that the backend's `get_requires_for_build_wheel` hook names."""
        with self.call.hooks(self.venv.python, self._run_hook) as hooks:
            answer = hooks.get_requires_for_build_wheel(self.call.config_settings)
            needed = self.requirements.not_built_here(str(Requirement(text)) for text in answer)
        if needed and not all_inherited(needed, [], self.toolchain.inherited_packages):
            self._install(*needed)

    def move_to_pinned_versions(self, pins: Mapping[str, str]) -> None:
        """Give each package that the build has its pinned version. A version that no index has is left to the caller.

        The pins come from a wheel's record, which is untrusted, so they add no package of their own.
        """
        if not pins:
            return
        present = installed_requirements(self.requirements, self.toolchain, self.call, self.uv.host)
        wanted = [
            f"{name}=={pins[name]}" for name in present if pins.get(name, present[name]) != present[name]
        ]
        for requirement in wanted:
            self.uv.host.progress.update(f"installing {requirement}")
            result = self.uv.fetch("install", "--no-deps", requirement, python=self.venv.python)
            if result.code:
                self.uv.host.progress.warn(f"Cannot install {requirement}: {result.complaint}")

    def _inherited_tools(self) -> set[str]:
        """Return the build tools that are inherited, and not hidden by a version in the environment itself."""
        installed = self._installed_projects()
        return {
            tool
            for tool in self._build_tools
            if _project_name(tool) not in installed
            and all_inherited([tool], [], self.toolchain.inherited_packages)
        }

    def _installed_projects(self) -> set[str]:
        return {
            _project_name(distribution.name) for distribution in distributions(path=[str(self.venv.site)])
        }

    def _run_hook(self, hook: HookCommand) -> None:
        environment = {**self.call.environment.whole, **hook.variables}
        result = self.uv.host.runner.capture(hook.words, cwd=self._tree, env=environment)
        if result.code:
            raise ToolError(
                f"The build backend {self.call.backend.name} cannot list what it requires:\n{result.complaint}",
                "Correct that in the tree's pyproject.toml or setup.py.",
            )

    def _install(self, *arguments: str) -> None:
        self._check(self.uv.fetch("install", *arguments, python=self.venv.python, cwd=self._tree))

    def _check(self, result: Completed) -> None:
        if result.code:
            raise HostError(
                f"Cannot make the build environment {self.venv.folder}: {result.complaint}",
                "Check the network, pip's settings and the tree's requirements, then run again.",
            )


def _tested_backend_requirement(arguments: Iterable[str]) -> list[str]:
    """Return a requirement that keeps scikit-build-core within the tested versions, if uv's arguments ask for it.

    Without it, uv would take the newest release. A tree that rules out our version gets the one that it asks for.
    """
    backend = skbuild_internals.DISTRIBUTION
    requests = [Requirement(text) for text in arguments if canonicalize_name(text).startswith(backend)]
    if requests and all(not request.url and version(backend) in request.specifier for request in requests):
        return [skbuild_internals.TESTED_REQUIREMENT]
    return []


def _project_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
