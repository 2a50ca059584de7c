"""What Windows does differently. These run on this host, and through unit_tests.txt on Windows Python."""

import os
import stat
import sys

import psutil

from rockwheel.system.files import any_length, remove, write_if_changed
from rockwheel.system.snapshot import snapshot

CHILD = """
import subprocess, sys
nowhere = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], **nowhere).pid, flush=True)
sys.stdin.read()
"""


def test_a_read_only_file_is_replaced_and_stays_read_only(tmp_path):
    (file := tmp_path / "file").write_bytes(b"old")
    file.chmod(stat.S_IREAD)
    write_if_changed(file, b"new")
    assert file.read_bytes() == b"new"
    assert not file.stat().st_mode & stat.S_IWUSR


def test_a_read_only_file_past_260_characters_is_seen_and_removed(tmp_path):
    name = "/".join(["long" * 20] * 4)
    file = any_length(tmp_path / "top" / name)
    file.parent.mkdir(parents=True)
    file.touch()
    file.chmod(stat.S_IREAD)
    assert list(snapshot(tmp_path / "top")) == [name]
    remove(tmp_path / "top")
    assert list(tmp_path.iterdir()) == []


def test_leaving_early_ends_a_programs_children(host):
    with host.runner.start([sys.executable, "-c", CHILD]) as process:
        child = psutil.Process(int(process.stdout.readline()))
    assert ends(child, within=120)


def test_a_program_that_ends_by_itself_may_leave_a_server(host):
    server = psutil.Process(int(host.runner.capture([sys.executable, "-c", CHILD]).text))
    assert not ends(server, within=0.5)
    server.kill()


def ends(process, within):
    for _ in range(int(within * 10)):
        try:
            process.wait(0.1)
            return True
        except psutil.TimeoutExpired:
            if os.name != "nt" and process.status() == psutil.STATUS_ZOMBIE:  # a container may never reap it
                return True
    return False
