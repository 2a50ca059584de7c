"""Checks out PyTorch, then the companions that it pins, and makes each ready to build."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rockwheel.core.errors import RockwheelError, UsageError
from rockwheel.core.report import PatchResult, Report
from rockwheel.core.secrets import mask
from rockwheel.pipeline.projects import BUILT_IN, patch_set
from rockwheel.pipeline.settings import Settings
from rockwheel.recipe.load import check_tree, load_recipes
from rockwheel.recipe.model import Origin, Recipe
from rockwheel.steps.hipify import hipify_if_stale
from rockwheel.steps.patch import apply_patches, lock_tree
from rockwheel.system.clone import changed_files, check_destination, clone, remember_changes
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.text import read_text

Source = tuple[str, str]
"""A repository and a ref."""


def default_repository(ref: str) -> str:
    return "ROCm/pytorch" if ref.startswith("release/") else "pytorch/pytorch"


def check_out(
    host: Host,
    settings: Settings,
    root: Path,
    torch: Source,
    companions: Sequence[str],
    given: Mapping[str, Source],
) -> Report:
    recipes = load_recipes(settings.recipe)
    trees = {project.name: root / project.folder for project in BUILT_IN}
    rows: list[dict[str, str]] = []
    patches: list[PatchResult] = []
    try:
        for name in ("torch", *companions):
            recipe = recipes[name]
            source = torch if name == "torch" else given.get(name) or _pinned(host, recipe, trees["torch"])
            if source is None:
                host.progress.warn(f"The PyTorch tree pins no {name}; --source {name}=URL@REF names one.")
                continue
            host.progress.note(f"{name}: {source[0]} at {source[1]}")
            commit = _prepare(host, settings, recipe, trees[name], source, patches)
            rows.append(
                {
                    "project": name,
                    "path": str(trees[name]),
                    "repo": mask(source[0]),
                    "ref": source[1],
                    "commit": commit,
                }
            )
    except RockwheelError as error:
        return Report(error=error, patches=tuple(patches), details={"checkouts": rows})
    return Report(patches=tuple(patches), details={"checkouts": rows})


def _prepare(
    host: Host, settings: Settings, recipe: Recipe, tree: Path, source: Source, patches: list[PatchResult]
) -> str:
    if any(word.startswith("-") for word in source):
        raise UsageError(f"'{source[0]}' at '{source[1]}' is not a repository and a ref.", "Check both.")
    check_destination(tree)
    with lock_tree(host, tree):
        commit = clone(host, tree, repository_url(source[0]), source[1])
        check_tree(recipe, tree)
        before = changed_files(host, tree)
        outcome = apply_patches(host, tree, patch_set(settings, recipe))
        patches += outcome.results
        if outcome.error:
            raise outcome.error
        if recipe.hipify:
            hipify_if_stale(host, tree, recipe.hipify)
        remember_changes(tree, before, changed_files(host, tree))
    return commit


def _pinned(host: Host, recipe: Recipe, torch: Path) -> Source | None:
    """What the PyTorch tree says of a companion."""
    if related := _related_commit(torch / "related_commits", recipe.name):
        return related
    origin = recipe.origin or Origin(repository="")
    if origin.branch and origin.version_pin and (torch / origin.version_pin).is_file():
        series = ".".join(read_text(torch / origin.version_pin).strip().split(".")[:2])
        branch = origin.branch.replace("{series}", series)
        if Git(host.runner, torch).persist("ls-remote", "--heads", repository_url(origin.repository), branch):
            return origin.repository, branch
    pins = (read_text(torch / name).strip() for name in origin.commit_pins if (torch / name).is_file())
    return next(((origin.repository, commit) for commit in pins), None)


def _related_commit(file: Path, project: str) -> Source | None:
    for number, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
        fields = [field.strip() for field in line.split("|")]
        if len(fields) != 6 and line.strip() and not line.startswith("#"):
            raise UsageError(
                f"{file}:{number} is not os|source|project|branch|commit|origin.", "Mend that line."
            )
        # The file has no rows for Windows.
        if len(fields) == 6 and (fields[0].lower(), fields[2].lower()) == ("ubuntu", project):
            return fields[5], fields[4]
    return None
