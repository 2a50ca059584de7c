"""What a tree says of itself once it is patched: a patch may change its build backend or its version."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rockwheel.build.planning.cross_check import check_cross_build
from rockwheel.build.planning.inputs import fetch_downloads
from rockwheel.config.projects import Backend, Project, read_backend
from rockwheel.pytorch.patching import apply_patch_set
from rockwheel.source.patches.engine import PatchOutcome
from rockwheel.system.host import Host
from rockwheel.system.text import read_text

Value = TypeVar("Value")


@dataclass(frozen=True)
class PatchedProject(Project):
    patched: PatchOutcome
    backend: Backend
    base_version: str | None
    downloads: Mapping[str, Path]

    @property
    def can_stop(self) -> bool:
        """Whether --until means anything: it has a CMake folder, and needs no wheel to get there."""
        return (
            bool(self.backend.has_install_rules or self.recipe.setuptools_cmake_dir) and not self.recipe.needs
        )


def read_patched(host: Host, project: Project, modules: Mapping[str, str]) -> PatchedProject:
    """`modules` has each project's top module."""
    recipe = project.recipe
    patched = apply_patch_set(host, project.source, project.patches, check=True)

    def read(name: str, reader: Callable[[Path], Value]) -> Value:
        if name not in patched.files:
            return reader(project.source / name)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, Path(name).name)
            if (content := patched.files[name]) is not None:
                file.write_bytes(content)
            return reader(file)

    version = read(recipe.version_file, read_text).strip() if recipe.version_file else None
    backend = read("pyproject.toml", read_backend)
    if not (host.windows or backend.has_install_rules) and host.may_fetch:
        script = read("setup.py", lambda file: file.read_bytes() if file.is_file() else b"")
        check_cross_build(
            recipe.name, project.source / "setup.py", script, [modules.get(it, it) for it in recipe.needs]
        )
    downloads = fetch_downloads(host, project)
    return PatchedProject(
        **vars(project), patched=patched, backend=backend, base_version=version, downloads=downloads
    )
