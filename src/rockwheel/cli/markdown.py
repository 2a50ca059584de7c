"""Writes the parts of a report as Markdown, for `verify --markdown` and the step summary of GitHub Actions."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rockwheel.cli.dll_tree import leading_to_faults, mermaid
from rockwheel.cli.escapes import printable
from rockwheel.cli.grouping import summarized
from rockwheel.core.findings import Finding
from rockwheel.core.report import Link, WheelReport
from rockwheel.core.secrets import mask

_MOST_EDGES = 150  # Nobody can read more, and Mermaid refuses 500.


def escape(text: str) -> str:
    """Return text that Markdown shows as it is, also inside a table's cell."""
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text)).replace("\n", "<br>")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table with its cells escaped, or an empty string if there are no rows."""
    body = [_table_line(map(escape, row)) for row in rows]
    if not body:
        return ""
    return "\n".join([_table_line(headings), "|---" * len(headings) + "|", *body])


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def findings_table(findings: Iterable[Finding]) -> str:
    """Return a table with a row for each cause among the findings."""
    rows = []
    for finding in summarized(findings):
        remedy = f"allowed: {finding.allowed}" if finding.allowed else finding.fix
        rows.append(
            (finding.severity, f"{finding.code}:{finding.subject}", mask(finding.message), mask(remedy))
        )
    return table(("Severity", "Finding", "What", "Fix"), rows)


def wheel_section(wheel: WheelReport) -> str:
    """Return a section with a wheel's verdict, findings, required files, skipped checks and DLL graph."""
    required = [(file.path, file.shipped_by.kind, file.shipped_by.rule or "") for file in wheel.required]
    skipped = [(skip.check, mask(skip.reason)) for skip in wheel.skipped]
    parts = [
        f"## {'OK' if wheel.ok else 'Refused'}: {escape(Path(wheel.path).name)}",
        f"GPU code: {escape(', '.join(wheel.gpu_targets)) or 'none'}",
        findings_table(wheel.findings),
        table(("Required file", "Shipped by", "Rule"), required),
        table(("Skipped check", "Why"), skipped),
        *_graph_paragraphs(wheel.links),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _graph_paragraphs(links: Sequence[Link]) -> list[str]:
    """Draw the DLL graph. If it is too large, draw only what leads to a fault, and say so."""
    drawn = links if len(links) <= _MOST_EDGES else leading_to_faults(links)[:_MOST_EDGES]
    paragraphs = [f"```mermaid\n{mermaid(drawn)}\n```"] if drawn else []
    if len(drawn) < len(links):
        paragraphs.append(f"The graph has {len(links)} edges; only those that lead to a fault are drawn.")
    return paragraphs
