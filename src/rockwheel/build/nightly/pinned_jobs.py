"""Writes a night's plan: a settings file for each ref, in which everything that could move is pinned.

A plan is read again and is uploaded as an artifact. So nothing in it is masked, and nothing secret goes in.
"""

import json
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path
from typing import Any

import tomli_w
from packaging.requirements import Requirement

from rockwheel.build.nightly.matrix import MatrixJob, job_name
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import load_recipes, main_recipe
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import mask_environment, mask_urls, remember_secrets, without_credentials
from rockwheel.core.versions import is_stamped, stamped_suffix, time_stamp
from rockwheel.pytorch.checkout import Remote, default_repository, parse_source
from rockwheel.source.patches.picks import parse_pick, pin_pick
from rockwheel.system.files import write_if_changed
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.pip import pip
from rockwheel.toolchain.install_rocm import install_command

# `rocm` itself is an sdist, so its versions do not say whether Windows got them.
_SDK_PROJECT = "rocm-sdk-core"
_FULL_COMMIT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MATRIX_SETTINGS = {"ref", "exclude", "pytorch_rocm_arch"}
_MACHINE_SETTINGS = {"output_dir", "work_dir", "pip_cache_dir", "index_url", "find_links", "replace"}


@dataclass(frozen=True)
class PinnedJob:
    """One entry of the plan's `matrix.json`. Its settings are in `<name>.toml`."""

    name: str
    ref: str
    """This is the full hash of PyTorch's commit."""
    repo: str
    arch: str
    python: str
    """This has one version on each line, as `actions/setup-python` takes them."""


def pin_jobs(settings: Settings, host: Host, cells: Sequence[MatrixJob], folder: Path) -> list[PinnedJob]:
    """Merge the matrix into a job for each ref, and write their settings and `matrix.json` into the folder."""
    recipes = load_recipes(settings.recipe)
    main_project = main_recipe(recipes).name
    sources = dict(parse_source(text, recipes) for text in settings.source)
    fork = sources.pop(main_project, None)
    if fork and is_stamped(settings.version_suffix or ""):
        raise UsageError(
            "These settings are an earlier plan's, so new commits would get its version, "
            f"{settings.version_suffix}.",
            "Pin from your own rockwheel.toml: unset ROCKWHEEL_CONFIG, or leave out --config.",
        )
    shared_settings = _shared_settings(settings, host, recipes, sources)
    commit_of = cache(partial(_resolve_ref, host))  # The cache makes all jobs of a night agree.
    companion_sources = [_source(name, url, commit_of(url, ref)) for name, (url, ref) in sources.items()]

    jobs = []
    for ref in dict.fromkeys(cell.ref for cell in cells):
        url = fork.url if fork else default_repository(ref, recipes)
        commit = commit_of(url, ref)
        ref_settings = shared_settings | {"source": [_source(main_project, url, commit), *companion_sources]}
        if settings.cherry_pick:
            ref_settings["cherry_pick"] = [_pin_pick(text, url, commit_of) for text in settings.cherry_pick]
        groups = _pythons_by_arch(cell for cell in cells if cell.ref == ref)
        for arch, pythons in groups.items():
            name = job_name(ref, *pythons) if len(groups) > 1 else job_name(ref)
            _write_settings(folder / f"{name}.toml", ref_settings | {"arch": [arch], "python": pythons})
            jobs.append(PinnedJob(name, commit, _publishable_address(url), arch, "\n".join(pythons)))

    leftovers = {file.stem for file in folder.glob("*.toml")} - {job.name for job in jobs}
    if leftovers:
        host.progress.warn(f"{folder} also holds {min(leftovers)}.toml, which is no part of this plan.")
    document = {"include": [asdict(job) for job in jobs]}
    write_if_changed(folder / "matrix.json", json.dumps(document).encode() + b"\n")
    return jobs


def _shared_settings(
    settings: Settings, host: Host, recipes: Mapping[str, Recipe], sources: Mapping[str, Remote]
) -> dict[str, Any]:
    """Return what all jobs of the night share: the user's settings, the SDK's version and the wheels' label."""
    _refuse_secret_variables(settings.env)
    shared = settings.model_dump(exclude_defaults=True, exclude=_MATRIX_SETTINGS | _MACHINE_SETTINGS)
    shared |= _switches_of_unpinned_projects(settings, recipes, sources)
    if settings.aotriton:
        shared["aotriton"] = _publishable_address(settings.aotriton)
    sdk_version = _newest_sdk(settings, host)
    shared["rocm_sdk_version"] = f"=={sdk_version}"
    if settings.release_type == "prerelease":
        return shared  # Its versions name only the SDK, so that it can be promoted.

    now = datetime.now(timezone.utc)
    shared["version_suffix"] = settings.version_suffix or stamped_suffix(sdk_version, now)
    for name in sources:
        variable = recipes[name].version_suffix_variable
        if variable:
            shared.setdefault("env", {}).setdefault(variable, f"+{time_stamp(now)}")
    return shared


def _refuse_secret_variables(variables: Mapping[str, str]) -> None:
    """Refuse a value that may be secret. Writing it would leak it, and dropping it would change the build."""
    remember_secrets(variables)
    shown = mask_environment(variables)
    unsafe_names = [name for name, value in variables.items() if shown[name] != value]
    if unsafe_names:
        raise UsageError(
            f"A plan is published, and the value of {', '.join(unsafe_names)} in `env` may be a secret.",
            "Take it out of the settings that you pin, and give it to `build` with --env or ROCKWHEEL_ENV.",
        )


def _switches_of_unpinned_projects(
    settings: Settings, recipes: Mapping[str, Recipe], sources: Mapping[str, Remote]
) -> dict[str, bool]:
    """Switch off each project that PyTorch pins only to a branch, unless `--source` names it for the plan."""
    switches = {}
    for recipe in recipes.values():
        if not (recipe.switch_setting and recipe.origin and recipe.origin.branch):
            continue
        wanted = getattr(settings, recipe.switch_setting)
        if wanted and recipe.name not in sources:
            raise UsageError(
                f"PyTorch pins {recipe.name} for Windows only to a branch, which moves.",
                f"Name it, as in --source {recipe.name}=URL@BRANCH, and the plan will pin its commit.",
            )
        switches[recipe.switch_setting] = recipe.name in sources and wanted is not False
    return switches


def _source(project: str, url: str, commit: str) -> str:
    return f"{project}={_publishable_address(url)}@{commit}"


def _pin_pick(text: str, main_url: str, commit_of: Callable[[str, str], str]) -> str:
    """Return a cherry-pick in a form that cannot move, and without the login of its repository."""
    pinned = pin_pick(text, main_url, commit_of)
    remote, _ = parse_pick(pinned)
    return pinned.replace(remote, _publishable_address(remote), 1) if remote else pinned


def _publishable_address(url: str) -> str:
    """Return an address without its login and query. Refuse one whose path is not known to be safe."""
    address = without_credentials(url)
    if mask_urls(address) != address:
        raise UsageError(
            f"A plan is published, and the path of {mask_urls(address)} may hold a secret.",
            "Name a repository by its ssh address, or by a plain one that git's url.<base>.insteadOf maps to it. "
            "Give a private aotriton to `build`, with --aotriton or ROCKWHEEL_AOTRITON.",
        )
    return address


def _pythons_by_arch(cells: Iterable[MatrixJob]) -> dict[str, list[str]]:
    """Map a comma list of targets to the Pythons that need just those, and so can share one compile."""
    arches_by_python = defaultdict(list)
    for cell in cells:
        arches_by_python[cell.python].append(cell.arch)
    groups = defaultdict(list)
    for python, arches in arches_by_python.items():
        groups[",".join(arches)].append(python)
    return groups


def _write_settings(file: Path, settings: Mapping[str, Any]) -> None:
    table = {name.replace("_", "-"): value for name, value in settings.items()}
    document = {"format": 1} | _with_relative_paths(table, file.parent)
    write_if_changed(file, tomli_w.dumps(document).encode())


def _with_relative_paths(value: Any, folder: Path) -> Any:
    """Make every path in the value relative to the folder, so that the plan holds on another machine."""
    if isinstance(value, dict):
        return {key: _with_relative_paths(inner, folder) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_relative_paths(inner, folder) for inner in value]
    if isinstance(value, Path):
        return Path(os.path.relpath(value, folder)).as_posix()
    return value


def _resolve_ref(host: Host, url: str, ref: str) -> str:
    """Ask a repository for the commit at which a tag, a branch or another ref stands."""
    if _FULL_COMMIT_HASH.fullmatch(ref):
        return ref
    # `^{}` names the commit of an annotated tag.
    names = [f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", f"refs/{ref}", ref]
    listing = Git(host.runner, Path.cwd()).run_with_retries("ls-remote", "--", repository_url(url), *names)
    commits = {name: commit for commit, name in map(str.split, listing.splitlines())}
    for name in names:
        if name in commits:
            return commits[name]
    raise UsageError(f"{url} has no branch or tag {ref}.", "Check the ref, or give a commit's full hash.")


def _newest_sdk(settings: Settings, host: Host) -> str:
    """Ask pip which version of the SDK it would install on Windows. Nothing is installed."""
    requirement = f"{_SDK_PROJECT}{Requirement(install_command(settings)[-1]).specifier}"
    flags = [
        "--dry-run",
        "--no-deps",
        "--ignore-installed",
        "--ignore-requires-python",
        *settings.index.flags,
    ]
    if settings.pre:
        flags.append("--pre")
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        # pip accepts another platform only together with a target folder and with no source packages.
        for_windows = ["--platform=win_amd64", "--only-binary=:all:", f"--target={scratch}"]
        done = pip(host, "install", *flags, *for_windows, f"--report={report}", requirement)
        if done.code:
            place = settings.index.url or settings.index.find_links or "pip's own index"
            raise HostError(
                f"{place} has no {requirement} for Windows. pip says:\n{done.complaint}",
                "Check --rocm-sdk-version and --pre, and that --index-url or --find-links names AMD's index.",
            )
        (package,) = json.loads(report.read_bytes())["install"]
    return str(package["metadata"]["version"])
