"""Every required file came into the wheel by a CMake install rule."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.core.report import ShippedBy
from rockwheel.formats.cmake.file_api import read_build_tree, read_manifest
from rockwheel.formats.cmake.skbuild_settings import resolve_settings
from rockwheel.formats.errors import FormatError
from rockwheel.system.text import read_toml
from rockwheel.verification.provenance import destinations
from rockwheel.verification.provenance.destinations import Route, from_setting, relative

_CAUSES = {
    "force-include": "is force-included, which overrides any install rule",
    "package-file": "was copied from the source tree with the package, not installed by CMake",
    "unknown": "is not in CMake's install manifest",
}


def check_install_rules(
    build_dir: Path, required: Sequence[str], config_settings: Mapping[str, str], build_env: Mapping[str, str]
) -> list[Finding]:
    """The faults that are certain right after configure. What a rule may yet ship is checked after packing."""
    build = Provenance(build_dir, config_settings, build_env)
    findings = []
    for path in required:
        if build.will_be_forced(path):
            findings.append(build.refusal(path, ShippedBy("force-include")))
        elif not build.routes_to(path):
            findings.append(build.refusal(path, None))
    return findings


class Provenance:
    """A configured build folder, and the settings that its wheel is packed by."""

    def __init__(self, build_dir: Path, config_settings: Mapping[str, str], env: Mapping[str, str]) -> None:
        self._build_dir = build_dir
        with _reading(build_dir):
            tree = read_build_tree(build_dir)
            self._project = _project_of(tree.source_dir)
            pyproject = read_toml(self._project / "pyproject.toml")
            self._settings = resolve_settings(pyproject, tree.source_dir, config_settings, env)
        self._install_dir = from_setting(self._settings.install_dir)
        chosen = self._settings.components
        self._routes = [
            route
            for rule in tree.rules
            if (rule.component in (None, *chosen) if chosen else not rule.excluded_from_all)
            for route in destinations.routes(rule, self._install_dir)
        ]

    def routes_to(self, path: str) -> list[Route]:
        return [route for route in self._routes if route.may_ship(path)]

    def will_be_forced(self, path: str) -> bool:
        """Before the build. A forced folder counts if it has the file, or is where the build puts it."""
        homes = (self._project / path, *(route.source_of(path) for route in self.routes_to(path)))
        return any(
            source.exists() or not root.is_dir() or source.resolve() in [it.resolve() for it in homes if it]
            for root, source in self._forced_sources(path)
        )

    def shipped_by(self, installed: str) -> ShippedBy:
        """After packing: how the file at this path under site-packages got there."""
        path = destinations.from_member(installed)
        if any(source == root or source.exists() for root, source in self._forced_sources(path)):
            return ShippedBy("force-include")
        candidates = self.routes_to(path)
        if path.lower() not in self._manifest:
            # Code that copies by other means than file(INSTALL) leaves no line in the manifest.
            candidates = [route for route in candidates if route.source is None and not route.in_manifest]
            named = [route for route in candidates if route.copies or route.target.lower() == path.lower()]
            if not named and any(source.is_file() for source in self._package_sources(path)):
                return ShippedBy("package-file")
            if not (candidates := named or candidates):
                return ShippedBy("unknown")

        def certainty(route: Route) -> int:
            source = route.source_of(path)
            return 1 if source is None else 2 if source.exists() else 0

        # Of equal rules the last one wins, as it overwrites the others' file.
        best = max(reversed(candidates), key=certainty, default=None)
        return ShippedBy("install-rule", best.rule.origin if best else None)

    def refusal(self, path: str, shipped_by: ShippedBy | None) -> Finding:
        folder, name = posixpath.split(path.rstrip("/"))
        destination = posixpath.relpath(f"/{folder}", f"/{self._install_dir}")
        kind = "DIRECTORY" if path.endswith("/") else "FILES"
        rule = f"install({kind} <path>/{name} DESTINATION {destination} OPTIONAL)"
        if shipped_by and shipped_by.kind == "force-include":
            fix = f"Take it out of wheel.force-include (pyproject.toml, -C or SKBUILD_*), and use {rule}."
        else:
            fix = f"Add {rule}. An if(EXISTS) around it is false for a file that only the build makes."
        if shipped_by and shipped_by.kind == "unknown":
            fix += " If the build folder has made another wheel since this one, its manifest is that wheel's."
        cause = _CAUSES[shipped_by.kind] if shipped_by else "has no CMake install rule that could ship it"
        return Finding("not-installed-by-cmake", "error", path, name, f"{path} {cause}.", fix)

    @cached_property
    def _manifest(self) -> set[str]:
        with _reading(self._build_dir):
            lines = read_manifest(self._build_dir, self._settings.components)
        return {path.lower() for path in map(destinations.from_staging, lines) if path}

    def _forced_sources(self, path: str) -> Iterator[tuple[Path, Path]]:
        """Each force-include that covers the path: its source, and where in that the path would be."""
        for source, destination in self._settings.force_include:
            root, target = self._project / Path(source).expanduser(), from_setting(destination)
            if (rest := relative(path, target)) is not None:
                yield root, root / rest
            elif path.endswith("/") and relative(target, path) is not None:
                yield root, root

    def _package_sources(self, path: str) -> Iterator[Path]:
        if self._settings.packages is None:
            yield from (self._project / folder / path for folder in ("src", "python", "."))
        for target, source in (self._settings.packages or {}).items():
            if (rest := relative(path, target)) is not None:
                yield self._project / source / rest


@contextmanager
def _reading(build_dir: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        fix = "Give the folder that scikit-build-core built this wheel in; -Cbuild-dir=DIR keeps it."
        raise UsageError(f"Cannot use {build_dir} as a build folder: {error}.", fix) from error


def _project_of(source_dir: Path) -> Path:
    for folder in (source_dir, *source_dir.parents):
        if (folder / "pyproject.toml").is_file():
            return folder
    raise FormatError(f"its source tree {source_dir} is gone, or has no pyproject.toml")
