"""Describes a job's tree and patches for its build record."""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from rockwheel import data
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.recording.public import public_address
from rockwheel.core.known_safe import MASK
from rockwheel.core.report import PatchResult
from rockwheel.formats.wheels.build_record import RecordedPatch, Source
from rockwheel.source.patches.folders import PatchFolder
from rockwheel.source.patches.picks import parse_pick, parse_pull_request
from rockwheel.system.git import Git, repository_url
from rockwheel.system.host import Host
from rockwheel.system.text import read_text

_MOST_LOCAL_CLONES = 4


def describe_source(host: Host, project: PatchedProject) -> Source:
    """Return the tree's repository and commit, with one call of git for an ordinary checkout."""
    sdist = project.extension.sdist if project.extension else None
    if sdist:
        return Source(sdist=sdist.file_name, sdist_sha256=sdist.sha256)
    if not project.commit:
        return Source()
    configuration = _read_configuration(host, project.source)
    converts_line_ends = configuration.get("core.autocrlf", "").lower() == "true"
    return Source(
        repository=_repository(host, project.source, configuration.get("remote.origin.url")),
        commit=project.commit,
        crlf=converts_line_ends and _has_crlf(project),
    )


def _read_configuration(host: Host, tree: Path) -> dict[str, str]:
    """Return the remotes' addresses and `core.autocrlf`. An address is as written, before any `insteadOf`."""
    listing = Git(host.runner, tree).attempt("config", "--get-regexp", r"^(remote\..*\.url|core\.autocrlf)$")
    settings = (line.partition(" ") for line in listing.text.splitlines())
    return {key: value for key, _, value in settings}


def _repository(host: Host, tree: Path, address: str | None) -> str | None:
    """Return a remote's public address. A clone of a local clone gets the address that this one has."""
    for _ in range(_MOST_LOCAL_CLONES):
        if not address:
            break
        repository = public_address(address)
        if repository:
            return repository
        tree = tree / address.removeprefix("file://")
        if not tree.is_dir():
            break
        address = _read_configuration(host, tree).get("remote.origin.url")
    return None


def _has_crlf(project: PatchedProject) -> bool:
    """Tell whether git did write CRLF. The setting may have been turned on after the files were checked out."""
    files = (project.source / name for name in ("pyproject.toml", "setup.py"))
    return any(file.is_file() and b"\r\n" in file.read_bytes() for file in files)


def describe_patches(host: Host, project: PatchedProject) -> Iterator[RecordedPatch]:
    """Yield each patch that the build asked for, in the order in which they apply."""
    folders = [*project.patches.folders, data.bundled("patches")]
    digests = patch_digests(folders, [result.name for result in project.patched.results])
    for result in project.patched.results:
        if result.status == "reverted":
            continue
        is_pick = result.upstream == (result.name,)
        if is_pick and result.commit:
            yield _describe_pick(host, project.source, result)
        elif is_pick or re.search(r"[\\/:]", result.name):
            # This pick was skipped, or `rockwheel patch` once applied it. Its name may hold a path.
            yield RecordedPatch(result.commit or MASK, result.status)
        else:
            yield RecordedPatch(result.name, result.status, digests.get(result.name))


def patch_digests(folders: Sequence[Path], names: Collection[str]) -> dict[str, str]:
    """Return a hash of each of the named patches that these folders have. An earlier folder wins, as in a build.

    A file's encoding and line ends do not change its hash.
    """
    digests = {}
    for path in reversed(folders):
        folder = PatchFolder.scan(path)
        for name in folder.toml_files.keys() & names:
            digests[name] = hashlib.sha256(read_text(folder.toml_files[name]).encode()).hexdigest()
        digests |= {patch.name: patch.digest for patch in folder.load_diffs() if patch.name in names}
    return digests


def _describe_pick(host: Host, tree: Path, result: PatchResult) -> RecordedPatch:
    """Describe a cherry-pick by what it is, since the user's spelling may name a folder or a branch that moves."""
    assert result.commit
    remote, ref = parse_pick(result.name)
    pull_request = parse_pull_request(ref)
    repository = None
    if remote and remote != "origin":
        address = _read_configuration(host, tree).get(f"remote.{remote}.url") or repository_url(remote)
        repository = _repository(host, tree, address)
    return RecordedPatch(
        name=f"pull/{pull_request.number}" if pull_request else result.commit[:12],
        status=result.status,
        commit=result.commit,
        pull_request=int(pull_request.number) if pull_request else None,
        repository=repository,
    )
