"""A patch is said to be upstream's only if the tree has its change without rockwheel's help."""

import pytest

from rockwheel.source.patch_set import apply_patches
from rockwheel.source.patches.diff_patch import DiffPatch, read_diffs
from rockwheel.source.patches.pattern_patch import load_patches
from rockwheel.system.host import Host

KERNEL = "aten/src/ATen/native/cuda/int4mm.cu"
FAULTY, FIXED = "std::memcpy(a, b, 4);\n", "memcpy(a, b, 4);\n"
DIFF = f"--- a/{KERNEL}\n+++ b/{KERNEL}\n@@ -1 +1 @@\n-{FAULTY}+{FIXED}"


def upstreamed(tree, *, with_pick, check=True):
    patches = load_patches(["int4mm-memcpy"])
    if with_pick:
        patches.insert(0, DiffPatch("pick", read_diffs(DIFF, "The pick")[0]))
    results = apply_patches(Host.here(), tree, patches, (), check=check).results
    return [result.name for result in results if result.upstreamed]


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / KERNEL).parent.mkdir(parents=True)
    return tmp_path / KERNEL


def test_a_fix_in_the_tree_is_upstreams(tmp_path, kernel):
    kernel.write_text(FIXED)
    assert upstreamed(tmp_path, with_pick=True) == ["pick", "int4mm-memcpy"]


@pytest.mark.parametrize("with_pick", [False, True])
def test_a_fix_that_a_patch_brings_is_not(tmp_path, kernel, with_pick):
    kernel.write_text(FAULTY)
    for check in (True, False, True):
        assert upstreamed(tmp_path, with_pick=with_pick, check=check) == []


def test_our_own_lines_are_not_upstreams_even_without_their_record(tmp_path, kernel):
    kernel.write_text(f"/* rockwheel: int4mm-memcpy */ {FIXED}")
    assert upstreamed(tmp_path, with_pick=False) == []
