"""A report as Markdown."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rockwheel.cli.dll_tree import leading_to_faults, mermaid
from rockwheel.cli.escapes import printable
from rockwheel.cli.grouping import summarized
from rockwheel.core.findings import Finding
from rockwheel.core.report import WheelReport

_MOST_EDGES = 150  # more cannot be read, and Mermaid refuses 500


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text)).replace("\n", "<br>")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(escape, row))} |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines]) if lines else ""


def findings_table(findings: Iterable[Finding]) -> str:
    rows = (
        (
            each.severity,
            f"{each.code}:{each.subject}",
            each.message,
            f"allowed: {each.allowed}" if each.allowed else each.fix,
        )
        for each in summarized(findings)
    )
    return table(("Severity", "Finding", "What", "Fix"), rows)


def wheel_section(wheel: WheelReport) -> str:
    links = wheel.links if len(wheel.links) <= _MOST_EDGES else leading_to_faults(wheel.links)[:_MOST_EDGES]
    required = [(file.path, file.shipped_by.kind, file.shipped_by.rule or "") for file in wheel.required]
    parts = [
        f"## {'OK' if wheel.ok else 'Refused'}: {escape(Path(wheel.path).name)}",
        f"GPU code: {escape(', '.join(wheel.gpu_targets)) or 'none'}",
        findings_table(wheel.findings),
        table(("Required file", "Shipped by", "Rule"), required),
        table(("Skipped check", "Why"), [(each.check, each.reason) for each in wheel.skipped]),
        f"```mermaid\n{mermaid(links)}\n```" if links else "",
        f"The graph has {len(wheel.links)} edges; only those that lead to a fault are drawn."
        if len(links) < len(wheel.links)
        else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
