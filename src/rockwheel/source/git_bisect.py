"""Lets git's own bisect choose the commits to try."""

import re
from collections.abc import Callable
from typing import Literal

from rockwheel.core.errors import ToolError, UsageError
from rockwheel.system.files import remove
from rockwheel.system.git import Git

Verdict = Literal["good", "bad", "skip"]

_FOUND = re.compile(r"^([0-9a-f]{40,64}) is the first '?bad'? commit$", re.MULTILINE)
_CANDIDATE = re.compile(r"^[0-9a-f]{40,64}$", re.MULTILINE)


def git_bisect(git: Git, good: str, bad: str, judge: Callable[[str], Verdict]) -> list[str]:
    """Return the first bad commit or, if skipped commits hide it, all that it may be, oldest first.

    git only names each commit, and `judge` checks it out. The same verdicts always lead to the same questions,
    so a search is resumed by starting it again with a `judge` that remembers its answers.
    """
    for file in git.folder.glob(".git/BISECT_*"):
        remove(file)
    answer = git.attempt("bisect", "start", "--no-checkout", bad, good, "--")
    while answer.code == 0:
        if found := _FOUND.search(answer.text):
            return [found[1]]
        commit = git.run("rev-parse", "BISECT_HEAD")
        answer = git.attempt("bisect", judge(commit), commit)

    candidates = set(_CANDIDATE.findall(answer.text))
    if candidates:
        in_order = git.run("rev-list", "--reverse", "--topo-order", bad, f"^{good}").split()
        return [commit for commit in in_order if commit in candidates]
    if "merge base" in answer.output:
        base = git.run("merge-base", good, bad)
        raise UsageError(
            f"The good commit is on another branch, and the failure is already in {base}, where the two fork.",
            "Give --good a commit from before that one.",
        )
    raise ToolError(f"git bisect failed: {answer.complaint}", f"Delete {git.folder} and run again.")
