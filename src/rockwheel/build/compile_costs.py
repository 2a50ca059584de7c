"""Guesses how long a compile takes from its source, with the weights in `data/compile_costs.toml`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from rockwheel import data
from rockwheel.build.work_folder.ninja_folder import Compile
from rockwheel.system.files import any_length


def estimate_cost(compiled: Compile, targets: Sequence[str]) -> float:
    """Guess the seconds that a compile takes, from nothing that differs between two machines.

    So it uses neither ninja's log, nor a size in bytes, which depends on line endings, nor the text of a
    generated source, which only some machines have yet.
    """
    costs = data.load("compile_costs")
    source = Path(compiled.source)
    if compiled.is_kernel:
        weights = costs["kernel"]
    elif source.suffix == ".c":
        weights = costs["c"]
    else:
        weights = costs["c++"]

    seconds = weights["base"]
    if compiled.has_generated_source:
        seconds += weights["generated"]
    elif any_length(source).is_file():
        text = any_length(source).read_bytes()
        seconds += weights["line"] * text.count(b"\n")
        seconds += sum(cost for header, cost in costs["headers"].items() if re.search(header.encode(), text))
        seconds += weights["instantiation"] * _weigh(costs["instantiations"], text) * _mean_dtypes(text)
    if compiled.is_kernel:
        seconds *= len(compiled.targets or targets) + costs["host-pass"]
    return float(seconds)


def _mean_dtypes(source_text: bytes) -> float:
    """Return for how many dtypes the source's templates are instantiated, which is one if it does not dispatch."""
    costs = data.load("compile_costs")
    dispatches = len(re.findall(costs["dispatch"].encode(), source_text))
    if not dispatches:
        return 1
    return max(1, _weigh(costs["dtypes"], source_text) / dispatches)


def _weigh(weights_by_pattern: Mapping[str, float], source_text: bytes) -> float:
    """Add up the weights of all the matches in a source."""
    return sum(
        weight * len(re.findall(pattern.encode(), source_text))
        for pattern, weight in weights_by_pattern.items()
    )
