"""Decides which variables a build sees."""

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel import data
from rockwheel.build.work_folder.layout import Layout
from rockwheel.core.globs import matcher
from rockwheel.system.host import Host
from rockwheel.toolchain.discover import Toolchain
from rockwheel.toolchain.sdk import sdk_environment
from rockwheel.toolchain.virtual_env import Venv

NINJA_STATUS = "[%f/%t] {%E} "
"""With the seconds left, which ninja works out from its log of the last build."""


@dataclass(frozen=True)
class Environment:
    composed: Mapping[str, str]
    """Set by rockwheel."""
    passed: Mapping[str, str]
    """The caller's variables that can change the wheel."""
    dropped: tuple[str, ...]
    """The caller's variables that would have changed it."""
    neutral: Mapping[str, str]
    """Those that cannot: proxies, compiler caches, the job count."""
    safe: tuple[str, ...]
    """Those whose values a published report may show."""

    @property
    def deciding(self) -> dict[str, str]:
        return {**self.passed, **self.composed}

    @property
    def whole(self) -> dict[str, str]:
        return {**self.neutral, **self.deciding}


def _launcher_python(host: Host, venv: Venv) -> Path:
    """Return the Python that runs the compiler launcher, which is the same for every target Python."""
    if host.windows:
        # A virtual environment's python.exe only starts this one, which costs each compile a second process.
        return Path(sys._base_executable)  # type: ignore[attr-defined]
    return venv.python


def tool_variables(
    host: Host, toolchain: Toolchain, layout: Layout, targets: Sequence[str] | None
) -> dict[str, str]:
    """How a build finds its tools. `targets` is None for a project that does not use ROCm."""
    venv = layout.venv(host)
    # aotriton unpacks with an option that Git Bash's tar rejects, so Windows' own comes first.
    system = [str(Path(host.variable("SystemRoot"), "System32"))] if host.windows else []
    path = [str(venv.scripts), *system, *toolchain.path]
    variables = {**toolchain.environment, "_LINK_": "/Brepro"}  # a hash in place of the linker's time stamp
    if targets is not None:
        path.insert(0, str(toolchain.sdk.bin))
        launcher = f"{_launcher_python(host, venv).as_posix()};-I;-S;{layout.launcher.as_posix()}"
        variables |= {
            **sdk_environment(toolchain.sdk),
            **dict.fromkeys(("CC", "CXX"), str(toolchain.llvm.tool("clang-cl"))),
            **{f"CMAKE_{language}_COMPILER_LAUNCHER": launcher for language in ("C", "CXX", "HIP")},
            "PYTORCH_ROCM_ARCH": ";".join(targets),
            "CMAKE_GENERATOR": "Ninja",
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        }
    return variables | {"PATH": os.pathsep.join(dict.fromkeys(filter(None, path)))}


def compose_environment(
    caller: Mapping[str, str],
    composed: Mapping[str, str],
    defaults: Mapping[str, str],
    also_passed: Sequence[str],
    neutral: Mapping[str, str],
    given_by_user: Collection[str],
) -> Environment:
    """`composed` beats the caller, who beats `defaults`. What no list names never reaches the build."""
    lists = data.load("environment")

    def among(patterns: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
        match = matcher(patterns, ignore_case=True).match
        return {name: value for name, value in sorted(variables.items()) if match(name)}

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
        safe=tuple(name for name in among(lists["safe"], composed) if name not in given_by_user),
    )
