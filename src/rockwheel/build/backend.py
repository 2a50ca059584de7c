"""Drives the build backend through configure, compile and install, and keeps its log."""

import logging
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO

from rockwheel.build import backend_driver
from rockwheel.build.diagnosis import explain_failure
from rockwheel.build.job import Job
from rockwheel.build.user_paths import UserPaths
from rockwheel.core.errors import ToolError
from rockwheel.core.secrets import mask
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.process import decode

_LOGGER = logging.getLogger(__name__)
# As environment.NINJA_STATUS has it, or as ninja prints it by default.
_NINJA_PROGRESS = re.compile(r"(\[(\d+)/(\d+)\] )(?:\{(\d*)\S*\} )?(.*)")
_SCRATCH = "tmp"
_SETUPTOOLS = "tmp/b"
_PHASES = ("configured", "compiled", "listed", "finished")


def time_left(seconds: str | None) -> str:
    if not seconds:
        return ""
    return f"{seconds} s left " if int(seconds) < 120 else f"{round(int(seconds) / 60)} min left "


@dataclass
class BuildLog:
    """Where the tools' output goes: the file, the progress line and, with --verbose, the console."""

    host: Host
    path: Path
    file: IO[str]
    paths: UserPaths

    def follow(self, process: "subprocess.Popen[bytes]") -> str:
        """Up to the next checkpoint, whose name it returns."""
        assert process.stdout
        for raw in process.stdout:
            text = decode(raw).rstrip()
            if text.startswith(backend_driver.MARKER):
                return text.removeprefix(backend_driver.MARKER)
            if text.startswith("-- Up-to-date: "):  # of each file that CMake need not install again
                continue
            line = mask(self.paths.translate(text))
            if status := _NINJA_PROGRESS.match(line):
                line = status[1] + status[5]
                self.host.progress.update(time_left(status[4]) + line, int(status[2]), int(status[3]))
            elif line:
                self.host.progress.update(line)
            self.file.write(line + "\n")
            _LOGGER.debug("%s", line)
        if code := process.wait():
            raise explain_failure(self.path, code)
        return "finished"


@dataclass
class RunningBackend:
    process: "subprocess.Popen[bytes]"
    log: BuildLog
    scratch: Path
    reached: str | None = None

    @property
    def wheel_dir(self) -> Path:
        return self.scratch / "dist"

    @property
    def listing(self) -> Path:
        return self.scratch / backend_driver.LISTING

    def run_until(self, phase: str) -> None:
        """Go on until the backend is at or past `phase`. A backend may skip any phase but the last."""
        while not self.reached or _PHASES.index(self.reached) < _PHASES.index(phase):
            self.release()
            self.reached = self.log.follow(self.process)

    def release(self) -> None:
        """Let a paused backend go on, without waiting for it."""
        if self.reached not in (None, "finished"):
            self.reached = None
            self._tell("go")

    def build(self, targets: Sequence[str] = ()) -> None:
        """Have a paused backend run its `cmake --build`, for these targets if any, and pause again."""
        self._tell("\t".join(["build", *targets]))
        self.log.follow(self.process)

    def _tell(self, order: str) -> None:
        assert self.process.stdin
        with suppress(OSError):  # if it has died, its output and exit code say more
            self.process.stdin.write(f"{order}\n".encode())
            self.process.stdin.flush()


def ninja_folders(job: Job) -> list[Path]:
    """Those of setuptools last only until the backend's block ends."""
    return [job.cmake_dir, *(file.parent for file in (job.work / _SETUPTOOLS).rglob("build.ninja"))]


@contextmanager
def start_backend(
    job: Job, host: Host, python: Path, paths: UserPaths, environment: Mapping[str, str]
) -> Iterator[RunningBackend]:
    """Leaving the block ends a backend that is paused, and waits for one that is not."""
    scratch = job.work / _SCRATCH
    remove(scratch)
    (scratch / "dist").mkdir(parents=True)
    env = dict(environment)
    if not job.backend.has_install_rules:
        # setuptools packs whatever an earlier build left in its folders, so it gets new ones.
        settings = f"[build]\nbuild_base = {job.work / _SETUPTOOLS}\n".replace("%", "%%")
        (scratch / "setup.cfg").write_text(settings, "utf-8")
        env["DIST_EXTRA_CONFIG"] = str(scratch / "setup.cfg")
    remove(job.log)
    with _build_wheel_hook(job, scratch / "dist") as (hook, variables):
        mode = "list" if job.backend.has_install_rules else "pack"
        command = [str(python), "-u", backend_driver.__file__, str(scratch), mode, *hook]
        with (
            job.log.open("a", encoding="utf-8", errors="backslashreplace", buffering=1) as file,
            host.runner.start(command, cwd=job.source, env={**env, **variables}, own_group=True) as process,
        ):
            log = BuildLog(host, job.log, file, paths)
            yield (backend := RunningBackend(process, log, scratch))
            if backend.reached is None:
                backend.run_until("finished")
    remove(scratch)


@contextmanager
def _build_wheel_hook(job: Job, wheel_dir: Path) -> Iterator[tuple[Sequence[str], Mapping[str, str]]]:
    """The script and variables with which pyproject_hooks calls the hook. The block runs them.

    Its call lasts until the backend ends, while we act between the phases, so it waits in a thread.
    """
    import pyproject_hooks  # a build with nothing to do never gets here

    asked: Future[tuple[Sequence[str], Mapping[str, str]]] = Future()
    ended = Event()

    def run(
        cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        asked.set_result((cmd[1:], extra_environ or {}))
        ended.wait()

    def call() -> None:
        hooks = pyproject_hooks.BuildBackendHookCaller(
            str(job.source), job.backend.name, job.backend.path, run
        )
        hooks.build_wheel(str(wheel_dir), job.config_settings)

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(call)
        result.add_done_callback(lambda _: asked.cancel())
        try:
            yield asked.result()
        finally:
            ended.set()
            if isinstance(error := result.exception(), (pyproject_hooks.BackendUnavailable, ValueError)):
                raise ToolError(
                    f"The build backend {job.backend.name} cannot be loaded: {error}",
                    "Correct [build-system] in the tree's pyproject.toml.",
                )
