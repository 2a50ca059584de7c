"""pip and uv upgrade by PEP 440's order, so a later build must sort higher in it."""

from datetime import datetime

import pytest
from packaging.version import Version

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import Commit, age, build_number, compose_version, labelled_sdk, stamped_suffix

SDKS = [
    "7.9.0",
    "7.14.0.dev0+abc",
    "7.14.0a20260630",
    "7.14.0a20260701",
    "7.14.0rc2",
    "7.14.0rc10",
    "7.14.0",
    "7.14.1rc1",
    "7.14.1",
    "9.0.0+sample",
    "10.0.0rc1",
    "10.0.0",
    "11.0.0",
]
COMMITS = [Commit("f" * 40, 1_780_000_000), Commit("8" * 40, 1_780_000_001), Commit("0" * 40, 1_790_000_000)]


def version(sdk, **choices):
    return Version(compose_version("2.14.0", sdk, **choices))


def assert_rising(versions):
    assert sorted(set(versions)) == sorted(set(versions), key=age) == versions


@pytest.mark.parametrize(
    ("sdk", "choices", "label"),
    [
        ("7.14.0", {}, "rocm7.14.0.stable"),
        ("7.14.0rc1", {"build_number": 2}, "rocm7.14.0.rc.1.post2"),
        ("10.1.0a20261124", {}, "rocmv10.1.0.a.20261124"),
        ("7.14.0.dev0+abc", {"commit": COMMITS[0]}, "rocm7.14.0.0dev.0.20260528202640.gitffffffff.abc"),
        ("7.10.0a20251124", {"amd_labels": True}, "rocm7.10.0a20251124"),
        ("7.10.0.dev0+abc", {"amd_labels": True}, "devrocm7.10.0.dev0.abc"),
        ("7.10.0", {"amd_labels": True, "commit": COMMITS[0]}, "gitffffffff.rocm7.10.0"),
        ("7.10.0", {"suffix": "+mine"}, "mine"),
    ],
)
def test_spelling(sdk, choices, label):
    assert version(sdk, **choices).local == label


def test_a_later_sdk_wins_and_then_a_later_hotfix():
    assert_rising([version(sdk, build_number=number) for sdk in SDKS for number in (1, 2, 9, 10, 11, 100)])


@pytest.mark.parametrize("suffix", [None, "+mine"])
@pytest.mark.parametrize("sdk", ["7.14.0", "7.14.0.dev0+abc"])
def test_a_later_commit_wins_whatever_its_hash(sdk, suffix):
    assert_rising([version(sdk, suffix=suffix, commit=commit) for commit in COMMITS])


@pytest.mark.parametrize("commit", [None, COMMITS[0]])
def test_every_label_in_amds_spelling_is_upgraded_from(commit):
    for position, sdk in enumerate(SDKS):
        published = version(sdk, amd_labels=True, commit=commit)
        assert all(version(later, commit=commit) > published for later in SDKS[position:])


def test_amds_spelling_still_sorts_by_age():
    versions = [version(sdk, amd_labels=True, build_number=number) for sdk in SDKS for number in (1, 2)]
    assert sorted(set(versions), key=age) == versions


@pytest.mark.parametrize("commits", [[None] * 3, COMMITS[::-1]])
def test_a_later_night_wins_whatever_its_sdk_and_commit(commits):
    sdks = ("7.14.0a20260630", "10.0.0.dev0+abc", "7.14.0a20260630")
    nights = [
        version(sdk, suffix=stamped_suffix(sdk, datetime(2026, 7, day)), commit=commit)
        for day, sdk, commit in zip((1, 2, 10), sdks, commits, strict=True)
    ]
    assert_rising([version("7.15.0"), *nights])


@pytest.mark.parametrize("amd_labels", [False, True])
@pytest.mark.parametrize("commit", [None, COMMITS[1]])
def test_the_sdk_and_the_build_number_can_be_read_back(amd_labels, commit):
    for sdk in SDKS:
        for number in (1, 2, 12):
            built = version(sdk, amd_labels=amd_labels, commit=commit, build_number=number)
            assert (labelled_sdk(built), build_number(built)) == (sdk, number)


def test_a_triton_with_its_commit_first_is_aged_by_its_time():
    versions = [Version("3.7.0+gitffffffff-20260701091700"), Version("3.7.0+git00000000-20260702091700")]
    assert max(versions, key=age) == versions[1]


def test_a_bad_version_names_both_of_its_sources():
    with pytest.raises(UsageError) as caught:
        compose_version("2.10", "7.14.0", suffix="rocm 7")
    assert "version.txt" in caught.value.fix
    assert "--version-suffix" in caught.value.fix
