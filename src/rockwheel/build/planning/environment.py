"""Decides which environment variables a build sees."""

import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel import data
from rockwheel.build.work_folder.layout import Layout
from rockwheel.core.globs import matcher
from rockwheel.core.secrets import remember_secrets
from rockwheel.system.host import Host
from rockwheel.toolchain.discover import Toolchain
from rockwheel.toolchain.sdk import sdk_environment
from rockwheel.toolchain.virtual_env import Venv

LANGUAGES = ("C", "CXX", "HIP")
"""These CMake languages are compiled through the launcher."""

NINJA_STATUS = "[%f/%t] {%E} "
"""This status line adds the seconds left, which ninja works out from its log of the last build."""


@dataclass(frozen=True)
class Environment:
    """Holds a build's variables, grouped by where they came from."""

    composed: Mapping[str, str]
    """These were set by rockwheel, the recipe or --env."""
    passed: Mapping[str, str]
    """These variables of the caller reach the build, and can change the wheel."""
    dropped: tuple[str, ...]
    """These variables of the caller would have changed the wheel, and are left out."""
    neutral: Mapping[str, str]
    """These cannot change the wheel. Proxies, compiler caches and the job count are among them."""
    safe: tuple[str, ...]
    """A published report may show the values of these variables."""

    @property
    def cache_key_variables(self) -> dict[str, str]:
        """Return the variables that can change the wheel."""
        return {**self.passed, **self.composed}

    @property
    def whole(self) -> dict[str, str]:
        """Return every variable that the build sees."""
        return {**self.neutral, **self.cache_key_variables}

    def with_debug_symbols(self) -> "Environment":
        """Return this environment with the flags of --debug, after any that the user has given."""
        composed = dict(self.composed)
        for name, flags in data.load("environment")["debug-flags"].items():
            composed[name] = f"{self.cache_key_variables.get(name, '')} {flags}".strip()
        return replace(self, composed=composed)


def tool_variables(
    host: Host, toolchain: Toolchain, layout: Layout, targets: Sequence[str] | None
) -> dict[str, str]:
    """Return the variables by which a build finds its tools. `targets` is None for a project without ROCm."""
    venv = layout.venv(host)
    variables = dict(toolchain.environment)
    variables["_LINK_"] = "/Brepro"  # The linker writes a hash in place of the time.
    path = [str(venv.scripts)]
    if targets is not None:
        path.insert(0, str(toolchain.sdk.bin))
        variables |= sdk_environment(toolchain.sdk)
        variables["CC"] = variables["CXX"] = str(toolchain.llvm.tool("clang-cl"))
        # The backend also passes these with -D. External projects, such as aotriton, see only the environment.
        for language in LANGUAGES:
            variables[f"CMAKE_{language}_COMPILER_LAUNCHER"] = ";".join(launcher_command(host, layout))
        variables["PYTORCH_ROCM_ARCH"] = ";".join(targets)
        variables["CMAKE_GENERATOR"] = "Ninja"
        variables["CMAKE_EXPORT_COMPILE_COMMANDS"] = "ON"
    if host.windows:
        # aotriton unpacks with an option that Git Bash's tar rejects, so Windows' own tar comes first.
        path.append(str(Path(host.variable("SystemRoot"), "System32")))
    path += [folder for folder in toolchain.path if folder]
    variables["PATH"] = os.pathsep.join(dict.fromkeys(path))
    return variables


def launcher_command(host: Host, layout: Layout) -> list[str]:
    """Return the words that go before a compiler's command, to send it through the launcher."""
    return [_launcher_python(host, layout.venv(host)).as_posix(), "-I", "-S", layout.launcher.as_posix()]


def _launcher_python(host: Host, venv: Venv) -> Path:
    """Return the Python that runs the compiler launcher, which is the same for every target Python."""
    if host.windows:
        # A virtual environment's python.exe only starts this one, which costs each compile a second process.
        return Path(sys._base_executable)  # type: ignore[attr-defined]
    return venv.python


def compose_environment(
    caller: Mapping[str, str],
    composed: Mapping[str, str],
    defaults: Mapping[str, str],
    also_passed: Sequence[str],
    neutral: Mapping[str, str],
    given_by_user: Collection[str],
) -> Environment:
    """Merge rockwheel's variables with the caller's: `composed` beats the caller, who beats `defaults`.

    A variable of the caller reaches the build only if `also_passed`, `defaults` or a list in
    data/environment.toml names it. Letter case is ignored, as on Windows. `neutral` has rockwheel's variables
    that cannot change the wheel, and `given_by_user` names those of `composed` that came from --env.
    """
    patterns = data.load("environment")
    fixed_values = {name.upper(): value for name, value in {**neutral, **composed}.items()}
    candidates = {name: value for name, value in caller.items() if name.upper() not in fixed_values}

    passed = matching_variables(candidates, [*patterns["passed"], *also_passed, *defaults])
    remaining = {name: value for name, value in candidates.items() if name not in passed}
    neutral_of_caller = matching_variables(remaining, patterns["neutral"])

    remember_secrets(passed | neutral_of_caller)

    dropped = []
    for name, value in matching_variables(caller, [*patterns["dropped"], *also_passed]).items():
        reaches_build = name in passed or name in neutral_of_caller or fixed_values.get(name.upper()) == value
        if not reaches_build:
            dropped.append(name)

    passed_names = {name.upper() for name in passed}
    unopposed_defaults = {name: value for name, value in defaults.items() if name.upper() not in passed_names}
    return Environment(
        # An empty value is how a recipe leaves a variable unset.
        composed={name: value for name, value in {**unopposed_defaults, **composed}.items() if value},
        passed=passed,
        dropped=tuple(dropped),
        neutral={**neutral_of_caller, **neutral},
        safe=tuple(
            name for name in matching_variables(composed, patterns["safe"]) if name not in given_by_user
        ),
    )


def matching_variables(variables: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    """Return the variables whose names match a shell pattern, in any letter case, sorted by name."""
    pattern = matcher(patterns, ignore_case=True)
    return {name: value for name, value in sorted(variables.items()) if pattern.match(name)}
