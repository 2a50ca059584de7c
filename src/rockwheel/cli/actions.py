"""Adds what GitHub Actions can show to the terminal's output: folded groups, annotations and a step summary."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import printable
from rockwheel.cli.grouping import is_valid_device_wheel, summarized
from rockwheel.cli.markdown import escape, findings_table, table, wheel_section
from rockwheel.cli.render import JOB_HEADINGS, job_row
from rockwheel.cli.render_failure import HOW_TO_BISECT, explain_jobs, upstreamed_note
from rockwheel.core.findings import Finding
from rockwheel.core.report import Report, WheelReport
from rockwheel.core.secrets import mask

_LONGEST_ERROR = 30_000  # GitHub drops a whole summary that exceeds 1 MiB.


class ActionsTerminal(Terminal):
    """A terminal that also speaks to the runner. `summary_file` is empty if the runner names none."""

    def __init__(self, summary_file: str) -> None:
        super().__init__()
        self._summary_file = summary_file

    def begin_job(self, title: str) -> None:
        _workflow_command("group", title)

    def end_job(self) -> None:
        _workflow_command("endgroup")

    def conclude(self, report: Report) -> None:
        """Print the error, annotate it and each finding, and append the report to the step summary."""
        super().conclude(report)
        wheels = [wheel for wheel in report.wheels or () if not is_valid_device_wheel(wheel)]
        wheels.sort(key=lambda wheel: wheel.ok)  # Refused wheels come first.
        _annotate(report.findings or ())
        for wheel in wheels:
            _annotate(wheel.findings, f" in {Path(wheel.path).name}")
        if report.error:
            _workflow_command("error", mask(f"{report.error.message}\n{report.error.fix}"), "rockwheel")
        note = upstreamed_note(report.patches or ())
        if note:
            _workflow_command("notice", note, "rockwheel")
        self._append_to_summary(_summary(report, wheels))

    def _append_to_summary(self, markdown: str) -> None:
        if not (self._summary_file and markdown):
            return
        try:
            with Path(self._summary_file).open("a", encoding="utf-8") as file:
                file.write(markdown + "\n\n")
        except OSError as error:
            self.warn(f"Cannot write the step summary: {error.strerror}.")


def _summary(report: Report, wheels: Sequence[WheelReport]) -> str:
    """Return the step summary: the jobs, their history and errors, the findings, and a section for each wheel."""
    jobs = report.details.get("jobs", ())
    parts = [table(JOB_HEADINGS, map(job_row, jobs))]
    for explanation in explain_jobs(jobs):
        parts.append(escape(explanation.sentences))
        parts.append("\n".join(f"- {escape(change)}" for change in explanation.changes))
        if explanation.bisect:
            parts.append(f"{HOW_TO_BISECT}<br>{escape(explanation.bisect)}")
    errors = [error for error in (report.error, *(job.error for job in jobs)) if error]
    for message in dict.fromkeys(mask(error.message) for error in errors):
        ending = " ... The step's log has the rest." if len(message) > _LONGEST_ERROR else ""
        parts.append(f"**Error:** {escape(message[:_LONGEST_ERROR])}{ending}")
    parts.append(escape(upstreamed_note(report.patches or ())))
    parts.append(findings_table(report.findings or ()))
    parts += map(wheel_section, wheels)
    return "\n\n".join(filter(None, parts))


def _annotate(findings: Iterable[Finding], title_suffix: str = "") -> None:
    """Make an error or a warning annotation for each cause among the findings."""
    for finding in summarized(findings):
        title = f"{finding.code}:{finding.subject}{title_suffix}"
        _workflow_command(finding.severity, mask(f"{finding.message}\n{finding.fix}"), title)


def _workflow_command(name: str, message: str = "", title: str = "") -> None:
    """Print `::name title=...::message`, which the runner obeys."""
    properties = f" title={_percent_encoded(title, ':,')}" if title else ""
    print(f"::{name}{properties}::{_percent_encoded(message)}", file=sys.stderr, flush=True)


def _percent_encoded(text: str, also_encode: str = "") -> str:
    """Encode the characters that would end a workflow command or one of its properties."""
    text = printable(text)
    for character in "%\r\n" + also_encode:
        text = text.replace(character, f"%{ord(character):02X}")
    return text
