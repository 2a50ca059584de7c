"""Downloads an archive once, with retries and resumption, and keeps it unpacked in the cache."""

import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import mask, remember_urls
from rockwheel.system import files
from rockwheel.system.host import Host
from rockwheel.system.retry import retry
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import load_state, save_state

Result = TypeVar("Result")
PAUSES = (0.5, 2.0, 5.0, 10.0)
SECONDS_OF_SILENCE = 60.0
_TEMPORARY_STATUSES = (408, 416, 429, 500, 502, 503, 504)

# `requests` is slow to import and seldom needed, so the functions that use it import it themselves.


def fetch_archive(host: Host, url: str, sha256: str | None = None) -> Path:
    """Return the cache folder that holds the archive's content, and download the archive if it is not there.

    Without `sha256`, the checksum that the server publishes as `<url>.sha256` is used, if there is one.
    """
    remember_urls(url)
    folder = host.cache / "downloads" / (sha256 or fingerprint(url))[:16].lower()
    if folder.exists() or not host.may_fetch:
        return folder
    with host.lock(folder.with_suffix(".lock"), f"the download of {mask(url)}"):
        if not folder.exists():
            archive = folder.with_suffix(".part")
            expected_sha256 = sha256 or _with_retries(url, archive, lambda: _published_checksum(url))
            _with_retries(url, archive, lambda: _download_rest(host, url, archive))
            try:
                _check_sha256(archive, url, expected_sha256)
                unpack_archive(archive, folder, shown_as=mask(url))
            except (HostError, UsageError):
                files.remove(archive)  # The next run must not resume a bad file.
                raise
            files.remove(archive)
            files.remove(archive.with_suffix(".json"))
    return folder


def unpack_archive(archive: Path, folder: Path, shown_as: str) -> None:
    """Unpack a tar or zip archive as the new folder, without the archive's single top folder if it has one."""
    with files.scratch_folder(folder.with_suffix(".unpacking")) as scratch:
        try:
            if tarfile.is_tarfile(archive):
                with tarfile.open(archive) as tar:
                    _extract_safely(tar, scratch)
            else:
                with zipfile.ZipFile(archive) as zipped:
                    zipped.extractall(scratch)
        except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
            message = f"{shown_as} is not a valid tar or zip archive: {error}."
            raise UsageError(message, "Check the URL.") from error
        entries = list(scratch.iterdir())
        has_top_folder = len(entries) == 1 and entries[0].is_dir() and entries[0].name not in ("bin", "lib")
        files.rename_over(entries[0] if has_top_folder else scratch, folder)


def _extract_safely(tar: tarfile.TarFile, folder: Path) -> None:
    """Extract the archive, and refuse a member that could write outside the folder."""
    if hasattr(tarfile, "data_filter"):
        tar.extractall(folder, filter="data")
        return
    # The last release of Python 3.10 for Windows has no extraction filters.
    for member in tar:
        path = PureWindowsPath(member.name)
        if path.anchor or ".." in path.parts or not (member.isfile() or member.isdir()):
            raise tarfile.TarError(f"{member.name} is a link, or lies outside the archive's folder")
        tar.extract(member, folder)


def _check_sha256(archive: Path, url: str, expected: str | None) -> None:
    if not expected:
        return
    actual = files.sha256(archive)
    if actual != expected.lower():
        raise HostError(
            f"{mask(url)} has the SHA-256 {actual}, not {expected}.",
            "Check the URL and the hash. The download was discarded; run again to fetch it anew.",
        )


def _with_retries(url: str, partial: Path, request: Callable[[], Result]) -> Result:
    """Repeat a request while the network or the server fails in a way that may pass, and then raise HostError."""
    import requests

    def http_status(error: requests.RequestException) -> int | None:
        return None if error.response is None else error.response.status_code

    def is_temporary(error: Exception) -> bool:
        return isinstance(error, requests.RequestException) and http_status(error) in (
            None,
            *_TEMPORARY_STATUSES,
        )

    try:
        return retry(request, _pauses_until_stalled(partial), is_temporary)
    except requests.RequestException as error:
        # The exception's own text may hold a part of the URL that is secret.
        reason = f"HTTP {http_status(error)}" if http_status(error) else type(error).__name__
        raise HostError(
            f"Cannot download {mask(url)}: {reason}.",
            "Check the URL and the network, then run again; it resumes where it stopped.",
        ) from None


def _pauses_until_stalled(partial: Path) -> Iterator[float]:
    """Yield the pauses between tries. They start over whenever a try has made the partial file longer."""
    failures = largest_size = 0
    while True:
        size = _size_so_far(partial)
        if size > largest_size:
            failures, largest_size = 0, size
        if failures == len(PAUSES):
            return
        yield PAUSES[failures]
        failures += 1


def _size_so_far(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _download_rest(host: Host, url: str, partial: Path) -> None:
    """Append the missing bytes to the partial file, or start it again if the server sends the whole file."""
    import requests

    version_file = partial.with_suffix(".json")
    size = _size_so_far(partial)
    headers = {"Accept-Encoding": "identity"}
    if size:
        headers["Range"] = f"bytes={size}-"
        version = load_state(version_file).get("version")
        if version:
            headers["If-Range"] = version  # A file that has changed since the first try is sent whole.
    with requests.get(url, headers=headers, stream=True, timeout=SECONDS_OF_SILENCE) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            files.remove(partial)  # Its bytes are no part of this file.
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            size = 0
        total = size + int(response.headers.get("Content-Length", 0))
        with partial.open("ab" if size else "wb") as file:
            version = response.headers.get("ETag") or response.headers.get("Last-Modified")
            save_state(version_file, {"version": version})
            for block in response.iter_content(1 << 16):
                size += file.write(block)
                host.progress.update(f"{mask(url).rpartition('/')[2]}: {size >> 20} MB", size, total)
    if size < total:
        raise requests.ConnectionError


def _published_checksum(url: str) -> str | None:
    """Return the SHA-256 in the file `<url>.sha256`, or None if the server has no such file."""
    import requests

    response = requests.get(f"{url}.sha256", timeout=SECONDS_OF_SILENCE)
    if response.status_code in _TEMPORARY_STATUSES:  # A busy server may still have the file.
        response.raise_for_status()
    checksum = re.match(r"[0-9a-fA-F]{64}\b", response.text)
    return checksum[0] if response.ok and checksum else None
