"""Under GitHub Actions: folded log groups, annotations and the step summary."""

import sys
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import printable
from rockwheel.cli.grouping import summarized
from rockwheel.cli.markdown import escape, findings_table, table, wheel_section
from rockwheel.cli.render import JOB_HEADINGS, job_row
from rockwheel.core.report import Report


def _command(name: str, message: str = "", title: str = "") -> None:
    def quoted(text: str, special: str = "") -> str:
        return "".join(f"%{ord(each):02X}" if each in "%\r\n" + special else each for each in printable(text))

    properties = f" title={quoted(title, ':,')}" if title else ""
    print(f"::{name}{properties}::{quoted(message)}", file=sys.stderr, flush=True)


class ActionsTerminal(Terminal):
    def __init__(self, summary: str) -> None:
        super().__init__()
        self._summary = summary

    def begin_job(self, title: str) -> None:
        _command("group", title)

    def end_job(self) -> None:
        _command("endgroup")

    def conclude(self, report: Report) -> None:
        super().conclude(report)
        wheels, loose = report.wheels or (), report.findings or ()
        for finding in summarized((*loose, *(finding for wheel in wheels for finding in wheel.findings))):
            _command(
                finding.severity, f"{finding.message}\n{finding.fix}", f"{finding.code}:{finding.subject}"
            )
        if report.error:
            _command("error", f"{report.error.message}\n{report.error.fix}", "rockwheel")
        parts = [
            table(JOB_HEADINGS, map(job_row, report.details.get("jobs", ()))),
            f"**Error:** {escape(report.error.message)}" if report.error else "",
            findings_table(loose),
            *map(wheel_section, wheels),
        ]
        if self._summary and any(parts):
            try:
                with Path(self._summary).open("a", encoding="utf-8") as file:
                    file.write("\n\n".join(filter(None, parts)) + "\n\n")
            except OSError as error:
                self.warn(f"Cannot write the step summary: {error.strerror}.")
