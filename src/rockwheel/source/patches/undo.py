"""Takes one patch's lines out of a draft, and leaves everybody else's."""

import re

from rockwheel.source.patches.draft import ConflictError, Draft
from rockwheel.source.patches.journal import Journal


def undo(draft: Draft, journal: Journal, patch: str, *, to_redo: bool) -> tuple[str, ...]:
    """The files that changed. Lines that are gone, as after a `git checkout`, need no undoing.

    A diff that is about to be applied again judges what is left of its lines itself.
    """
    undone, missed = set(), []
    for splice in reversed(journal.splices):
        if splice.patch == patch:
            source = draft.entry(splice.file)
            if source.undo(splice):
                undone.add(splice.file)
            else:
                missed.append((source, splice))
    mark = re.compile(rf"rockwheel: {re.escape(patch)}(?![\w-])")
    for source, splice in missed:
        if patch in journal.diffs:
            line = None if to_redo else source.remnant(splice)
        else:  # upstream's fix may have the same lines as ours, so only our comment counts
            line = next((at for at, text in enumerate(source.lines, 1) if mark.search(text)), None)
        if line:
            raise ConflictError(
                f"{source.file}, hunk '{splice.hunk}': the patched lines near line {line} were edited"
            )
    return tuple(sorted(undone))
