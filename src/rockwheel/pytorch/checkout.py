"""Checks out PyTorch, then the companions that it pins, and makes each ready to build."""

from collections.abc import Collection, Mapping
from pathlib import Path

from rockwheel.config.projects import BUILT_IN, patch_set
from rockwheel.config.recipe_schema import Hipify, Recipe
from rockwheel.config.recipes import check_tree, load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RockwheelError, UsageError, did_you_mean
from rockwheel.core.report import PatchResult, Report
from rockwheel.core.secrets import mask
from rockwheel.pytorch import hipify
from rockwheel.pytorch.hip_copies import may_be_a_copy, read_sources, refresh_copies
from rockwheel.pytorch.lint.kernel_headers import KernelHeadersPatch
from rockwheel.pytorch.patching import apply_patch_set
from rockwheel.source.clone import (
    changed_files,
    check_destination,
    clone,
    our_changes,
    remember_changes,
    uncommitted_files,
)
from rockwheel.source.patch_set import check_patch_set, lock_tree
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.text import read_text

Remote = tuple[str, str]
"""A repository and a ref."""


def default_repository(ref: str) -> str:
    return f"https://github.com/{'ROCm' if ref.startswith('release/') else 'pytorch'}/pytorch"


def parse_source(text: str, recipes: Mapping[str, Recipe] | None = None) -> tuple[str, Remote]:
    name, _, place = text.partition("=")
    url, _, ref = place.rpartition("@")
    projects = [each for each in (recipes or load_recipes()).values() if each.folder]
    names = {word: each.name for each in projects for word in (each.name, each.folder)}
    if not (url and ref):
        raise UsageError(f"--source {text} is not NAME=URL@REF.", "Write it as in torchvision=URL@main.")
    if name.lower() not in names:
        raise UsageError(
            f"--source names {name}, which is not a project.",
            f"{did_you_mean(name, names.values())}The projects are {', '.join(it.name for it in projects)}.",
        )
    return names[name.lower()], (url, ref)


def check_out(host: Host, settings: Settings, root: Path, repository: str | None, ref: str | None) -> Report:
    """Each `source` setting takes the place of that project's pin, and `repository` and `ref` beat torch's."""
    recipes = load_recipes(settings.recipe)
    given = dict(parse_source(text, recipes) for text in settings.source)
    if ref or "torch" not in given:
        given["torch"] = default_repository(ref or "nightly"), ref or "nightly"
    given["torch"] = repository or given["torch"][0], given["torch"][1]
    left_out = {each.name for each in BUILT_IN if each.switch and getattr(settings, each.switch) is False}
    order = dict.fromkeys(["torch", *(each.name for each in BUILT_IN), *recipes])
    trees = {name: root / it for name in order if (it := recipes[name].folder) and name not in left_out}
    for name, tree in trees.items():
        check_destination(tree)
        check_patch_set(
            tree, patch_set(settings, recipes[name]), [KernelHeadersPatch.name] * recipes[name].lint
        )
    rows: list[dict[str, str]] = []
    patches: list[PatchResult] = []
    try:
        for name in trees:
            recipe = recipes[name]
            source = given.get(name) or _pinned(host, recipe, trees["torch"])
            if source is None:
                host.progress.warn(f"The PyTorch tree pins no {name}; --source {name}=URL@REF names one.")
                continue
            host.progress.note(f"{name}: {source[0]} at {source[1]}")
            commit = _prepare(host, settings, recipe, trees[name], source, patches)
            where = {"path": str(trees[name]), "repo": mask(source[0]), "ref": source[1], "commit": commit}
            rows.append({"project": name, **where})
    except RockwheelError as error:
        return Report(error=error, patches=tuple(patches), details={"checkouts": rows})
    return Report(patches=tuple(patches), details={"checkouts": rows})


def _prepare(
    host: Host, settings: Settings, recipe: Recipe, tree: Path, source: Remote, patches: list[PatchResult]
) -> str:
    if any(word.startswith("-") for word in source):
        raise UsageError(f"'{source[0]}' at '{source[1]}' is not a repository and a ref.", "Check both.")
    url = repository_url(source[0])
    if url == str(tree):
        raise UsageError(f"The repository {source[0]} is the folder being checked out.", "Give its full URL.")
    with lock_tree(host, tree):
        ours = [name for name in our_changes(tree) if not may_be_a_copy(name)]
        earlier = read_sources(tree, recipe.hipify, ours) if recipe.hipify else {}
        commit = clone(host, tree, url, source[1])
        check_tree(recipe, tree)
        before = changed_files(host, tree)
        outcome = apply_patch_set(host, tree, patch_set(settings, recipe))
        patches += outcome.results
        if outcome.error:
            raise outcome.error
        remember_changes(tree, before, outcome.files)
        if recipe.hipify and (tree / recipe.hipify.script).is_file():
            before = changed_files(host, tree)
            remember_changes(tree, before, _hipify(host, tree, recipe.hipify, earlier, ours))
    return commit


def _hipify(
    host: Host, tree: Path, rule: Hipify, earlier: Mapping[str, bytes], ours: Collection[str]
) -> list[str]:
    """Returns the files that it wrote."""
    loose = Git(host.runner, tree).run("ls-files", "--others", "--modified", "-z").split("\0")
    if any(map(may_be_a_copy, loose)):
        return refresh_copies(host, tree, rule, earlier, ours)
    host.progress.update("hipify")
    # By its own account: a file that somebody saved meanwhile has changed too, and is theirs.
    said = [line for line in hipify.run(host, tree, rule).splitlines() if "skipped" not in line]
    account = "\n".join(said).replace("\\", "/")
    changed = {*changed_files(host, tree), *uncommitted_files(host, tree)}
    return [name for name in changed if name in account]


def _pinned(host: Host, recipe: Recipe, torch: Path) -> Remote | None:
    """What the PyTorch tree says of a companion."""
    if related := _related_commit(torch / "related_commits", recipe.name):
        return related
    if not (origin := recipe.origin):
        return None
    if origin.branch and origin.version_pin and (torch / origin.version_pin).is_file():
        series = ".".join(read_text(torch / origin.version_pin).strip().split(".")[:2])
        branch = origin.branch.replace("{series}", series)
        if Git(host.runner, torch).run_with_retries(
            "ls-remote", "--heads", repository_url(origin.repository), branch
        ):
            return origin.repository, branch
    pins = (read_text(torch / name).strip() for name in origin.commit_pins if (torch / name).is_file())
    return next(((origin.repository, commit) for commit in pins), None)


def _related_commit(file: Path, project: str) -> Remote | None:
    for number, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
        fields = [field.strip() for field in line.split("|")]
        if len(fields) != 6 and line.strip() and not line.startswith("#"):
            raise UsageError(
                f"{file}:{number} is not os|source|project|branch|commit|origin.",
                "Correct that line, or name each project with --source.",
            )
        # The file has no rows for Windows.
        if len(fields) == 6 and (fields[0].lower(), fields[2].lower()) == ("ubuntu", project):
            return fields[5], fields[4]
    return None
