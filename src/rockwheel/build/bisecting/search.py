"""Searches the commits between a good and a bad one, and says which was the first to fail in that way."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.bisecting.builder import Builder
from rockwheel.build.bisecting.journal import Failure, Journal, Trial
from rockwheel.build.bisecting.symptoms import PLAN, Symptom, judge
from rockwheel.build.planning.plan import Plan, make_plan
from rockwheel.build.run_plan import check_host
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, RockwheelError, UsageError
from rockwheel.pytorch.roll_up import follow_roll_ups, is_roll_up
from rockwheel.source.git_bisect import Verdict, git_bisect
from rockwheel.source.history import History
from rockwheel.system.snapshot import fingerprint

# These settings change no verdict, so a search resumes with other values of them.
_NEUTRAL_SETTINGS = {"jobs", "verbose", "clean", "use_ccache", "use_sccache"}


@dataclass
class Search:
    """Holds one search, whose settings name the clone in place of the user's checkout."""

    history: History
    builder: Builder
    settings: Settings
    good: str
    bad: str
    journal_file: Path
    journal: Journal

    def run(self) -> list[str]:
        """Return the first bad commit or, if skipped commits hide it, all that it may be."""
        good, bad = follow_roll_ups(self.history, self.good, self.bad)
        self.history.fetch_range(good, bad)  # A wrong range should not wait for a build.
        self._learn_failure()
        if self._judge(bad) != "bad":
            self.history.host.progress.warn(
                f"{self.bad[:12]} fails, but {bad[:12]}, which it rolls up, does not."
            )
            return self._search(self.good, self.bad)
        commits = self._search(good, bad)
        return self._search_within(commits[0]) if len(commits) == 1 else commits

    def _search_within(self, first_bad: str) -> list[str]:
        """Search on in `main` if the first bad commit is a nightly, as under a user's own commits it may be."""
        parent = self.history.git.commit(f"{first_bad}^")
        if parent and is_roll_up(self.history, parent) and is_roll_up(self.history, first_bad):
            good, bad = follow_roll_ups(self.history, parent, first_bad)
            if self._judge(bad) == "bad":
                return self._search(good, bad)
        return [first_bad]

    def _search(self, good: str, bad: str) -> list[str]:
        """Make sure that the good commit is good, and let git bisect the range."""
        self.history.fetch_range(good, bad)
        verdict = self._judge(good)
        if verdict == "bad":
            raise UsageError(
                f"The good commit {good[:12]} fails in the same way: {self._failure.symptom.summary}",
                self._advice_if_good_fails(),
            )
        if verdict == "skip":
            self.history.host.progress.warn(
                f"The good commit {good[:12]} fails otherwise, and is taken on trust."
            )
        return git_bisect(self.history.git, good, bad, self._judge)

    def _advice_if_good_fails(self) -> str:
        if self.builder.command:
            return (
                f"Read the command's output in {self.builder.command.log}. If the command is right, give an "
                "earlier commit to --good."
            )
        return (
            "If that commit once built, the cause is another input, such as the SDK, a patch or a tool: the failed "
            "build lists those that have changed. Otherwise give an earlier commit to --good."
        )

    def _learn_failure(self) -> None:
        """Take up an unfinished search with these inputs, or else build the bad commit to see how it fails."""
        started, progress = time.monotonic(), self.history.host.progress
        plan = self._plan(self.bad)
        check_host(plan)
        for python, error in plan.missing_pythons.items():
            progress.warn(f"Python {python} is left out of the search: {error.message}")
        inputs = self._inputs_digest(plan)
        self.journal = Journal(inputs) if self.settings.clean else Journal.load(self.journal_file, inputs)
        if self.journal.failure:
            progress.note(
                f"Resuming the search, in which {len(self.journal.trials)} commits have been tried."
            )
            return

        self._announce(self.bad)
        failure = self.builder.find_failure(plan, self.history.changed_files(self.good, self.bad))
        if failure is None:
            what = "The command succeeds with" if self.builder.command else "Nothing fails in the build of"
            raise UsageError(
                f"{what} the bad commit {self.bad[:12]}.",
                "Give bisect the settings of the build that failed, and commit any edits: only commits are built. "
                "A fault that no check finds needs a --run command that exits with an error.",
            )
        if self.builder.command:
            self.builder.command.refuse_as_sought(failure.symptom)
        self.journal.failure = failure
        self._note(Trial(self.bad, "bad", failure.symptom.summary, _seconds_since(started)))

    def _judge(self, commit: str) -> Verdict:
        """Return a commit's verdict, building it unless a commit with the same files has been tried."""
        known = self.journal.trials.get(self._files_hash(commit))
        if known:
            return known.verdict
        started, failure = time.monotonic(), self._failure
        self._announce(commit)
        earlier_names = self.history.earlier_names(commit, self.bad) if failure.symptom.output else {}
        symptoms: Sequence[Symptom]
        try:
            symptoms = self.builder.look_for(failure, self._plan(commit), earlier_names)
        except HostError:
            raise
        except RockwheelError as error:  # The settings suit the bad commit, so this one's files are at fault.
            symptoms = [Symptom.of_text(self.builder.project, PLAN, error.message)]
        verdict = judge(failure.symptom, symptoms, earlier_names)
        reason = None
        if verdict != "good":
            reason = failure.symptom.summary if verdict == "bad" else symptoms[0].summary
        self._note(Trial(commit, verdict, reason, _seconds_since(started)))
        return verdict

    @property
    def _failure(self) -> Failure:
        assert self.journal.failure
        return self.journal.failure

    def _plan(self, commit: str) -> Plan:
        self.history.check_out(commit)
        return make_plan(self.settings, self.history.host, publish=False)

    def _inputs_digest(self, plan: Plan) -> str:
        """Return a digest of all that decides the verdicts, from the plan of the bad commit."""
        jobs = [
            (job.call.environment.cache_key_variables, job.project.recipe.model_dump(), job.project.commit)
            for job in plan.preview()
        ]
        patches = [dict(project.patched.files) for project in plan.projects]
        command = self.builder.command.identity() if self.builder.command else None
        settings = self.settings.model_dump(exclude=_NEUTRAL_SETTINGS)
        return fingerprint([self.good, self.bad, settings, jobs, patches, command])

    def _files_hash(self, commit: str) -> str:
        return self.history.git.run("rev-parse", f"{commit}^{{tree}}")

    def _announce(self, commit: str) -> None:
        self.history.host.progress.note(f"Trying {commit[:12]}: {self.history.subject(commit)!r}")

    def _note(self, trial: Trial) -> None:
        """Store a verdict, and show it."""
        self.journal.trials[self._files_hash(trial.commit)] = trial
        self.journal.save(self.journal_file)
        state = "skipped, since it fails otherwise" if trial.verdict == "skip" else trial.verdict
        reason = f": {trial.reason}" if trial.reason else "."
        self.history.host.progress.note(f"{trial.commit[:12]} is {state}{reason}")


def _seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 1)
