"""What a tree says of itself once it is patched: a patch may change its build backend or its version."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rockwheel.config.projects import Backend, Project, read_backend
from rockwheel.source.patch_set import PatchOutcome, preview_patches  # type: ignore[attr-defined, unused-ignore]
from rockwheel.system.host import Host
from rockwheel.system.text import read_text

Value = TypeVar("Value")


@dataclass(frozen=True)
class PatchedProject(Project):
    patched: PatchOutcome
    backend: Backend
    base_version: str | None


def read_patched(host: Host, project: Project) -> PatchedProject:
    recipe = project.recipe
    patched = preview_patches(host, project.source, project.patches, lint=recipe.lint)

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
    return PatchedProject(**vars(project), patched=patched, backend=backend, base_version=version)
