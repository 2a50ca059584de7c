"""Refuses a Python that a tree has dropped. Otherwise its wheel would be compiled, and then be refused."""

from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from rockwheel.build.planning.job import Job
from rockwheel.build.planning.patched_project import PatchedProject, patched_file
from rockwheel.core.errors import UsageError
from rockwheel.system.text import read_toml


def unsupported_python(job: Job) -> UsageError | None:
    """Return the error for a job whose Python the tree's `requires-python` excludes, or else None."""
    project, python = job.project, job.toolchain.python.version
    metadata = _read_pyproject(project).get("project")
    text = metadata.get("requires-python") if isinstance(metadata, dict) else None
    try:
        specifier = SpecifierSet(str(text or ""))
    except InvalidSpecifier:  # The backend will say what is wrong with it.
        return None
    # Either an early or a late patch release will do.
    if any(specifier.contains(f"{python}.{patch}") for patch in (0, 99)):
        return None
    return UsageError(
        f"This {project.recipe.name} requires Python {text}, so it cannot be built for {python}.",
        f'Drop {python} from `python`. In a nightly matrix, add an [[exclude]] with this ref and python = "{python}".',
    )


def _read_pyproject(project: PatchedProject) -> dict[str, Any]:
    """Return the tree's pyproject.toml as the patches leave it, since one may bring a Python back."""
    with patched_file(project.source, "pyproject.toml", project.patched) as file:
        return read_toml(file) if file.is_file() else {}
