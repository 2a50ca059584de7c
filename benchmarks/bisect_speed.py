"""Measures how long `rockwheel bisect` takes to find a compile error among 64 commits of real PyTorch.

Usage: python benchmarks/bisect_speed.py WORKSPACE [--build-minutes M] [--keep FOLDER]

WORKSPACE comes from `python -m real_build`. Its tree is copied into a scratch repository, and gets commits that
edit Python, C++, kernels, headers, CMake files and the operator table. The search starts with an empty work folder,
and is not told which file fails. It is compared with a whole build of the good commit, or else with the M minutes
of CPU time that --build-minutes gives for an earlier one.
"""

import argparse
import json
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measure import ROCKWHEEL, machine
from real_tree import children_cpu_seconds

COMMITS = 64
CULPRIT = 41
BROKEN_FILE = "aten/src/ATen/native/cuda/Blas.cpp"
# Each kind of commit has its count, the files that it chooses from, and the line that it adds to two of them.
KINDS = (
    (24, "torch/nn/modules/*.py", "_CHANGE_{} = True"),
    (8, "test/test_*.py", "_CHANGE_{} = True"),
    (9, "aten/src/ATen/native/*.cpp", "namespace {{ [[maybe_unused]] int change_{} = 1; }}"),
    (6, "torch/csrc/jit/passes/*.cpp", "namespace {{ [[maybe_unused]] int change_{} = 1; }}"),
    (6, "aten/src/ATen/native/cuda/*Kernel.cu", "namespace {{ [[maybe_unused]] int change_{} = 1; }}"),
    (4, "aten/src/ATen/native/*.h", "#define CHANGE_{} 1"),
    (2, "c10/core/TensorImpl.h", "#define CHANGE_{} 1"),
    (3, "caffe2/CMakeLists.txt", "set(CHANGE_{} ON)"),
    (1, "aten/src/ATen/native/native_functions.yaml", "\n- func: _change_{}(Tensor self) -> Tensor"),
)


def git(repository: Path, *arguments: str) -> str:
    command = [
        "git",
        "-c",
        "user.name=Benchmark",
        "-c",
        "user.email=benchmark@invalid",
        "-c",
        "gc.auto=0",
        *arguments,
    ]
    return subprocess.check_output(command, cwd=repository, text=True).strip()


def edits(tree: Path) -> Iterator[tuple[list[Path], str]]:
    """Yield each commit's files and the line that they get, the same in every run."""
    chance = random.Random(0)
    kinds = [(pattern, line) for count, pattern, line in KINDS for _ in range(count)]
    chance.shuffle(kinds)
    kinds.insert(CULPRIT - 1, (BROKEN_FILE, "int change_{} = at::cuda::only_for_nvidia();"))
    assert len(kinds) == COMMITS
    for number, (pattern, line) in enumerate(kinds, 1):
        files = sorted(tree.glob(pattern))
        yield chance.sample(files, min(len(files), 2)), line.format(number)


def make_repository(source: Path, repository: Path) -> list[str]:
    """Copy the tree, commit it and then each edit, and return all the commits."""
    shutil.copytree(source, repository)
    git(repository, "init", "--quiet")
    git(repository, "add", "--all", "--force")
    git(repository, "commit", "--quiet", "--message=Add the tree")
    for files, line in edits(repository):
        for file in files:
            with file.open("a", encoding="utf-8") as stream:
                stream.write(f"\n{line}\n")
        git(repository, "commit", "--quiet", f"--message=Change {files[0].name}", "--", *map(str, files))
    return git(repository, "rev-list", "--reverse", "HEAD").split()


def timed(workspace: Path, *words: str | Path) -> tuple[float, str]:
    """Run a rockwheel command that must succeed, and return its minutes of CPU time and its JSON."""
    started, cpu_before = time.perf_counter(), children_cpu_seconds()
    command = [*ROCKWHEEL, *words, "--arch", "gfx1201", "--json"]
    result = subprocess.run(command, cwd=workspace, stdout=subprocess.PIPE, text=True)
    minutes = (children_cpu_seconds() - cpu_before) / 60
    print(f"{words[0]}: {(time.perf_counter() - started) / 60:.1f} min, {minutes:.1f} min of CPU", flush=True)
    if result.returncode:
        raise SystemExit(result.stdout)
    return minutes, result.stdout


def compare(workspace: Path, folder: Path, build_minutes: float | None) -> None:
    """Make the repository in `folder`, search it, and print the search's share of a whole build."""
    repository = folder / "pytorch"
    commits = make_repository(workspace / "pytorch", repository)
    print(machine(), flush=True)
    flags = (
        "--good",
        commits[0],
        "--bad",
        commits[-1],
        "--pytorch-dir",
        repository,
        "--work-dir",
        folder / "w",
    )
    minutes, report = timed(workspace, "bisect", *flags)
    answer = json.loads(report)["bisect"]
    if answer["first_bad"] != commits[CULPRIT]:
        raise SystemExit(f"The search has blamed {answer['first_bad']}, and not {commits[CULPRIT]}.")
    for trial in answer["trials"]:
        print(f"  commit {commits.index(trial['commit']):2}: {trial['verdict']:4} {trial['seconds']:6.0f} s")

    baseline = "in an earlier run"
    if build_minutes is None:
        git(repository, "checkout", "--quiet", commits[0])
        places = ("--pytorch-dir", repository, "--work-dir", folder / "whole", "--output-dir", folder / "out")
        build_minutes, baseline = timed(workspace, "build", *places)[0], "in this run"
    print(
        f"The search takes {minutes / build_minutes:.1%} of the CPU time that a whole build took {baseline}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--build-minutes", type=float, metavar="M")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare(arguments.workspace, (arguments.keep or Path(scratch)).resolve(), arguments.build_minutes)


if __name__ == "__main__":
    main()
