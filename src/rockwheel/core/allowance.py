"""Reads `CODE:SUBJECT`."""

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance


def parse_allowance(text: str) -> Allowance:
    code, _, subject = text.partition(":")
    if not subject.strip():
        raise UsageError(f"Cannot allow '{text}'.", "Write CODE:SUBJECT, as in missing-dll:foo.dll.")
    return Allowance(code.strip().lower(), subject.strip(), "allowed on the command line")
