"""Where a diff's hunks land, and where they must not."""

import pytest

from rockwheel.source.patches.diff_patch import DiffPatch, read_diffs
from rockwheel.source.patches.engine import patch_tree, revert_tree
from rockwheel.source.patches.picks import parse_pick
from support.trees import contents, statuses, write

BODY = "  a();\n  b();\n  c();\n{}  d();\n  e();\n  f();\n}}\n"
IN_SECOND = (
    "@@ -11,6 +11,7 @@ void second() {\n   a();\n   b();\n   c();\n+  fix();\n   d();\n   e();\n   f();\n"
)
THREE_LINES = "@@ -1,2 +1,5 @@\n a\n+one = 1\n+two = 2\n+three = 3\n b\n"


def diff(hunks, head="--- a/f\n+++ b/f\n", **how):
    return [DiffPatch("mine", read_diffs(head + hunks, "test")[0], **how)]


def twins(first, second):
    return f"void first() {{\n{BODY.format(first)}void second() {{\n{BODY.format(second)}"


@pytest.mark.parametrize(
    ("text", "hunks", "status"),
    [
        ("a\nb\nother\n", "@@ -1,3 +1,2 @@\n a\n b\n-last\n", "conflict"),
        ("a\nb\n", "@@ -1,3 +1,2 @@\n a\n b\n-last\n", "present"),
        ("other\na\nb\n", "@@ -1,3 +1,2 @@\n-first\n a\n b\n", "conflict"),
        ("a\nb\nrewritten\n", "@@ -1,2 +1,3 @@\n a\n b\n+last\n", "conflict"),
        ("a\nb\nlast\nlater\n", "@@ -1,2 +1,3 @@\n a\n b\n+last\n", "present"),
        (twins("  fix();\n", "  other();\n"), IN_SECOND, "conflict"),
        (twins("", "  fix();\n"), IN_SECOND, "present"),
    ],
)
def test_context_alone_proves_nothing(tmp_path, text, hunks, status):
    assert statuses(patch_tree(write(tmp_path, {"f": text}), diff(hunks))) == {"mine": status}
    assert contents(tmp_path) == {"f": text.encode()}


def test_a_twin_function_that_has_the_fix_does_not_count_for_the_right_one(tmp_path):
    shifted = "\n" * 9
    patch_tree(write(tmp_path, {"f": shifted + twins("  fix();\n", "")}), diff(IN_SECOND))
    assert (tmp_path / "f").read_text() == shifted + twins("  fix();\n", "  fix();\n")


def test_a_pick_in_the_history_is_not_applied_over_its_own_rewritten_lines(tmp_path):
    pick = diff("@@ -1,2 +1,3 @@\n a\n b\n+last\n", in_history=True)
    assert statuses(patch_tree(write(tmp_path, {"f": "a\nb\nrewritten\n"}), pick)) == {"mine": "present"}


def test_a_copy_keeps_its_source(tmp_path):
    head = "diff --git a/f b/g\nsimilarity index 50%\ncopy from f\ncopy to g\n--- a/f\n+++ b/g\n"
    patch_tree(write(tmp_path, {"f": "a\nb\n"}), diff("@@ -1,2 +1,2 @@\n a\n-b\n+c\n", head))
    assert [(tmp_path / name).read_text() for name in "fg"] == ["a\nb\n", "a\nc\n"]
    revert_tree(tmp_path)
    assert contents(tmp_path) == {"f": b"a\nb\n"}


def test_a_deleted_file_comes_back_with_its_mode(tmp_path):
    script = write(tmp_path, {"f": "a\n"}) / "f"
    script.chmod(0o755)
    mode = script.stat().st_mode
    patch_tree(tmp_path, diff("@@ -1 +0,0 @@\n-a\n", "--- a/f\n+++ /dev/null\n"))
    assert not script.exists()
    revert_tree(tmp_path)
    assert script.stat().st_mode == mode


def test_an_edited_diff_stays_and_is_not_reverted_by_halves(tmp_path):
    patch_tree(write(tmp_path, {"f": "a\nb\n"}), diff(THREE_LINES))
    write(tmp_path, {"f": "a\none = 1\ntwo = 22\nthree = 3\nb\n"})
    assert statuses(patch_tree(tmp_path, [])) == {"mine": "present"}
    assert "near line 2 were edited" in revert_tree(tmp_path).error.message


def test_a_diff_that_was_wiped_is_told_of_once(tmp_path):
    patch_tree(write(tmp_path, {"f": "a\nb\n"}), diff(THREE_LINES))
    write(tmp_path, {"f": "a\nb\n"})
    assert [patch_tree(tmp_path, []).lost for _ in range(2)] == [("mine",), ()]


@pytest.mark.parametrize("text", ["git@host:a/b#7", "git@host:a/b@#7"])
def test_a_pull_request_follows_its_remote_with_or_without_an_at_sign(text):
    assert parse_pick(text) == ("git@host:a/b", "#7")
