"""What every check is given, and what it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rockwheel.core.findings import Finding, Skipped
from rockwheel.verification.expectations import Expectations
from rockwheel.verification.import_graph import ImportGraph
from rockwheel.verification.inventory import Inventory
from rockwheel.verification.siblings import Sibling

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
