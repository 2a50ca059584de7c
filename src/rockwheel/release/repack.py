"""Makes wheels from a wheel. A member that does not change keeps its compressed bytes and its hash."""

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
from rockwheel.formats.wheels.packing import EarlierWheel, Member, write_wheel
from rockwheel.formats.wheels.wheel import WheelArchive, is_folder
from rockwheel.release.sbom import SBOM_NAME, sbom
from rockwheel.system.host import cores
from rockwheel.verification.distributions.scan import RECORD_ALGORITHMS


class SourceWheel:
    """Use it inside `reading`. A new RECORD must not hide damage, so no hash is ever taken on trust:
    what is unpacked is checked here, and what is copied keeps the old hash for `verify` to check.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.archive = path, WheelArchive(path)
        self.dist_info = self.archive.dist_info
        record = f"{self.dist_info}/RECORD"
        unhashed = {record, f"{record}.jws", f"{record}.p7s"}
        self.entries = {name: entry for name, entry in self.archive.files.items() if name not in unhashed}
        rows = (row for row in self.archive.record() or () if not row.path.endswith("/"))
        self._rows = {row.path: row for row in rows if row.path not in unhashed}
        if odd := self.entries.keys() ^ self._rows.keys():
            raise FormatError(f"RECORD and the archive disagree about {min(odd)}")
        if sum(not is_folder(entry) for entry in self.archive.entries) != len(self.archive.files):
            raise FormatError("two of its members have one name")

    def _recorded(self, name: str) -> tuple[str, str]:
        """The algorithm and the hash, in hexadecimal."""
        row = self._rows[name]
        if row.algorithm not in RECORD_ALGORITHMS:
            raise FormatError(f"RECORD has no strong hash for {name}")
        if len(row.digest) == 2 * hashlib.new(row.algorithm).digest_size:  # as AMD's splitter writes it
            return row.algorithm, row.digest.lower()
        try:
            return row.algorithm, base64.urlsafe_b64decode(row.digest + "==").hex()
        except ValueError as error:
            raise FormatError(f"RECORD's hash for {name} is not base64") from error

    def starts_with(self, name: str) -> bytes:
        """The member's first block."""
        with self.path.open("rb") as file:
            return next(filter(None, MemberReader(file, self.entries[name]).blocks()), b"")

    def unpack(self, name: str, out: IO[bytes] | None = None) -> None:
        algorithm, expected = self._recorded(name)
        digest = hashlib.new(algorithm)
        with self.path.open("rb") as file:
            for block in MemberReader(file, self.entries[name]).blocks():
                digest.update(block)
                if out:
                    out.write(block)
        if digest.hexdigest() != expected:
            raise FormatError(f"{name} does not have the hash that RECORD gives")

    def read(self, name: str) -> bytes:
        self.archive.read(name)  # holds it to the limit for text files
        self.unpack(name, content := io.BytesIO())
        return content.getvalue()

    @cached_property
    def _copied(self) -> dict[str, Member]:
        """The members whose compressed bytes can serve again. Their content is never asked for."""
        return {
            name: Member(name, b"", entry.file_size, entry.CRC, self._recorded(name)[1])
            for name, entry in self.entries.items()
            if entry.compress_type == zipfile.ZIP_DEFLATED and self._rows[name].algorithm == "sha256"
        }

    def members(self, scratch: Path) -> dict[str, Member]:
        members = dict(self._copied)
        for number, name in enumerate(self.entries.keys() - members.keys()):
            with (unpacked := scratch / f"member{number}").open("wb") as file:
                self.unpack(name, file)
            members[name] = Member.of(name, unpacked)
        return members

    def write(self, path: Path, members: Sequence[Member], dist_info: str) -> None:
        """A wheel with this one's date. An SBOM among the members is brought up to date."""
        listing = f"{dist_info}/{SBOM_NAME}"
        kept = [member for member in members if member.name != listing]
        if len(kept) < len(members):
            name, version = path.name.split("-")[:2]
            kept.append(Member.of(listing, sbom(name, version, kept)))
        places = ((member.record_hash, self.entries[name]) for name, member in self._copied.items())
        ranges = {digest: (entry.header_offset, entry.compress_size) for digest, entry in places}
        year, month, day, *time = self.entries[f"{self.dist_info}/METADATA"].date_time
        epoch = calendar.timegm((year, min(max(month, 1), 12), day, *time))
        earlier = EarlierWheel(self.path, ranges)
        write_wheel(path, kept, dist_info, epoch=epoch, threads=cores(), previous=earlier)
