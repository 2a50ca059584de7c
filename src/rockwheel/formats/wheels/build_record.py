"""Defines the build record, in which a wheel says what it was built from, and reads it from a wheel.

The record is part of the wheel's bytes. So it holds only what decides those bytes, and no secret, no path of the
machine, no time of day and no job count. The field names are the keys of its JSON.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from rockwheel.core.errors import UsageError
from rockwheel.core.report import PatchStatus
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.wheel import WheelArchive, reading

BUILD_RECORD_NAME = "rockwheel-build.json"
"""This is the record's name in the wheel's `.dist-info` folder."""

_FORMAT = 1
_MAX_BYTES = 1 << 20

# A downloaded wheel's record is untrusted, and these texts go into paths and command lines.
CommitHash = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=200)]
VersionText = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+!-]*$", max_length=200)]
Target = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_:+-]*$")]


@dataclass(frozen=True)
class Source:
    """Says where the project's tree came from."""

    repository: str | None = None
    """This is the address of the checkout's `origin`, without its login. A folder of the machine is left out."""
    commit: CommitHash | None = None
    crlf: bool = False
    """git checked the text files out with Windows' line ends."""
    uncommitted_files: tuple[str, ...] = ()
    """These are the first few files that the build did not take from the commit."""
    tree_digest: str | None = None
    """A tree that has no commit is identified by this hash of its patched files."""
    sdist: str | None = None
    """The tree was unpacked from the archive of this name, whose hash follows."""
    sdist_sha256: str | None = None


@dataclass(frozen=True)
class RecordedPatch:
    """Identifies one patch, and says what became of it. The patch's own text is not recorded."""

    name: str
    status: PatchStatus
    digest: str | None = None
    """This hash identifies the content of a patch file."""
    commit: CommitHash | None = None
    """This is the last commit of a cherry-pick."""
    pull_request: int | None = None
    repository: str | None = None
    """A cherry-pick came from this address. None means the project's own repository, or a folder."""


@dataclass(frozen=True)
class Dependency:
    """Identifies another project's wheel that this one was built against, or pins."""

    project: Name
    version: VersionText
    commit: CommitHash | None = None


@dataclass(frozen=True)
class StagedDll:
    """Describes a DLL that the recipe put into the wheel."""

    path: str
    version: str
    origin: str
    licence: str
    sha256: str | None = None
    """This is None for a DLL that the build itself made, since that is no input."""


@dataclass(frozen=True)
class RecordedSettings:
    """Holds the settings that decide a wheel's bytes, as the build resolved them."""

    targets: tuple[Target, ...]
    python: Annotated[str, Field(pattern=r"^3\.\d+t?$")]
    source_date_epoch: int
    version_suffix: str | None = None
    version_label: Literal["ordered", "amd"] = "ordered"
    commit_in_version: bool = False
    build_number: Annotated[int, Field(ge=0)] = 1
    flash_attention: bool = False
    aotriton: str | None = None
    """This is the URL of a prebuilt aotriton, or the mask if it was a folder or may hold a secret."""
    aotriton_sha256: str | None = None
    debug: bool = False


@dataclass(frozen=True)
class BuildRecord:
    """Holds the inputs of one build. A part that is None is not known yet, as in a job that failed early."""

    project: Name
    version: VersionText | None
    """The wheel was built with this version. A promoted wheel keeps its candidate's."""
    source: Source
    sdk: VersionText | Literal[""]
    """This is empty for a project that is not built with the SDK."""
    settings: RecordedSettings
    rockwheel: str
    extension: bool = False
    """This is true for a project that --project named."""
    recipe_digest: str = ""
    patches: tuple[RecordedPatch, ...] = ()
    dependencies: tuple[Dependency, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    """The user gave these to the build. A value that may hold a secret or a path is the mask."""
    tools: Mapping[str, str] | None = None
    """This has the version of the compiler and of each other tool, by the tool's name."""
    build_requirements: Mapping[Name, VersionText] | None = None
    staged_dlls: tuple[StagedDll, ...] | None = None
    allowed: tuple[str, ...] = ()
    """--allow let the build go on despite these findings of the configure step, each spelled `code:subject`."""

    def to_json(self) -> dict[str, Any]:
        """Return the record as JSON's types, with the version of its format."""
        document: dict[str, Any] = json.loads(self.to_bytes())
        return document

    def to_bytes(self) -> bytes:
        """Return the content of the record's file."""
        return json.dumps({"format": _FORMAT, **asdict(self)}, indent=1).encode() + b"\n"

    @classmethod
    def from_json(cls, document: Any) -> "BuildRecord":
        """Read what `to_json` wrote. Raise FormatError if it is damaged or of a newer format."""
        version = document.get("format") if isinstance(document, dict) else None
        if isinstance(version, int) and version > _FORMAT:
            raise _NewerFormatError("its build record comes from a newer rockwheel")
        if version != _FORMAT:
            raise FormatError("its build record names no known format")
        try:
            return _validator().validate_python(document)
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise FormatError(f"its build record is damaged at {key!a}") from error

    @classmethod
    def parse(cls, raw: bytes) -> "BuildRecord":
        """Parse the content of the record's file. Raise FormatError if it is damaged or of a newer format."""
        try:
            document = json.loads(raw)
        except (ValueError, RecursionError) as error:
            raise FormatError("its build record is not JSON") from error
        return cls.from_json(document)


class _NewerFormatError(FormatError):
    """A later version of rockwheel wrote the record."""


@cache
def _validator() -> TypeAdapter[BuildRecord]:
    return TypeAdapter(BuildRecord)


def read_build_record(wheel: Path) -> BuildRecord | None:
    """Return a wheel's record, or None if it has none. Raise UsageError if the wheel or the record is unreadable."""
    with reading(wheel):
        return build_record_in(WheelArchive(wheel))


def build_record_in(archive: WheelArchive) -> BuildRecord | None:
    """Return the record of an open wheel, or None if it has none. Use this inside `reading`."""
    raw = archive.read(f"{archive.dist_info}/{BUILD_RECORD_NAME}", _MAX_BYTES)
    try:
        return None if raw is None else BuildRecord.parse(raw)
    except _NewerFormatError as error:
        raise UsageError(f"Cannot read {archive.path}: {error}.", "Upgrade rockwheel.") from error
