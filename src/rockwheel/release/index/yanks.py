"""Turns `--yank`, `--reason` and `--unyank` into changes of an index's record.

A yank belongs to a project's version, and not to files. So it covers each Python and each device wheel, even
one that arrives later.
"""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from rockwheel.core.errors import UsageError
from rockwheel.core.progress import Progress
from rockwheel.core.secrets import mask_urls
from rockwheel.core.versions import age
from rockwheel.formats.wheels.device_wheels import host_project, is_device_project
from rockwheel.formats.wheels.wheel import wheels_in
from rockwheel.release.index.record import IndexRecord, Pin
from rockwheel.release.replacement import INDEX_FOLDER

_MOST_SUGGESTIONS = 5


@dataclass(frozen=True)
class YankChanges:
    """The versions that one run yanks, and those whose yank it takes back."""

    yank: frozenset[Pin] = frozenset()
    unyank: frozenset[Pin] = frozenset()
    reason: str | None = None
    """If this is None, a version that is yanked already keeps its reason."""

    def apply(self, record: IndexRecord, folder: Path) -> None:
        """Change the record of the output folder's index, for those of the versions that the folder knows."""
        for pin in sorted(self.yank & _known_versions(folder, record)):
            old_reason = record.yanked.get(pin, "")
            record.yanked[pin] = old_reason if self.reason is None else self.reason
        for pin in self.unyank:
            record.yanked.pop(pin, None)


def read_yank_flags(
    progress: Progress,
    folders: Sequence[Path],
    yank: Sequence[str],
    unyank: Sequence[str],
    reason: str | None,
) -> YankChanges:
    """Find the versions that the flags name in these output folders. Raise UsageError for any mistake."""
    if reason is not None and not yank:
        raise UsageError("--reason says why a version is yanked, but none is named.", "Add --yank VERSION.")
    if not yank and not unyank:
        return YankChanges()
    known: set[Pin] = set()
    for folder in folders:
        known |= _known_versions(folder, IndexRecord.load(folder / INDEX_FOLDER))
    to_yank = frozenset(pin for text in yank for pin in _named_versions(text, known))
    to_unyank = frozenset(pin for text in unyank for pin in _named_versions(text, known))
    if to_yank & to_unyank:
        raise UsageError(
            f"--yank and --unyank both name {min(to_yank & to_unyank)}.", "Leave out one of them."
        )
    return YankChanges(to_yank, to_unyank, None if reason is None else _public_reason(progress, reason))


def _known_versions(folder: Path, record: IndexRecord) -> set[Pin]:
    """Return the versions that the index has ever published, and those that wait in the output folder."""
    copies = (copy for project in (folder / INDEX_FOLDER).glob("*/") for copy in wheels_in(project))
    return {Pin.of(wheel) for wheel in (*map(Path, record.files), *copies, *wheels_in(folder))}


def _named_versions(text: str, known: Collection[Pin]) -> list[Pin]:
    """Return what `VERSION` or `PROJECT==VERSION` names. A version must be whole, with its local label."""
    project, _, version_text = (part.strip() for part in text.rpartition("=="))
    try:
        version = Version(version_text)
    except InvalidVersion:
        raise UsageError(f"'{text}' is neither VERSION nor PROJECT==VERSION.", _suggestion(known)) from None
    if is_device_project(project):
        raise UsageError(
            f"{project} is a device wheel, which is yanked only together with its host wheel.",
            f"Name {Pin(host_project(project), version)}.",
        )
    of_project = [pin for pin in known if not project or pin.project == host_project(project)]
    named = [pin for pin in of_project if pin.version == version]
    if not named:
        similar = [pin for pin in of_project if pin.version.release == version.release]
        raise UsageError(f"The index has no version {text}.", _suggestion(similar or of_project or known))
    return named


def _suggestion(pins: Collection[Pin]) -> str:
    if not pins:
        return "Give the output folder whose index has that version."
    newest = sorted(pins, key=lambda pin: (age(pin.version), pin.project), reverse=True)[:_MOST_SUGGESTIONS]
    return f"Give a whole version, with what follows its `+`, such as {' or '.join(map(str, newest))}."


def _public_reason(progress: Progress, reason: str) -> str:
    """Return the reason as one line that is safe to publish, and for pip and uv to print."""
    line = " ".join(reason.split())
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise UsageError(
            "--reason holds a control character, or bytes that are not text.",
            "Give plain text, since installers print it on their users' terminals.",
        )
    masked = mask_urls(line)
    if masked != line:
        progress.warn(f"An address in --reason may hold a secret, so the index publishes this: {masked}")
    return masked
