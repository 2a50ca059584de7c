"""Compares the features that a build asked for with those that CMake kept.

PyTorch turns a feature off with at most a warning when something that it needs is missing.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rockwheel.config.recipe_schema import Feature
from rockwheel.core.findings import Finding

_CMAKE_FALSE = re.compile(r"|0|OFF|NO|N|FALSE|IGNORE|(.*-)?NOTFOUND", re.IGNORECASE)
# scikit-build-core turns these variables into CMake's arguments, which hold -DNAME=VALUE or NAME=VALUE.
_ARGUMENT_VARIABLES = ("CMAKE_ARGS", "SKBUILD_CMAKE_ARGS", "SKBUILD_CMAKE_DEFINE")
_DEFINITION = re.compile(r"""(?:-D\s*|^|;)(\w+)(?::\w+)?=["']?([^\s;"']*)""")
# A message is a warning with its indented paragraphs, or else a single line.
_MESSAGE = re.compile(r"^CMake Warning.*(?:\n(?:  .*|(?=\n  )))*|^.+", re.MULTILINE)
_MAX_QUOTED_MESSAGES = 3


@dataclass(frozen=True)
class FeatureCheck:
    """Tells what CMake made of a recipe's features."""

    features: dict[str, bool]
    """This maps each feature's CMake option to whether it is on. An option that the tree lacks is left out."""
    dropped: tuple[Finding, ...]
    """This has an error for each feature that was asked for and is off."""


def requested_values(environment: Mapping[str, str]) -> dict[str, str]:
    """Return what the environment asks of CMake, by upper-case names, which is how Windows has its variables.

    As in PyTorch, a variable overrules a -D option of the same name.
    """
    variables = {name.upper(): value.strip() for name, value in environment.items()}
    definitions = {}
    for variable in _ARGUMENT_VARIABLES:
        for name, value in _DEFINITION.findall(variables.get(variable, "")):
            definitions[name.upper()] = value
    return definitions | variables


def wanted_features(features: Sequence[Feature], environment: Mapping[str, str]) -> set[str]:
    """Return the options of the features that the environment does not turn off."""
    requested = requested_values(environment)
    wanted: set[str] = set()
    for feature in features:
        if wanted.issuperset(feature.needs) and not _is_turned_off(feature, requested):
            wanted.add(feature.option)
    return wanted


def _is_turned_off(feature: Feature, requested: Mapping[str, str]) -> bool:
    """Return whether the user turned the feature off, or did not set the variable that asks for it."""
    value = requested.get(feature.option.upper())
    if value is None and feature.asked_by:
        value = requested.get(feature.asked_by.upper(), "")
    if value is None:
        return False
    return _is_false(value) or value in feature.off_values


def check_features(
    features: Sequence[Feature],
    environment: Mapping[str, str],
    cmake_variables: Mapping[str, str],
    cmake_output: str,
) -> FeatureCheck:
    """Find the features that CMake dropped, given its variables at the end of configure."""
    wanted = wanted_features(features, environment)
    requested = requested_values(environment)
    enabled: dict[str, bool] = {}
    dropped = []
    for feature in features:
        option = feature.option
        if option not in cmake_variables:
            continue
        value = cmake_variables[option]
        lost_items = []
        if feature.list:
            lost_items = sorted(_items(requested.get(option.upper(), "")) - _items(value))
        enabled[option] = not lost_items and not _is_false(value)
        # A feature that was lost with one that it needs gets no finding of its own.
        has_its_needs = all(enabled.get(need, True) for need in feature.needs)
        if option in wanted and has_its_needs and not enabled[option]:
            dropped.append(_dropped_finding(feature, lost_items, cmake_output))
    return FeatureCheck(enabled, tuple(dropped))


def _dropped_finding(feature: Feature, lost_items: Sequence[str], cmake_output: str) -> Finding:
    """Describe a feature that CMake turned off, or a list from which it took items, with CMake's own words."""
    option = feature.option
    change = f"took {', '.join(lost_items)} out of {option}" if lost_items else f"turned {option} off"
    message = f"CMake {change}, which this build asked for."
    quoted = _messages_about(feature, cmake_output)
    if quoted:
        message += f" It said: {' '.join(quoted)}"
    fix = feature.fix or f"To build without it, pass --env {option}=OFF."
    return Finding("feature-dropped", "error", "CMakeLists.txt", option, message, fix)


def _messages_about(feature: Feature, cmake_output: str) -> list[str]:
    """Return CMake's last messages about a feature. The log may hold several runs of CMake."""
    # The default leaves out PyTorch's summary, which only repeats the value.
    pattern = feature.warning or re.compile(rf"CMake Warning.*\b{feature.option}\b")
    messages = []
    for text in _MESSAGE.findall(cmake_output):
        message = " ".join(text.split()).removeprefix("-- ")
        if pattern.search(message) and message not in messages:
            messages.append(message)
    return messages[-_MAX_QUOTED_MESSAGES:]


def _is_false(value: str) -> bool:
    return _CMAKE_FALSE.fullmatch(value) is not None


def _items(value: str) -> set[str]:
    """Split a list at semicolons, commas and spaces, all of which PyTorch accepts between targets."""
    return set(re.findall(r"[^\s;,]+", value))
