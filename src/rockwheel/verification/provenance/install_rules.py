"""Checks that each required file comes into the wheel by a CMake install rule.

A file that ships in another way, because it happened to lie in the source tree or was force-included, is
missing or stale in the next build that starts from a clean checkout.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.core.report import ShippedBy
from rockwheel.formats.cmake.file_api import InstallRule, read_build_tree, read_manifest
from rockwheel.formats.cmake.skbuild_internals import SettingsError, resolve_settings
from rockwheel.formats.errors import FormatError
from rockwheel.system.text import read_toml
from rockwheel.verification.provenance.routes import Route, paths_read_by, routes_of
from rockwheel.verification.provenance.wheel_paths import from_member, from_setting, from_staging, relative

_CAUSES = {
    "force-include": "is force-included, which overrides any install rule",
    "package-file": "was copied from the source tree with the package, not installed by CMake",
    "unknown": "is not in CMake's install manifest",
}
_DEFAULT_PACKAGE_FOLDERS = ("src", "python", ".")


def check_install_rules(
    build_dir: Path, required: Sequence[str], config_settings: Mapping[str, str], build_env: Mapping[str, str]
) -> list[Finding]:
    """Return the faults that are certain right after configure. What a rule may yet ship is checked after packing."""
    provenance = Provenance(build_dir, config_settings, build_env)
    findings = []
    for path in required:
        if provenance.will_be_forced(path):
            findings.append(provenance.refusal(path, ShippedBy("force-include")))
        elif not provenance.routes_to(path):
            findings.append(provenance.refusal(path, None))
    return findings


class _ForcedSource(NamedTuple):
    """Names a force-include's source, and the file in it that would become a given wheel path."""

    root: Path
    file: Path


class Provenance:
    """Tells how files reach a wheel, from its configured build folder and scikit-build-core's settings."""

    def __init__(self, build_dir: Path, config_settings: Mapping[str, str], env: Mapping[str, str]) -> None:
        self._build_dir = build_dir
        with _reading_build_folder(build_dir):
            tree = read_build_tree(build_dir)
            self._project = _project_folder(tree.source_dir)
            pyproject = read_toml(self._project / "pyproject.toml")
            try:
                self._settings = resolve_settings(pyproject, tree.source_dir, config_settings, env)
            except SettingsError as error:
                raise FormatError(f"scikit-build-core refuses the project's settings ({error})") from error
        self._install_dir = from_setting(self._settings.install_dir)
        self._rules = [rule for rule in tree.rules if self._is_run(rule)]

    def routes_to(self, path: str) -> list[Route]:
        """Return every way in which an install rule could ship this wheel path."""
        return [route for route in self._routes if route.may_ship(path)]

    def will_be_forced(self, path: str) -> bool:
        """Return whether a force-include will override this wheel path. Call it before the build.

        A force-included folder may lack the file now and get it later. So it also counts if it does not
        exist yet, or if it is where the build will put the file.
        """
        built_files = [self._project / path, *(route.source_of(path) for route in self.routes_to(path))]
        resolved_built_files = [file.resolve() for file in built_files if file]
        return any(
            forced.file.exists() or not forced.root.is_dir() or forced.file.resolve() in resolved_built_files
            for forced in self._forced_sources(path)
        )

    def shipped_by(self, installed: str) -> ShippedBy:
        """Return how the file at this path under site-packages came into the wheel. Call it after packing."""
        path = from_member(installed)
        if any(forced.file == forced.root or forced.file.exists() for forced in self._forced_sources(path)):
            return ShippedBy("force-include")
        routes = self.routes_to(path)
        if path.lower() in self._manifest:
            return _shipped_by_likeliest(routes, path)

        # Only code that copies by other means than file(INSTALL) leaves no line in the manifest.
        unlisted_routes = [
            route for route in routes if route.source is None and route.file_command != "INSTALL"
        ]
        explicit_routes = [
            route
            for route in unlisted_routes
            if route.file_command == "COPY" or route.target.lower() == path.lower()
        ]
        if explicit_routes:
            return _shipped_by_likeliest(explicit_routes, path)
        if any(source.is_file() for source in self._package_sources(path)):
            return ShippedBy("package-file")
        if unlisted_routes:
            return _shipped_by_likeliest(unlisted_routes, path)
        return ShippedBy("unknown")

    def sources(self) -> set[Path]:
        """Return the files and folders that the install rules and the backend copy into the wheel. Some may be absent."""
        sources = {path for rule in self._rules for path in paths_read_by(rule)}
        sources |= {self._project / Path(source).expanduser() for source, _ in self._settings.force_include}
        sources |= {self._project / folder for folder in (self._settings.packages or {}).values()}
        # Install code may name such a folder for other reasons, and the build itself changes what is in it.
        return sources - set(self._build_dir.parents)

    def refusal(self, path: str, shipped_by: ShippedBy | None) -> Finding:
        """Return the error for a required path that ships in the wrong way, or not at all if `shipped_by` is None."""
        folder, name = posixpath.split(path.rstrip("/"))
        destination = posixpath.relpath(f"/{folder}", f"/{self._install_dir}")
        mode = "DIRECTORY" if path.endswith("/") else "FILES"
        rule = f"install({mode} <path>/{name} DESTINATION {destination} OPTIONAL)"
        if shipped_by and shipped_by.kind == "force-include":
            fix = f"Take it out of wheel.force-include (pyproject.toml, -C or SKBUILD_*), and use {rule}."
        else:
            fix = f"Add {rule}. An if(EXISTS) around it is false for a file that only the build makes."
        if shipped_by and shipped_by.kind == "unknown":
            fix += " If the build folder has made another wheel since this one, its manifest is that wheel's."
        cause = _CAUSES[shipped_by.kind] if shipped_by else "has no CMake install rule that could ship it"
        return Finding("not-installed-by-cmake", "error", path, name, f"{path} {cause}.", fix)

    def _is_run(self, rule: InstallRule) -> bool:
        """Return whether the backend runs this rule, given the components that its settings select."""
        if self._settings.components:
            return rule.component is None or rule.component in self._settings.components
        return not rule.excluded_from_all

    @cached_property
    def _routes(self) -> list[Route]:
        return [route for rule in self._rules for route in routes_of(rule, self._install_dir)]

    @cached_property
    def _manifest(self) -> set[str]:
        """Return the wheel paths that CMake's last install wrote, in lower case."""
        with _reading_build_folder(self._build_dir):
            lines = read_manifest(self._build_dir, self._settings.components)
        return {path.lower() for path in map(from_staging, lines) if path}

    def _forced_sources(self, path: str) -> Iterator[_ForcedSource]:
        """Yield each force-include whose destination covers this wheel path, or lies inside it if it is a folder."""
        for source, destination in self._settings.force_include:
            root = self._project / Path(source).expanduser()
            target = from_setting(destination)
            inner_path = relative(path, target)
            if inner_path is not None:
                yield _ForcedSource(root, root / inner_path)
            elif path.endswith("/") and relative(target, path) is not None:
                yield _ForcedSource(root, root)

    def _package_sources(self, path: str) -> Iterator[Path]:
        """Yield the places in the project from which the backend would copy this wheel path with a package."""
        if self._settings.packages is None:
            yield from (self._project / folder / path for folder in _DEFAULT_PACKAGE_FOLDERS)
            return
        for wheel_folder, project_folder in self._settings.packages.items():
            inner_path = relative(path, wheel_folder)
            if inner_path is not None:
                yield self._project / project_folder / inner_path


def _shipped_by_likeliest(routes: Sequence[Route], path: str) -> ShippedBy:
    """Credit a file to the route that most likely installed it. Without any route, name no rule."""

    def likelihood(route: Route) -> int:
        source = route.source_of(path)
        if source is None:
            return 1
        return 2 if source.exists() else 0

    # Of equally likely rules the last one wins, since it overwrites the others' file.
    likeliest = max(reversed(routes), key=likelihood, default=None)
    return ShippedBy("install-rule", likeliest.rule.origin if likeliest else None)


@contextmanager
def _reading_build_folder(build_dir: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        fix = "Give the folder that scikit-build-core built this wheel in; -Cbuild-dir=DIR keeps it."
        raise UsageError(f"Cannot use {build_dir} as a build folder: {error}.", fix) from error


def _project_folder(source_dir: Path) -> Path:
    """Return the folder with the project's pyproject.toml, which is CMake's source folder or one above it."""
    for folder in (source_dir, *source_dir.parents):
        if (folder / "pyproject.toml").is_file():
            return folder
    raise FormatError(f"its source tree {source_dir} is gone, or has no pyproject.toml")
