"""The copy holds every source of the checkout, and sees every edit. These tests also run on Windows."""

import os
import time

import pytest

from rockwheel.source.sync import Sync, SyncRecord
from rockwheel.system.snapshot import changed_since, signature, snapshot
from support.wheels import write_tree


@pytest.fixture
def sync(host, tmp_path):
    return Sync(host, tmp_path / "checkout", tmp_path / "copy", {}, (), (), SyncRecord(), lambda: None)


def test_an_edit_that_restores_the_size_and_the_time_is_copied(sync):
    file = write_tree(sync.checkout, {"a.cpp": "one"}) / "a.cpp"
    os.utime(file, (5, 5))
    sync.run()
    moment = time.time_ns()
    time.sleep(0.05)  # File times move in ticks.
    assert not changed_since(file, moment + 20_000_000)
    with file.open("r+b") as stream:
        stream.write(b"two")
    os.utime(file, (5, 5))
    assert changed_since(file, moment)
    sync.run()
    assert (sync.copy / "a.cpp").read_text() == "two"


def test_a_snapshot_of_a_large_folder_agrees_with_each_files_signature(sync):
    names = [f"folder/{number}-a-long-name-in-\u65e5\u672c\u8a9e.h" for number in range(700)]
    write_tree(sync.checkout, dict.fromkeys(names, "text"))
    sync.run()
    assert sync.record.placed == {name: signature(sync.copy / name) for name in names}
    status = (sync.copy / names[0]).stat()
    assert sync.record.placed[names[0]].startswith(f"4 {status.st_mtime_ns} ")
    assert signature(sync.copy / "absent") == ""


def test_package_data_is_copied_whatever_its_name_and_leftovers_are_not(sync):
    sources = [
        *("torch/__init__.py", "torch/table.report.json", "torch/bundled.whl", "torch/build/a.txt"),
        *("torch/data/old.egg-info/PKG-INFO", "dist/__init__.py", "vendored/.git/info/exclude"),
    ]
    leftovers = [
        "build/a.obj",
        "src/torch.egg-info/SOURCES.txt",
        "torch/__pycache__/a.pyc",
        "vendored/.git/HEAD",
    ]
    write_tree(sync.checkout, dict.fromkeys([*sources, *leftovers], ""))
    sync.run()
    assert sorted(snapshot(sync.copy)) == sorted(sync.record.added) == sorted(sources)
    assert not any((sync.copy / name).exists() for name in leftovers)
