"""Compares the features that a build asked for with those that CMake kept.

PyTorch turns a feature off with at most a warning, and often by a plain variable that hides the cache's
value. So the cache cannot be trusted, and a script notes the variables as configure leaves them.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.config.recipe_schema import Feature
from rockwheel.core.errors import ToolError
from rockwheel.core.findings import Finding
from rockwheel.system.files import write_if_changed

_RECORD = "rockwheel-features.txt"
_PROBE = """\
include_guard(GLOBAL)
function(rockwheel_record_features)
  set(_rockwheel_text "")
  foreach(_rockwheel_name {options})
    if(DEFINED ${{_rockwheel_name}})
      string(APPEND _rockwheel_text "${{_rockwheel_name}}=${{${{_rockwheel_name}}}}\\n")
    endif()
  endforeach()
  file(WRITE "${{CMAKE_BINARY_DIR}}/{record}" "${{_rockwheel_text}}")
endfunction()
cmake_language(DEFER DIRECTORY "${{CMAKE_SOURCE_DIR}}" CALL rockwheel_record_features)
"""
_FALSE = re.compile(r"|0|OFF|NO|N|FALSE|IGNORE|(.*-)?NOTFOUND", re.IGNORECASE)
_DEFINITION = re.compile(r"""(?:-D\s*|^|;)(\w+)(?::\w+)?=["']?([^\s;"']*)""")
_MESSAGE = re.compile(r"^CMake Warning.*(?:\n(?:  .*|(?=\n  )))*|^.+", re.MULTILINE)
_MOST_MESSAGES = 3


@dataclass(frozen=True)
class Decided:
    features: dict[str, bool]
    """Whether each is on, by its CMake option. One that the tree does not have is left out."""
    dropped: tuple[Finding, ...]


def probe_definitions(features: Sequence[Feature], work: Path) -> dict[str, str]:
    """What CMake must be given with -D to run the probe."""
    return {"CMAKE_PROJECT_INCLUDE_BEFORE": (work / "features.cmake").as_posix()} if features else {}


def write_probe(features: Sequence[Feature], work: Path) -> None:
    script = _PROBE.format(options=" ".join(feature.option for feature in features), record=_RECORD)
    for path in probe_definitions(features, work).values():
        write_if_changed(Path(path), script.encode())


def wanted_features(features: Sequence[Feature], environment: Mapping[str, str]) -> set[str]:
    """The options that the build's environment does not turn off."""
    asked = _asked(environment)
    wanted: set[str] = set()
    off: set[str] = set()
    for feature in features:
        value = asked.get(feature.option.upper())
        if value is None and feature.asked_by:
            value = asked.get(feature.asked_by.upper(), "")
        refused = value is not None and (_FALSE.fullmatch(value) or value in feature.off_values)
        (off if refused or off.intersection(feature.needs) else wanted).add(feature.option)
    return wanted


def check_features(
    features: Sequence[Feature], environment: Mapping[str, str], cmake_folder: Path, output: str
) -> Decided:
    """For right after configure. `output` is what CMake printed."""
    decided = _decided(cmake_folder) if features else {}
    wanted, asked = wanted_features(features, environment), _asked(environment)
    on: dict[str, bool] = {}
    dropped = []
    for feature in (each for each in features if each.option in decided):
        option, value = feature.option, decided[feature.option]
        lost = sorted(_items(asked.get(option.upper(), "")) - _items(value)) if feature.list else []
        on[option] = not (lost or _FALSE.fullmatch(value))
        # What went with another feature needs no finding of its own.
        if option in wanted and not on[option] and all(on.get(need, True) for need in feature.needs):
            fault = f"took {', '.join(lost)} out of {option}" if lost else f"turned {option} off"
            said = " ".join(_messages(feature, output))
            message = f"CMake {fault}, which this build asked for." + (f" It said: {said}" if said else "")
            fix = feature.fix or f"To build without it, pass --env {option}=OFF."
            dropped.append(Finding("feature-dropped", "error", "CMakeLists.txt", option, message, fix))
    return Decided(on, tuple(dropped))


def _asked(environment: Mapping[str, str]) -> dict[str, str]:
    """In upper case, as Windows has its variables. PyTorch lets the environment overrule a -D."""
    variables = {name.upper(): value.strip() for name, value in environment.items()}
    arguments = (
        variables.get(name, "") for name in ("CMAKE_ARGS", "SKBUILD_CMAKE_ARGS", "SKBUILD_CMAKE_DEFINE")
    )
    return {
        name.upper(): value for text in arguments for name, value in _DEFINITION.findall(text)
    } | variables


def _decided(cmake_folder: Path) -> dict[str, str]:
    try:
        lines = (cmake_folder / _RECORD).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        raise ToolError(
            f"CMake left no {_RECORD} in {cmake_folder}, so the recipe's features cannot be checked.",
            "Do not set CMAKE_PROJECT_INCLUDE_BEFORE. For a tree without CMake, give its recipe `feature = []`.",
        ) from None
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def _items(value: str) -> set[str]:
    return set(re.findall(r"[^\s;,]+", value))


def _messages(feature: Feature, output: str) -> list[str]:
    """The last ones, since a log may hold several runs of CMake. Its summary only repeats the value."""
    pattern = feature.warning or re.compile(rf"CMake Warning.*\b{feature.option}\b")
    messages = (" ".join(text.split()).removeprefix("-- ") for text in _MESSAGE.findall(output))
    return list(dict.fromkeys(filter(pattern.search, messages)))[-_MOST_MESSAGES:]
