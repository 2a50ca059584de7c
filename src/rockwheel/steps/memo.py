"""Keeps what the checks read from a wheel's large members, for the next wheel of the same build folder."""

import hashlib
import pickle
from contextlib import suppress

from rockwheel.checks.inventory import Memo
from rockwheel.steps.job import Job
from rockwheel.steps.reuse import our_code
from rockwheel.system.files import write_if_changed


def _seal(content: bytes) -> bytes:
    """Stands in for a format version: a damaged file, or another rockwheel's, is never unpickled."""
    return hashlib.sha256(our_code().encode() + content).digest()


def load_memo(job: Job) -> Memo:
    with suppress(OSError):
        stored = (job.work / "members.memo").read_bytes()
        if stored[:32] == _seal(stored[32:]):
            return dict(pickle.loads(stored[32:]))
    return {}


def save_memo(job: Job, memo: Memo) -> None:
    content = pickle.dumps(memo)
    write_if_changed(job.work / "members.memo", _seal(content) + content)
