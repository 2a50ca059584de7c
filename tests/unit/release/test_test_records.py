"""Tests how test records add up, and what `split` and `promote` make of them."""

import zipfile
from datetime import datetime, timedelta, timezone

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.release.derive import promote, split
from rockwheel.release.test_records import (
    Card,
    Counts,
    RunRecord,
    SuiteSummary,
    read_records,
    records_folder,
    write_records,
)
from rockwheel.release.test_verdicts import untested_targets, verdicts
from rockwheel.system.files import sha256
from support.runs import rockwheel
from support.split_sets import fat_torch

CARDS = {"xt": Card("gfx1201", "RX 9070 XT"), "gre": Card("gfx1201", "RX 9070 GRE"), "?": Card("gfx1201")}


def record(wheels, card, status="passed", shard=None, minute=0):
    return RunRecord(
        format=1,
        wheels=wheels,
        finished=datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(minutes=minute),
        status=status,
        card=card,
        suite=SuiteSummary(shard=shard, counts=Counts(passed=10)) if shard else None,
    )


def history(runs):
    """Return a record for each run, which is spelt as its card, its status and perhaps its shard."""
    words = [run.split() for run in runs.split(",")]
    return [
        record({"a.whl": ""}, CARDS.get(card), *rest, minute=at) for at, (card, *rest) in enumerate(words)
    ]


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ("xt passed", None),
        ("cpu passed 1/1", "no test is recorded"),
        ("xt passed, xt failed", "its tests failed"),
        ("? failed, xt passed", None),
        ("gre failed, xt passed", "its tests failed"),
        ("xt failed 1/1, xt passed", "its tests failed"),
        ("xt failed 1/1, xt passed 1/2", "its tests failed"),
        ("xt failed 1/1, xt passed 1/2, xt passed 2/2", None),
        ("xt failed 1/2, xt passed 2/2", "its tests failed"),
        ("xt failed 1/2, xt passed 2/2, xt passed 1/2", None),
        ("xt passed 1/2, xt passed 1/2, xt passed 2/3", "only a part of the suite has run"),
        ("xt incomplete 1/1", "only a part of the suite has run"),
        ("xt passed 1/2, gre passed 2/2", None),
        ("xt passed 1/1, xt passed 1/4", None),
    ],
)
def test_a_failure_stands_until_the_same_tests_have_run_again(runs, reason):
    assert untested_targets(["gfx1201:xnack-"], history(runs)[::-1]).get("gfx1201") == reason


def test_a_verdict_counts_each_test_once():
    runs = history("cpu passed, xt failed 1/2, xt passed 2/2, xt passed 1/2, xt passed 1/3")
    assert [(verdict.card, verdict.status, verdict.counts) for verdict in verdicts(runs)] == [
        (None, "passed", None),
        (CARDS["xt"], "passed", Counts(passed=20)),
    ]


def hashes(*wheels):
    return {wheel.name: sha256(wheel) for wheel in wheels}


@pytest.fixture
def candidate(host, tmp_path):
    """Split a wheel that has passed on both its targets, and return the new wheels, the host wheel last."""
    fat = fat_torch(tmp_path)
    write_records(fat, [record(hashes(fat), Card(target)) for target in ("gfx1100", "gfx1201")])
    assert split(host, [fat], tmp_path / "rc", ()).ok
    return sorted((tmp_path / "rc").glob("*.whl"))


def pass_on(candidate, target):
    device_wheels = [wheel for wheel in candidate if target in wheel.name]
    write_records(candidate[-1], [record(hashes(candidate[-1], *device_wheels), Card(target), minute=1)])


def test_promote_names_untested_targets_and_can_refuse_them(candidate, tmp_path):
    command = ["promote", tmp_path / "rc", "--output-dir", tmp_path / "final"]
    pass_on(candidate, "gfx1201")
    refusal = rockwheel(*command, "--require", "gpu", code=3)
    assert refusal.json["untested"] == [
        {"wheel": candidate[-1].name, "target": "gfx1100", "reason": "it was tested only before the split"}
    ]
    assert not list((tmp_path / "final").glob("torch*"))
    # The setting is a build's, which a settings file may hold for every command.
    told = rockwheel(*command, as_json=False, env={"ROCKWHEEL_REQUIRE": "import,gpu"}).stdout
    assert "No GPU has tested gfx1100" in told
    assert "No GPU has tested gfx1201" not in told


def test_a_release_inherits_its_candidates_records(host, candidate, tmp_path):
    pass_on(candidate, "gfx1100")
    pass_on(candidate, "gfx1201")
    for _ in range(2):
        assert promote(host, candidate, tmp_path / "final", (), require_gpu=True).ok
    final = sorted((tmp_path / "final").glob("*.whl"))
    records = read_records(final[-1], hashes(*final)).records
    assert [run.before_split for run in records] == [True, True, False, False]
    assert records[-1].inherited_from[candidate[-1].name] == sha256(candidate[-1])
    assert untested_targets(["gfx1100", "gfx1201"], records) == {}


def test_a_record_does_not_vouch_for_another_device_wheel(host, candidate, tmp_path):
    pass_on(candidate, "gfx1100")
    pass_on(candidate, "gfx1201")
    with zipfile.ZipFile(candidate[0], "a") as archive:
        archive.comment = b"another build"
    report = promote(host, candidate, tmp_path / "final", (), require_gpu=True)
    assert [entry.target for entry in report.details["untested"]] == ["gfx1100"]


@pytest.mark.parametrize("content", ["{", '{"format": 2}'])
def test_an_unreadable_record_stops_only_a_promotion_that_depends_on_it(host, candidate, tmp_path, content):
    (records_folder(candidate[-1]) / "other.json").write_text(content)
    with pytest.raises(UsageError, match=r"other\.json"):
        promote(host, candidate, tmp_path / "final", (), require_gpu=True)
    assert promote(host, candidate, tmp_path / "final", ()).ok
