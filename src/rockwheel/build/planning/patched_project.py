"""Reads a tree's build backend and version as they are once it is patched, since a patch may change either."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.planning.cross_check import check_cross_build
from rockwheel.build.planning.inputs import fetch_downloads
from rockwheel.config.projects import Backend, Project, read_backend
from rockwheel.pytorch.patching import apply_patch_set
from rockwheel.source.patches.engine import PatchOutcome
from rockwheel.system.host import Host
from rockwheel.system.text import read_text


@dataclass(frozen=True)
class PatchedProject(Project):
    """Describes a project whose patches have been applied in memory, and whose downloads are at hand."""

    patched: PatchOutcome
    backend: Backend
    base_version: str | None
    """This is None for a project that works out its own version."""
    downloads: Mapping[str, Path]

    @property
    def can_stop(self) -> bool:
        """Return whether --until applies: the project has a CMake folder, and needs no wheel to configure."""
        has_cmake_folder = self.backend.has_install_rules or bool(self.recipe.setuptools_cmake_dir)
        return has_cmake_folder and not self.recipe.needs


def read_patched(host: Host, project: Project, modules: Mapping[str, str]) -> PatchedProject:
    """Patch a project in memory, read what it says of itself, and fetch its downloads.

    `modules` maps the name of each project in the run to its top module.
    """
    recipe, tree = project.recipe, project.source
    patched = apply_patch_set(host, tree, project.patches, check=True)

    base_version = None
    if recipe.version_file:
        with _patched_file(tree, recipe.version_file, patched) as file:
            base_version = read_text(file).strip()
    with _patched_file(tree, "pyproject.toml", patched) as file:
        backend = read_backend(file)

    is_cross_setuptools_build = not host.windows and not backend.has_install_rules
    if is_cross_setuptools_build and host.may_fetch:
        with _patched_file(tree, "setup.py", patched) as file:
            script = file.read_bytes() if file.is_file() else b""
        needed_modules = [modules.get(name, name) for name in recipe.needs]
        check_cross_build(recipe.name, tree / "setup.py", script, needed_modules)

    downloads = fetch_downloads(host, project)
    return PatchedProject(
        **vars(project), patched=patched, backend=backend, base_version=base_version, downloads=downloads
    )


@contextmanager
def _patched_file(tree: Path, name: str, patched: PatchOutcome) -> Iterator[Path]:
    """Yield a path with the patched content of one of the tree's files. It is absent if a patch deletes it."""
    if name not in patched.files:
        yield tree / name
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, Path(name).name)
        content = patched.files[name]
        if content is not None:
            file.write_bytes(content)
        yield file
