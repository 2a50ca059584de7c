"""A tree that the first release patched: `patch` applied "mine", and then a build "trial" and int4mm-memcpy."""

import json

import pytest

from rockwheel.source.patches.diff_patch import DiffPatch, read_diffs
from rockwheel.source.patches.engine import patch_tree, revert_tree
from rockwheel.source.patches.pattern_patch import load_patches
from support.trees import INT4, contents, statuses, write

BEFORE, AFTER = "  std::memcpy(a, b, 4);\r\n", "  /* rockwheel: int4mm-memcpy */ memcpy(a, b, 4);\r\n"
ORIGINAL = {INT4: f"void f() {{\r\n{BEFORE}}}\r\n".encode(), "f": b"a\nb\n", "old": b"x\n"}
PATCHED = {INT4: f"void f() {{\r\n{AFTER}}}\r\n", "f": "a\none\nb\n", "new": "y\n"}
MINE = "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n a\n+one\n b\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
KEYS = ("patch", "hunk", "file", "old", "new", "kind", "novel", "executable")
SPLICES = [
    ("mine", "#1 at line 1", "f", [], ["one\n"], "edit", ["one"], False),
    ("mine", "deleted file", "old", ["x\n"], [], "delete", [], False),
    ("trial", "new file", "new", [], ["y\n"], "create", [], False),
    ("int4mm-memcpy", "std::memcpy", INT4, [BEFORE], [AFTER], "edit", [AFTER.strip()], False),
]
DIGESTS = {
    "mine": "5836286757667d21ddfb478c2ea0a78b421c6deb4d32a5301c5158929ad841d5",
    "trial": "20d65882bcaf4ac788cdee647019d474fbff6ce71b3b3d9d14aef6946bbf63cf",
}
RECORD = {
    "format": 1,
    "splices": [dict(zip(KEYS, row, strict=True)) for row in SPLICES],
    "unfinished": [],
    "diffs": {
        name: {"digest": it, "commit": None, "lasting": name == "mine"} for name, it in DIGESTS.items()
    },
    "fleeting": ["int4mm-memcpy"],
}


@pytest.fixture(params=[".rockwheel/patches.json", ".git/rockwheel-patches.json"])
def tree(request, tmp_path):
    return write(tmp_path, PATCHED | {request.param: json.dumps(RECORD)})


def test_revert_restores_it(tree):
    assert statuses(revert_tree(tree)) == dict.fromkeys(("mine", "trial", "int4mm-memcpy"), "reverted")
    assert contents(tree) == ORIGINAL


def test_a_build_sees_it_without_what_only_an_earlier_build_asked_for(tree):
    before = contents(tree)
    outcome = patch_tree(tree, [], check=True)
    assert statuses(outcome) == {"mine": "present", "trial": "reverted", "int4mm-memcpy": "reverted"}
    assert outcome.files == {INT4: ORIGINAL[INT4], "new": None}
    assert contents(tree) == before


def test_patching_again_keeps_what_is_asked_for_and_can_be_reverted(tree):
    outcome = patch_tree(tree, [DiffPatch("mine", read_diffs(MINE, "")[0]), *load_patches(["int4mm-memcpy"])])
    assert statuses(outcome) == {"mine": "present", "int4mm-memcpy": "present", "trial": "reverted"}
    assert patch_tree(tree, []).files == {}
    revert_tree(tree)
    assert contents(tree) == ORIGINAL
