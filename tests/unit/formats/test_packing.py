import random
import zipfile
from dataclasses import replace

import pytest

from rockwheel.formats.wheels import packing, zip_writer
from rockwheel.verification.run_checks import check_wheel
from support.packed_wheels import DIST_INFO, METADATA, pack
from support.runs import members

RANDOM = random.Random(1)
FILES = {
    "demo/empty.py": b"",
    "demo/日本語, と.py": b"x = 1\n",
    "demo/noise.bin": RANDOM.randbytes(packing.PIECE + 1),
    "demo/text.bin": b"".join(RANDOM.choices([b"alpha ", b"beta ", b"gamma "], k=1_000_000))[
        : 2 * packing.PIECE
    ],
}


@pytest.mark.parametrize("zip64_limit", [100, 1 << 20, zip_writer.ZIP64_LIMIT])
def test_what_is_packed_reads_back_whole(tmp_path, zip64_limit):
    wheel = pack(tmp_path, FILES, zip64_limit=zip64_limit)
    with zipfile.ZipFile(wheel) as archive:
        assert {name: archive.read(name) for name in FILES} == FILES
        assert archive.namelist()[-1].endswith("/RECORD")
    assert check_wheel(wheel).findings == ()


def test_neither_threads_nor_order_nor_reuse_changes_a_byte(tmp_path):
    fresh = pack(tmp_path / "fresh", FILES, threads=1)
    earlier = packing.EarlierWheel.read(pack(tmp_path / "earlier", FILES | {"demo/text.bin": b"other"}))
    # An unchanged member can only come from the earlier wheel, since its file is gone.
    new_members = [
        member if member.name == "demo/text.bin" else replace(member, content=tmp_path / "absent")
        for member in reversed(packing.measure(FILES | METADATA, 5))
    ]
    packing.write_wheel(
        tmp_path / "reusing.whl", new_members, DIST_INFO, epoch=0, threads=5, previous=earlier
    )
    assert (tmp_path / "reusing.whl").read_bytes() == fresh.read_bytes()


def test_more_members_than_a_plain_zip_can_count(tmp_path):
    wheel = pack(tmp_path, {f"demo/{number}": b"" for number in range(66_000)})
    assert len(zipfile.ZipFile(wheel).namelist()) == 66_003


@pytest.mark.parametrize("zip64_limit", [100, zip_writer.ZIP64_LIMIT])
def test_a_stored_wheel_has_the_members_of_the_compressed_one(tmp_path, monkeypatch, zip64_limit):
    compressed = pack(tmp_path / "compressed", FILES)
    stored = tmp_path / compressed.name
    monkeypatch.setattr(zip_writer, "ZIP64_LIMIT", zip64_limit)
    packing.store_wheel(stored, packing.measure(FILES | METADATA, 1), DIST_INFO, epoch=0)
    assert list(members(stored).items()) == list(members(compressed).items())
    assert check_wheel(stored).findings == ()
