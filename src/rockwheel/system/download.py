"""Downloads an archive once, with retries and resumption, and keeps it unpacked in the cache."""

import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import mask, mask_urls
from rockwheel.system import files
from rockwheel.system.host import Host
from rockwheel.system.retry import retry
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import load_state, save_state

Result = TypeVar("Result")
PAUSES = (0.5, 2.0, 5.0, 10.0)
SECONDS_OF_SILENCE = 60.0
_TEMPORARY = (408, 416, 429, 500, 502, 503, 504)


def fetch_archive(host: Host, url: str, sha256: str | None = None) -> Path:
    """The folder with the archive's content, without its one top folder if it has one.

    With no `sha256`, a checksum that the server publishes as `<url>.sha256` is used.
    """
    folder = host.cache / "downloads" / (sha256 or fingerprint(mask_urls(url)))[:16].lower()
    if folder.exists() or not host.may_fetch:
        return folder
    with host.lock(folder.with_suffix(".lock"), f"the download of {mask(url)}"):
        if not folder.exists():
            archive = folder.with_suffix(".part")
            expected = sha256 or _retrying(url, archive, lambda: _published_checksum(url))
            _retrying(url, archive, lambda: _resume(host, url, archive))
            try:
                _unpack(archive, folder, url, expected)
            except (HostError, UsageError):
                files.remove(archive)
                raise
            files.remove(archive)
            files.remove(archive.with_suffix(".json"))
    return folder


def _retrying(url: str, partial: Path, request: Callable[[], Result]) -> Result:
    import requests  # slow to import, and seldom needed

    def status_of(error: Exception) -> int | None:
        return getattr(getattr(error, "response", None), "status_code", None)

    def is_temporary(error: Exception) -> bool:
        return isinstance(error, requests.RequestException) and status_of(error) in (None, *_TEMPORARY)

    try:
        return retry(request, _pauses(partial), is_temporary)
    except requests.RequestException as error:
        reason = f"HTTP {status}" if (status := status_of(error)) else type(error).__name__
        raise HostError(
            f"Cannot download {mask(url)}: {reason}.",
            "Check the URL and the network, then run again; it resumes where it stopped.",
        ) from None


def _pauses(partial: Path) -> Iterator[float]:
    """A try that brings new bytes does not count as a failure."""
    failures = best = 0
    while True:
        if partial.exists() and partial.stat().st_size > best:
            failures, best = 0, partial.stat().st_size
        if failures == len(PAUSES):
            return
        yield PAUSES[failures]
        failures += 1


def _resume(host: Host, url: str, partial: Path) -> None:
    import requests

    record = partial.with_suffix(".json")
    have = partial.stat().st_size if partial.exists() else 0
    headers = {"Accept-Encoding": "identity"}
    if have:
        headers["Range"] = f"bytes={have}-"
        if version := load_state(record).get("version"):
            headers["If-Range"] = version  # a file that has changed since is sent whole
    with requests.get(url, headers=headers, stream=True, timeout=SECONDS_OF_SILENCE) as response:
        if response.status_code == 416:  # what we have is no part of this file
            files.remove(partial)
        response.raise_for_status()
        have = have if response.status_code == 206 else 0
        total = have + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if have else "wb") as file:
            save_state(
                record, {"version": response.headers.get("ETag") or response.headers.get("Last-Modified")}
            )
            for block in response.iter_content(1 << 16):
                have += file.write(block)
                host.progress.update(f"{mask(url).rpartition('/')[2]}: {have >> 20} MB", have, total)
    if have < total:
        raise requests.ConnectionError


def _published_checksum(url: str) -> str | None:
    import requests

    response = requests.get(f"{url}.sha256", timeout=SECONDS_OF_SILENCE)
    if response.status_code in _TEMPORARY:  # a busy server may still have one
        response.raise_for_status()
    found = re.match(r"[0-9a-fA-F]{64}\b", response.text) if response.ok else None
    return found[0] if found else None


def _extract(tar: tarfile.TarFile, folder: Path) -> None:
    if hasattr(tarfile, "data_filter"):
        return tar.extractall(folder, filter="data")
    # Python 3.10's last Windows release has no filters.
    for member in tar:
        path = PureWindowsPath(member.name)
        if path.anchor or ".." in path.parts or not (member.isfile() or member.isdir()):
            raise tarfile.TarError(f"{member.name} is a link, or lies outside the archive's folder")
        tar.extract(member, folder)


def _unpack(archive: Path, folder: Path, url: str, sha256: str | None) -> None:
    if sha256 and sha256.lower() != (actual := files.sha256(archive)):
        raise HostError(
            f"{mask(url)} has the SHA-256 {actual}, not {sha256}.",
            "Check the URL and the hash. The download was discarded; run again to fetch it anew.",
        )
    with files.scratch_folder(folder.with_suffix(".unpacking")) as scratch:
        try:
            if tarfile.is_tarfile(archive):
                with tarfile.open(archive) as tar:
                    _extract(tar, scratch)
            else:
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(scratch)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            message = f"{mask(url)} is not a valid tar or zip archive: {error}."
            raise UsageError(message, "Check the URL.") from error
        entries = list(scratch.iterdir())
        wrapped = len(entries) == 1 and entries[0].is_dir() and entries[0].name not in ("bin", "lib")
        files.rename_over(entries[0] if wrapped else scratch, folder)
