"""Keeps what a wheel's members gave, by their stored bytes: a rebuilt wheel has most of them unchanged."""

from functools import cache, lru_cache
from pathlib import Path

from pydantic import TypeAdapter
from xxhash import xxh3_128

from rockwheel import formats
from rockwheel.system import cache_file
from rockwheel.system.snapshot import content_digest
from rockwheel.verification.distributions import scan
from rockwheel.verification.distributions.scan import Scanned

_ENTRIES = TypeAdapter(dict[bytes, Scanned])


def load(path: Path) -> dict[bytes, Scanned]:
    """Nothing for a file that is absent, damaged or another rockwheel's."""
    return _read(path, content_digest(path))


def save(path: Path, entries: dict[bytes, Scanned]) -> None:
    cache_file.save(path, _ENTRIES.dump_python(entries), _version())


@lru_cache(1)
def _read(path: Path, _digest: str) -> dict[bytes, Scanned]:
    """Remembered, so that a build can have it done while it waits for CMake."""
    return _ENTRIES.validate_python(cache_file.load(path, _version()) or {})


@cache
def _version() -> bytes:
    """The readers' own source, so that no change to one can leave an old result in use."""
    sources = [Path(scan.__file__), *sorted(Path(formats.__file__).parent.rglob("*.py"))]
    return xxh3_128(b"".join(source.read_bytes() for source in sources)).digest()
