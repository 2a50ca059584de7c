"""Tests how a suite's files are run and watched, with real pytest in this Python."""

import sys
import time
from dataclasses import replace

import pytest

from rockwheel.core.shards import Shard
from rockwheel.release.suite.known_failures import KnownFailures
from rockwheel.release.suite.run import is_in_shard, run_files
from rockwheel.release.suite.session import Pytest
from support.wheels import write_tree

TROUBLE = """
import os, unittest, pytest, card

def test_passes(): print("noise")
def test_crashes(): os.write(2, b"last words"); os._exit(0)
def test_fails(): raise ValueError("wrong answer")
def test_breaks_the_card(): card.broken = True; raise RuntimeError
def test_needs_the_card(): assert not card.broken
@pytest.mark.skip(reason="too old")
def test_skips(): pass
def test_must_not_run(): raise SystemExit
def test_known(): assert False
def test_mended(): pass

class TestParts(unittest.TestCase):
    def test_second_part_fails(self):
        for number in (0, 1, 0):
            with self.subTest(number):
                self.assertEqual(number, 0)
"""
KNOWN = """
format = 1
failure = [
    { tests = ["*::test_known", "*::test_mended"], reason = "Old." },
    { tests = ["*::test_must_not_run", "test_lethal.py"], reason = "It hangs the driver.", run = false },
]
"""


@pytest.fixture
def run(host, tmp_path):
    def run(files, shard=(1, 1), **changes):
        support = {
            "pytest.ini": "[pytest]\naddopts = --tb=native",
            "card.py": "broken = False",
            "known.toml": KNOWN,
        }
        write_tree(tmp_path, support | files)
        environment = {**host.environment, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        health_check = "assert not card.broken"
        setup = Pytest(
            host.runner, [sys.executable], environment, tmp_path, tmp_path, "card", health_check, 60
        )
        known = KnownFailures.read([tmp_path / "known.toml"])
        names = [name for name in files if name.startswith("test_")]
        results = list(run_files(host, replace(setup, **changes), names, Shard(*shard), known))
        by_name = {result.test.rpartition("::")[2]: result for result in results}
        assert len(by_name) == len(results)
        return by_name

    return run


def outcomes(results):
    return {name: result.outcome for name, result in results.items()}


def test_a_crash_and_a_broken_card_each_lose_one_test(run):
    results = run({"test_trouble.py": TROUBLE})
    assert outcomes(results) == {
        "test_passes": "passed",
        "test_crashes": "crashed",
        "test_fails": "failed",
        "test_breaks_the_card": "failed",
        "test_needs_the_card": "passed",
        "test_skips": "skipped",
        "test_must_not_run": "skipped",
        "test_known": "known_failures",
        "test_mended": "now_passing",
        "test_second_part_fails": "failed",
    }
    assert results["test_crashes"].details == "last words"
    assert results["test_fails"].headline == "ValueError: wrong answer"
    assert results["test_skips"].reason == "too old"


def test_a_hang_loses_one_test_and_shows_its_stack(run):
    tests = "import time\ndef test_hangs(): time.sleep(600)\ndef test_next(): pass"
    results = run({"test_a.py": tests}, time_limit=3)
    assert outcomes(results) == {"test_hangs": "timed_out", "test_next": "passed"}
    assert "in test_hangs" in results["test_hangs"].details


def test_a_file_that_cannot_be_imported_fails_in_any_shard_and_stops_no_other(run):
    files = {"test_a.py": "import absent", "test_b.py": "import os; os._exit(3)", "test_lethal.py": "1 / 0"}
    results = run(files, shard=(1000, 1000))
    assert outcomes(results) == {"test_a.py": "failed", "test_b.py": "crashed"}
    assert "No module named 'absent'" in results["test_a.py"].headline


def test_a_pytest_that_runs_nothing_is_not_started_for_ever(run):
    files = {"conftest.py": "def pytest_runtestloop(): return True", "test_a.py": "def test_one(): pass"}
    assert outcomes(run(files)) == {"test_a.py": "crashed", "test_one": "not_run"}


def test_a_suite_without_tests_does_not_pass(run):
    assert outcomes(run({"test_a.py": ""})) == {"test_a.py": "not_run"}


def test_the_total_time_limit_ends_a_running_test_and_names_what_is_left(run, monkeypatch, tmp_path):
    """The clock passes the deadline once the second test has begun."""
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 9000 * (tmp_path / "begun").exists())
    slow = "import time\ndef test_1(): pass\ndef test_2(): open('begun', 'w'); time.sleep(600)\ndef test_3(): pass"
    results = run({"test_a.py": slow, "test_b.py": ""}, deadline=clock() + 5000)
    assert [name for name, outcome in outcomes(results).items() if outcome == "not_run"][-3:] == [
        "test_2",
        "test_3",
        "test_b.py",
    ]


def test_shards_share_out_every_test_once_and_evenly():
    tests = [f"test/test_nn.py::TestNN::test_{number}" for number in range(3000)]
    shares = [[test for test in tests if is_in_shard(test, Shard(number, 3))] for number in (1, 2, 3)]
    assert sorted(test for share in shares for test in share) == sorted(tests)
    assert all(900 < len(share) < 1100 for share in shares)
