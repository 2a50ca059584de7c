"""Turns the wheels of a release candidate into the release's. No binary changes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import labelled_sdk
from rockwheel.formats.wheels.packing import Member
from rockwheel.formats.wheels.wheel import installed_path, parse_name, reading
from rockwheel.release.repack import SourceWheel
from rockwheel.release.split_metadata import split_headers

_CANDIDATE = re.compile(r"((\d+(?:\.\d+)*)rc\d+)(?:\+.*)?")
_VERSION_FILES = ("version.py", "_version.py", "__init__.py", "_rocm_init.py")


@dataclass(frozen=True)
class Promotion:
    candidate: str
    release: str

    def __call__(self, text: str) -> str:
        return re.sub(rf"(?<![\d.]){re.escape(self.candidate)}(?!\d)", self.release, text)


def find_promotion(wheels: Sequence[Path]) -> Promotion:
    """A wheel with no ROCm label, as triton's may be, goes along."""
    labels = {label: wheel for wheel in wheels if (label := labelled_sdk(parse_name(wheel).version))}
    if len(labels) > 1:
        raise UsageError(
            f"The wheels are for several SDKs: {', '.join(sorted(labels))}.",
            "Name the wheels of one candidate, as in out/*rc1-*.whl.",
        )
    if not (match := _CANDIDATE.fullmatch("".join(labels))):
        raise UsageError(
            f"{next(iter(labels.values()), wheels[0]).name} is not a release candidate.",
            "Give wheels whose version ends like +rocm7.14.0rc1.",
        )
    return Promotion(match[1], match[2])


def promote_wheel(wheel: Path, into: Path, promoted: Promotion) -> Path:
    def rewritten(raw: bytes, change: Callable[[str], str] = promoted) -> bytes:
        return change(raw.decode("latin-1")).encode("latin-1")

    def fields(text: str) -> str:
        return re.sub(r"(?im)^(?:Version|Requires-Dist):.*rocm.*", lambda line: promoted(line[0]), text)

    with reading(wheel):
        source, members = SourceWheel(wheel), []
        for path, member in source.members(into).items():
            top, slash, rest = path.partition("/")
            name = promoted(top) + slash + rest if top.endswith((".dist-info", ".data")) else path
            if path == f"{source.dist_info}/METADATA":
                headers, description = split_headers(source.read(path))
                members.append(Member.of(name, rewritten(headers, fields) + description))
            elif installed_path(path).partition("/")[2] in _VERSION_FILES:
                members.append(Member.of(name, rewritten(source.read(path))))
            else:
                members.append(replace(member, name=name))
        source.write(result := into / promoted(wheel.name), members, promoted(source.dist_info))
    return result
