"""Imports a wheel in a clean environment of its Python, and runs its recipe's smoke tests there.

Only the recipe's top module is imported. The package decides how to load its extension modules: some are
loaded by their path, or only on a GPU, and would fail if they were imported by name.
"""

import json
import logging
import os
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.secrets import mask
from rockwheel.release.clean_install import install_as_a_user_would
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
    features = features or {}
    launcher = _launcher_for_tests(host, recipe, sdk, features)
    venv = Venv(folder.absolute(), windows=True)
    with scratch_folder(venv.folder):
        unmet_requirements = install_as_a_user_would(
            host, venv, python, wheel, siblings=siblings, targets=targets, sdk=sdk, index=index
        )
        with ready(host, launcher):
            tests = _Tests(host, launcher, venv, recipe, log)
            tests.add_interpreter(python)
            return [*unmet_requirements, *tests.run_all(targets, features)]


def _launcher_for_tests(
    host: Host, recipe: Recipe, sdk: Sdk | None, features: Mapping[str, bool]
) -> Launcher:
    """Return the host's launcher of Windows programs, with the variables that the smoke tests read."""
    launcher = find_launcher(host)
    if launcher is None:
        raise HostError("Wine is not installed, so this machine cannot import a Windows wheel.", INSTALL_WINE)
    options_off = [option for option, is_on in features.items() if not is_on]
    environment = {**launcher.environment, "ROCKWHEEL_FEATURES_OFF": ",".join(options_off)}
    if host.windows and sdk and any(smoke.gpu for smoke in recipe.smoke):
        environment |= _compiler_variable(host, sdk)
    return replace(launcher, environment=environment)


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

    host: Host
    launcher: Launcher
    venv: Venv
    recipe: Recipe
    log: Path

    def add_interpreter(self, python: TargetPython) -> None:
        """Turn the folder of installed packages into a virtual environment of this Python."""
        result = self._run_python(python.executable, "-c", _MAKE_VENV, self.venv.folder)
        if result.code:
            raise HostError(
                f"{python.executable} cannot make a virtual environment: {result.complaint}",
                "Install that Python again, or name another with --python.",
            )

    def run_all(self, targets: Sequence[str], features: Mapping[str, bool]) -> Iterator[Finding | Skipped]:
        """Import the module, confirm the features that the build left on, and run each smoke test."""
        module = self.recipe.module
        expressions = {
            feature.option: feature.check
            for feature in self.recipe.feature
            if feature.check and features.get(feature.option)
        }
        arguments = [word for pair in expressions.items() for word in pair]
        self.host.progress.update(f"import {module}")
        result = self._run_python(self.venv.python, "-c", _IMPORT_SCRIPT.format(module=module), *arguments)
        if result.code or "imported" not in result.text.splitlines():
            yield self._log_failure(module, f"`import {module}`", result)
            # If that finding is allowed, the report must still show what never ran.
            for smoke in self.recipe.smoke:
                yield Skipped("gpu" if smoke.gpu else "smoke-test", f"{smoke.script.stem} needs the import")
            return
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
        """Run one script with the GPU targets as its arguments. It may print `skipped: ` lines for its parts."""
        name = script.stem
        self.host.progress.update(f"smoke test {name}")
        result = self._run_python(self.venv.python, script, *targets)
        if needs_gpu and result.code == _NO_MATCHING_GPU:
            yield Skipped("gpu", f"{name} needs a GPU of {', '.join(targets) or 'a target of this wheel'}")
        elif result.code:
            yield self._log_failure(name, f"The smoke test {name}", result)
        for reason in _lines_after("skipped: ", result):
            yield Skipped("smoke-test", f"{name}: {mask(reason)}")

    def _run_python(self, python: Path, *arguments: str | Path) -> Completed:
        command = [*self.launcher.prefix, python, "-I", "-X", "faulthandler", "-X", "utf8", *arguments]
        environment = self.launcher.environment
        result = self.host.runner.capture(
            command, cwd=self.venv.folder, env=environment, timeout=_SECONDS_ALLOWED
        )
        if output := result.output.strip():
            _LOGGER.debug("%s", output)
        return result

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


def _lines_after(prefix: str, result: Completed) -> list[str]:
    """Return the rest of each line of standard output that starts with `prefix`."""
    return [line.removeprefix(prefix) for line in result.text.splitlines() if line.startswith(prefix)]
