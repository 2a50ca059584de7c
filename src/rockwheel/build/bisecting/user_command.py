"""Runs the command of `bisect --run`, with a commit's wheel installed in a clean environment."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rockwheel.build.bisecting.symptoms import RUN, Symptom
from rockwheel.build.planning.job import Job
from rockwheel.core.errors import UsageError
from rockwheel.release.clean_install import add_test_requirements, needs_for_targets
from rockwheel.release.import_check import CleanEnvironment, clean_environment
from rockwheel.system.host import Host
from rockwheel.system.process import Completed
from rockwheel.system.snapshot import content_digest

_CANNOT_TELL = 125  # `git bisect run` skips a commit for this exit code too.
_CANNOT_START = (126, 127, 9009)  # sh gives the first two, and cmd the last.
_WORD = re.compile(r""""[^"]*"|'[^']*'|[^\s"';&|<>]+""")
_SCRIPT_SUFFIXES = (".py", ".bat", ".cmd", ".ps1", ".sh")
_EXCEPTION = re.compile(r"^([A-Za-z_][\w.]*(?:Error|Exception))\b", re.MULTILINE)
# With these, `python` would find another torch than the wheel's.
_HIDDEN_VARIABLES = ("PYTHONPATH", "PYTHONHOME")
# cmd must get the line as it is, and a runner would escape its quotes. A crash's code does not fit a signed int.
_CALL_SHELL = (
    "import ctypes, subprocess, sys; sys.exit(ctypes.c_int(subprocess.call(sys.argv[1], shell=True)).value)"
)


@dataclass(frozen=True)
class UserCommand:
    """Holds a line for the shell, whose exit code says whether a wheel works."""

    line: str
    requirements: tuple[str, ...]
    """These packages are installed beside the wheel."""
    log: Path

    def __post_init__(self) -> None:
        if not self.line.strip():
            raise UsageError("--run has no command.", 'Give one, as in --run "python check.py".')
        for text in self.requirements:
            try:
                Requirement(text)
            except InvalidRequirement as error:
                raise UsageError(
                    f"--run-needs {text} is not a requirement.", "Name one package, as in --run-needs pytest."
                ) from error

    def identity(self) -> list[object]:
        """Return all that decides what the command does, as far as its line shows it."""
        words = [word.strip("\"'") for word in _WORD.findall(self.line)]
        scripts = [content_digest(Path(word)) for word in words if word.lower().endswith(_SCRIPT_SUFFIXES)]
        return [self.line, self.requirements, Path.cwd(), scripts]

    def try_on(self, host: Host, job: Job, wheels: Sequence[Path]) -> list[Symptom]:
        """Install a job's wheels, run the command in the current folder, and return its failure if it fails."""
        wheel, *device_wheels = wheels
        checks, python = job.checks, job.toolchain.python
        siblings = (*device_wheels, *checks.siblings)
        with clean_environment(
            host,
            wheel,
            python=python,
            folder=job.layout.work / "clean",
            index=checks.index,
            targets=checks.targets,
            siblings=siblings,
            sdk=job.toolchain.sdk,
        ) as environment:
            for finding in environment.unmet_requirements:
                host.progress.warn(finding.message)
            if self.requirements:
                needs = needs_for_targets(wheel, python, siblings, checks.targets)
                add_test_requirements(host, environment.venv, python, needs, self.requirements, checks.index)
            host.progress.update("running the command")
            result = run_in_shell(host, self.line, _variables(environment))
        self.log.write_text(result.output, encoding="utf-8")
        return [self._symptom(job.project.recipe.name, result)] if result.code else []

    def _symptom(self, project: str, result: Completed) -> Symptom:
        """Describe a failed run by its exit code and the type of its last exception, which vary less than its words."""
        last_line = result.complaint.splitlines()[-1]
        exceptions = _EXCEPTION.findall(result.complaint)
        signature = " ".join([str(result.code), *exceptions[-1:]])
        return Symptom(project, RUN, f"The command exits with {result.code}: {last_line}", signature)

    def refuse_as_sought(self, symptom: Symptom) -> None:
        """Raise UsageError unless this, the bad commit's first symptom, is a failure of the command itself."""
        if symptom.step != RUN:
            raise UsageError(
                f"The bad commit fails before the command can run: {symptom.summary}",
                "Drop --run to find the commit behind that failure. If it is a finding, --allow lets it pass.",
            )
        if int(symptom.signature.split()[0]) in (_CANNOT_TELL, *_CANNOT_START):
            raise UsageError(
                f"The command of --run gives no verdict on the bad commit. {symptom.summary}",
                f"Correct the command; its output is in {self.log}. Compiled work is kept.",
            )


def run_in_shell(host: Host, line: str, variables: dict[str, str]) -> Completed:
    """Run a line with the system's shell, in the user's environment with these variables added."""
    environment = host.with_variables(variables).environment
    environment = {
        name: value for name, value in environment.items() if name.upper() not in _HIDDEN_VARIABLES
    }
    return host.runner.capture([sys.executable, "-I", "-c", _CALL_SHELL, line], env=environment)


def _variables(environment: CleanEnvironment) -> dict[str, str]:
    """Return the variables with which `python` means that of the environment."""
    host, launcher, venv = environment.host, environment.launcher, environment.venv
    if launcher.prefix:  # This system's shell cannot start a Windows program by itself.
        settings = [f"{name}={value}" for name, value in launcher.environment.items() if name != "PATH"]
        words = ["env", *settings, *map(str, launcher.prefix), str(venv.python)]
        script = venv.scripts / "python"
        script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n', encoding="utf-8")
        script.chmod(0o755)
    return {
        "PATH": f"{venv.scripts}{os.pathsep}{host.variable('PATH')}",
        "VIRTUAL_ENV": str(venv.folder),
        "PYTHONDONTWRITEBYTECODE": "1",  # The command may import tests from the user's checkout.
    }
