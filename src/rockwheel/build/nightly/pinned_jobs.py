"""A night's plan: one job for each ref, with everything that could move pinned in a settings file."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timezone
from functools import cache, partial
from pathlib import Path
from typing import Any

import tomli_w
from packaging.requirements import Requirement
from packaging.version import Version

from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import mask
from rockwheel.core.versions import sdk_suffix, stamped_suffix
from rockwheel.pytorch.checkout import default_repository, parse_source
from rockwheel.source.patches.picks import pin_pick
from rockwheel.system.files import write_if_changed
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.pip import pip
from rockwheel.toolchain.install_rocm import install_command

_SDK_PROJECT = "rocm-sdk-core"  # `rocm` is an sdist, and does not say whether Windows got this version
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# The matrix itself, what belongs to one machine, and addresses that may hold a password.
_NOT_RECORDED = {
    "ref",
    "exclude",
    "pytorch_rocm_arch",
    "output_dir",
    "work_dir",
    "pip_cache_dir",
    "index_url",
    "find_links",
}


def pin_jobs(
    settings: Settings, host: Host, cells: Sequence[Mapping[str, str]], folder: Path
) -> list[dict[str, str]]:
    """Writes `<name>.toml` for each job, and `matrix.json`."""
    sources = dict(map(parse_source, settings.source))
    if "torch" in sources and re.match(r"\+\d{14}\.", settings.version_suffix or ""):
        raise UsageError(
            f"These settings are an earlier plan's, so new commits would get its version, {settings.version_suffix}.",
            "Pin from your own rockwheel.toml: unset ROCKWHEEL_CONFIG, or leave out --config.",
        )
    if settings.build_triton and "triton" not in sources:
        message = "PyTorch pins triton for Windows only to a branch, which moves."
        raise UsageError(
            message, "Name it, as in --source triton=URL@BRANCH, and the plan will pin its commit."
        )
    sdk = _newest_sdk(settings, host)
    stamped = stamped_suffix(sdk, datetime.now(timezone.utc))
    shared = settings.model_dump(exclude_defaults=True, exclude=_NOT_RECORDED) | {
        "rocm_sdk_version": f"=={sdk}",
        "version_suffix": settings.version_suffix
        or (sdk_suffix(sdk) if settings.release_type == "prerelease" else stamped),
        "build_triton": "triton" in sources and settings.build_triton is not False,
    }
    if shared["build_triton"] and settings.release_type != "prerelease":
        # triton makes its own version, and takes only a suffix.
        shared["env"] = {"TRITON_WHEEL_VERSION_SUFFIX": stamped.partition(".")[0], **settings.env}
    commit_of = cache(partial(_commit, host))  # so that all jobs of a night agree
    fork = sources.pop("torch", None)
    companions = [f"{name}={url}@{commit_of(url, ref)}" for name, (url, ref) in sources.items()]
    jobs = []
    for ref in dict.fromkeys(cell["ref"] for cell in cells):
        url = fork[0] if fork else default_repository(ref)
        commit, groups = commit_of(url, ref), _pythons_by_arch(it for it in cells if it["ref"] == ref)
        picks = [pin_pick(text, url, commit_of) for text in settings.cherry_pick]
        for arch, pythons in groups.items():
            name = re.sub(r"[^\w.-]", "-", "-".join([ref, *pythons * (len(groups) > 1)]))
            own = {"arch": [arch], "python": pythons, "source": [f"torch={url}@{commit}", *companions]}
            own |= {"cherry_pick": picks} if picks else {}
            document = {"format": 1} | {key.replace("_", "-"): it for key, it in (shared | own).items()}
            write_if_changed(
                folder / f"{name}.toml", mask(tomli_w.dumps(_portable(document, folder))).encode()
            )
            jobs.append(
                {"name": name, "ref": commit, "repo": mask(url), "arch": arch, "python": "\n".join(pythons)}
            )
    if others := {file.stem for file in folder.glob("*.toml")} - {job["name"] for job in jobs}:
        host.progress.warn(f"{folder} also holds {min(others)}.toml, which is no part of this plan.")
    write_if_changed(folder / "matrix.json", json.dumps({"include": jobs}).encode() + b"\n")
    return jobs


def _pythons_by_arch(cells: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """Pythons share a job unless an exclusion gives them different targets."""
    arches: dict[str, list[str]] = {}
    for cell in cells:
        arches.setdefault(cell["python"], []).append(cell["arch"])
    groups: dict[str, list[str]] = {}
    for python, labels in arches.items():
        groups.setdefault(",".join(labels), []).append(python)
    return groups


def _portable(value: Any, folder: Path) -> Any:
    """Paths become relative to the file, so that the plan holds on another machine."""
    if isinstance(value, dict):
        return {key: _portable(each, folder) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(each, folder) for each in value]
    return Path(os.path.relpath(value, folder)).as_posix() if isinstance(value, Path) else value


def _commit(host: Host, url: str, ref: str) -> str:
    if _COMMIT.fullmatch(ref):
        return ref
    names = [f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", f"refs/{ref}", ref]
    listing = Git(host.runner, Path.cwd()).run_with_retries("ls-remote", "--", repository_url(url), *names)
    found = {name: commit for commit, name in map(str.split, listing.splitlines())}
    if commit := next((found[name] for name in names if name in found), None):
        return commit
    raise UsageError(f"{url} has no branch or tag {ref}.", "Check the ref, or give a commit's full hash.")


def _newest_sdk(settings: Settings, host: Host) -> str:
    wanted = Requirement(install_command(settings)[-1]).specifier
    flags = ["--platform=win_amd64", "--only-binary=:all:", "--pre", *settings.index.flags]
    done = pip(host, "index", "versions", _SDK_PROJECT, *flags)
    listed = re.search(r"^Available versions: (.+)$", done.text, re.MULTILINE)
    versions = listed[1].strip().split(", ") if listed else []
    if fitting := list(wanted.filter(versions, prereleases=settings.pre)):
        return max(fitting, key=Version)
    where = mask(settings.index.url or settings.index.find_links or "pip's own index")
    found = f"It has {', '.join(versions[:5])}." if versions else done.complaint.splitlines()[-1]
    raise HostError(
        f"{where} has no {_SDK_PROJECT}{wanted} for Windows. {found}",
        "Check --rocm-sdk-version and --pre."
        if versions
        else f"Give --index-url or --find-links the place that lists {_SDK_PROJECT}, such as AMD's index.",
    )
