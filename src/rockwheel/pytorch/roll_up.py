"""Leads from PyTorch's `nightly` branch to `main`.

Each commit of `nightly` rolls a day's work into one. It has the files of a commit of `main`, which its subject names.
"""

import re

from rockwheel.source.history import History

_SUBJECT = re.compile(r"\d{4}-\d\d-\d\d nightly release \(([0-9a-f]{40})\)")


def is_roll_up(history: History, commit: str) -> bool:
    """Return whether a commit's subject is that of a nightly."""
    return _SUBJECT.match(history.subject(commit)) is not None


def follow_roll_ups(history: History, good: str, bad: str) -> tuple[str, str]:
    """Return the good and the bad end of a range, with the commits of `main` in place of their roll-ups."""
    good_source, bad_source = _rolled_up_commit(history, good), _rolled_up_commit(history, bad)
    if bad_source:
        history.host.progress.note(
            f"{bad[:12]} is a nightly roll-up, so the search goes on in {bad_source[:12]}."
        )
        return good_source or good, bad_source
    if good_source:  # The bad commit is either on main, or a user's own on top of a nightly.
        history.deepen([bad], lambda: history.is_ancestor(good, bad) or history.is_ancestor(good_source, bad))
        if history.is_ancestor(good_source, bad) and not history.is_ancestor(good, bad):
            return good_source, bad
    return good, bad


def _rolled_up_commit(history: History, commit: str) -> str | None:
    """Fetch and return the commit that a roll-up was made from. Any other commit gives None."""
    named = _SUBJECT.match(history.subject(commit))
    if not named:
        return None
    if not history.fetch(named[1]):
        history.host.progress.warn(
            f"{commit[:12]} is a roll-up of {named[1]}, which no remote has. To follow it, add PyTorch's own "
            "repository to the checkout's remotes."
        )
        return None
    return named[1]
