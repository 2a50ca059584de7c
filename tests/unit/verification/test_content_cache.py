"""What was read from a member is reused only for the very same stored bytes."""

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.verification import content_cache
from rockwheel.verification.distributions import scan
from rockwheel.verification.run_checks import Expectations, check_wheel
from support.binaries import CALL, bundle, dll
from support.wheels import make_wheel, summary

PADDING = bytes(2 << 20)
RICH = dll(
    {"one.dll": ["f", 2]},
    forwards={"g": "b.h"},
    sections={".hip_fat": bundle(["gfx1201"])},
    base_slot_use=CALL,
)


def test_an_unchanged_member_is_not_read_again_and_a_changed_one_is(tmp_path, monkeypatch):
    expect = Expectations(cache=tmp_path / "cache")
    wheel = make_wheel(tmp_path, {"demo/a.dll": RICH + PADDING})
    first = check_wheel(wheel, expect)
    with monkeypatch.context() as patched:
        patched.setattr(scan, "read_binary", None)
        assert check_wheel(wheel, expect) == first

    wheel = make_wheel(tmp_path, {"demo/a.dll": dll(imports={"two.dll": ["f"]}) + PADDING})
    assert summary(check_wheel(wheel, expect)) == ["error missing-dll two.dll"]
    assert len(content_cache.load(expect.cache)) == 4  # the DLL and three metadata files, and nothing older

    damaged = bytearray(wheel.read_bytes())
    damaged[damaged.index(b"demo/a.dll") + 100] ^= 0xFF
    wheel.write_bytes(damaged)
    with pytest.raises(UsageError, match="damaged"):
        check_wheel(wheel, expect)


def test_a_damaged_cache_changes_no_result(tmp_path):
    expect, wheel = Expectations(cache=tmp_path / "cache"), make_wheel(tmp_path, {"demo/a.dll": RICH})
    first, stored = check_wheel(wheel, expect), expect.cache.read_bytes()
    for damaged in (b"", stored[:-9], stored.replace(b"one.dll", b"ole.dll")):
        expect.cache.write_bytes(damaged)
        assert check_wheel(wheel, expect) == first
