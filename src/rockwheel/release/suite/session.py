"""Runs a test file in a pytest process, watches it, and starts another for the remaining tests if it dies."""

import json
import math
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal

from rockwheel.core.secrets import mask
from rockwheel.release.suite.results import Outcome, Result
from rockwheel.system.process import Runner, decode

_DRIVER = Path(__file__).with_name("pytest_driver.py")
_POLL_SECONDS = 0.05
# A hung test's process prints its stack at the time limit, and gets this long to do so.
_SECONDS_FOR_THE_STACK = 1
# Importing one of PyTorch's files takes far longer than most of its tests do.
_LEAST_SECONDS_TO_COLLECT = 600
_LONGEST_DETAILS = 20_000
_FATAL_LINE = re.compile(r"^(?:Windows fatal exception|Fatal Python error): .*\S", re.MULTILINE)
_OUT_OF_TIME = "The total time limit was reached."


@dataclass(frozen=True)
class Pytest:
    """Says how to start pytest in the wheel's environment, and how long to wait for it."""

    runner: Runner
    python: Sequence[str | Path]
    """These words start the environment's Python."""
    environment: Mapping[str, str]
    root: Path
    """This folder holds the copy of the tests."""
    scratch: Path
    module: str
    health_check: str
    time_limit: float
    deadline: float = math.inf
    """Nothing runs once `time.monotonic()` has reached this."""


@dataclass(frozen=True)
class _Event:
    """Holds a line that `pytest_driver.py` wrote."""

    kind: Literal["uncollected", "collected", "started", "finished", "ended"]
    test: str = ""
    tests: Sequence[str] = ()
    outcome: Outcome = "passed"
    reason: str = ""
    details: str = ""
    seconds: float = 0
    output_offset: int = 0


@dataclass
class FileRun:
    """Runs the tests of one file, in as many processes as it takes."""

    pytest: Pytest
    file: str
    select: Callable[[Sequence[str]], Sequence[str]]
    """This is called once, with the names of all the file's tests, and returns those to run."""
    _pending: dict[str, None] | None = field(default=None, init=False)
    """These tests have no result yet. They are unknown until the first process has listed them."""

    def results(self) -> Iterator[Result]:
        """Yield a result for each selected test, and one for the file if it fails outside any test."""
        while self._pending is None or self._pending:
            if time.monotonic() >= self.pytest.deadline:
                yield from self._give_up(_OUT_OF_TIME)
                return
            yield from self._run_process()

    def _give_up(self, reason: str) -> Iterator[Result]:
        tests = [self.file] if self._pending is None else list(self._pending)
        self._pending = {}
        return (Result(test, "not_run", reason) for test in tests)

    def _run_process(self) -> Iterator[Result]:
        """Run the pending tests until the process ends. Every call settles a test, or else the whole file."""
        pytest = self.pytest
        folder = Path(mkdtemp(dir=pytest.scratch))
        for name in ("events.jsonl", "output.log"):
            (folder / name).touch()
        arguments = [self.file, str(pytest.time_limit), pytest.module, pytest.health_check]
        command = [*pytest.python, "-X", "utf8", _DRIVER, folder, *arguments]
        running, to_run = None, None
        # The process is ended from here, since one that has used a GPU may never exit (TheRock#999).
        with pytest.runner.start(command, cwd=pytest.root, env=pytest.environment) as process:
            watch = _Watch(pytest, process, folder)
            for event in watch.events():
                if event.kind == "uncollected" and self._pending is None:
                    yield _result_of(event, event.test or self.file)
                elif event.kind == "collected":
                    if self._pending is None:
                        self._pending = dict.fromkeys(self.select(event.tests))
                    to_run = list(self._pending)
                    watch.answer(to_run)
                elif event.kind == "started":
                    running = event
                elif event.kind == "finished":
                    running = None
                    self._settle(event.test)
                    yield _result_of(event, event.test)
        if time.monotonic() >= pytest.deadline:
            return
        if running:
            self._settle(running.test)
            yield watch.loss(running.test, running.output_offset)
        got_nowhere = to_run is None or (to_run and to_run == list(self._pending or ()))
        if got_nowhere:
            yield watch.loss(self.file)
            if self._pending:
                yield from self._give_up("pytest did not get as far as these tests.")
            self._pending = {}

    def _settle(self, test: str) -> None:
        if self._pending:
            self._pending.pop(test, None)


class _Watch:
    """Follows one pytest process through the files that it writes."""

    def __init__(self, pytest: Pytest, process: "subprocess.Popen[bytes]", folder: Path) -> None:
        self.pytest = pytest
        self.process = process
        self.folder = folder
        self.last_event_at = time.monotonic()
        self.time_limit = max(pytest.time_limit, _LEAST_SECONDS_TO_COLLECT)
        self.timed_out = False
        self.exit_code: int | None = None

    def events(self) -> Iterator[_Event]:
        """Yield each event until pytest has ended, the process has died, or a time limit is reached."""
        unread = b""
        with (self.folder / "events.jsonl").open("rb", buffering=0) as file:
            while True:
                self.exit_code = self.process.poll()
                *lines, unread = (unread + file.readall()).split(b"\n")
                for line in lines:
                    event = _Event(**json.loads(line))
                    if event.kind == "ended":
                        self.exit_code = None
                        return
                    if event.kind == "started":
                        self.time_limit = self.pytest.time_limit
                    yield event
                    self.last_event_at = time.monotonic()
                now = time.monotonic()
                if self.exit_code is not None or now >= self.pytest.deadline:
                    return
                if now - self.last_event_at > self.time_limit + _SECONDS_FOR_THE_STACK:
                    self.timed_out = True
                    return
                time.sleep(_POLL_SECONDS)

    def answer(self, tests: Sequence[str]) -> None:
        """Tell the process which tests to run."""
        (self.folder / "selected.json").write_text(json.dumps(tests), encoding="utf-8")
        assert self.process.stdin
        self.process.stdin.close()

    def loss(self, test: str, output_offset: int = 0) -> Result:
        """Return the result of the test or file in which the process stopped, with the output since its start."""
        output = mask(decode((self.folder / "output.log").read_bytes()[output_offset:])).replace("\r\n", "\n")
        details = _shortened(output)
        seconds = time.monotonic() - self.last_event_at
        if self.timed_out:
            return Result(
                test, "timed_out", f"It did not end within {self.time_limit:g} s.", details, seconds
            )
        if self.exit_code is None:
            last_line = output.strip().rpartition("\n")[2]
            return Result(test, "crashed", f"pytest stopped early: {last_line}", details, seconds)
        fatal_lines = _FATAL_LINE.findall(output)
        cause = fatal_lines[-1] if fatal_lines else f"exit code {self.exit_code:#x}"
        return Result(test, "crashed", f"Its process crashed ({cause}).", details, seconds)


def _result_of(event: _Event, test: str) -> Result:
    reason, details = _shortened(mask(event.reason)), _shortened(mask(event.details))
    return Result(test, event.outcome, reason, details, event.seconds)


def _shortened(text: str) -> str:
    """Cut the middle out of a long text. It must be masked first, since half a secret would not be found."""
    half = _LONGEST_DETAILS // 2
    return text if len(text) <= _LONGEST_DETAILS else f"{text[:half]}\n...\n{text[-half:]}"
