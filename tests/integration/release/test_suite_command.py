"""Tests `rockwheel test --suite` under Wine, on the sample and on a small wheel with a troublesome suite."""

import json
import shutil
from xml.etree import ElementTree

import psutil
import pytest

from support.runs import rockwheel, tree_bytes
from support.split_sets import fat_dll
from support.wheels import make_wheel, write_tree

RECIPE = """
format = 1
name = "demo"
module = "demo"
source = "."
smoke = [{ script = "gpu.py", gpu = true }]
suite-files = ["test/test_*.py"]
suite-support = ["pytest.ini"]
suite-requirements = ["six"]
suite-environment = { TOKEN = "hunter2hunter2" }
suite-gpu-environment = { DEVICE = "cuda" }
"""
GPU_TEST = """
import importlib.util
assert not importlib.util.find_spec("six"), "The suite's requirements must not help the smoke tests."
print("card: 1 gfx1201:xnack- AMD Radeon RX 9070 XT")
"""
TROUBLE = """
import faulthandler, os, subprocess, sys
import demo, six

def test_crashes(): faulthandler._sigsegv()
def test_hangs(): subprocess.run([sys.executable, "-c", "import time; time.sleep(600)", {marker!r}])
def test_tells(): raise ValueError(os.environ["TOKEN"])
def test_known(): assert False
def test_mended(): pass

def test_surroundings():
    open(__file__ + ".litter", "w").close()
    assert demo.is_built
    assert (os.environ["HIP_VISIBLE_DEVICES"], os.environ["DEVICE"]) == ("1", "cuda")
    assert "CALLERS" not in os.environ
"""
KNOWN = """
format = 1
failure = [
    { tests = ["*::test_known", "*::test_mended"], reason = "Old.", targets = ["gfx1201"], versions = "1.0" },
    { tests = ["*::test_tells"], reason = "Elsewhere.", targets = ["gfx1100"] },
]
"""


@pytest.fixture
def run(tmp_path, windows_python):
    files = {"demo/__init__.py": "is_built = True", "demo/kernels.dll": fat_dll("gfx1201")}
    make_wheel(tmp_path / "out", files, version="1.0+rocm7.14.0rc1")
    write_tree(tmp_path, {"demo.toml": RECIPE, "gpu.py": GPU_TEST, "known.toml": KNOWN})
    # pytest's own tracebacks take so long to make that a busy machine would reach the time limit.
    settings = "[pytest]\naddopts = --tb=native"
    write_tree(tmp_path / "tree", {"demo/__init__.py": "is_built = False", "pytest.ini": settings})

    def run(wheels, *arguments, **how):
        flags = ["--recipe", "demo.toml", "--suite", "tree", "--junit", "junit.xml"]
        return rockwheel("test", wheels, *flags, *arguments, cwd=tmp_path, env={"CALLERS": "1"}, **how)

    return run


def junit_cases(folder):
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    return {
        case.get("name"): [child.tag for child in case] for case in cases if case.get("classname") != "smoke"
    }


def test_a_troublesome_suite_is_run_to_its_end_and_leaves_nothing_behind(run, tmp_path):
    marker = f"child of {tmp_path.name}"
    write_tree(tmp_path / "tree", {"test/test_a.py": TROUBLE.format(marker=marker)})
    before = tree_bytes(tmp_path / "tree")
    done = run("out", "--known-failures", "known.toml", "--time-limit", "8", code=1)
    assert [(finding["code"], finding["subject"]) for finding in done.findings] == [
        ("test-failed", "test/test_a.py::test_crashes"),
        ("test-failed", "test/test_a.py::test_hangs"),
        ("test-failed", "test/test_a.py::test_tells"),
        ("known-failure-passed", "test/test_a.py::test_mended"),
    ]
    assert junit_cases(tmp_path) == {
        "test_crashes": ["error"],
        "test_hangs": ["error"],
        "test_tells": ["failure"],
        "test_known": ["skipped"],
        "test_mended": ["system-out"],
        "test_surroundings": [],
    }
    (stored,) = tmp_path.glob("out/*.tests/*.json")
    record = json.loads(stored.read_bytes())
    assert (record["status"], record["card"]) == (
        "failed",
        {"target": "gfx1201", "name": "AMD Radeon RX 9070 XT"},
    )
    (log,) = tmp_path.glob("rockwheel-work/test/*.gfx1201.1of1.log")
    assert "in test_hangs" in log.read_text()
    assert "hunter2" not in log.read_text() + (tmp_path / "junit.xml").read_text() + done.stdout + done.stderr
    assert tree_bytes(tmp_path / "tree") == before
    assert not [
        child for child in psutil.process_iter(["cmdline"]) if marker in (child.info["cmdline"] or ())
    ]


def test_the_shards_of_two_machines_add_up_to_a_release(run, tmp_path):
    tests = [f"test_{number}" for number in range(8)]
    write_tree(tmp_path / "tree", {"test/test_a.py": "".join(f"def {test}(): pass\n" for test in tests)})
    shutil.copytree(tmp_path / "out", tmp_path / "elsewhere")
    promote = ["promote", "out", "--output-dir", "final", "--require", "gpu"]
    run("out", "--shard", "1/2")
    first = list(junit_cases(tmp_path))
    assert "only a part of the suite" in rockwheel(*promote, cwd=tmp_path, code=3).message
    assert (
        "Suite on gfx1201 AMD Radeon RX 9070 XT, shard 2/2"
        in run("elsewhere", "--shard=2/2", as_json=False).stdout
    )
    assert sorted([*first, *junit_cases(tmp_path)]) == tests
    shutil.copytree(tmp_path / "elsewhere", tmp_path / "out", dirs_exist_ok=True)
    assert rockwheel(*promote, cwd=tmp_path).json["untested"] == []


def test_no_time_is_spent_on_the_cpu_when_a_gpu_is_required(run, tmp_path):
    write_tree(tmp_path, {"gpu.py": "raise SystemExit(77)", "tree/test/test_a.py": "def test_a(): pass"})
    (record,) = run("out", "--require", "gpu", code=3).json["tests"]
    assert (record["card"], record["suite"]) == (None, None)
    assert "Add --suite" in rockwheel("test", "out", "--shard", "1/2", cwd=tmp_path, code=2).message


def test_a_gpu_test_that_names_no_card_is_recorded_for_its_one_target(run, tmp_path):
    write_tree(tmp_path, {"gpu.py": ""})
    done = rockwheel("test", "out", "--recipe", "demo.toml", "--arch", "gfx1201", cwd=tmp_path)
    assert [record["card"] for record in done.json["tests"]] == [{"target": "gfx1201", "name": ""}]


def test_the_samples_suite_passes(sample, windows_python):
    sample.build()
    done = rockwheel("test", sample.out, "--sample", "--suite", sample.tree, cwd=sample.tree.parent)
    (record,) = done.json["tests"]
    assert {outcome: count for outcome, count in record["suite"]["counts"].items() if count} == {
        "passed": 12,
        "skipped": 1,
    }
