"""Describes how a commit fails, in a form that tells one failure from another at any commit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.backend.diagnosis import BuildFailedError
from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding
from rockwheel.release.import_check import CHECK
from rockwheel.source.git_bisect import Verdict

PLAN, IMPORT, RUN = "plan", "import", "run"
STEPS = (PLAN, "preflight", "patch", "stage", "configure", "compile", "pack", "verify", IMPORT, RUN)
"""These are a job's steps with what comes around them.

`plan` has what is known without building, such as a patch's conflict. `verify` stands for the static checks alone.
"""

# Line numbers, addresses and a compiler's guesses change from commit to commit while the fault stays.
_INCIDENTAL = re.compile(r"(?<=\S)(?::\d+)+|\(\d+,\d+\)|\bline \d+|\b0x[0-9a-fA-F]+|; did you mean .*")
_MISSING_HEADER = re.compile(r"'(?P<name>.+)' file not found")


@dataclass(frozen=True)
class Symptom:
    """Describes one error of a trial."""

    project: str
    step: str
    summary: str
    """This line is for the user."""
    signature: str
    """Two errors in one file are the same if this text is."""
    file: str | None = None
    """A compiler's error lies in this file. The path is relative to the tree if it lies inside."""
    output: str | None = None
    """ninja failed to make this file."""

    @property
    def missing_header(self) -> str | None:
        """Return the name that an #include gives, if the error is that no such file is found."""
        missing = _MISSING_HEADER.fullmatch(self.signature)
        return missing["name"] if missing else None

    @classmethod
    def of_text(cls, project: str, step: str, text: str) -> "Symptom":
        """Describe an error of which only its words are known."""
        return cls(project, step, text, _INCIDENTAL.sub("", text))


def conflicts_of(project: PatchedProject) -> list[Symptom]:
    """Return a symptom for each patch that does not fit the tree."""
    return [
        Symptom(project.recipe.name, PLAN, f"{patch.name} conflicts with {patch.reason}", patch.name)
        for patch in project.patched.results
        if patch.status == "conflict"
    ]


def symptoms_of(run: JobRun) -> list[Symptom]:
    """Return the errors of a job that has run. A fault of the machine is raised, since no commit is to blame."""
    outcome, project = run.outcome, run.job.project.recipe.name
    if outcome.status not in ("failed", "refused"):
        return []
    error = outcome.error
    if isinstance(error, HostError):
        raise error
    step = next((step.name for step in outcome.steps if step.status == "failed"), "verify")
    if isinstance(error, BuildFailedError):
        return _symptoms_of_failed_build(error, project, step, run.job.project.source)
    if error:
        return [Symptom.of_text(project, step, error.message.partition("\n")[0])]

    if outcome.wheels and all(skipped.check != CHECK for skipped in outcome.wheels[0].skipped):
        step = IMPORT  # A wheel is imported only once it has passed the static checks.
    findings = [*outcome.findings, *(finding for wheel in outcome.wheels for finding in wheel.findings)]
    return [
        _symptom_of_finding(finding, project, step) for finding in findings if finding.severity == "error"
    ]


def _symptoms_of_failed_build(error: BuildFailedError, project: str, step: str, tree: Path) -> list[Symptom]:
    symptoms = []
    for compile_error in error.compile_errors:
        file, summary = compile_error.file, compile_error.summary
        signature = _INCIDENTAL.sub("", summary)
        if file:
            file = file.removeprefix(f"{tree.as_posix()}/")
            summary = f"{file}:{compile_error.line}: {summary}"
        symptoms.append(Symptom(project, step, summary, signature, file, compile_error.outputs[0]))
    return symptoms or [Symptom.of_text(project, step, error.summary)]


def _symptom_of_finding(finding: Finding, project: str, step: str) -> Symptom:
    name = f"{finding.code}:{finding.subject}"
    # Every failed import has the same subject, so only the exception tells them apart.
    signature = _INCIDENTAL.sub("", finding.message) if finding.code == "import-failed" else name
    return Symptom(project, step, f"{name}: {finding.message}", signature)


def judge(sought: Symptom, found: Sequence[Symptom], earlier_names: Mapping[str, str]) -> Verdict:
    """Return whether a commit with these symptoms has the sought failure, lacks it, or fails too early to tell.

    `earlier_names` has the name at that commit of each file that has since been renamed.
    """
    file = earlier_names.get(sought.file or "", sought.file)
    verdict: Verdict = "good"
    for symptom in found:
        is_same_project = symptom.project == sought.project
        if is_same_project and (symptom.signature, symptom.file) == (sought.signature, file):
            return "bad"
        if not is_same_project or STEPS.index(symptom.step) <= STEPS.index(sought.step):
            verdict = "skip"
    return verdict
