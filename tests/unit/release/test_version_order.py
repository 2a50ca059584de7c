from datetime import datetime

import pytest
from packaging.version import Version

from rockwheel.core.versions import age, build_version, labelled_sdk, sdk_suffix, stamped_suffix


@pytest.mark.parametrize("commits", [(None, None, None), ("ffffffff", "88888888", "00000000")])
def test_a_later_night_sorts_higher_whatever_its_sdk_and_commit(commits):
    sdks = ("7.14.0a20260630", "7.14.0a20260630", "10.0.0.dev0+abc")
    versions = [Version("2.14.0a0+rocm7.15.0")] + [
        Version(build_version("2.14.0a0", stamped_suffix(sdk, datetime(2026, 7, day)), commit))
        for day, sdk, commit in zip((1, 2, 10), sdks, commits, strict=True)
    ]
    assert sorted(set(versions)) == sorted(set(versions), key=age) == versions


@pytest.mark.parametrize(
    "sdk", ["7.14.0", "7.14.0rc1", "7.15.0a20260630", "7.14.0.dev0+abc", "7.14.0+sample"]
)
def test_the_sdk_can_be_read_back_from_a_version(sdk):
    assert labelled_sdk(Version(build_version("2.14.0", sdk_suffix(sdk), "12345678"))) == sdk


def test_a_later_triton_is_newer_whatever_its_commit():
    versions = [Version("3.7.0+gitffffffff-20260701091700"), Version("3.7.0+git00000000-20260702091700")]
    assert max(versions, key=age) == versions[1]
