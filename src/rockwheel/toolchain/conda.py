"""Fetches tools from conda-forge into the user's cache, once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from rockwheel.core.errors import HostError
from rockwheel.core.progress import Progress
from rockwheel.core.secrets import mask, remember_urls
from rockwheel.system.files import remove
from rockwheel.system.host import Host


def conda_prefix(host: Host, name: str, specs: Sequence[str], *, for_windows: bool = False) -> Path:
    """Return the cache folder `name`, and install these conda packages into it if that has not been done.

    The packages are for this machine, or for 64-bit Windows with `for_windows`. If the folder has another version
    of a package that is pinned as `name ==version`, it is filled anew.
    """
    prefix = host.cache / name
    # Packages record their folder, so they cannot be installed elsewhere and then moved into place.
    complete_marker = prefix / ".complete"
    if not host.may_fetch or (complete_marker.exists() and _has_pinned_versions(prefix, specs)):
        return prefix
    import asyncio  # Like rattler, this is slow to import and is needed only on the first run.

    with host.lock(host.cache / "conda.lock", "the tool cache"):
        if not (complete_marker.exists() and _has_pinned_versions(prefix, specs)):
            remove(complete_marker)
            _remove_unfinished_work(host, prefix)
            host.progress.note(f"Fetching {', '.join(specs)} into {prefix}")
            try:
                asyncio.run(_install(host, prefix, specs, for_windows))
            except Exception as error:  # rattler's errors share no base class.
                raise HostError(
                    f"Cannot fetch {', '.join(specs)}: {mask(str(error)).strip()}",
                    f"Check the network and the free space in {host.cache}, then run again. "
                    "ROCKWHEEL_CONDA_CHANNEL names a mirror of conda-forge.",
                ) from error
            complete_marker.touch()
    return prefix


def _has_pinned_versions(prefix: Path, specs: Sequence[str]) -> bool:
    """Tell whether the folder has each pinned package. conda names a file after each one that it installs."""
    pins = [spec.replace(" ==", "-") for spec in specs if " ==" in spec]
    return all(any(prefix.glob(f"conda-meta/{pin}-*.json")) for pin in pins)


def _remove_unfinished_work(host: Host, prefix: Path) -> None:
    """Remove what a killed run left, including half-unpacked packages, which can take a gigabyte."""
    remove(prefix)
    for hidden in list(host.cache.glob("packages/.*")):
        if hidden.is_dir():
            remove(hidden)


async def _install(host: Host, prefix: Path, specs: Sequence[str], for_windows: bool) -> None:
    import rattler

    channel = host.variable("ROCKWHEEL_CONDA_CHANNEL") or "conda-forge"
    remember_urls(channel)
    platform = rattler.Subdir("win-64") if for_windows else rattler.Subdir.current()
    client = rattler.Client.default_client()
    packages = await rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=host.cache / "repodata", client=client),
        platforms=[platform, "noarch"],
        virtual_packages=[] if for_windows else rattler.VirtualPackage.detect(),
    )
    total_bytes = sum(package.size or 0 for package in packages)
    await rattler.install(
        packages,
        prefix,
        cache_dir=host.cache / "packages",
        platform=platform,
        execute_link_scripts=False,
        show_progress=False,
        client=client,
        reporter=cast(Any, _DownloadReporter(host.progress, prefix.name, total_bytes)),
    )


class _DownloadReporter:
    """Adds up rattler's parallel downloads into one progress line.

    rattler passes the number that one callback returns on to the next, so the package's number is handed along.
    """

    def __init__(self, progress: Progress, title: str, total_bytes: int) -> None:
        self._progress = progress
        self._title = title
        self._total_bytes = total_bytes
        self._bytes_by_package: dict[int, int] = {}

    def __getattr__(self, event: str) -> Callable[..., int]:
        """Ignore each of rattler's many other callbacks."""
        return lambda *arguments: 0

    def on_populate_cache_start(self, operation: int, *rest: Any, **named: Any) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, size: int | None) -> None:
        self._bytes_by_package[download_idx] = progress
        received, total = sum(self._bytes_by_package.values()), self._total_bytes
        self._progress.update(f"{self._title}: {received >> 20} of {total >> 20} MB", received, total)
