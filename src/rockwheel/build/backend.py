"""Drives the build backend through configure, compile and install, and keeps its log."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from rockwheel.build import backend_driver
from rockwheel.build.diagnosis import explain_failure
from rockwheel.build.job import Job
from rockwheel.core.secrets import mask, secret_values
from rockwheel.pytorch.hipify import hipify_copies
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.process import decode

_NINJA_PROGRESS = re.compile(r"\[(\d+)/(\d+)\] ")
_PHASES = ("configured", "compiled", "listed", "finished")


def driver_command(job: Job, python: Path) -> list[str]:
    return [str(python), "-u", backend_driver.__file__, str(job.work / "request.json")]


class RunningBackend:
    def __init__(self, job: Job, host: Host, process: "subprocess.Popen[bytes]", log: IO[str]) -> None:
        self._job, self._host, self._process, self._log = job, host, process, log
        self._secrets = secret_values(job.environment.whole)
        self._reached: str | None = None
        self.wheel_dir = job.work / "tmp" / "dist"
        self.listing = job.work / "tmp" / "listing.json"

    def run_until(self, phase: str) -> None:
        """Go on until the backend is at or past `phase`. A backend may skip any phase but the last."""
        assert self._process.stdout
        while not self._reached or _PHASES.index(self._reached) < _PHASES.index(phase):
            self.release()
            self._reached = self._follow(self._process.stdout)

    def release(self) -> None:
        """Let a paused backend go on, without waiting for it."""
        assert self._process.stdin
        if self._reached not in (None, "finished"):
            self._reached = None
            with suppress(OSError):  # if it has died, its output and exit code say more
                self._process.stdin.write(b"go\n")
                self._process.stdin.flush()

    def _follow(self, output: IO[bytes]) -> str:
        for raw in output:
            line = mask(decode(raw).rstrip(), self._secrets)
            if line.startswith(backend_driver.MARKER):
                return line.removeprefix(backend_driver.MARKER)
            self._log.write(line + "\n")
            if counts := _NINJA_PROGRESS.match(line):
                self._host.progress.update(line, int(counts[1]), int(counts[2]))
            elif line:
                self._host.progress.update(line)
        if code := self._process.wait():
            self._log.flush()
            raise explain_failure(self._job.log, code, hipify_copies(self._job.source))
        return "finished"


@contextmanager
def start_backend(job: Job, host: Host, python: Path) -> Iterator[RunningBackend]:
    scratch = job.work / "tmp"
    remove(scratch)
    (scratch / "dist").mkdir(parents=True)
    request = {
        "backend": job.backend.name,
        "backend-path": job.backend.path,
        "config-settings": job.config_settings,
        "scratch": str(scratch),
        "wheel-dir": str(scratch / "dist"),
        "listing": str(scratch / "listing.json") if job.backend.has_install_rules else None,
    }
    (job.work / "request.json").write_text(json.dumps(request, indent=1), encoding="utf-8")
    env = job.environment.whole
    if not job.backend.has_install_rules:
        # setuptools packs whatever an earlier build left in its folders, so it gets new ones.
        (scratch / "setup.cfg").write_text(
            f"[build]\nbuild_base = {scratch / 'b'}\n".replace("%", "%%"), "utf-8"
        )
        env["DIST_EXTRA_CONFIG"] = str(scratch / "setup.cfg")
    remove(job.log)
    with (
        job.log.open("a", encoding="utf-8", buffering=1) as log,
        host.runner.start(driver_command(job, python), cwd=job.source, env=env, own_group=True) as process,
    ):
        yield (backend := RunningBackend(job, host, process, log))
        backend.run_until("finished")
    remove(scratch)
