"""Reads a tree's build backend and version as they are once it is patched, since a patch may change either."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.planning.cross_check import check_cross_build
from rockwheel.build.planning.inputs import fetch_downloads
from rockwheel.config.projects import Backend, Project, read_backend
from rockwheel.config.settings import Settings
from rockwheel.pytorch.patching import apply_patch_set
from rockwheel.source.patches.engine import PatchOutcome
from rockwheel.system.files import bytes_or_empty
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
    uses_build_extension: bool
    """This is true if its setup.py compiles through PyTorch's `BuildExtension`."""
    can_stop: bool
    """This is true if --until, --cmake-target or --shard, as far as the run has them, apply to the project."""

    @property
    def starts_afresh(self) -> bool:
        """Return whether each build must first lose what the last one wrote into the copy of the tree.

        A setup.py may compile or pack whatever it finds there. torchvision's links every old HIP copy of a file.
        """
        return not (self.backend.has_install_rules or self.recipe.setuptools_cmake_dir)


def read_patched(
    host: Host, project: Project, modules: Mapping[str, str], settings: Settings
) -> PatchedProject:
    """Patch a project in memory, read what it says of itself, and fetch its downloads.

    `modules` maps the name of each project in the run to its top module.
    """
    recipe, tree = project.recipe, project.source
    patched = apply_patch_set(host, tree, project.patches, check=True)

    base_version = None
    if recipe.version_file:
        with patched_file(tree, recipe.version_file, patched) as file:
            base_version = read_text(file).strip()
    with patched_file(tree, "pyproject.toml", patched) as file:
        backend = read_backend(file)

    with patched_file(tree, "setup.py", patched) as file:
        script = bytes_or_empty(file)

    is_cross_setuptools_build = not host.windows and not backend.has_install_rules
    if is_cross_setuptools_build and host.may_fetch:
        needed_modules = [modules.get(name) or name for name in recipe.needs]
        check_cross_build(recipe.name, tree / "setup.py", script, needed_modules)

    # An extension's setup.py may leave the import to a module beside it.
    imported_elsewhere = project.extension is not None and project.extension.uses_build_extension
    uses_build_extension = not backend.has_install_rules and (
        b"BuildExtension" in script or imported_elsewhere
    )
    has_cmake_folder = backend.has_install_rules or bool(recipe.setuptools_cmake_dir)
    only_shards = bool(settings.shard) and not settings.cmake_target
    shards_itself = only_shards and uses_build_extension and project.extension is not None
    needs_wheel_of_this_run = any(name in modules for name in recipe.needs)
    return PatchedProject(
        **vars(project),
        patched=patched,
        backend=backend,
        base_version=base_version,
        downloads=fetch_downloads(host, project),
        uses_build_extension=uses_build_extension,
        can_stop=(has_cmake_folder or shards_itself) and not needs_wheel_of_this_run,
    )


@contextmanager
def patched_file(tree: Path, name: str, patched: PatchOutcome) -> Iterator[Path]:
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
