"""The members' own headers agree with the central directory. pip reads the directory; uv reads the headers."""

from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.archive import unlisted_entry
from rockwheel.verification.distributions.wheel_file import WheelFile
from rockwheel.verification.wheel_set import Results, WheelSet

_FIX = "Unpack the wheel and pack it afresh; do not copy entries from one archive to another."


def check(wheels: WheelSet) -> Results:
    wheel = wheels.wheel
    if not isinstance(wheel, WheelFile):
        return
    if faulty := [member for member in wheel.members.values() if member.header_fault]:
        first = faulty[0]
        others = f" {len(faulty) - 1} more members have such a fault." if faulty[1:] else ""
        message = (
            f"The ZIP header of {first.path} {first.header_fault}, so strict installers refuse it.{others}"
        )
        yield Finding("bad-archive", "error", first.path, "headers", message, _FIX)
    with wheel.reading():
        offset = unlisted_entry(wheel.path, wheel.archive.entries)
    if offset is not None:
        message = f"The archive has data at byte {offset:,} that its central directory does not list."
        yield Finding("bad-archive", "error", wheel.label, "headers", message, _FIX)
