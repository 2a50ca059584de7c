"""Drives the build backend through configure, compile and install, and keeps its log."""

import logging
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO, TYPE_CHECKING

from rockwheel.build.backend import driver as backend_driver
from rockwheel.build.backend.diagnosis import explain_failure
from rockwheel.build.planning.environment import Environment
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.user_paths import UserPaths
from rockwheel.config.projects import Backend
from rockwheel.core.errors import ToolError
from rockwheel.core.progress import Progress
from rockwheel.core.secrets import mask
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.process import decode

if TYPE_CHECKING:
    from pyproject_hooks import BuildBackendHookCaller

_LOGGER = logging.getLogger(__name__)
# As environment.NINJA_STATUS has it, or as ninja prints it by default.
_NINJA_PROGRESS = re.compile(r"(\[(\d+)/(\d+)\] )(?:\{(\d*)\S*\} )?(.*)")
_SETUPTOOLS = "b"
_PHASES = ("configured", "compiled", "listed", "finished")


@dataclass(frozen=True)
class BackendCall:
    backend: Backend
    layout: Layout
    config_settings: Mapping[str, str]
    environment: Environment

    @contextmanager
    def hooks(
        self, python: Path, run: Callable[[Sequence[str], Mapping[str, str]], None]
    ) -> Iterator["BuildBackendHookCaller"]:
        """PEP 517's. `run` is given each hook's command, with the variables that it needs."""
        from pyproject_hooks import (  # not if there is nothing to do
            BackendUnavailable,
            BuildBackendHookCaller,
        )

        try:
            yield BuildBackendHookCaller(
                str(self.layout.source),
                self.backend.name,
                self.backend.path,
                lambda cmd, cwd=None, extra_environ=None: run(cmd, extra_environ or {}),
                str(python),
            )
        except (BackendUnavailable, ValueError) as error:
            raise ToolError(
                f"The build backend {self.backend.name} cannot be used: {error}",
                "Correct [build-system] in the tree's pyproject.toml.",
            ) from error


def time_left(seconds: str | None) -> str:
    if not seconds:
        return ""
    return f"{seconds} s left " if int(seconds) < 120 else f"{round(int(seconds) / 60)} min left "


@dataclass
class RunningBackend:
    process: "subprocess.Popen[bytes]"
    log: IO[str]
    paths: UserPaths
    progress: Progress
    reached: str | None = None

    def run_until(self, phase: str) -> None:
        """Go on until the backend is at or past `phase`. A backend may skip any phase but the last."""
        while not self.reached or _PHASES.index(self.reached) < _PHASES.index(phase):
            self.release()
            self.reached = self._follow()

    def release(self) -> None:
        """Let a paused backend go on, without waiting for it."""
        if self.reached not in (None, "finished"):
            self.reached = None
            self._tell("go")

    def build(self, targets: Sequence[str] = ()) -> None:
        """Have a paused backend run its `cmake --build`, for these targets if any, and pause again."""
        self._tell("\t".join(["build", *targets]))
        self._follow()

    def _follow(self) -> str:
        """Up to the next checkpoint, whose name it returns. Output goes to the log and the progress line."""
        assert self.process.stdout
        for raw in self.process.stdout:
            text = decode(raw).rstrip()
            if text.startswith(backend_driver.MARKER):
                return text.removeprefix(backend_driver.MARKER)
            if text.startswith("-- Up-to-date: "):  # of each file that CMake need not install again
                continue
            line = mask(self.paths.translate(text))
            if status := _NINJA_PROGRESS.match(line):
                line = status[1] + status[5]
                self.progress.update(time_left(status[4]) + line, int(status[2]), int(status[3]))
            elif line:
                self.progress.update(line)
            self.log.write(line + "\n")
            _LOGGER.debug("%s", line)
        if code := self.process.wait():
            raise explain_failure(Path(self.log.name), code)
        return "finished"

    def _tell(self, order: str) -> None:
        assert self.process.stdin
        with suppress(OSError):  # if it has died, its output and exit code say more
            self.process.stdin.write(f"{order}\n".encode())
            self.process.stdin.flush()


def ninja_folders(layout: Layout) -> list[Path]:
    """Those of setuptools last only until the backend's block ends."""
    return [layout.cmake, *(file.parent for file in (layout.scratch / _SETUPTOOLS).rglob("build.ninja"))]


@contextmanager
def start_backend(
    call: BackendCall, host: Host, paths: UserPaths, defaults: Mapping[str, str]
) -> Iterator[RunningBackend]:
    """Its wheel goes into the scratch folder. Leaving the block ends it if it is paused, and else waits for it."""
    layout, scratch, env = call.layout, call.layout.scratch, {**defaults, **call.environment.whole}
    remove(scratch)
    scratch.mkdir()
    if not call.backend.has_install_rules:
        # setuptools packs whatever an earlier build left in its folders, so it gets new ones.
        settings = f"[build]\nbuild_base = {scratch / _SETUPTOOLS}\n".replace("%", "%%")
        (scratch / "setup.cfg").write_text(settings, "utf-8")
        env["DIST_EXTRA_CONFIG"] = str(scratch / "setup.cfg")
    mode = "list" if call.backend.has_install_rules else "pack"
    with (
        _build_wheel_hook(call, layout.venv(host).python) as ((python, *hook), variables),
        layout.log.open("w", encoding="utf-8", errors="backslashreplace", buffering=1) as file,
        host.runner.start(
            [python, "-u", backend_driver.__file__, scratch, mode, *hook],
            cwd=layout.source,
            env={**env, **variables},
            own_group=True,
        ) as process,
    ):
        yield (backend := RunningBackend(process, file, paths, host.progress))
        if backend.reached is None:
            backend.run_until("finished")
    remove(scratch)


@contextmanager
def _build_wheel_hook(call: BackendCall, python: Path) -> Iterator[tuple[Sequence[str], Mapping[str, str]]]:
    """The command and variables with which pyproject_hooks calls the hook. The block runs them.

    Its call lasts until the backend ends, while we act between the phases, so it waits in a thread.
    """
    asked: Future[tuple[Sequence[str], Mapping[str, str]]] = Future()
    ended = Event()

    def run(command: Sequence[str], variables: Mapping[str, str]) -> None:
        asked.set_result((command, variables))
        ended.wait()

    def build_wheel() -> None:
        with call.hooks(python, run) as hooks:
            hooks.build_wheel(str(call.layout.scratch), call.config_settings)

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(build_wheel)
        result.add_done_callback(lambda _: asked.cancel())
        try:
            yield asked.result()
        finally:
            ended.set()
            if isinstance(error := result.exception(), ToolError):
                raise error
