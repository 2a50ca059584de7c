"""Runs other programs. Code that needs to run one is handed a Runner."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.core.secrets import mask_output

Command = Sequence[str | Path]

_LOGGER = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_TIMED_OUT = 124  # The `timeout` command gives this exit code too.
_LINES_IN_A_COMPLAINT = 12


def decode(output: bytes) -> str:
    """Decode a tool's output as UTF-8. Bytes in another code page, as from a localised MSVC, become escapes."""
    return output.decode("utf-8", "backslashreplace")


@dataclass(frozen=True)
class Completed:
    """The exit code and the output of a program that has ended."""

    code: int
    stdout: bytes
    stderr: bytes
    command: tuple[str, ...] = field(default=(), repr=False, compare=False)
    users_variables: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The program inherited these variables from the user, so its output may quote them."""

    @property
    def text(self) -> str:
        """Return the standard output, to be parsed. It is not masked, so it must not be shown."""
        return decode(self.stdout).strip()

    @property
    def output(self) -> str:
        """Return all that the program printed, masked so that it can go into a log."""
        return self._masked(self.stdout + self.stderr)

    @property
    def complaint(self) -> str:
        """Return the last lines that the program printed, masked so that an error can quote them."""
        lines = self._masked(self.stderr.strip() or self.stdout.strip()).splitlines()
        return "\n".join(lines[-_LINES_IN_A_COMPLAINT:]) or f"exit code {self.code}"

    def _masked(self, output: bytes) -> str:
        # pip names its index on stdout, and quotes a part of that URL on stderr.
        return mask_output(decode(output), [*self.command, decode(self.stdout)], self.users_variables)


@dataclass(frozen=True)
class Runner:
    """Starts programs, and sees to it that none outlives an interrupted run."""

    environment: Mapping[str, str]
    """A program gets these variables unless the call gives others."""

    def capture(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> Completed:
        """Run a program to its end. If it outlasts `timeout` seconds, kill it and report exit code 124."""
        with self.start(command, cwd=cwd, env=env, stderr=subprocess.PIPE) as process:
            completed = _collect_output(process, stdin, timeout)
        inherited = {
            name: value for name, value in self.environment.items() if env is None or env.get(name) == value
        }
        return replace(completed, command=tuple(map(str, command)), users_variables=inherited)

    @contextmanager
    def start(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stderr: int = subprocess.STDOUT,
        own_group: bool = False,
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Start a program with piped input and output. Leaving the block ends it and all its children."""
        _LOGGER.debug("$ %s", subprocess.list2cmdline(command))
        # On Windows the program is created suspended, so that it starts nothing before it is confined. It stays
        # in our console group, so that Ctrl-C ends it, and with it our read of its output.
        try:
            process = subprocess.Popen(
                [os.fspath(word) for word in command],
                cwd=cwd,
                env=dict(self.environment if env is None else env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=own_group,
                creationflags=CREATE_SUSPENDED,
            )
        except OSError as error:
            raise HostError(
                f"Cannot run {command[0]}: {error.strerror}.", "Install it, or correct the path to it."
            ) from error
        try:
            with confined(process):
                yield process
        finally:
            process.kill()
            process.wait()
            _close_pipes(process)


def _collect_output(process: "subprocess.Popen[bytes]", stdin: bytes, timeout: float | None) -> Completed:
    """Send a process its input, and read its output until it ends or the time is up.

    A program that the process leaves behind, such as Wine's desktop, may hold the pipes open for good. So we
    poll where `communicate` allows that, which is with no input and not on Windows.
    """
    polling = not stdin and os.name != "nt"
    started = time.monotonic()
    while True:
        had_ended = process.poll() is not None
        try:
            stdout, stderr = process.communicate(stdin, _POLL_SECONDS if polling else timeout)
            return Completed(process.returncode, stdout, stderr)
        except subprocess.TimeoutExpired as partial:
            if had_ended:
                return Completed(process.returncode, partial.stdout or b"", partial.stderr or b"")
        if timeout and (not polling or time.monotonic() - started > timeout):
            return Completed(_TIMED_OUT, b"", f"no answer within {timeout:g} s".encode())


def _close_pipes(process: "subprocess.Popen[bytes]") -> None:
    pipes = [process.stdin]
    # On Windows a reader thread may still hold the others after a timeout, and closing would block.
    if os.name != "nt":
        pipes += [process.stdout, process.stderr]
    for pipe in filter(None, pipes):
        with suppress(OSError):
            pipe.close()


if sys.platform == "win32":
    from rockwheel.system.job_object import CREATE_SUSPENDED, confined
else:
    CREATE_SUSPENDED = 0

    @contextmanager
    def confined(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        """Kill a process and its descendants if it is still running when the block ends."""
        try:
            yield
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)


def _kill_tree(pid: int) -> None:
    """Kill a process and its descendants. Each is frozen first, so that it cannot start another meanwhile."""
    import psutil  # It is slow to import, and verify starts no program.

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        with suppress(psutil.Error):
            process.suspend()
        for child in process.children():
            _kill_tree(child.pid)
        process.kill()
