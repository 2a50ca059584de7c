"""Checks that RECORD and the files agree: each listed file is there with its hash, and each file is listed."""

import posixpath
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from typing import Literal

from rockwheel.core.findings import Finding, Severity
from rockwheel.formats.wheels.wheel import RecordRow
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.scan import RECORD_ALGORITHMS, Member, is_library
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet

_Fault = Literal["absent", "lost", "unhashed", "changed", "hexadecimal", "unlisted"]
_WORDS_FOR_A_WHEEL: dict[_Fault, str] = {
    "absent": "is absent",
    "lost": "is in RECORD and not in the archive",
    "unhashed": "has no hash in RECORD that is as strong as sha256",
    "changed": "does not have the hash and the size that RECORD gives",
    "unlisted": "is in the archive and not in RECORD",
}


def check_wheel_record(wheels: WheelSet) -> Results:
    """Report each file of a wheel that disagrees with its RECORD."""
    wheel = wheels.wheel
    if wheel.kind != "wheel":
        return
    hexadecimal_hashes = 0
    for path, fault in _faults(wheel):
        if fault == "hexadecimal":
            hexadecimal_hashes += 1
            continue
        message = f"{path} {_WORDS_FOR_A_WHEEL[fault]}."
        fix = "Pack the wheel again after its last change, as `wheel pack` does. If you downloaded it, do so again."
        yield Finding("record-mismatch", "error", path, path, message, fix, cause=fault)
    if hexadecimal_hashes:
        record = f"{wheel.dist_info}/RECORD"
        message = f"{hexadecimal_hashes} of RECORD's hashes are in hexadecimal. pip accepts that; `wheel unpack` does not."
        yield Finding("record-mismatch", "warning", record, record, message, "Write them in URL-safe base64.")


def check_installed_files(wheels: WheelSet) -> Results:
    """Report each file of an installed distribution that has been removed, changed or added since the install."""
    if wheels.wheel.kind != "installed":
        return
    for path, fault in _faults(wheels.wheel):
        if fault in ("lost", "changed", "unlisted"):
            yield _change_since_the_install(wheels, path, fault)


def _change_since_the_install(wheels: WheelSet, path: str, fault: _Fault) -> Finding:
    """Describe an installed file that is missing, changed or unlisted, and name the package that may have done it."""
    wheel = wheels.wheel
    fix = wheels.reinstall_fix()
    # Programs and data outside site-packages are often moved, and no import needs them.
    is_needed = is_library(path) or not path.startswith(("../", wheel.dist_info))
    severity: Severity = "error" if is_needed else "warning"
    rival = next((other for other in wheels.others if other.locate(path)), None)
    if fault == "lost":
        message = f"{path} has been removed since {wheel.label} was installed."
        if is_library(path) and wheel.under(posixpath.dirname(path)):  # an antivirus takes single files
            fix = UserFix(f"{fix} If it goes again, look in the antivirus's quarantine.")
    elif fault == "unlisted":
        message = f"{path} lies among the binaries of {wheel.label}, and no installed distribution lists it."
        severity = "warning"
    elif rival:
        message = f"{path} of {wheel.label} has been overwritten: {rival.label} installs the same file."
        fix = UserFix(f"{wheels.pip_fix(f'uninstall {rival.project}')} {fix}")
        if path.endswith("/__init__.py"):  # the distributions of one namespace each bring this file
            severity = "warning"
    else:
        message = f"{path} has been changed since {wheel.label} was installed."
    cause = f"{fault} binary" if is_library(path) else fault
    return Finding("record-mismatch", severity, path, path, message, fix, cause=cause)


def _faults(wheel: Distribution) -> Iterator[tuple[str, _Fault]]:
    """Yield each path on which RECORD and the files disagree, with the kind of disagreement."""
    record = f"{wheel.dist_info}/RECORD"
    if wheel.record is None:
        yield record, "absent"
        return
    never_hashed = {record, f"{record}.jws", f"{record}.p7s"}
    members = wheel.members
    for row in wheel.record:
        is_bytecode = wheel.kind == "installed" and "__pycache__/" in row.path
        if row.path in never_hashed or is_bytecode or row.path.endswith("/"):
            continue
        if fault := _row_fault(row, members.get(row.path)):
            yield row.path, fault
    for path in sorted(members.keys() - never_hashed - {row.path for row in wheel.record}):
        yield path, "unlisted"


def _row_fault(row: RecordRow, member: Member | None) -> _Fault | None:
    """Compare one row of RECORD with its file. Return None if they agree."""
    if member is None:
        return "lost"
    if row.algorithm not in RECORD_ALGORITHMS:
        return "unhashed"
    if row.size not in ("", str(member.size)):
        return "changed"
    if row.digest.rstrip("=") == urlsafe_b64encode(member.record_bytes).decode().rstrip("="):
        return None
    return "hexadecimal" if row.digest.lower() == member.record_bytes.hex() else "changed"
