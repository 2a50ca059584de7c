"""Measures the share of a build's processor time that goes into its build record, on a copy of the sample.

    python benchmarks/record_cost.py [FOLDER]

The share is an upper bound. It includes `git status` and the compiler's banner, which the report needs too.
"""

import contextlib
import io
import resource
import sys
import tempfile
from pathlib import Path

from rockwheel.build.steps import pack, patch, stage
from rockwheel.cli.main import run_command
from rockwheel.formats.wheels.build_record import BuildRecord

ROUNDS = 3
RECORDING_FUNCTIONS = (
    (patch, "planned_record"),
    (patch, "note_tree"),
    (stage, "note_tools"),
    (pack, "complete_record"),
    (BuildRecord, "parse"),
)
recording_seconds = []


def processor_seconds():
    usages = (resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(function):
    def call(*arguments):
        started = processor_seconds()
        result = function(*arguments)
        recording_seconds.append(processor_seconds() - started)
        return result

    return call


def run(*words):
    """Run a command in this process, and return its processor time and the record's part of that."""
    recording_seconds.clear()
    started = processor_seconds()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        code = run_command([str(word) for word in words])
    if code:
        sys.exit(errors.getvalue())
    return processor_seconds() - started, sum(recording_seconds)


def main(folder):
    for owner, name in RECORDING_FUNCTIONS:
        setattr(owner, name, timed(getattr(owner, name)))
    tree = folder / "t"
    if not tree.exists():
        run("sample", tree)
    build = ["build", "--sample", tree, "--arch", "gfx1201", "--no-import-check"]
    build += ["--work-dir", folder / "rockwheel-work", "--output-dir", folder / "out"]
    run(*build)
    source = tree / "aten/src/ATen/native/ReduceOps.cpp"
    for number in range(ROUNDS):
        with source.open("a") as file:
            file.write(f"// Edit {number}\n")
        for title in ("a C++ edit", "no change"):
            total, recording = run(*build)
            print(f"{title:12}{1000 * recording:4.0f} ms of {1000 * total:5.0f} ms: {recording / total:.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
