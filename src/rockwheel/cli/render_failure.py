"""Words what a build says of its failed jobs and of the patches that can be dropped, for any kind of output."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import one_line
from rockwheel.core.report import PatchResult, Report

if TYPE_CHECKING:  # verify must not pay for importing the build.
    from rockwheel.build.job_summary import JobSummary

HOW_TO_BISECT = "To find the commit, run this with the build's other settings:"


class Explanation(NamedTuple):
    """Holds the text about the jobs that have failed with one history."""

    sentences: str
    changes: tuple[str, ...]
    bisect: str | None


def explain_jobs(jobs: Iterable["JobSummary"]) -> list[Explanation]:
    """Return an explanation for each group of failed jobs that share a commit and a last green build."""
    groups: dict[tuple[object, ...], list[JobSummary]] = {}
    for job in jobs:
        if job.status in ("failed", "refused") and (job.commit or job.last_green):
            green = job.last_green and (job.last_green.commit, job.last_green.changes)
            groups.setdefault((job.project, job.commit, green), []).append(job)
    return [_explain(group) for group in groups.values()]


def _explain(jobs: Sequence["JobSummary"]) -> Explanation:
    job, green = jobs[0], jobs[0].last_green
    names = "; ".join(f"{failed.arch}, Python {failed.python}" for failed in jobs)
    place = f" at commit {job.commit}" if job.commit else ""
    sentences = f"{job.project} ({names}) failed{place}."
    if green is None:
        return Explanation(f"{sentences} No earlier green build is on record.", (), None)
    if not green.commit:
        sentences += " The last green build had no commit."
    elif green.commit == job.commit:
        sentences += " The last green build had the same commit."
    else:
        sentences += f"\nThe last green commit is {green.commit}."
    sentences += " These inputs differ:" if green.changes else " No recorded input differs."
    return Explanation(sentences, tuple(map(str, green.changes)), green.bisect)


def upstreamed_note(patches: Iterable[PatchResult]) -> str:
    """Return the sentence that names the patches and picks which upstream has taken, or "" if there are none."""
    names = [patch.name for patch in patches if patch.upstreamed]
    if not names:
        return ""
    return f"Upstream has taken these patches, so they can be dropped for this tree: {', '.join(names)}"


def show_history(terminal: Terminal, report: Report) -> None:
    """Print which patches can be dropped, and each failure's commit with what has changed since it was green."""
    note = upstreamed_note(report.patches or ())
    if note:
        terminal.say(one_line(note))
    for explanation in explain_jobs(report.details["jobs"]):
        terminal.say()
        terminal.say(explanation.sentences)
        for change in explanation.changes:
            terminal.say(f"  {one_line(change)}")
        if explanation.bisect:
            terminal.say(HOW_TO_BISECT)
            terminal.say(f"  {one_line(explanation.bisect)}")
