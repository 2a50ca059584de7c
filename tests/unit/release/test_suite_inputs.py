"""Tests what `test --suite` reads and writes: the tree, the lists of known failures, and JUnit."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.version import Version

from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.data import bundled
from rockwheel.release.suite.junit import write_junit
from rockwheel.release.suite.known_failures import KnownFailures
from rockwheel.release.suite.results import Result
from rockwheel.release.suite.run import plan_suites
from rockwheel.release.suite.tree import copy_tests
from support.wheels import write_tree

TEST = "test/test_nn.py::TestNN::test_to[a.b]"
WHEEL = Path("torch-2.14.0a0+rocm7-cp312-cp312-win_amd64.whl")


def known(tmp_path, *entries):
    tables = "".join(f'[[failure]]\nreason = "Because."\n{entry}\n' for entry in entries)
    write_tree(tmp_path, {"known.toml": f"format = 1\n{tables}"})
    return KnownFailures.read([tmp_path / "known.toml"])


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        (TEST, True),
        ("test/test_nn.py", True),
        ("test\\test_nn.py::TestNN", True),
        ("*::test_to", True),
        ("*::test_t", False),
        ("*::test_to[a?b]", False),
        ("test/test_n", False),
    ],
)
def test_a_pattern_names_whole_parts_of_a_tests_name(tmp_path, pattern, matches):
    judged = known(tmp_path, f"tests = ['{pattern}']").judge(Result(TEST, "crashed"))
    assert judged.outcome == ("known_failures" if matches else "crashed")


@pytest.mark.parametrize(
    ("condition", "target", "applies"),
    [
        ('versions = "2.14"', None, True),
        ('versions = ">=2.14"', None, True),
        ('versions = "2.1"', None, False),
        ('python = "3.12"', None, True),
        ('python = ">=3.14"', None, False),
        ('targets = ["gfx120X-all"]', "gfx1201", True),
        ('targets = ["RX 9070 XT"]', "gfx1100", False),
        ('targets = ["gfx1201"]', None, False),
        ('targets = ["cpu"]', None, True),
    ],
)
def test_an_entry_applies_by_version_python_and_target(tmp_path, condition, target, applies):
    listed = known(tmp_path, f"tests = ['*']\n{condition}")
    judged = listed.applying_to(Version("2.14.0a0+rocm7"), "3.12", target).judge(Result(TEST, "passed"))
    assert judged.outcome == ("now_passing" if applies else "passed")


def test_a_later_entry_overrules_an_earlier_one(tmp_path):
    listed = known(tmp_path, "tests = ['*']\nrun = false", "tests = ['*::test_to']\nflaky = true")
    assert listed.left_out("a.py::test_other").outcome == "skipped"
    assert listed.left_out(TEST) is None
    assert listed.judge(Result(TEST, "passed")).outcome == "passed"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [("versions = 2.10", "in quotes"), ("versions = 'new'", "a range"), ("targets = ['gfx49']", "gfx49")],
)
def test_a_faulty_entry_is_explained(tmp_path, entry, cause):
    with pytest.raises(UsageError, match=cause):
        known(tmp_path, f"tests = ['*']\n{entry}")


def test_the_sample_has_torchs_suite_for_its_own_series_alone(host):
    torch, older = load_recipes()["torch"], Path(WHEEL.name.replace("2.14", "2.13"))
    suites = plan_suites(host, Settings(), bundled("sample"), {WHEEL: torch, older: torch})
    assert list(suites) == [WHEEL]
    assert suites[WHEEL].known_failures.left_out("test/test_cuda.py::TestCuda::test_graph_error")
    with pytest.raises(UsageError, match="another series"):
        plan_suites(host, Settings(), bundled("sample"), {older: torch})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"suite_files": ("test/test_absent.py",)}, "has no file test/test_absent.py"),
        ({"suite_files": ()}, "lists no tests"),
        ({"suite_support": ("t*",)}, "in the wheel's place"),
        ({"suite_environment": {"A": "{other}"}}, "not known"),
    ],
)
def test_a_suite_that_cannot_run_is_refused_at_once(host, changes, cause):
    recipe = load_recipes()["torch"].model_copy(update=changes)
    with pytest.raises(UsageError, match=cause):
        plan_suites(host, Settings(), bundled("sample"), {WHEEL: recipe})


def test_only_the_tests_are_copied(tmp_path):
    wanted = ["pytest.ini", "test/expect/a.expect", "test/test_nn.py"]
    others = ["torch/__init__.py", "test/__pycache__/a.pyc", "test/work/old.log"]
    write_tree(tmp_path, dict.fromkeys(wanted + others, ""))
    copy = tmp_path / "test/work/copy"
    copy_tests(tmp_path, load_recipes()["torch"], ["test/test_nn.py"], copy, tmp_path / "test/work")
    assert sorted(file.relative_to(copy).as_posix() for file in copy.rglob("*.*")) == wanted


def test_junit_holds_any_text_and_counts_each_outcome(tmp_path):
    results = [
        Result("test/test_a.py::TestA::test_b[x::<y>]", "failed", "\x1b[31m&\nmore", "\0 \udc80 é"),
        Result("test/test_b.py", "crashed"),
        Result("test/test_a.py::test_known", "known_failures"),
        Result("test/test_a.py::test_mended", "now_passing", "listed"),
    ]
    write_junit(tmp_path / "new/junit.xml", {"one": results})
    root = ElementTree.parse(tmp_path / "new/junit.xml").getroot()
    assert root.attrib == {"tests": "4", "failures": "1", "errors": "1", "skipped": "1"}
    case = root.find("testsuite/testcase")
    assert (case.get("classname"), case.get("name")) == ("test.test_a.TestA", "test_b[x::<y>]")
    assert (case[0].get("message"), case[0].text) == (r"\x1b[31m&", r"\x00 \udc80 é")
    assert "listed" in root.findtext(".//system-out")
