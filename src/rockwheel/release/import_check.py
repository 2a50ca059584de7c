"""Imports a wheel in a clean environment of its Python, and runs its recipe's smoke tests there.

Only the recipe's top module is imported. The package decides how to load its extension modules: some are
loaded by their path, or only on a GPU, and would fail if they were imported by name.
"""

import json
import logging
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.secrets import mask
from rockwheel.core.targets import processor
from rockwheel.release.clean_install import install_as_a_user_would
from rockwheel.release.test_records import Card
from rockwheel.system.files import scratch_folder
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.process import Completed
from rockwheel.toolchain.msvc import msvc_environment
from rockwheel.toolchain.python import TargetPython
from rockwheel.toolchain.sdk import Sdk, sdk_environment
from rockwheel.toolchain.virtual_env import Venv
from rockwheel.toolchain.wine import INSTALL_WINE, Launcher, find_launcher, ready

CHECK = "import"
CHECKS = (CHECK, "smoke-test", "gpu")
"""These are the checks that this module runs, by the names that --require and the report use."""

_LOGGER = logging.getLogger(__name__)
_NO_MATCHING_GPU = 77  # A smoke test exits with this code to say that it was skipped.
_UNCAUGHT_EXCEPTION = 1
_SECONDS_ALLOWED = 1800
# Wine 8 lacks CopyFile2, and shutil does without it if it is not there.
_MAKE_VENV = "import _winapi, sys, venv; vars(_winapi).pop('CopyFile2', None); venv.create(sys.argv[1])"
# The arguments are pairs of a build option and an expression that is true if the wheel has that feature.
# The last line shows that the import came to its end, since a DLL can end the process with code 0.
_IMPORT_SCRIPT = """
import sys, {module}
for option, expression in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        if not eval(expression):
            print("lacks:", option, "is false")
    except AttributeError as error:
        print("skipped:", option, "cannot be confirmed in this version:", error)
    except Exception as error:
        print("lacks:", option, "raises", repr(error))
print("\\nimported")
"""


@dataclass(frozen=True)
class CleanEnvironment:
    """Holds a new environment that has the wheel installed, and starts programs in it."""

    host: Host
    launcher: Launcher
    venv: Venv
    python: TargetPython
    unmet_requirements: Sequence[Finding]


@dataclass(frozen=True)
class FoundCard:
    """Names a card on which a GPU test ran."""

    card: Card
    number: str | None = None
    """HIP_VISIBLE_DEVICES selects the card by this, if the test told it."""


@dataclass
class SmokeRun:
    """Holds what the import and the smoke tests gave."""

    problems: list[Finding | Skipped] = field(default_factory=list)
    """These failed or could not apply."""
    passed: list[str] = field(default_factory=list)
    """This names the import and the scripts that passed."""
    used_gpu: bool = False
    """A GPU test ran, whether or not it passed."""
    cards: list[FoundCard] = field(default_factory=list)


def check_import(
    host: Host,
    wheel: Path,
    recipe: Recipe,
    *,
    python: TargetPython,
    folder: Path,
    log: Path,
    index: Index,
    targets: Sequence[str] = (),
    siblings: Sequence[Path] = (),
    sdk: Sdk | None = None,
    features: Mapping[str, bool] | None = None,
) -> list[Finding | Skipped]:
    """Install and import a wheel, run its smoke tests, and return what failed or could not apply.

    The environment is made in `folder` and deleted afterwards. `siblings` are wheels at hand that this one may
    require, and `features` says which build options CMake left on. A check that cannot run raises an error.
    """
    with clean_environment(
        host, wheel, python=python, folder=folder, index=index, targets=targets, siblings=siblings, sdk=sdk
    ) as environment:
        return run_smoke_tests(environment, recipe, log, targets, sdk, features or {}).problems


@contextmanager
def clean_environment(
    host: Host,
    wheel: Path,
    *,
    python: TargetPython,
    folder: Path,
    index: Index,
    targets: Sequence[str] = (),
    siblings: Sequence[Path] = (),
    sdk: Sdk | None = None,
) -> Iterator[CleanEnvironment]:
    """Provide an environment in `folder` with the wheel and its requirements, for the time of the block."""
    launcher = find_launcher(host)
    if launcher is None:
        raise HostError("Wine is not installed, so this machine cannot import a Windows wheel.", INSTALL_WINE)
    venv = Venv(folder.absolute(), windows=True)
    with scratch_folder(venv.folder):
        unmet_requirements = install_as_a_user_would(
            host, venv, python, wheel, siblings=siblings, targets=targets, sdk=sdk, index=index
        )
        with ready(host, launcher):
            environment = CleanEnvironment(host, launcher, venv, python, unmet_requirements)
            result = _run_python(environment, python.executable, "-c", _MAKE_VENV, venv.folder)
            if result.code:
                raise HostError(
                    f"{python.executable} cannot make a virtual environment: {result.complaint}",
                    "Install that Python again, or name another with --python.",
                )
            yield environment


def run_smoke_tests(
    environment: CleanEnvironment,
    recipe: Recipe,
    log: Path,
    targets: Sequence[str],
    sdk: Sdk | None,
    features: Mapping[str, bool],
) -> SmokeRun:
    """Import the module, confirm the features that the build left on, and run each smoke test."""
    host = environment.host
    options_off = [option for option, is_on in features.items() if not is_on]
    variables = {**environment.launcher.environment, "ROCKWHEEL_FEATURES_OFF": ",".join(options_off)}
    if host.windows and sdk and any(smoke.gpu for smoke in recipe.smoke):
        variables |= _compiler_variable(host, sdk)
    launcher = replace(environment.launcher, environment=variables)
    run = SmokeRun(problems=list(environment.unmet_requirements))
    tests = _Tests(replace(environment, launcher=launcher), recipe, log, run)
    run.problems += tests.run_all(targets, features)
    return run


def _run_python(environment: CleanEnvironment, python: Path, *arguments: str | Path) -> Completed:
    launcher = environment.launcher
    command = [*launcher.prefix, python, "-I", "-X", "faulthandler", "-X", "utf8", *arguments]
    result = environment.host.runner.capture(
        command, cwd=environment.venv.folder, env=launcher.environment, timeout=_SECONDS_ALLOWED
    )
    if output := result.output.strip():
        _LOGGER.debug("%s", output)
    return result


def _compiler_variable(host: Host, sdk: Sdk) -> dict[str, str]:
    """Return one variable that holds a compiler's whole environment, for a smoke test that compiles.

    The compiler stays off the real PATH, because its folders could supply a DLL that the wheel lacks.
    """
    try:
        developer_prompt = msvc_environment(host)
    except HostError:
        return {}  # The test that compiles then reports itself as skipped.
    llvm = sdk.root / "lib/llvm/bin"
    path = [sysconfig.get_path("scripts"), str(sdk.bin), str(llvm), developer_prompt.get("PATH", "")]
    tools = {
        "CC": "clang-cl",
        "CXX": "clang-cl",
        "HIP_CLANG_PATH": llvm.as_posix(),
        "PATH": os.pathsep.join(path),
    }
    return {
        "ROCKWHEEL_COMPILER_ENVIRONMENT": json.dumps({**developer_prompt, **sdk_environment(sdk), **tools})
    }


@dataclass(frozen=True)
class _Tests:
    """Runs the import and the smoke tests in an environment that has the wheel installed."""

    environment: CleanEnvironment
    recipe: Recipe
    log: Path
    run: SmokeRun
    """What passes, and on which cards, is noted here."""

    def run_all(self, targets: Sequence[str], features: Mapping[str, bool]) -> Iterator[Finding | Skipped]:
        """Yield what fails or cannot apply."""
        module = self.recipe.module
        expressions = {
            feature.option: feature.check
            for feature in self.recipe.feature
            if feature.check and features.get(feature.option)
        }
        arguments = [word for pair in expressions.items() for word in pair]
        self.environment.host.progress.update(f"import {module}")
        result = self._run("-c", _IMPORT_SCRIPT.format(module=module), *arguments)
        if result.code or "imported" not in result.text.splitlines():
            yield self._log_failure(module, f"`import {module}`", result)
            # If that finding is allowed, the report must still show what never ran.
            for smoke in self.recipe.smoke:
                yield Skipped("gpu" if smoke.gpu else "smoke-test", f"{smoke.script.stem} needs the import")
            return
        self.run.passed.append(CHECK)
        yield from self._feature_results(result, expressions)
        for smoke in self.recipe.smoke:
            yield from self._run_smoke_test(smoke.script, targets, needs_gpu=smoke.gpu)

    def _feature_results(
        self, result: Completed, expressions: Mapping[str, str]
    ) -> Iterator[Finding | Skipped]:
        """Yield what the import script printed about features that the wheel lacks or cannot show."""
        for line in _lines_after("lacks: ", result):
            option, _, outcome = line.partition(" ")
            message = f"The build had {option} on, but in the installed wheel `{expressions[option]}` {mask(outcome)}."
            fix = f"Search the build log for CMake's warning about it, or build with --env {option}=OFF."
            yield Finding("feature-dropped", "error", self._init_file, option, message, fix)
        for reason in _lines_after("skipped: ", result):
            yield Skipped("smoke-test", mask(reason))

    def _run_smoke_test(
        self, script: Path, targets: Sequence[str], *, needs_gpu: bool
    ) -> Iterator[Finding | Skipped]:
        """Run one script with the GPU targets as its arguments. It may print `skipped: ` and `card: ` lines."""
        name = script.stem
        self.environment.host.progress.update(f"smoke test {name}")
        result = self._run(script, *targets)
        if needs_gpu and result.code == _NO_MATCHING_GPU:
            yield Skipped("gpu", f"{name} needs a GPU of {', '.join(targets) or 'a target of this wheel'}")
        elif result.code:
            yield self._log_failure(name, f"The smoke test {name}", result)
        else:
            self.run.passed.append(name)
        if needs_gpu and result.code != _NO_MATCHING_GPU:
            self.run.used_gpu = True
            self.run.cards += _cards_named_in(result)
        for reason in _lines_after("skipped: ", result):
            yield Skipped("smoke-test", f"{name}: {mask(reason)}")

    def _run(self, *arguments: str | Path) -> Completed:
        return _run_python(self.environment, self.environment.venv.python, *arguments)

    def _log_failure(self, subject: str, description: str, result: Completed) -> Finding:
        """Append a failed run's whole output to the log, and return a finding with its most telling line."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"{description} failed:\n{result.output}\n")
        # faulthandler also prints the exceptions that a DLL went on to handle, so those count only in a crash.
        crash_lines = [
            line for line in result.output.splitlines() if line.startswith("Windows fatal exception")
        ]
        crashed = crash_lines and result.code != _UNCAUGHT_EXCEPTION
        reason = crash_lines[-1] if crashed else result.complaint.splitlines()[-1]
        return Finding(
            code="import-failed",
            severity="error",
            file=self._init_file,
            subject=subject,
            message=f"{description} failed in a clean environment: {reason}",
            fix=f"Read the whole output at the end of {self.log}.",
        )

    @property
    def _init_file(self) -> str:
        return f"{self.recipe.module}/__init__.py"


def _cards_named_in(result: Completed) -> Iterator[FoundCard]:
    """Yield a card for each line `card: NUMBER TARGET NAME`, where the name may be left out."""
    for line in _lines_after("card: ", result):
        if match := re.fullmatch(r"(\S+) +(gfx\S+)(.*)", line.strip()):
            yield FoundCard(Card(processor(match[2]), mask(match[3].strip())), number=match[1])


def _lines_after(prefix: str, result: Completed) -> list[str]:
    """Return the rest of each line of standard output that starts with `prefix`."""
    return [line.removeprefix(prefix) for line in result.text.splitlines() if line.startswith(prefix)]
