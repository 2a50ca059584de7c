"""Makes new wheels from an existing one. A member that does not change keeps its compressed bytes and its hash."""

import base64
import calendar
import hashlib
import io
import zipfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import IO

from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.archive import MemberReader
from rockwheel.formats.wheels.build_record import build_record_in
from rockwheel.formats.wheels.packing import EarlierWheel, Member, write_wheel
from rockwheel.formats.wheels.wheel import MAX_TEXT_BYTES, WheelArchive, is_folder, refuse_above
from rockwheel.release.sbom import SBOM_NAME, sbom
from rockwheel.system.host import cores
from rockwheel.verification.distributions.scan import RECORD_ALGORITHMS


class SourceWheel:
    """A wheel that `split` or `promote` makes other wheels from. Use it inside `reading`.

    A new RECORD must not hide damage in the old wheel. So a member that is unpacked is checked against its
    old hash here, and a member that is copied unread keeps its old hash for `verify` to check.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.archive = WheelArchive(path)
        self.dist_info = self.archive.dist_info
        record = f"{self.dist_info}/RECORD"
        unhashed = {record, f"{record}.jws", f"{record}.p7s"}
        self.entries = {name: entry for name, entry in self.archive.files.items() if name not in unhashed}
        self._rows = {
            row.path: row
            for row in self.archive.record() or ()
            if row.path not in unhashed and not row.path.endswith("/")
        }
        if unmatched_names := self.entries.keys() ^ self._rows.keys():
            raise FormatError(f"RECORD and the archive disagree about {min(unmatched_names)}")
        if sum(not is_folder(entry) for entry in self.archive.entries) != len(self.archive.files):
            raise FormatError("two of its members have one name")

    def starts_with(self, name: str) -> bytes:
        """Return the first block of a member, which is enough to see a binary's section table."""
        with self.path.open("rb") as file:
            blocks = MemberReader(file, self.entries[name]).blocks()
            return next((block for block in blocks if block), b"")

    def unpack(self, name: str, out: IO[bytes] | None = None) -> None:
        """Check a member against its hash in RECORD, and write its content to `out` if that is given."""
        expected_hash = self._recorded_hash(name)
        digest = hashlib.new(self._rows[name].algorithm)
        with self.path.open("rb") as file:
            for block in MemberReader(file, self.entries[name]).blocks():
                digest.update(block)
                if out:
                    out.write(block)
        if digest.hexdigest() != expected_hash:
            raise FormatError(f"{name} does not have the hash that RECORD gives")

    def read(self, name: str) -> bytes:
        """Return the checked content of a text file."""
        refuse_above(MAX_TEXT_BYTES, name, self.entries[name].file_size)
        content = io.BytesIO()
        self.unpack(name, content)
        return content.getvalue()

    def members(self, scratch: Path) -> dict[str, Member]:
        """Return every member by its name, ready for `write`. Those that cannot be copied are unpacked to `scratch`."""
        members = dict(self._copyable_members)
        for number, name in enumerate(self.entries.keys() - members.keys()):
            unpacked = scratch / f"member{number}"
            with unpacked.open("wb") as file:
                self.unpack(name, file)
            members[name] = Member.of(name, unpacked)
        return members

    def write(self, path: Path, members: Sequence[Member], dist_info: str) -> None:
        """Write a new wheel with this wheel's date. An SBOM among the members is replaced by a current one."""
        sbom_path = f"{dist_info}/{SBOM_NAME}"
        new_members = [member for member in members if member.name != sbom_path]
        if len(new_members) < len(members):
            project, version = path.name.split("-")[:2]
            new_members.append(
                Member.of(sbom_path, sbom(project, version, new_members, build_record_in(self.archive)))
            )
        entries_by_hash = {
            member.record_row.digest: self.entries[name] for name, member in self._copyable_members.items()
        }
        previous = EarlierWheel(self.path, entries_by_hash)
        write_wheel(path, new_members, dist_info, epoch=self._epoch(), threads=cores(), previous=previous)

    @cached_property
    def _copyable_members(self) -> dict[str, Member]:
        """Return the members whose compressed bytes can be copied. Nothing reads their content, so it is empty."""
        return {
            name: Member(name, b"", entry.file_size, entry.CRC, self._recorded_hash(name))
            for name, entry in self.entries.items()
            if entry.compress_type == zipfile.ZIP_DEFLATED and self._rows[name].algorithm == "sha256"
        }

    def _recorded_hash(self, name: str) -> str:
        """Return the hash that RECORD gives for a member, in hexadecimal."""
        row = self._rows[name]
        if row.algorithm not in RECORD_ALGORITHMS:
            raise FormatError(f"RECORD has no strong hash for {name}")
        # The standard asks for base64, but AMD's splitter writes hexadecimal.
        if len(row.digest) == 2 * hashlib.new(row.algorithm).digest_size:
            return row.digest.lower()
        try:
            return base64.urlsafe_b64decode(row.digest + "==").hex()
        except ValueError as error:
            raise FormatError(f"RECORD's hash for {name} is not base64") from error

    def _epoch(self) -> int:
        """Return the date of METADATA in seconds since 1970. A month that ZIP allows but no year has is clamped."""
        year, month, day, *time_of_day = self.entries[f"{self.dist_info}/METADATA"].date_time
        return calendar.timegm((year, min(max(month, 1), 12), day, *time_of_day))
