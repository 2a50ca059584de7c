"""What was read from a member is reused only for the very same stored bytes."""

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.verification import inventory
from rockwheel.verification.run_checks import Expectations, check_wheel
from support.binaries import dll
from support.wheels import make_wheel, summary

PADDING = bytes(2 << 20)


def test_an_unchanged_member_is_not_read_again_and_a_changed_one_is(tmp_path, monkeypatch):
    expect = Expectations(memo={})
    wheel = make_wheel(tmp_path, {"demo/a.dll": dll(imports={"one.dll": ["f"]}) + PADDING})
    first = check_wheel(wheel, expect)
    with monkeypatch.context() as patched:
        patched.setattr(inventory, "_read_binary", None)
        assert check_wheel(wheel, expect) == first

    wheel = make_wheel(tmp_path, {"demo/a.dll": dll(imports={"two.dll": ["f"]}) + PADDING})
    assert summary(check_wheel(wheel, expect)) == ["error missing-dll two.dll"]
    assert len(expect.memo) == 4  # the DLL, METADATA, WHEEL and RECORD, and nothing of the first wheel

    damaged = bytearray(wheel.read_bytes())
    damaged[damaged.index(b"demo/a.dll") + 100] ^= 0xFF
    wheel.write_bytes(damaged)
    with pytest.raises(UsageError, match="damaged"):
        check_wheel(wheel, expect)
