"""What every check is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rockwheel.checks.expectations import Expectations
from rockwheel.checks.graph import ImportGraph
from rockwheel.checks.inventory import Inventory
from rockwheel.checks.siblings import Sibling
from rockwheel.core.findings import Finding, Skipped

Results = Iterator[Finding | Skipped]


@dataclass(frozen=True)
class Evidence:
    inventory: Inventory
    siblings: tuple[Sibling, ...]
    graph: ImportGraph
    expect: Expectations


def some(words: Sequence[str], limit: int = 5) -> str:
    """A list for a message, cut where it would stop being read."""
    rest = f" and {len(words) - limit} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + rest
