"""The list of finding codes, the source and the manual agree."""

import ast
import re
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from rockwheel.core import findings
from rockwheel.core.check_options import CHECKS
from rockwheel.core.findings import Finding, FindingCode
from rockwheel.core.report import WheelReport

REPOSITORY = Path(__file__).parents[3]
CODES = set(get_args(FindingCode))


def names_in_tables(*headings):
    """Return the names in the first column of the tables under these headings of the page on findings."""
    page = (REPOSITORY / "docs/findings.md").read_text(encoding="utf-8")
    sections = [page.split(f"\n## {heading}\n")[1].split("\n## ")[0] for heading in headings]
    first_cells = re.findall(r"^\|([^|]+)\|", "\n".join(sections), re.MULTILINE)
    return set(re.findall(r"`([a-z-]+)`", " ".join(first_cells)))


def test_the_manual_has_a_row_for_every_code_and_no_other():
    assert names_in_tables("Errors", "Warnings") == CODES


def test_the_manual_has_a_row_for_every_check_that_can_be_skipped():
    assert names_in_tables("Skipped checks") == set(CHECKS)


def test_every_code_is_still_in_use():
    literals = set()
    for path in Path(findings.__file__).parents[1].rglob("*.py"):
        if path != Path(findings.__file__):
            nodes = ast.walk(ast.parse(path.read_bytes()))
            literals.update(node.value for node in nodes if isinstance(node, ast.Constant))
    assert CODES - literals == set()


def test_a_stored_report_may_have_a_code_of_another_release():
    finding = asdict(
        Finding("from-another-release", "warning", "a.dll", "a.dll", "It is odd.", "Look at it.")
    )
    report = WheelReport.from_json({"path": "a.whl", "findings": [finding]})
    assert report.findings[0].code == "from-another-release"
