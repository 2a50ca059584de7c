"""Installs a wheel into a clean environment of the target Python, imports it and runs the smoke tests."""

from pathlib import Path

from rockwheel.build.job import Job
from rockwheel.build.venv import Venv
from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.process import Completed
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION, gather_dependencies
from rockwheel.toolchain.wine import Launcher, ready

CHECK = "import"
_NO_MATCHING_GPU = 77
_TIME_LIMIT = 900
# Wine 8 lacks CopyFile2, and shutil does without it if it is not there.
_MAKE_VENV = "import _winapi, sys, venv; vars(_winapi).pop('CopyFile2', None); venv.create(sys.argv[1])"


def check_import(job: Job, host: Host, wheel: Path) -> list[Finding | Skipped]:
    launcher = job.toolchain.launcher
    if not job.import_check:
        return [Skipped(CHECK, "turned off by --no-import-check")]
    if launcher is None:
        return [Skipped(CHECK, "Wine is not installed; on Debian, run `apt-get install wine wine64`")]
    venv = Venv(job.work / "clean", windows=True)
    try:
        version = job.toolchain.python.version
        needed = gather_dependencies(
            host, [wheel], version, job.index, at_hand=job.siblings, provided=[SDK_DISTRIBUTION]
        )
        with ready(host, launcher):
            host.progress.update("installing into a clean environment")
            remove(venv.folder)
            done = _run(job, host, launcher, job.toolchain.python.executable, "-c", _MAKE_VENV, venv.folder)
            if done.code:
                raise HostError(f"The target Python cannot make an environment: {done.complaint}", "Mend it.")
            venv.lend_sdk(job.toolchain.sdk)
            venv.install([*needed, wheel])
            return _exercise(job, host, launcher, venv)
    except HostError as error:
        return [Skipped(CHECK, f"{error.message} {error.fix}")]
    finally:
        remove(venv.folder)


def _run(job: Job, host: Host, launcher: Launcher, python: Path, *arguments: str | Path) -> Completed:
    command = [*launcher.prefix, python, "-I", "-B", "-X", "faulthandler", "-X", "utf8", *arguments]
    return host.runner.capture(command, cwd=job.work, env=launcher.environment, timeout=_TIME_LIMIT)


def _exercise(job: Job, host: Host, launcher: Launcher, venv: Venv) -> list[Finding | Skipped]:
    module = job.recipe.module
    host.progress.update(f"import {module}")
    done = _run(job, host, launcher, venv.python, "-c", f"import {module}")
    if done.code:
        return [_failure(job, module, f"`import {module}`", done)]
    results: list[Finding | Skipped] = []
    for smoke in job.recipe.smoke:
        name = smoke.script.stem
        host.progress.update(f"smoke test {name}")
        done = _run(job, host, launcher, venv.python, smoke.script, *job.arch.targets)
        if smoke.gpu and done.code == _NO_MATCHING_GPU:
            results.append(Skipped("gpu", f"{name} needs a GPU of {', '.join(job.arch.targets)}"))
        elif done.code:
            results.append(_failure(job, name, f"The smoke test {name}", done))
    return results


def _failure(job: Job, subject: str, what: str, done: Completed) -> Finding:
    with job.log.open("ab") as log:
        log.write(f"{what} failed:\n".encode() + done.stdout + done.stderr)
    lines = done.complaint.splitlines()
    reason = next((line for line in lines if "fatal exception" in line), lines[-1])
    return Finding(
        code="import-failed",
        severity="error",
        file=f"{job.recipe.module}/__init__.py",
        subject=subject,
        message=f"{what} failed in a clean environment: {reason}",
        fix=f"If a patch was skipped, build with it. The whole output is at the end of {job.log}",
    )
