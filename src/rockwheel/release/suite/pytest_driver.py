"""Runs one test file with pytest, and reports each step at once, so that a crash loses nothing before it.

This script runs in the wheel's environment, where rockwheel is not installed. It talks to `session.py` through
the files of one folder. It collects the tests, waits for its input to be closed, and runs those that were
selected meanwhile.
"""

import ctypes
import faulthandler
import json
import os
import struct
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

_NO_ERROR_BOXES = 0x8003
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_CLOSE = 0x2000


class Reporter:
    """A pytest plugin that writes a line of JSON for each event."""

    def __init__(self, folder: Path, time_limit: float, module: str, health_check: str) -> None:
        self.folder = folder
        self.time_limit = time_limit
        self.module = module
        self.health_check = health_check
        self.events = (folder / "events.jsonl").open("ab", buffering=0)
        # pytest may redirect the standard streams while it runs.
        self.input, self.output = os.dup(0), os.dup(2)
        self.reports: list[pytest.TestReport] = []

    def tell(self, kind: str, **fields: Any) -> None:
        self.events.write(json.dumps({"kind": kind, **fields}).encode() + b"\n")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.tell("uncollected", test=report.nodeid, **describe(report))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.tell("collected", tests=[item.nodeid for item in session.items])
        os.read(self.input, 1)
        selected = set(json.loads((self.folder / "selected.json").read_bytes()))
        session.items[:] = [item for item in session.items if item.nodeid in selected]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.reports = []
        self.tell("started", test=nodeid, output_offset=os.fstat(self.output).st_size)
        faulthandler.dump_traceback_later(self.time_limit, file=self.output)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        failures = [report for report in self.reports if report.failed]
        calls = [report for report in self.reports if report.when == "call"]
        # Subtests report before their test does. A test without a call was skipped in its setup.
        if failures:
            decisive = failures[0]
        elif calls:
            decisive = calls[-1]
        else:
            decisive = self.reports[0]
        can_go_on = not failures or self.is_healthy()
        seconds = sum(report.duration for report in self.reports)
        self.tell("finished", test=nodeid, seconds=seconds, **describe(decisive))
        if not can_go_on:
            self.tell("ended")
            os._exit(0)

    def is_healthy(self) -> bool:
        """Return whether more tests can run here. After some errors of a GPU, every later call fails too."""
        if not self.health_check:
            return True
        try:
            import_module(self.module)
            package = self.module.partition(".")[0]
            exec(self.health_check, {package: sys.modules[package]})
        except Exception:
            return False
        return True


def describe(report: pytest.TestReport | pytest.CollectReport) -> dict[str, str]:
    """Return a report's outcome, with its reason and, for a failure, the traceback and the output."""
    if report.passed:
        return {"outcome": "passed"}
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "The test expects to fail."
        return {"outcome": "skipped", "reason": reason.removeprefix("Skipped: ")}
    exception = getattr(report.longrepr, "reprcrash", None)
    reason = exception.message if exception else report.longreprtext.rpartition("\n")[2].removeprefix("E ")
    details = [report.longreprtext, *(f"{title}:\n{text}" for title, text in report.sections)]
    return {"outcome": "failed", "reason": reason.strip(), "details": "\n".join(details)}


def prepare_windows_for_crashes() -> None:
    """Keep a crash from opening a dialogue, and make the programs that tests start end with this process."""
    if sys.platform == "win32":
        kernel32 = ctypes.WinDLL("kernel32")
        kernel32.SetErrorMode(_NO_ERROR_BOXES)
        kernel32.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
        this_process = ctypes.c_void_p(-1)
        limits = struct.pack("16xI124x", _KILL_ON_CLOSE)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        kernel32.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits))
        kernel32.AssignProcessToJobObject(job, this_process)


def main(folder: str, file: str, time_limit: str, module: str, health_check: str) -> None:
    del sys.path[0]  # This is rockwheel's folder, whose modules could hide the tests' own.
    sys.argv[:] = [file]  # PyTorch's tests parse the command line.
    output = os.open(Path(folder, "output.log"), os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.enable(output)
    prepare_windows_for_crashes()
    reporter = Reporter(Path(folder), float(time_limit), module, health_check)
    # pytest's faulthandler would cancel our timer, and its capture of files would swallow a crash's last words.
    flags = ["--rootdir=.", "--continue-on-collection-errors", "-pno:faulthandler", "--capture=sys"]
    pytest.main([file, *flags], [reporter])
    sys.stdout.flush()
    reporter.tell("ended")


if __name__ == "__main__":
    main(*sys.argv[1:])
