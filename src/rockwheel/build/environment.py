"""Decides which variables a build sees."""

from collections.abc import Mapping, Sequence

from rockwheel import data
from rockwheel.build.job import Environment
from rockwheel.system.snapshot import matcher


def compose_environment(
    caller: Mapping[str, str],
    composed: Mapping[str, str],
    defaults: Mapping[str, str],
    also_passed: Sequence[str],
    neutral: Mapping[str, str],
) -> Environment:
    """`composed` beats the caller, who beats `defaults`. What no list names never reaches the build."""
    lists = data.load("environment")

    def among(patterns: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
        match = matcher(pattern.upper() for pattern in patterns).match
        return {name: value for name, value in sorted(variables.items()) if match(name.upper())}

    ours = {name.upper(): value for name, value in {**neutral, **composed}.items()}
    theirs = {name: value for name, value in caller.items() if name.upper() not in ours}
    passed = among([*lists["passed"], *also_passed, *defaults], theirs)
    given = {name.upper() for name in passed}
    harmless = {name: value for name, value in among(lists["neutral"], theirs).items() if name not in passed}
    dropped = [
        name
        for name, value in among([*lists["dropped"], *also_passed], caller).items()
        if name not in passed and name not in harmless and ours.get(name.upper()) != value
    ]
    # An empty value is how a recipe leaves a variable unset.
    chosen = {name: value for name, value in defaults.items() if name.upper() not in given} | dict(composed)
    return Environment(
        composed={name: value for name, value in chosen.items() if value},
        passed=passed,
        dropped=tuple(dropped),
        neutral={**harmless, **neutral},
    )
