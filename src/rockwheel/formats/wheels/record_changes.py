"""Works out which inputs differ between two build records."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Literal

from rockwheel.formats.wheels.build_record import BuildRecord, RecordedPatch

InputKind = Literal[
    "commit",
    "repository",
    "tree",
    "patch",
    "dependency",
    "sdk",
    "tool",
    "requirement",
    "dll",
    "recipe",
    "setting",
    "variable",
]
_HASH_DIGITS = 12


@dataclass(frozen=True)
class RecordChange:
    """Says how one input differs. A side is None if its build lacks the input. The fields are keys of the JSON."""

    kind: InputKind
    name: str
    """This tells the inputs of one kind apart, as a patch's name does. It is empty if there is only one."""
    old: str | None
    new: str | None

    @property
    def subject(self) -> str:
        """Return the input's name for a reader, such as `SDK` or `patch install-libomp`."""
        return "SDK" if self.kind == "sdk" else f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        """Return one line, such as `SDK: 7.13.0 -> 7.14.0`. It quotes untrusted text, so escape it for display."""
        old, new = self.old or "none", self.new or "none"
        if self.kind == "commit":
            old, new = old[:_HASH_DIGITS], new[:_HASH_DIGITS]
        return f"{self.subject}: {old} -> {new}"


def record_changes(old: BuildRecord, new: BuildRecord) -> list[RecordChange]:
    """Return the inputs that differ, with the source first. A part that either record does not know is left out."""
    changes = []
    for (kind, before), (_, after) in zip(_inputs(old), _inputs(new), strict=True):
        if before is not None and after is not None:
            for name in {**before, **after}:
                if before.get(name) != after.get(name):
                    changes.append(RecordChange(kind, name, before.get(name), after.get(name)))
    return changes


def _inputs(record: BuildRecord) -> Iterator[tuple[InputKind, Mapping[str, str | None] | None]]:
    """Yield each part of the record as its kind and a text for each input in it, or None if it is not known."""
    source = record.source
    yield "commit", {"": source.commit}
    yield "repository", {"": source.repository}
    yield "tree", {"uncommitted files": ", ".join(source.uncommitted_files) or None}
    yield "tree", {"sdist": _with_hash(source.sdist, source.sdist_sha256) if source.sdist else None}
    yield "tree", {"line ends": "CRLF" if source.crlf else "as committed"}
    yield "tree", {"content": source.tree_digest[:_HASH_DIGITS]} if source.tree_digest else None
    yield "patch", {patch.name: _patch_text(patch) for patch in record.patches}
    yield (
        "dependency",
        {wheel.project: _with_hash(wheel.version, wheel.commit) for wheel in record.dependencies},
    )
    yield "sdk", {"": record.sdk}
    yield "tool", {"rockwheel": record.rockwheel}
    yield "tool", record.tools
    yield "requirement", record.build_requirements
    dlls = {dll.path: _with_hash(dll.version, dll.sha256) for dll in record.staged_dlls or () if dll.sha256}
    yield "dll", None if record.staged_dlls is None else dlls
    yield "recipe", {"": record.recipe_digest[:_HASH_DIGITS]}
    yield "setting", {name.replace("_", "-"): _text(value) for name, value in asdict(record.settings).items()}
    yield "variable", {name: value or '""' for name, value in record.variables.items()}


def _patch_text(patch: RecordedPatch) -> str:
    return _with_hash(patch.status, patch.commit or patch.digest)


def _with_hash(text: str, digest: str | None) -> str:
    return f"{text} ({digest[:_HASH_DIGITS]})" if digest else text


def _text(value: object) -> str | None:
    """Spell a setting's value as a user would."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple):
        return ",".join(value)
    return None if value is None else str(value)
