"""Drives the build backend through configure, compile and install, and keeps its log.

`driver.py` is the other end: it runs in the backend's process, and pauses it after each phase.
"""

import logging
import re
import subprocess
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import IO, TYPE_CHECKING, NamedTuple

from rockwheel.build.backend import driver
from rockwheel.build.backend.diagnosis import explain_failure
from rockwheel.build.backend.driver import BEFORE_NINJA, COMPILED, CONFIGURED, LISTED
from rockwheel.build.planning.environment import Environment
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.user_paths import UserPaths
from rockwheel.config.projects import Backend
from rockwheel.core.errors import ToolError
from rockwheel.core.progress import Progress
from rockwheel.core.secrets import mask
from rockwheel.formats.cmake import skbuild_internals
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.process import decode

if TYPE_CHECKING:
    from pyproject_hooks import BuildBackendHookCaller

FINISHED = "finished"

_LOGGER = logging.getLogger(__name__)
_PHASES = (CONFIGURED, COMPILED, LISTED, FINISHED)
_COMMAND_AFTER = {CONFIGURED: "cmake --build", COMPILED: "cmake --install"}
_SETUPTOOLS_FOLDER = "b"  # short, for Windows' limit on paths
# This matches environment.NINJA_STATUS, and also the status that ninja prints by default.
_NINJA_STATUS = re.compile(
    r"\[(?P<done>\d+)/(?P<total>\d+)\] (?:\{(?P<seconds_left>\d*)\S*\} )?(?P<action>.*)"
)


class HookCommand(NamedTuple):
    """Holds the command line that calls one PEP 517 hook, and the variables to add to its environment."""

    words: Sequence[str]
    variables: Mapping[str, str]


@dataclass(frozen=True)
class BackendCall:
    """Holds everything with which a job calls its project's build backend."""

    backend: Backend
    layout: Layout
    config_settings: Mapping[str, str]
    environment: Environment

    @contextmanager
    def hooks(self, python: Path, run: Callable[[HookCommand], None]) -> Iterator["BuildBackendHookCaller"]:
        """Provide the backend's PEP 517 hooks. Calling one passes its command to `run`, which must run it."""
        # Imported late, since a build with nothing to do calls no hook.
        from pyproject_hooks import BackendUnavailable, BuildBackendHookCaller, BuildBackendWarning

        # These are meant for the project's authors, as setuptools' notices of deprecation are.
        warnings.simplefilter("ignore", BuildBackendWarning)

        def runner(
            cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
        ) -> None:
            run(HookCommand(cmd, extra_environ or {}))

        backend = self.backend
        try:
            yield BuildBackendHookCaller(
                str(self.layout.source), backend.name, backend.path, runner, str(python)
            )
        except (BackendUnavailable, ValueError) as error:
            raise ToolError(
                f"The build backend {backend.name} cannot be used: {error}",
                "Correct [build-system] in the tree's pyproject.toml.",
            ) from error


@dataclass
class RunningBackend:
    """Controls the backend's process, which pauses after each phase until it is told to go on."""

    process: "subprocess.Popen[bytes]"
    log: IO[str]
    paths: UserPaths
    progress: Progress
    must_run_cmake: bool
    """This is true for scikit-build-core. A setup.py may do without CMake, and so skip any phase."""
    keep_going: bool
    reached: str | None = None
    """This is the phase at which the backend is paused, `FINISHED` once it has ended, and None while it works."""
    starts_ninja_itself: bool = False
    """Such a backend counts as configured when it is about to start ninja. It has no `cmake --build` to repeat."""
    _last_phase: str | None = None

    def run_until(self, phase: str) -> None:
        """Let the backend go on until it is at or past `phase`."""
        while self.reached is None or _PHASES.index(self.reached) < _PHASES.index(phase):
            self.release()
            self.reached = self._read_to_next_checkpoint()
            if self.must_run_cmake:
                self._refuse_skipped_phase(self.reached)
            self._last_phase = self.reached

    def release(self) -> None:
        """Let a paused backend go on, without waiting for it."""
        if self.reached not in (None, FINISHED):
            self.reached = None
            self._send_order(driver.GO_ON)

    def build(self, targets: Sequence[str] = (), ninja_arguments: Sequence[str] = ()) -> None:
        """Have a paused backend run its `cmake --build`, for these targets if any are given, and pause again."""
        self._send_order(driver.BUILD, *targets, "--", *ninja_arguments)
        self._read_to_next_checkpoint()

    def _refuse_skipped_phase(self, reached: str) -> None:
        """Stop the job if the backend did not pause before CMake's build or install, where our checks run."""
        expected = _PHASES[_PHASES.index(self._last_phase) + 1] if self._last_phase else CONFIGURED
        if reached != expected and expected in _COMMAND_AFTER:
            raise ToolError(
                f"scikit-build-core went on without running `{_COMMAND_AFTER[expected]}`. rockwheel checks the "
                "build and stages files just before that command, so it cannot vouch for this wheel.",
                "Remove `wheel.cmake = false` and `install.targets` from the tree's pyproject.toml and from any "
                f"SKBUILD_* variable. The full log is {self.log.name}",
            )

    def _read_to_next_checkpoint(self) -> str:
        """Log the backend's output until it pauses or ends, and return the phase. Raise an error if it fails."""
        assert self.process.stdout
        for raw_line in self.process.stdout:
            line = decode(raw_line).rstrip()
            if line == driver.MARKER + BEFORE_NINJA:
                self.starts_ninja_itself = True
                return CONFIGURED
            if line.startswith(driver.MARKER):
                return line.removeprefix(driver.MARKER)
            self._show_and_log(mask(self.paths.translate(line)))
        exit_code = self.process.wait()
        if exit_code:
            raise explain_failure(Path(self.log.name), exit_code, keep_going=self.keep_going)
        return FINISHED

    def _show_and_log(self, line: str) -> None:
        """Put a line of output on the progress line and into the log. The log leaves out ninja's estimate."""
        if status := _NINJA_STATUS.match(line):
            done, total = int(status["done"]), int(status["total"])
            line = f"[{done}/{total}] {status['action']}"
            self.progress.update(time_left(status["seconds_left"]) + line, done, total)
        elif line:
            self.progress.update(line)
        self.log.write(line + "\n")
        _LOGGER.debug("%s", line)

    def _send_order(self, *words: str) -> None:
        assert self.process.stdin
        with suppress(OSError):  # If the backend has died, its output and exit code say more.
            self.process.stdin.write("\t".join(words).encode() + b"\n")
            self.process.stdin.flush()


def time_left(seconds: str | None) -> str:
    """Return ninja's estimate as the start of a progress line, or nothing if ninja has no estimate."""
    if not seconds:
        return ""
    if int(seconds) < 120:
        return f"{seconds} s left "
    return f"{round(int(seconds) / 60)} min left "


def ninja_folders(layout: Layout) -> list[Path]:
    """Return the folders in which ninja may have run. Those of setuptools are deleted when the backend ends."""
    setuptools_manifests = (layout.scratch / _SETUPTOOLS_FOLDER).rglob("build.ninja")
    return [layout.cmake, *(manifest.parent for manifest in setuptools_manifests)]


@contextmanager
def start_backend(
    call: BackendCall, host: Host, paths: UserPaths, defaults: Mapping[str, str], keep_going: bool = False
) -> Iterator[RunningBackend]:
    """Start the backend's `build_wheel`, which writes into the job's scratch folder.

    `defaults` are variables that the call's own environment overrides. With `keep_going`, ninja runs every
    command that does not depend on a failed one. Leaving the block kills a backend that is paused, and waits
    for one that was released.
    """
    layout, scratch = call.layout, call.layout.scratch
    uses_scikit_build = call.backend.has_install_rules
    environment = {**defaults, **call.environment.whole}
    remove(scratch)
    scratch.mkdir()
    if uses_scikit_build:
        driver_arguments = [str(scratch), skbuild_internals.__file__]
    else:
        driver_arguments = [str(scratch), driver.OTHER_BACKEND]
        environment["DIST_EXTRA_CONFIG"] = str(_write_setuptools_settings(scratch))
    driver_arguments.append(driver.KEEP_GOING if keep_going else driver.STOP)
    with (
        _pending_build_wheel_hook(call, layout.venv(host).python) as hook,
        layout.log.open("w", encoding="utf-8", errors="backslashreplace", buffering=1) as log,
    ):
        python, *hook_script = hook.words
        command = [python, "-u", driver.__file__, *driver_arguments, *hook_script]
        environment.update(hook.variables)
        with host.runner.start(command, cwd=layout.source, env=environment, own_group=True) as process:
            backend = RunningBackend(
                process, log, paths, host.progress, must_run_cmake=uses_scikit_build, keep_going=keep_going
            )
            yield backend
            if backend.reached is None:
                backend.run_until(FINISHED)
    remove(scratch)


def _write_setuptools_settings(scratch: Path) -> Path:
    """Write settings that give setuptools an empty build folder, since it packs whatever it finds in one.

    The folder of the objects gets a short name too. If a setup.py names its sources by their absolute paths, as
    torchvision's does, each object's path has the work folder in it twice.
    """
    settings = scratch / "setup.cfg"
    build_base = str(scratch / _SETUPTOOLS_FOLDER).replace("%", "%%")
    settings.write_text(f"[build]\nbuild_base = {build_base}\nbuild_temp = {build_base}/t\n", "utf-8")
    return settings


@contextmanager
def _pending_build_wheel_hook(call: BackendCall, python: Path) -> Iterator[HookCommand]:
    """Provide the command with which pyproject_hooks would call `build_wheel`, for the block to run.

    pyproject_hooks expects the command to run to its end inside one call, while we act between its phases.
    So that call waits in a thread until the block ends.
    """
    hook_command: Future[HookCommand] = Future()
    block_ended = Event()

    def hand_over_and_wait(command: HookCommand) -> None:
        hook_command.set_result(command)
        block_ended.wait()

    def call_build_wheel() -> None:
        with call.hooks(python, hand_over_and_wait) as hooks:
            hooks.build_wheel(str(call.layout.scratch), call.config_settings)

    with ThreadPoolExecutor(1) as pool:
        hook_call = pool.submit(call_build_wheel)
        hook_call.add_done_callback(lambda _: hook_command.cancel())  # in case it fails before handing over
        try:
            yield hook_command.result()
        finally:
            block_ended.set()
            # Any other error only says that the hook left no result, as when a paused backend is killed.
            error = hook_call.exception()
            if isinstance(error, ToolError):
                raise error
