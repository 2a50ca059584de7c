"""Decides what the build backend passes to CMake, and checks that it arrived.

PyTorch's EnvVarForwarding.cmake turns variables of the environment into CMake's variables. Some versions cut
each value at its first semicolon, and lose the variable that follows a value with a final backslash. They
leave a defined variable alone, so rockwheel also passes those variables with -D.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from rockwheel.build.planning.environment import LANGUAGES, matching_variables
from rockwheel.build.work_folder.layout import Layout
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import ToolError
from rockwheel.pytorch.cmake_probe import probe_definitions
from rockwheel.pytorch.features import requested_values

# scikit-build-core reads these from the environment, and makes CMake's arguments from them.
_BACKEND_VARIABLES = ("CMAKE_ARGS", "CMAKE_EXECUTABLE", "CMAKE_GENERATOR", "CMAKE_BUILD_TYPE")
# scikit-build-core has its own folders in these, so cmake/probe.cmake.in appends to them in place of -D.
_SEARCH_PATHS = ("CMAKE_PREFIX_PATH", "CMAKE_MODULE_PATH")
# These variables of the environment name each language's compiler, or for HIP its folder.
_COMPILER_VARIABLES = {"C": "CC", "CXX": "CXX", "HIP": "HIP_CLANG_PATH"}


def scikit_build_settings(layout: Layout, wheel_tag: str, definitions: Mapping[str, str]) -> dict[str, str]:
    """Return the PEP 517 settings for scikit-build-core, which gives `definitions` to CMake with -D."""
    settings = {
        "build-dir": layout.cmake.as_posix(),
        "install.strip": "false",  # A DLL has nothing to strip, and llvm-strip writes the time into it.
        "wheel.tags": wheel_tag,
    }
    for name, value in {**probe_definitions(layout.work), **definitions}.items():
        if name not in _SEARCH_PATHS:
            settings[f"cmake.define.{name}"] = value
    return settings


def forwarded_variables(recipe: Recipe, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of a build's environment that CMake must get: the launchers, and the recipe's choice."""
    variables = matching_variables(environment, ["CMAKE_*_COMPILER_LAUNCHER", *recipe.cmake_variables])
    return {name: value for name, value in variables.items() if name not in _BACKEND_VARIABLES}


def check_arrival(recipe: Recipe, environment: Mapping[str, str], cmake_variables: Mapping[str, str]) -> None:
    """Raise ToolError if CMake ended configure without a compiler, launcher or list that the build passed."""
    faults = [
        *_replaced_compilers(environment, cmake_variables),
        *_cut_lists(forwarded_variables(recipe, environment), cmake_variables),
    ]
    if faults:
        raise ToolError(
            " ".join(faults),
            "Search the tree's CMake files, and any CMAKE_ARGS that you pass, for what sets that variable. "
            "To use another value on purpose, give it with --env NAME=VALUE.",
        )


def _enabled_languages(cmake_variables: Mapping[str, str]) -> list[str]:
    """Return which of C, C++ and HIP the project has enabled."""
    return [language for language in LANGUAGES if cmake_variables.get(f"CMAKE_{language}_COMPILER_LOADED")]


def _replaced_compilers(environment: Mapping[str, str], cmake_variables: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence for each compiler that is neither the one asked for nor another driver of its toolchain."""
    requested = requested_values(environment)
    for language in _enabled_languages(cmake_variables):
        name = f"CMAKE_{language}_COMPILER"
        naming_variable = name if requested.get(name) else _COMPILER_VARIABLES[language]
        if not requested.get(naming_variable):
            continue
        compiler = Path(cmake_variables[name])
        if not _is_named_by(compiler, requested[naming_variable]) and not _is_in_toolchain(
            compiler, requested
        ):
            yield f"CMake set {name} to {compiler}, which is not the compiler that the build named in {naming_variable}."


def _is_named_by(compiler: Path, command: str) -> bool:
    """Return whether a command, which may have options or be a bare name on PATH, starts this compiler."""
    command = _comparable(command)
    spellings = (str(compiler), str(compiler.with_suffix("")), compiler.name, compiler.stem)
    return any(f"{command} ".startswith(f"{_comparable(spelling)} ") for spelling in spellings)


def _is_in_toolchain(compiler: Path, requested: Mapping[str, str]) -> bool:
    """Return whether a compiler lies in the SDK, or beside one of the compilers that the build named."""
    folders = [Path(requested[name]) for name in ("ROCM_PATH", "HIP_CLANG_PATH") if requested.get(name)]
    folders += [Path(requested[name]).parent for name in ("CC", "CXX") if requested.get(name)]
    compiler_folder = compiler.parent.resolve()
    return any(
        folder.is_absolute() and compiler_folder.is_relative_to(folder.resolve()) for folder in folders
    )


def _cut_lists(forwarded: Mapping[str, str], cmake_variables: Mapping[str, str]) -> Iterator[str]:
    """Yield a sentence for each list that lost an item. The items are not shown, since they may be secret."""
    launchers_in_use = [
        f"CMAKE_{language}_COMPILER_LAUNCHER" for language in _enabled_languages(cmake_variables)
    ]
    for name, value in forwarded.items():
        # A variable that CMake never defined is one that this project does not use.
        is_list_in_use = ";" in value and name in cmake_variables and not name.endswith("_LAUNCHER")
        if not (is_list_in_use or name in launchers_in_use):
            continue
        items = [item.rstrip("/") for item in _comparable(value).split(";") if item]
        # A project may add to a list, or to the text of its last item.
        received = _comparable(cmake_variables.get(name, ""))
        arrived = [item for item in items if item in received]
        if arrived != items:
            yield f"{name} did not reach CMake whole: CMake has {len(arrived)} of its {len(items)} items."


def _comparable(text: str) -> str:
    """Remove the differences that CMake makes to a Windows path, and that the probe makes to a line break."""
    return text.replace("\\", "/").replace("\n", " ").lower()
