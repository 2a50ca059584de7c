"""Runs other programs. Code that needs one is handed a Runner."""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rockwheel.core.errors import HostError
from rockwheel.core.secrets import mask

Command = Sequence[str | Path]
_LOGGER = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 0.5


def decode(output: bytes) -> str:
    """What a tool prints in another code page, as a localised MSVC does, shows as escapes."""
    return output.decode("utf-8", "backslashreplace")


@dataclass(frozen=True)
class Completed:
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return decode(self.stdout).strip()

    @property
    def complaint(self) -> str:
        """The end of what the program said, fit to quote in an error."""
        lines = decode(self.stderr.strip() or self.stdout.strip()).splitlines()
        return mask("\n".join(lines[-12:])) or f"exit code {self.code}"


@dataclass(frozen=True)
class Runner:
    environment: Mapping[str, str]
    """What a program gets unless the call gives another."""

    def capture(
        self,
        command: Command,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
    ) -> Completed:
        """Run to the end. A program that outlasts `timeout` is killed and gets code 124."""
        with self.start(command, cwd=cwd, env=env, stderr=subprocess.PIPE) as process:
            # What a program leaves behind, such as Wine's desktop, may hold its pipes open for good. So we
            # wait in slices, where `communicate` allows that: with no input, and not on Windows.
            wait = timeout if stdin or os.name == "nt" else _SECONDS_BETWEEN_LOOKS
            started = time.monotonic()
            while True:
                ended = process.poll() is not None
                try:
                    stdout, stderr = process.communicate(stdin, wait)
                    return Completed(process.returncode, stdout, stderr)
                except subprocess.TimeoutExpired as so_far:
                    if ended:
                        return Completed(process.returncode, so_far.stdout or b"", so_far.stderr or b"")
                if timeout and (wait == timeout or time.monotonic() - started > timeout):
                    return Completed(124, b"", f"no answer within {timeout:g} s".encode())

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
        """Start with piped input and output. Leaving the block ends the program and all its children."""
        _LOGGER.debug("$ %s", subprocess.list2cmdline(command))
        # Suspended, it starts nothing before it is confined. It stays in our console group, so that Ctrl-C
        # ends it and with it our read of its output, which nothing else would interrupt.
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
            # On Windows a reader thread may still hold a pipe after a timeout; closing it would block.
            for pipe in (
                (process.stdin,) if os.name == "nt" else (process.stdin, process.stdout, process.stderr)
            ):
                with suppress(OSError):
                    if pipe:
                        pipe.close()


if sys.platform == "win32":
    from rockwheel.system.job_object import CREATE_SUSPENDED, confined
else:
    CREATE_SUSPENDED = 0

    @contextmanager
    def confined(process: "subprocess.Popen[bytes]") -> Iterator[None]:
        try:
            yield
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)


def _kill_tree(pid: int) -> None:
    """Each process is frozen before its children are listed, so that none can start another."""
    import psutil  # slow to import, and verify starts no program

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        with suppress(psutil.Error):
            process.suspend()
        for child in process.children():
            _kill_tree(child.pid)
        process.kill()
