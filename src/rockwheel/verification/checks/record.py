"""RECORD and the files agree, both ways."""

import posixpath
from base64 import urlsafe_b64encode
from collections.abc import Iterator

from rockwheel.core.findings import Finding, Severity
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.scan import LIBRARY_SUFFIXES, RECORD_ALGORITHMS
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet

_FIX = "Pack the wheel again after its last change, as `wheel pack` does. If you downloaded it, do so again."
_IN_A_WHEEL = {
    "absent": "is absent",
    "lost": "is in RECORD and not in the archive",
    "unhashed": "has no hash in RECORD that is as strong as sha256",
    "changed": "does not have the hash and the size that RECORD gives",
    "unlisted": "is in the archive and not in RECORD",
}


def check(wheels: WheelSet) -> Results:
    wheel, hexadecimal = wheels.wheel, 0
    for path, fault in _faults(wheel):
        if fault == "hexadecimal":
            hexadecimal += 1
        elif wheel.kind == "wheel":
            message = f"{path} {_IN_A_WHEEL[fault]}."
            yield Finding("record-mismatch", "error", path, path, message, _FIX, cause=fault)
        elif fault in ("lost", "changed", "unlisted"):
            yield _since_the_install(wheels, path, fault)
    if hexadecimal and wheel.kind == "wheel":
        record = f"{wheel.dist_info}/RECORD"
        message = (
            f"{hexadecimal} of RECORD's hashes are in hexadecimal. pip accepts that; `wheel unpack` does not."
        )
        yield Finding("record-mismatch", "warning", record, record, message, "Write them in URL-safe base64.")


def _since_the_install(wheels: WheelSet, path: str, fault: str) -> Finding:
    label, fix, is_library = wheels.wheel.label, wheels.reinstall(), path.lower().endswith(LIBRARY_SUFFIXES)
    # Programs and data outside site-packages are often moved, and no import needs them.
    is_needed = is_library or not path.startswith(("../", wheels.wheel.dist_info))
    severity: Severity = "error" if is_needed else "warning"
    if fault == "lost":
        message = f"{path} has been removed since {label} was installed."
        if is_library and wheels.wheel.under(posixpath.dirname(path)):  # an antivirus takes single files
            fix = UserFix(f"{fix} If it goes again, look in the antivirus's quarantine.")
    elif fault == "unlisted":
        severity = "warning"
        message = f"{path} lies among the binaries of {label}, and no installed distribution lists it."
    elif rival := next((other for other in wheels.others if other.locate(path)), None):
        message = f"{path} of {label} has been overwritten: {rival.label} installs the same file."
        fix = UserFix(f"{wheels.pip_fix(f'uninstall {rival.name.name}')} {fix}")
        # Distributions of one namespace each bring its __init__.py.
        severity = "warning" if path.endswith("/__init__.py") else severity
    else:
        message = f"{path} has been changed since {label} was installed."
    cause = f"{fault} binary" if is_library else fault
    return Finding("record-mismatch", severity, path, path, message, fix, cause=cause)


def _faults(wheel: Distribution) -> Iterator[tuple[str, str]]:
    record = f"{wheel.dist_info}/RECORD"
    if wheel.record is None:
        yield record, "absent"
        return
    unhashed = {record, f"{record}.jws", f"{record}.p7s"}
    for row in wheel.record:
        member = wheel.members.get(row.path)
        is_bytecode = wheel.kind == "installed" and "__pycache__/" in row.path
        if row.path in unhashed or is_bytecode or row.path.endswith("/"):
            continue
        if member is None:
            yield row.path, "lost"
        elif row.algorithm not in RECORD_ALGORITHMS:
            yield row.path, "unhashed"
        elif row.size not in ("", str(member.size)):
            yield row.path, "changed"
        elif row.digest.rstrip("=") != urlsafe_b64encode(member.record_bytes).rstrip(b"=").decode():
            yield row.path, "hexadecimal" if row.digest.lower() == member.record_bytes.hex() else "changed"
    for path in sorted(wheel.members.keys() - unhashed - {row.path for row in wheel.record}):
        yield path, "unlisted"
