"""Large records that are saved often: MessagePack, behind a checksum."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgpack  # type: ignore[import-untyped]
from xxhash import xxh3_128

from rockwheel.system.files import write_if_changed

_CHECKSUM_SIZE = 16
_NAMES = "surrogatepass"  # a file's name need not be valid Unicode


def save(path: Path, record: object, salt: bytes = b"") -> None:
    """An object is saved as its attributes."""
    content = msgpack.packb(record, default=vars, unicode_errors=_NAMES)
    write_if_changed(path, _checksum(salt, content) + content)


def load(path: Path, salt: bytes = b"") -> Any:
    """None for a file that is absent, damaged or saved with another salt."""
    with suppress(OSError):
        stored = path.read_bytes()
        content = stored[_CHECKSUM_SIZE:]
        if stored[:_CHECKSUM_SIZE] == _checksum(salt, content):
            return msgpack.unpackb(content, strict_map_key=False, unicode_errors=_NAMES)
    return None


def _checksum(salt: bytes, content: bytes) -> bytes:
    digest = xxh3_128(salt)
    digest.update(content)
    return digest.digest()
