"""`patch` on a tree that is hipified in place."""

import subprocess
import sys

import pytest

from support.runs import rockwheel, tree_bytes

SCRIPT = "tools/amd_build/build_amd.py"
COPIES = "aten/src/ATen/native/hip"


@pytest.fixture
def hipified(sample):
    subprocess.run([sys.executable, SCRIPT], cwd=sample.tree, check=True)
    return sample.tree


def test_copies_follow_their_sources_and_hand_written_files_stay(hipified):
    mine = {"ScaledBlas.cpp": "// rewritten\n", "Ownership.h": "// new\n"}
    for name, text in mine.items():
        (hipified / COPIES / name).write_text(text)
    (hipified / "torch/headeronly/Backend.h").write_text("// cudaSuccess, which no patch touches\n")
    before = tree_bytes(hipified)
    assert "ScaledBlas.cpp" in rockwheel("patch", hipified).stderr
    assert "_int_mm_native.h" in (hipified / COPIES / "Blas.cpp").read_text()
    assert {name: (hipified / COPIES / name).read_text() for name in mine} == mine
    rockwheel("patch", hipified, "--revert")
    assert tree_bytes(hipified) == before


def test_after_a_failed_hipify_the_next_run_names_the_stale_copies(sample, hipified):
    sample.append(SCRIPT, "raise SystemExit('broken')\n")
    assert "broken" in rockwheel("patch", hipified, code=5).message
    sample.edit(SCRIPT, "raise SystemExit('broken')", "")
    assert "GroupedBlas.cpp" in rockwheel("patch", hipified).stderr
    (copy := hipified / COPIES / "GroupedBlas.cpp").unlink()
    rockwheel("patch", hipified)
    assert "_grouped_mm_native.h" in copy.read_text()


def test_a_plain_tree_is_not_hipified_and_a_foreign_folder_is_not_touched(sample, tmp_path):
    rockwheel("patch", sample.tree)
    assert not (sample.tree / "c10/hip").exists()
    (tmp_path / "other").mkdir()
    assert "not a PyTorch source tree" in rockwheel("patch", tmp_path / "other", code=2).message
    assert list((tmp_path / "other").iterdir()) == []
    assert f"Did you mean {sample.tree}?" in rockwheel("patch", sample.tree.parent, code=2).message
