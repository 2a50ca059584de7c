"""The terminal: results on stdout, progress and errors on stderr."""

import io
import logging
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from rockwheel.cli.escapes import one_line, printable
from rockwheel.core.progress import Progress
from rockwheel.core.report import Report

if TYPE_CHECKING:
    from rich.progress import Progress as Bars

_LOGGER = logging.getLogger("rockwheel")
_STYLES = {"done": "green", "reused": "cyan", "failed": "red"}
_SECONDS_BETWEEN_LOG_LINES = 15
_WIDTH_OF_A_LOG = 200


def short(path: str) -> str:
    """Relative to the current folder, if it is inside."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except ValueError:
        return path


def set_verbose(verbose: bool) -> None:
    _LOGGER.setLevel(logging.DEBUG if verbose else logging.WARNING)


class _LogHandler(logging.Handler):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        show = self._progress.warn if record.levelno >= logging.WARNING else self._progress.note
        show(record.getMessage())


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1, which means a finding. A build goes on without its reader."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _console(stderr: bool) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # a narrow code page must not crash us
    width = None if stream.isatty() or os.environ.get("COLUMNS") else _WIDTH_OF_A_LOG
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


class Terminal(Progress):
    def __init__(self) -> None:
        self.out, self._err = _console(stderr=False), _console(stderr=True)
        self._live = self._err.is_terminal  # asking costs a system call, and a build has many lines
        self._bars: Bars | None = None
        self._step = ""
        self._last_line = time.monotonic()
        self._log_handler = _LogHandler(self)

    def __enter__(self) -> None:
        _LOGGER.addHandler(self._log_handler)

    def __exit__(self, *exception: object) -> None:
        _LOGGER.removeHandler(self._log_handler)
        self._clear_live_line()

    def say(self, text: str = "", style: str | None = None) -> None:
        self.out.print(printable(text), style=style, soft_wrap=True)

    def fail(self, message: str, fix: str) -> None:
        self._err.print(Text.assemble(("error: ", "bold red"), printable(message)), soft_wrap=True)
        self._err.print(Text.assemble(("fix: ", "bold"), printable(fix)), soft_wrap=True)

    def conclude(self, report: Report) -> None:
        if report.error:
            self.fail(report.error.message, report.error.fix)

    def note(self, text: str) -> None:
        self._err.print(printable(text), soft_wrap=True)

    def warn(self, text: str) -> None:
        self._err.print(printable(text), style="yellow", soft_wrap=True)

    def begin_job(self, title: str) -> None:
        self._clear_live_line()
        self._err.print(one_line(title), style="bold", soft_wrap=True)

    def begin_step(self, name: str) -> None:
        self._step, self._last_line = name, time.monotonic()
        self.update("")

    def update(self, text: str, done: float = 0, total: float = 0) -> None:
        if not self._live:
            # A log has no live line, so it gets a sign of life now and then.
            if text and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LOG_LINES:
                self._last_line = time.monotonic()
                self.note(f"  {self._step:10} {one_line(text)[:150]}")
            return
        bars = self._bars = self._bars or self._start_live_line()
        task = bars.tasks[0]
        bars.update(
            task.id,
            description=one_line(text),
            step=self._step,
            completed=done if total else None,
            total=total or None,
        )

    def end_step(self, name: str, status: str, seconds: float) -> None:
        self._clear_live_line()
        took = f"{seconds:7.1f} s" if status != "reused" else ""
        self._err.print(Text.assemble(f"  {name:10} ", (f"{status:6}", _STYLES.get(status, "")), took))

    def _start_live_line(self) -> "Bars":
        from rich import progress, table

        text = table.Column(no_wrap=True, overflow="crop", ratio=1)
        bars = progress.Progress(
            progress.TextColumn("  {task.fields[step]:10}", markup=False),
            progress.BarColumn(20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False, table_column=text),
            console=self._err,
            transient=True,
            expand=True,
            redirect_stdout=False,
        )
        bars.add_task("", total=None, step="")
        bars.start()
        return bars

    def _clear_live_line(self) -> None:
        if self._bars:
            self._bars.stop()
        self._bars, self._step = None, ""
