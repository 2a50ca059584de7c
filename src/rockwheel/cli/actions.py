"""Under GitHub Actions: folded log groups, annotations and the step summary."""

import sys
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import printable
from rockwheel.cli.grouping import is_valid_device_wheel, summarized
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
        wheels = [wheel for wheel in report.wheels or () if not is_valid_device_wheel(wheel)]
        wheels.sort(key=lambda wheel: wheel.ok)
        loose = report.findings or ()
        for where, findings in (("", loose), *((f" in {Path(it.path).name}", it.findings) for it in wheels)):
            for each in summarized(findings):
                _command(each.severity, f"{each.message}\n{each.fix}", f"{each.code}:{each.subject}{where}")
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
