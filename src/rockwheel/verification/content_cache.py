"""Keeps what a wheel's members gave, by their stored bytes: a rebuilt wheel has most of them unchanged."""

from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import msgpack  # type: ignore[import-untyped]
from pydantic import TypeAdapter
from xxhash import xxh3_128

from rockwheel import formats
from rockwheel.system.files import write_if_changed
from rockwheel.verification import scan
from rockwheel.verification.scan import Scanned

_ENTRIES = TypeAdapter(dict[bytes, Scanned])
_CHECKSUM_SIZE = 16


def load(path: Path) -> dict[bytes, Scanned]:
    """Nothing for a file that is absent, damaged or another rockwheel's."""
    with suppress(OSError):
        stored = path.read_bytes()
        content = stored[_CHECKSUM_SIZE:]
        if stored[:_CHECKSUM_SIZE] == _checksum(content):
            return _parse(content)
    return {}


@lru_cache(1)
def _parse(content: bytes) -> dict[bytes, Scanned]:
    """Remembered, so that a build can have it done while it waits for the compiler."""
    return _ENTRIES.validate_python(msgpack.unpackb(content, strict_map_key=False))


def save(path: Path, entries: dict[bytes, Scanned]) -> None:
    content = msgpack.packb(_ENTRIES.dump_python(entries))
    write_if_changed(path, _checksum(content) + content)


def _checksum(content: bytes) -> bytes:
    return xxh3_128(_version() + content).digest()


@cache
def _version() -> bytes:
    """The readers' own source, so that no change to one can leave an old result in use."""
    sources = [Path(scan.__file__), *sorted(Path(formats.__file__).parent.glob("*.py"))]
    return xxh3_128(b"".join(source.read_bytes() for source in sources)).digest()
