"""Says which of a record's inputs a rebuild lacks, and how the user can supply each one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rockwheel.core.errors import HostError
from rockwheel.core.known_safe import MASK
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.formats.wheels.record_changes import InputKind, RecordChange, record_changes

_FIX_FOR_KIND: dict[InputKind, str] = {
    "commit": "Name a repository that has that commit.",
    "tree": "Name the tree that the wheel was built from.",
    "patch": "Name a patch's folder with --patch-dir, and a cherry-pick's repository with --cherry-pick.",
    "dependency": "Put that wheel beside the given one, or into a folder that --find-links names.",
    "sdk": "Pass --install-rocm with the SDK's --index-url, or name a copy of that SDK with --sdk-site.",
    "tool": "Install that version, and run `rebuild` where a build would find it.",
    "requirement": "Give --index-url or --find-links a place that has that version.",
    "dll": "Name that file with --dll NAME=PATH.",
    "recipe": "Give --recipe the recipe that the wheel was built with.",
    "setting": "Name a prebuilt aotriton with --aotriton, and a Python with --python PATH.",
    "variable": "Give a variable's value with --env NAME=VALUE.",
}


@dataclass(frozen=True)
class MissingInput:
    """Describes an input of the recorded build that a rebuild cannot get. The fields are keys of the JSON."""

    kind: InputKind
    name: str
    message: str
    fix: str


class MissingInputsError(HostError):
    """A rebuild lacks inputs of the recorded build."""

    missing: tuple[MissingInput, ...] = ()


def refusal(missing: Sequence[MissingInput], *, fatal: bool = False) -> MissingInputsError:
    """Return the error that lists these inputs. Without a `fatal` one, nothing can be built even with --anyway."""
    # A record is untrusted, and must not forge a line.
    lines = "".join(f"\n  {' '.join(missing_input.message.split())}" for missing_input in missing)
    fixes = " ".join(dict.fromkeys(missing_input.fix for missing_input in missing))
    if not fatal:
        fixes += " To build with what there is, and see which files differ, pass --anyway."
    error = MissingInputsError(f"Cannot get every input of the recorded build:{lines}", fixes)
    error.missing = tuple(missing)
    return error


def missing_inputs(recorded: BuildRecord, current: BuildRecord) -> list[MissingInput]:
    """Return the inputs in which a rebuild's record differs from the recorded one, if they can change the wheel."""
    missing = []
    for change in record_changes(_with_applied_patches(recorded), _with_applied_patches(current)):
        if _can_change_the_wheel(change):
            missing.append(
                MissingInput(change.kind, change.name, _explain(change), _FIX_FOR_KIND[change.kind])
            )
    return missing


def _explain(change: RecordChange) -> str:
    if change.old == MASK:
        return f"{change.subject}: the record leaves its value out, since that may be a secret or a path."
    if change.kind == "patch" and change.new is None:
        return f"{change.subject}: the recorded build applied it, and it was not found."
    return (
        f"{change.subject}: the record has {change.old or 'none'}, and this build has {change.new or 'none'}."
    )


def _with_applied_patches(record: BuildRecord) -> BuildRecord:
    """Leave out the patches that changed no file."""
    return replace(record, patches=tuple(patch for patch in record.patches if patch.status == "applied"))


def _can_change_the_wheel(change: RecordChange) -> bool:
    """Return False for a change in where an input was found, or in what the record could not hold."""
    has_both_sides = change.old is not None and change.new is not None
    if change.kind == "repository" or (change.kind, change.name) == ("setting", "aotriton-sha256"):
        return False
    if change.kind == "requirement":  # Only the packages that the tree asks for are installed.
        return has_both_sides
    if (change.kind, change.name) == ("setting", "aotriton") or change.old == MASK:
        return not has_both_sides
    return True
