"""Fetches tools from conda-forge into the user's cache, once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from rockwheel.core.errors import HostError
from rockwheel.core.secrets import mask
from rockwheel.system.files import remove
from rockwheel.system.host import Host


def conda_prefix(host: Host, name: str, specs: Sequence[str], *, for_windows: bool = False) -> Path:
    """The folder that holds these packages."""
    prefix = host.cache / name
    # Packages record their prefix, so they cannot be unpacked elsewhere and moved. A marker ends the job.
    complete = prefix / ".complete"
    if complete.exists() or not host.may_fetch:
        return prefix
    import asyncio  # like rattler, slow to import and needed on the first run alone

    with host.lock(host.cache / "conda.lock", "the tool cache"):
        if not complete.exists():
            # A killed run leaves packages half unpacked under hidden names: up to a gigabyte for LLVM.
            for leftover in (prefix, *filter(Path.is_dir, host.cache.glob("packages/.*"))):
                remove(leftover)
            host.progress.note(f"Fetching {', '.join(specs)} into {prefix}")
            try:
                asyncio.run(_install(host, prefix, specs, for_windows))
            except Exception as error:  # rattler's errors share no base class
                raise HostError(
                    f"Cannot fetch {', '.join(specs)}: {mask(str(error)).strip()}",
                    f"Check the network and the free space in {host.cache}, then run again. "
                    "ROCKWHEEL_CONDA_CHANNEL names a mirror of conda-forge.",
                ) from error
            complete.touch()
    return prefix


async def _install(host: Host, prefix: Path, specs: Sequence[str], for_windows: bool) -> None:
    import rattler

    platform = rattler.Subdir("win-64") if for_windows else rattler.Subdir.current()
    client = rattler.Client.default_client()
    records = await rattler.solve(
        [host.variable("ROCKWHEEL_CONDA_CHANNEL") or "conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=host.cache / "repodata", client=client),
        platforms=[platform, "noarch"],
        virtual_packages=[] if for_windows else rattler.VirtualPackage.detect(),
    )
    total = sum(record.size or 0 for record in records)
    received: dict[int, int] = {}

    class Reporter:
        def __getattr__(self, event: str) -> Callable[..., int]:
            return lambda *arguments: 0

        def on_populate_cache_start(self, operation: int, *rest: Any, **named: Any) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, size: int | None) -> None:
            received[download_idx] = progress
            done = sum(received.values())
            host.progress.update(f"{prefix.name}: {done >> 20} of {total >> 20} MB", done, total)

    await rattler.install(
        records,
        prefix,
        cache_dir=host.cache / "packages",
        platform=platform,
        execute_link_scripts=False,
        show_progress=False,
        client=client,
        reporter=cast(Any, Reporter()),
    )
