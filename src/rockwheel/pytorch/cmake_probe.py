"""Learns the values that CMake's variables have when configure ends.

CMake's cache cannot tell them, because PyTorch often hides a cache entry behind a plain variable. So CMake
is given a script, the probe, that writes the variables to a file.
"""

from collections.abc import Iterable
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import ToolError
from rockwheel.system.files import write_if_changed

_PROBE = "probe.cmake"
_RECORD = "rockwheel-variables.txt"
_TAKE_FROM_ENVIRONMENT = """
if(DEFINED ENV{@NAME@})
  set(@NAME@ "$ENV{@NAME@}" CACHE STRING "From the recipe" FORCE)
endif()
"""


def probe_definitions(work: Path) -> dict[str, str]:
    """Return the variables that CMake needs, as -D options, to run the probe."""
    return {"CMAKE_PROJECT_INCLUDE_BEFORE": (work / _PROBE).as_posix()}


def write_probe(work: Path, names: Iterable[str], taken_from_environment: Iterable[str] = ()) -> None:
    """Write a probe that records these variables, and the compiler of each language.

    The probe also defines the variables of `taken_from_environment`, for a backend that cannot pass them with -D.
    """
    quoted_names = " ".join(f"[==[{name}]==]" for name in names)
    template = (data.bundled("cmake") / f"{_PROBE}.in").read_text(encoding="utf-8")
    script = template.replace("@NAMES@", quoted_names).replace("@RECORD@", _RECORD)
    for name in taken_from_environment:
        script += _TAKE_FROM_ENVIRONMENT.replace("@NAME@", name)
    write_if_changed(work / _PROBE, script.encode())


def read_variables(cmake_folder: Path) -> dict[str, str]:
    """Return the variables that the probe recorded. Those that CMake did not define are left out."""
    try:
        text = (cmake_folder / _RECORD).read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        raise ToolError(
            f"CMake left no {_RECORD} in {cmake_folder}, so its configuration cannot be checked.",
            "Do not set CMAKE_PROJECT_INCLUDE_BEFORE. For a tree without CMake, give its recipe `feature = []`.",
        ) from None
    variables = {}
    for line in text.splitlines():
        name, _, value = line.partition("=")
        variables[name] = value
    return variables
