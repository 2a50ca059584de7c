import random
import zipfile
from dataclasses import replace

import pytest

from rockwheel.formats.wheels import packing, zip_writer
from rockwheel.verification.run_checks import check_wheel
from support.wheels import pack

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
    wheel, _ = pack(tmp_path, FILES, zip64_limit=zip64_limit)
    with zipfile.ZipFile(wheel) as archive:
        assert {name: archive.read(name) for name in FILES} == FILES
        assert archive.namelist()[-1].endswith("/RECORD")
    assert check_wheel(wheel).findings == ()


def test_neither_threads_nor_order_nor_reuse_changes_a_byte(tmp_path):
    earlier, _ = pack(tmp_path / "earlier", FILES | {"demo/text.bin": b"other"})
    fresh, none = pack(tmp_path / "fresh", FILES, threads=1)
    reusing, reused = pack(
        tmp_path / "reusing",
        dict(reversed(FILES.items())),
        threads=5,
        previous=packing.EarlierWheel.read(earlier),
    )
    assert reusing.read_bytes() == fresh.read_bytes()
    assert (none, reused) == (0, 5)


def test_more_members_than_a_plain_zip_can_count(tmp_path):
    wheel, _ = pack(tmp_path, {f"demo/{number}": b"" for number in range(66_000)})
    assert len(zipfile.ZipFile(wheel).namelist()) == 66_003


def test_sums_are_reused_for_the_same_bytes_alone(tmp_path, monkeypatch):
    file, memo = tmp_path / "a.dll", {}
    file.write_bytes(b"one")
    first = packing.measure({"a.dll": file}, 1, memo)
    with monkeypatch.context() as patched:
        patched.setattr(packing, "hashlib", None)
        assert packing.measure({"a.dll": file}, 1, memo) == first

    file.write_bytes(b"two")
    assert packing.measure({"a.dll": file}, 1, memo) == [packing.Member.of("a.dll", file)] != first
    assert len(memo) == 1


def test_a_file_that_is_saved_while_it_is_read_leaves_no_wrong_sums(monkeypatch):
    memo = {}
    packing.measure({"a.py": b"first"}, 1, memo)
    with monkeypatch.context() as patched:
        readings = iter([[b"later"], [b"third"]])
        patched.setattr(packing, "_blocks", lambda content: next(readings))
        packing.measure({"a.py": b"later"}, 1, memo)
        assert next(readings, None) is None
    assert packing.measure({"a.py": b"later"}, 1, memo) == [packing.Member.of("a.py", b"later")]


def test_a_copy_of_what_was_measured_ahead_is_not_hashed_again(tmp_path, monkeypatch):
    source, content, memo = tmp_path / "a.dll", FILES["demo/noise.bin"], {}
    source.write_bytes(content)
    expected = packing.Member.of("b.dll", content)
    packing.measure_ahead([str(source)], memo)
    monkeypatch.setattr(packing, "hashlib", None)
    assert packing.measure({"b.dll": content}, 1, memo) == [expected]


def test_a_stored_wheel_keeps_nothing_of_the_longer_one_that_it_overwrites(tmp_path):
    old, new = tmp_path / "old.whl", tmp_path / "new.whl"
    old.write_bytes(b"PK" * 4 * packing.PIECE)
    for wheel in (old, new):
        packing.store_wheel(wheel, packing.measure(FILES, 1), "demo-1.0.dist-info", epoch=0)
    assert old.read_bytes() == new.read_bytes()
    with zipfile.ZipFile(new) as archive:
        assert {name: archive.read(name) for name in FILES} == FILES


def store_over(wheel, members):
    previous = packing.EarlierWheel.read(wheel) if wheel.exists() else None
    packing.store_wheel(wheel, members, "demo-1.0.dist-info", epoch=0, previous=previous)
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()[:-1]}


@pytest.mark.parametrize("zip64_limit", [100, zip_writer.ZIP64_LIMIT])
def test_a_stored_wheel_is_whole_after_any_run_of_edits(tmp_path, monkeypatch, zip64_limit):
    monkeypatch.setattr(zip_writer, "ZIP64_LIMIT", zip64_limit)
    wheel, dice, files = tmp_path / "a.whl", random.Random(2), {}
    for _ in range(150):
        name = f"demo/{dice.choice(['a', 'b', 'c', 'dd', 'ee', 'é'])}"
        files[name] = dice.choice([b"", b"x" * 99, b"y" * 99, b"z" * 100])
        if dice.random() < 0.2:
            del files[name]
        assert store_over(wheel, packing.measure(files, 1)) == files


def test_a_second_edit_of_a_file_writes_no_other_member(tmp_path):
    wheel, rest = tmp_path / "a.whl", packing.measure(FILES, 1)
    for content in (b"1", b"22"):
        store_over(wheel, [packing.Member.of("demo/a.dll", content), *rest])
    unreadable = [replace(member, content=tmp_path / "absent") for member in rest]
    stored = store_over(wheel, [packing.Member.of("demo/a.dll", b"333"), *unreadable])
    assert stored == FILES | {"demo/a.dll": b"333"}
