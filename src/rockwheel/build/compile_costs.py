"""Guesses how long a compile takes from its source, with the weights in `data/compile_costs.toml`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from rockwheel import data
from rockwheel.build.work_folder.flag_paths import absolute_path
from rockwheel.build.work_folder.ninja_folder import Compile
from rockwheel.system.files import any_length, bytes_or_empty

_LONE_INCLUDE = re.compile(rb'\s*#include "(?P<file>[^"]+)"\s*')


def unwrapped_source(source: str) -> str:
    """Return the file that a source includes if it does nothing else, and otherwise the source itself.

    PyTorch compiles each CPU kernel through such a wrapper, once for every instruction set.
    """
    wrapper = _LONE_INCLUDE.fullmatch(_text_of(source))
    return absolute_path(Path(source).parent, os.fsdecode(wrapper["file"])) if wrapper else source


def estimate_cost(compiled: Compile, targets: Sequence[str]) -> float:
    """Guess the seconds that a compile takes, from nothing that differs between two machines.

    So it uses neither ninja's log, nor a size in bytes, which depends on line endings.
    """
    costs = data.load("compile_costs")
    if compiled.is_kernel:
        weights = costs["kernel"]
    elif compiled.source.endswith(".c"):
        weights = costs["c"]
    else:
        weights = costs["c++"]

    text = _text_of(compiled.source)
    seconds = weights["base"] + weights["line"] * text.count(b"\n")
    seconds += sum(cost for header, cost in costs["headers"].items() if re.search(header.encode(), text))
    seconds += _cost_of_operators(text)
    seconds += weights["instantiation"] * _weigh(costs["instantiations"], text) * _mean_dtypes(text)
    if compiled.is_kernel:
        seconds *= len(compiled.targets or targets) + costs["host-pass"]
    return float(seconds)


def _text_of(source: str) -> bytes:
    """Return a source's content. A missing file counts as empty, since ninja will report it."""
    return bytes_or_empty(any_length(source))


def _cost_of_operators(source_text: bytes) -> float:
    """Return the seconds that the source's operator handles and registrations take."""
    operators = data.load("compile_costs")["operators"]
    handles = _count(operators["handle"], source_text)
    registrations = _count(operators["registration"], source_text)
    return float(operators["each-handle"] * handles + operators["registrations-squared"] * registrations**2)


def _mean_dtypes(source_text: bytes) -> float:
    """Return for how many dtypes the source's templates are instantiated, which is one if it does not dispatch."""
    costs = data.load("compile_costs")
    dispatches = _count(costs["dispatch"], source_text)
    if not dispatches:
        return 1
    return max(1, _weigh(costs["dtypes"], source_text) / dispatches)


def _weigh(weights_by_pattern: Mapping[str, float], source_text: bytes) -> float:
    """Add up the weights of all the matches in a source."""
    return sum(weight * _count(pattern, source_text) for pattern, weight in weights_by_pattern.items())


def _count(pattern: str, source_text: bytes) -> int:
    """Return how often a pattern of the weights file matches in a source."""
    return len(re.findall(pattern.encode(), source_text))
