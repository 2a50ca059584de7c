import random
import threading
import zipfile

import pytest

from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels import archive

CONTENT = random.Random(0).randbytes(100_000).hex().encode()


@pytest.fixture(params=[zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def large(request, tmp_path, monkeypatch):
    """Return an archive with one member that is read ahead, in many blocks."""
    monkeypatch.setattr(archive, "_READ_AHEAD_FROM", len(CONTENT))
    monkeypatch.setattr(archive, "_BLOCK", 4096)
    with zipfile.ZipFile(tmp_path / "large.zip", "w", request.param) as file:
        file.writestr("torch_cpu.dll", CONTENT)
    return tmp_path / "large.zip"


def read(path):
    (member,) = archive.list_members(path)
    with path.open("rb") as file:
        return b"".join(archive.MemberReader(file, member).blocks())


def test_a_member_that_is_read_ahead_arrives_whole_and_in_order(large):
    assert read(large) == CONTENT


def test_damage_in_a_member_that_is_read_ahead_is_reported_and_leaves_no_thread(large):
    content, threads = large.read_bytes(), set(threading.enumerate())
    large.write_bytes(content[:50_000] + b"\xff" * 2000 + content[52_000:])
    with pytest.raises(FormatError, match=r"torch_cpu\.dll is damaged"):
        read(large)
    assert set(threading.enumerate()) <= threads


def test_a_member_that_inflates_to_many_blocks_from_few_bytes_arrives_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_BLOCK", 64)
    for size in (0, 63, 64, 65, 640, 100_000):
        with zipfile.ZipFile(tmp_path / "zeros.zip", "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("zeros", bytes(size))
        assert read(tmp_path / "zeros.zip") == bytes(size)


def test_an_offset_that_the_file_system_would_refuse_is_damage(tmp_path):
    with zipfile.ZipFile(tmp_path / "far.zip", "w") as file:
        file.writestr("a", b"a")
        file.getinfo("a").header_offset = 1 << 61
    with pytest.raises(FormatError, match="outside the archive"):
        read(tmp_path / "far.zip")
