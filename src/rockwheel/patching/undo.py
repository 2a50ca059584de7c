"""Takes one patch's lines out of a draft, and leaves everybody else's."""

import re

from rockwheel.patching.draft import Draft, MisfitError
from rockwheel.patching.journal import Journal


def undo(draft: Draft, journal: Journal, patch: str) -> tuple[str, ...]:
    """The files that changed. Lines that are gone, as after a `git checkout`, need no undoing."""
    undone, missed = set(), []
    for splice in reversed(journal.splices):
        if splice.patch == patch:
            source = draft.entry(splice.file)
            if source.undo(splice):
                undone.add(splice.file)
            else:
                missed.append((source, splice.hunk))
    mark = re.compile(rf"rockwheel: {re.escape(patch)}(?![\w-])")
    for source, hunk in missed:
        if found := mark.search(source.text):
            line = source.text.count("\n", 0, found.start()) + 1
            raise MisfitError(f"{source.file}, hunk '{hunk}': the patched lines near line {line} were edited")
    return tuple(sorted(undone))
