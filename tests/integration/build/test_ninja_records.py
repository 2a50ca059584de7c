"""With real ninja, a record that cannot be read is an error, and a killed build hides no change."""

import os
import subprocess
import sysconfig
import time

import pytest

from rockwheel.build.work_folder.hidden_inputs import HiddenInputs
from rockwheel.build.work_folder.ninja_folder import NinjaFolder
from rockwheel.build.work_folder.state import CMakeRecord
from rockwheel.core.errors import ToolError
from support.wheels import write_tree

PATH = sysconfig.get_path("scripts")
RULE = "rule cc\n  command = cp $out.headers $out.d && touch $out\n  depfile = $out.d\n  deps = gcc\n"


@pytest.fixture
def folder(host, tmp_path):
    """Build a.obj and b.obj, each from an outside header."""
    write_tree(tmp_path, {"sdk/a.h": "a", "sdk/b.h": "b"})
    files = {f"{name}.obj.headers": f"{name}.obj: {tmp_path}/sdk/{name}.h\n" for name in "ab"}
    build = write_tree(
        tmp_path / "work", files | {"build.ninja": RULE + "build a.obj: cc\nbuild b.obj: cc\n"}
    )
    time.sleep(0.05)  # File times move in ticks.
    subprocess.run([f"{PATH}/ninja"], cwd=build, check=True)
    return NinjaFolder(host, build, PATH)


def objects(folder):
    return sorted(path.name for path in folder.path.glob("*.obj"))


def test_a_log_of_an_unknown_version_is_an_error_and_not_an_empty_list(folder, tmp_path):
    assert folder.headers_by_output(["a.obj"]) == {"a.obj": [f"{tmp_path}/sdk/a.h"]}
    log = folder.path / ".ninja_deps"
    log.write_bytes(log.read_bytes().replace(b"ninjadeps\n\x04", b"ninjadeps\n\x63"))
    with pytest.raises(ToolError, match="cannot list the commands or the headers"):
        folder.headers_by_output()


def test_a_backdated_edit_after_a_killed_build_is_seen(folder, tmp_path):
    record = CMakeRecord(started=time.time_ns())
    time.sleep(0.05)
    (tmp_path / "sdk/a.h").write_text("edited")
    os.utime(tmp_path / "sdk/a.h", (5, 5))
    HiddenInputs(folder, folder.path, record, print).discard_stale_outputs([])
    assert objects(folder) == ["b.obj"]


def test_an_object_of_another_configuration_does_not_outlive_an_edit_to_its_header(folder, tmp_path):
    inputs = HiddenInputs(folder, folder.path, CMakeRecord(started=time.time_ns()), print)
    inputs.note_files_read([folder], [])
    (folder.path / "build.ninja").write_text(RULE + "build a.obj: cc\n")
    inputs.discard_stale_outputs([])
    assert objects(folder) == ["a.obj", "b.obj"]
    (tmp_path / "sdk/b.h").write_text("edited")
    inputs.discard_stale_outputs([])
    assert objects(folder) == ["a.obj"]
