"""Keeps what was worked out from a wheel's bytes, for the next wheel of the same build folder."""

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rockwheel.build.job import Job
from rockwheel.build.reuse import our_code
from rockwheel.system.files import write_if_changed


def _seal(content: bytes) -> bytes:
    """Stands in for a format version: a damaged file, or another rockwheel's, is never unpickled."""
    return hashlib.sha256(our_code().encode() + content).digest()


@contextmanager
def kept_memo(job: Job, name: str) -> Iterator[dict[Any, Any]]:
    path, memo = job.work / f"{name}.memo", {}
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == _seal(stored[32:]):
            memo = pickle.loads(stored[32:])
    yield memo
    content = pickle.dumps(memo)
    write_if_changed(path, _seal(content) + content)
