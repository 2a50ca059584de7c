"""Imports a wheel in a clean environment of its Python, and runs its recipe's smoke tests."""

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
from rockwheel.release.clean_install import fill
from rockwheel.system.files import scratch_folder
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.process import Completed, decode
from rockwheel.toolchain.msvc import msvc_environment
from rockwheel.toolchain.python import TargetPython
from rockwheel.toolchain.sdk import Sdk, sdk_environment
from rockwheel.toolchain.virtual_env import Venv
from rockwheel.toolchain.wine import Launcher, find_launcher, ready

CHECK = "import"
CHECKS = (CHECK, "smoke-test", "gpu")
_LOGGER = logging.getLogger(__name__)
_NO_MATCHING_GPU = 77
_SKIPPED = "skipped: "
_TIME_LIMIT = 1800
# Wine 8 lacks CopyFile2, and shutil does without it if it is not there.
_MAKE_VENV = "import _winapi, sys, venv; vars(_winapi).pop('CopyFile2', None); venv.create(sys.argv[1])"
# The last line shows that the import came to its end: a DLL can end the process with code 0.
_IMPORT = """
import sys, {module}
for name, test in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        if not eval(test):
            print("lacks:", name, "is false")
    except AttributeError as error:
        print("unseen:", name, "cannot be confirmed in this version:", error)
    except Exception as error:
        print("lacks:", name, "raises", repr(error))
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
    """Only a host that runs no Windows program skips this. Whatever else keeps it from running is an error.

    `folder` is scratch space. `features` says which build options CMake left on.
    """
    launcher = find_launcher(host)
    if launcher is None:
        return [Skipped(CHECK, "Wine is not installed; on Debian, run `apt-get install wine wine64`")]
    if host.windows and sdk and any(smoke.gpu for smoke in recipe.smoke):
        launcher = replace(launcher, environment={**launcher.environment, **_offer_compiler(host, sdk)})
    venv = Venv(folder.absolute(), windows=True)
    with scratch_folder(venv.folder):
        unmet = fill(host, venv, python, wheel, siblings=siblings, targets=targets, sdk=sdk, index=index)
        with ready(host, launcher):
            tests = _Tests(host, launcher, venv, recipe, log)
            if (done := tests.run(python.executable, "-c", _MAKE_VENV, venv.folder)).code:
                raise HostError(
                    f"{python.executable} cannot make a virtual environment: {done.complaint}",
                    "Install that Python again, or name another with --python.",
                )
            on = [each for each in recipe.feature if (features or {}).get(each.option)]
            return [*unmet, *tests.results(targets, {each.option: each.check for each in on if each.check})]


def _offer_compiler(host: Host, sdk: Sdk) -> dict[str, str]:
    """In one variable, for a test that compiles. On the real PATH it could hide a missing DLL."""
    try:
        prompt = msvc_environment(host)
    except HostError:
        return {}  # that test then reports itself as skipped
    llvm = sdk.root / "lib/llvm/bin"
    path = os.pathsep.join([sysconfig.get_path("scripts"), str(sdk.bin), str(llvm), prompt.get("PATH", "")])
    tools = {"CC": "clang-cl", "CXX": "clang-cl", "HIP_CLANG_PATH": llvm.as_posix(), "PATH": path}
    return {"ROCKWHEEL_COMPILER_ENVIRONMENT": json.dumps({**prompt, **sdk_environment(sdk), **tools})}


@dataclass(frozen=True)
class _Tests:
    host: Host
    launcher: Launcher
    venv: Venv
    recipe: Recipe
    log: Path

    def run(self, python: Path, *arguments: str | Path) -> Completed:
        command = [*self.launcher.prefix, python, "-I", "-X", "faulthandler", "-X", "utf8", *arguments]
        env = self.launcher.environment
        done = self.host.runner.capture(command, cwd=self.venv.folder, env=env, timeout=_TIME_LIMIT)
        if output := decode(done.stdout + done.stderr).strip():
            _LOGGER.debug("%s", output)
        return done

    def results(self, targets: Sequence[str], features: Mapping[str, str]) -> Iterator[Finding | Skipped]:
        module = self.recipe.module
        self.host.progress.update(f"import {module}")
        pairs = [word for pair in features.items() for word in pair]
        done = self.run(self.venv.python, "-c", _IMPORT.format(module=module), *pairs)
        if done.code or "imported" not in done.text.splitlines():
            yield self._failure(module, f"`import {module}`", done)
            # If that finding is allowed, the report must still show what never ran.
            for smoke in self.recipe.smoke:
                yield Skipped("gpu" if smoke.gpu else "smoke-test", f"{smoke.script.stem} needs the import")
            return
        for line in _marked(done, "lacks: "):
            option, _, outcome = line.partition(" ")
            message = f"The build had {option} on, but in the installed wheel `{features[option]}` {outcome}."
            fix = f"Search the build log for CMake's warning about it, or build with --env {option}=OFF."
            yield Finding("feature-dropped", "error", self._file, option, message, fix)
        yield from (Skipped("smoke-test", line) for line in _marked(done, "unseen: "))
        for smoke in self.recipe.smoke:
            name = smoke.script.stem
            self.host.progress.update(f"smoke test {name}")
            done = self.run(self.venv.python, smoke.script, *targets)
            if smoke.gpu and done.code == _NO_MATCHING_GPU:
                yield Skipped(
                    "gpu", f"{name} needs a GPU of {', '.join(targets) or 'a target of this wheel'}"
                )
            elif done.code:
                yield self._failure(name, f"The smoke test {name}", done)
            yield from (Skipped("smoke-test", f"{name}: {line}") for line in _marked(done, _SKIPPED))

    @property
    def _file(self) -> str:
        return f"{self.recipe.module}/__init__.py"

    def _failure(self, subject: str, what: str, done: Completed) -> Finding:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(mask(f"{what} failed:\n{decode(done.stdout + done.stderr)}\n"))
        crashes = [line for line in decode(done.stderr).splitlines() if line.startswith("Windows fatal exc")]
        reason = mask(crashes[-1]) if crashes and done.code != 1 else done.complaint.splitlines()[-1]
        return Finding(
            code="import-failed",
            severity="error",
            file=self._file,
            subject=subject,
            message=f"{what} failed in a clean environment: {reason}",
            fix=f"Read the whole output at the end of {self.log}.",
        )


def _marked(done: Completed, mark: str) -> list[str]:
    return [line.removeprefix(mark) for line in done.text.splitlines() if line.startswith(mark)]
