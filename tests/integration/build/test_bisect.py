"""`bisect` finds the commit behind a compile error, a finding or a failing command, on the sample."""

import signal
import subprocess

import pytest

from rockwheel.formats.cmake.ninja import read_log
from support.runs import COMMAND, Sample, commit, environment, git, rockwheel, tree_bytes

SOURCE, MOVED = "aten/src/ATen/native/cuda/Fill.cu", "aten/src/ATen/native/cuda/Filling.cu"
FUNCTIONS = "aten/src/ATen/native/native_functions.yaml"


def arguments(sample, good, bad, *extra):
    return [
        "bisect",
        "--good",
        good,
        "--bad",
        bad,
        "--sample",
        sample.tree,
        "--work-dir",
        sample.work,
        "--arch",
        "gfx1201",
        *extra,
    ]


def verdicts(run):
    return {trial["commit"]: trial["verdict"] for trial in run.json["bisect"]["trials"]}


def test_a_compile_error_in_a_nightly_is_found_in_main_by_building_one_object(sample, tmp_path):
    upstream = sample.tree
    functions = (upstream / FUNCTIONS).read_text()
    kernel = (upstream / SOURCE).read_text() + "#include <ATen/ops/extra_native.h>\n"
    operator = "\n- func: extra(Tensor self) -> Tensor\n  dispatch:\n    CPU: extra_cpu\n"
    changes = {
        "Add an operator": {FUNCTIONS: functions + operator, SOURCE: kernel},
        "Add one module": {"torch/one.py": ""},
        # The generated header stays in the build folder, where it must not hide the error.
        "Remove the operator": {FUNCTIONS: functions},
        "Add a second module": {"torch/two.py": ""},
        "Break the kernel otherwise": {SOURCE: "#include <absent.h>\n" + kernel},
        "Mend that, and move the error's line": {SOURCE: "\n\n" + kernel},
        "Rename the kernel": {SOURCE: None, MOVED: kernel},
        "Add a third module": {"torch/three.py": ""},
        "Add a fourth module": {"torch/four.py": ""},
    }
    main = [commit(upstream, subject, files) for subject, files in changes.items()]
    culprit, otherwise = main[2], main[4]
    nights = []
    for day, rolled_up in enumerate((main[0], main[-1]), 1):
        subject = f"2026-07-0{day} nightly release ({rolled_up})"
        parent = ["-p", nights[-1]] if nights else []
        nights.append(git(upstream, "commit-tree", f"{rolled_up}^{{tree}}", *parent, "-m", subject))
    git(upstream, "branch", "nightly", nights[-1])
    git(tmp_path, "clone", "--depth=1", "--branch=nightly", upstream.as_uri(), "checkout")
    sample.tree = tmp_path / "checkout"
    before = tree_bytes(sample.tree), git(sample.tree, "rev-list", "--all")

    words = arguments(sample, nights[0], "nightly", "--release-type", "dev")
    with subprocess.Popen([*COMMAND, *words], env=environment(), stderr=subprocess.PIPE, text=True) as killed:
        assert any(line.startswith(f"{main[0][:12]} is good") for line in killed.stderr)
        killed.send_signal(signal.SIGKILL)
    run = rockwheel(*words)
    assert "Resuming" in run.stderr
    assert f"Trying {main[0][:12]}" not in run.stderr
    answer = run.json["bisect"]
    assert (answer["first_bad"], answer["subject"], answer["step"]) == (
        culprit,
        "Remove the operator",
        "compile",
    )
    assert "'ATen/ops/extra_native.h' file not found" in answer["message"]
    assert verdicts(run)[otherwise] == "skip"

    (cmake_folder,) = sample.work.glob("torch-*/build")
    objects = {
        entry.output.rpartition("/")[2] for entry in read_log(cmake_folder) if entry.output.endswith(".obj")
    }
    assert objects == {"Fill.hip.obj"}
    (last_log,) = sample.work.glob("torch-*/wheels/*/build.log")
    assert "compiler identification" not in last_log.read_text()  # CMake's cache has outlived the commit.
    assert (tree_bytes(sample.tree), git(sample.tree, "rev-list", "--all")) == before
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def shared_sample(tmp_path_factory):
    """Provide one sample for the searches that need whole wheels, so that it is compiled once."""
    return Sample.create(tmp_path_factory.mktemp("bisect"))


def test_a_command_judges_the_installed_wheel(shared_sample, windows_python, tmp_path):
    sample = shared_sample
    good = commit(sample.tree, "Answer", {"torch/answer.py": "value = 42\n"})
    culprit = commit(sample.tree, "Answer wrongly", {"torch/answer.py": "value = 41\n"})
    otherwise = commit(sample.tree, "Lose the answer", {"torch/answer.py": None})
    bad = commit(sample.tree, "Answer again", {"torch/answer.py": "value = 40\n"})
    (tmp_path / "my check.py").write_text("from torch.answer import value\nassert value == 42, value\n")
    run = rockwheel(*arguments(sample, good, bad, "--run", 'python "my check.py"'), cwd=tmp_path)
    assert run.json["bisect"]["first_bad"] == culprit
    assert run.json["bisect"]["message"] == "The command exits with 1: AssertionError: 40"
    assert verdicts(run) == {bad: "bad", good: "good", otherwise: "skip", culprit: "bad"}


def test_a_finding_is_sought_and_a_good_commit_that_has_it_is_refused(shared_sample):
    sample = shared_sample
    good = git(sample.tree, "rev-parse", "HEAD")
    culprit = commit(sample.tree, "Ship a damaged DLL", {"torch/utils/damaged.dll": "MZ"})
    bad = commit(sample.tree, "Later", {"torch/later.py": ""})
    text = rockwheel(*arguments(sample, good, bad, "--no-import-check"), as_json=False).stdout
    assert f"The first bad commit is {culprit}\n  Ship a damaged DLL" in text
    refused = rockwheel(*arguments(sample, culprit, bad, "--no-import-check"), code=2)
    assert "fails in the same way" in refused.message
    assert refused.json["bisect"]["first_bad"] is None


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (["--install", "env"], "does not apply to bisect"),
        (["--run", "x", "--until", "compile"], "no wheel for --run"),
        (["--run", " "], "has no command"),
        (["--run-needs", "pytest"], "none is given"),
        ([], "is not later than"),
    ],
)
def test_wrong_usage_is_refused_before_any_build(shared_sample, extra, cause):
    assert cause in rockwheel(*arguments(shared_sample, "HEAD", "HEAD", *extra), code=2).message


def test_a_conflict_needs_no_build_and_skipped_commits_may_hide_the_answer(sample):
    good = git(sample.tree, "rev-parse", "HEAD")
    pyproject = (sample.tree / "pyproject.toml").read_text()
    unreadable = commit(sample.tree, "Break pyproject.toml", {"pyproject.toml": "["})
    sample.edit("cmake/PostBuildSteps.cmake", "WIN32 AND BUILD_PYTHON", "UNKNOWN")
    bad = commit(sample.tree, "Mend it, and outdate a patch", {"pyproject.toml": pyproject})
    answer = rockwheel(*arguments(sample, good, bad), code=5).json["bisect"]
    assert (answer["first_bad"], answer["candidates"]) == (None, [unreadable, bad])
    assert "conflicts with cmake/PostBuildSteps.cmake" in answer["message"]
    assert not list(sample.work.glob("torch-*"))
