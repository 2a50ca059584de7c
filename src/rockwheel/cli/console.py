"""Prints results on stdout, and progress and errors on stderr."""

import io
import logging
import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from rockwheel.cli.escapes import one_line, printable, printable_message
from rockwheel.core.progress import Progress
from rockwheel.core.report import Report
from rockwheel.core.secrets import mask

if TYPE_CHECKING:
    from rich.progress import Progress as LiveLine

_LOGGER = logging.getLogger("rockwheel")
_STATUS_STYLES = {"done": "green", "reused": "cyan", "failed": "red"}
_SECONDS_BETWEEN_LOG_LINES = 15
_WIDTH_OF_A_LOG = 200
_LONGEST_PROGRESS_TEXT = 150


def short(path: str) -> str:
    """Return a path relative to the current folder if it lies inside, and otherwise unchanged."""
    try:
        return str(Path(path).relative_to(Path.cwd()))
    except ValueError:
        return path


def set_verbose(verbose: bool) -> None:
    """Turn the printing of each command and of the tools' output on or off."""
    _LOGGER.setLevel(logging.DEBUG if verbose else logging.WARNING)


class _LogHandler(logging.Handler):
    """Prints the package's log records as progress notes and warnings."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._progress.warn(record.getMessage())
        else:
            self._progress.note(record.getMessage())


class _Console(Console):
    """A rich console that lets a build go on when the reader of its output has gone."""

    def on_broken_pipe(self) -> None:
        """Discard all further output. rich would exit with 1, which for us means a finding."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def _make_console(*, stderr: bool) -> Console:
    """Return a console that prints text as it is, and that writes wide lines of UTF-8 to a log."""
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        # Windows would give a redirected stream the ANSI code page, which lacks the letters of many paths.
        keep_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
        stream.reconfigure(encoding=stream.encoding if keep_encoding else "utf-8", errors="backslashreplace")
    width = None if stream.isatty() or os.environ.get("COLUMNS") else _WIDTH_OF_A_LOG
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


class Terminal(Progress):
    """Shows a command's progress and results. Inside a `with` block, it prints log records too."""

    def __init__(self) -> None:
        self.out = _make_console(stderr=False)
        self._err = _make_console(stderr=True)
        self._interactive = self._err.is_terminal  # Asking costs a system call, and a build has many lines.
        self._live_line: LiveLine | None = None
        self._step = ""
        self._last_logged_at = time.monotonic()
        self._log_handler = _LogHandler(self)

    def __enter__(self) -> None:
        _LOGGER.addHandler(self._log_handler)

    def __exit__(self, *exception: object) -> None:
        _LOGGER.removeHandler(self._log_handler)
        self._clear_live_line()

    def say(self, text: str = "", style: str | None = None) -> None:
        """Print a line of the result on stdout."""
        self.out.print(printable(text), style=style, soft_wrap=True)

    def fail(self, message: str, fix: str) -> None:
        """Print an error and its fix on stderr."""
        self._err.print(Text.assemble(("error: ", "bold red"), printable_message(message)), soft_wrap=True)
        self._err.print(Text.assemble(("fix: ", "bold"), printable_message(fix)), soft_wrap=True)

    def conclude(self, report: Report) -> None:
        """End the command's output with the report's error, if it has one."""
        if report.error:
            self.fail(report.error.message, report.error.fix)

    def note(self, text: str) -> None:
        self._err.print(printable_message(text), soft_wrap=True)

    def warn(self, text: str) -> None:
        self._err.print(printable_message(text), style="yellow", soft_wrap=True)

    def begin_job(self, title: str) -> None:
        self._clear_live_line()
        self._err.print(one_line(title), style="bold", soft_wrap=True)

    def begin_step(self, name: str) -> None:
        self._step = name
        self._last_logged_at = time.monotonic()
        self.update("")

    def update(self, text: str, done: float = 0, total: float = 0) -> None:
        if not self._interactive:
            self._log_sign_of_life(text)
            return
        if self._live_line is None:
            self._live_line = self._start_live_line()
        self._live_line.update(
            self._live_line.tasks[0].id,
            description=one_line(mask(text)),
            step=self._step,
            completed=done if total else None,
            total=total or None,
        )

    def end_step(self, name: str, status: str, seconds: float) -> None:
        self._clear_live_line()
        duration = "" if status == "reused" else f"{seconds:7.1f} s"
        styled_status = (f"{status:6}", _STATUS_STYLES.get(status, ""))
        self._err.print(Text.assemble(f"  {name:10} ", styled_status, duration))

    def _log_sign_of_life(self, text: str) -> None:
        """Print the progress now and then, since a log has no line that can be redrawn."""
        if text and time.monotonic() - self._last_logged_at > _SECONDS_BETWEEN_LOG_LINES:
            self._last_logged_at = time.monotonic()
            # The text is masked before it is cut, since half a secret would no longer be found.
            self.note(f"  {self._step:10} {one_line(mask(text))[:_LONGEST_PROGRESS_TEXT]}")

    def _start_live_line(self) -> "LiveLine":
        """Start the line that is redrawn with the step, a bar, the time and the latest output."""
        from rich import progress, table  # They are slow to import, and many commands show no progress.

        cropped_column = table.Column(no_wrap=True, overflow="crop", ratio=1)
        live_line = progress.Progress(
            progress.TextColumn("  {task.fields[step]:10}", markup=False),
            progress.BarColumn(20),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False, table_column=cropped_column),
            console=self._err,
            transient=True,
            expand=True,
            redirect_stdout=False,
        )
        live_line.add_task("", total=None, step="")
        live_line.start()
        return live_line

    def _clear_live_line(self) -> None:
        if self._live_line:
            self._live_line.stop()
        self._live_line = None
        self._step = ""
