"""Every rule of the lint."""

from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.pytorch.lint.constructors import find_inherited_constructors
from rockwheel.pytorch.lint.omissions import find_omissions


def lint_tree(tree: Path) -> tuple[Finding, ...]:
    return (*(omission.finding for omission in find_omissions(tree, {})), *find_inherited_constructors(tree))
