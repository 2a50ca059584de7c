"""No patch in a patch folder is passed over without a word."""

import gzip

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.source.patches.engine import patch_tree
from rockwheel.source.patches.folders import PatchFolder
from rockwheel.source.patches.pattern_patch import load_patches
from support.trees import contents, statuses, write

FIRST = "--- a/f\n+++ b/f\n@@ -1 +1,2 @@\n a\n+one\n"
SECOND = "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n a\n one\n+two\n"
SECOND_AS_MAIL = (
    f"From {'1' * 40} Mon Sep 17 00:00:00 2001\nSubject: Two\n\n---\ndiff --git a/f b/f\n{SECOND}"
)
TOML = """
format = 1
summary = "fixes it"
[[hunk]]
name = "only"
files = ["f"]
forbids = "a"
edit = [{find = "a", replace = "b"}]
"""


@pytest.fixture
def folder(tmp_path):
    return lambda files: PatchFolder.scan(write(tmp_path / "patches", {"01.patch": FIRST, **files}))


@pytest.mark.parametrize("name", ["02.patch", "02.patch.txt", "02.DIFF.TXT", "02.mbox.txt"])
def test_a_patch_that_was_saved_as_a_text_file_is_applied(folder, tmp_path, name):
    tree = write(tmp_path / "tree", {"f": "a\n"})
    assert statuses(patch_tree(tree, folder({name: SECOND}).load_diffs())) == {
        "01": "applied",
        "02": "applied",
    }
    assert contents(tree)["f"] == b"a\none\ntwo\n"


def test_a_toml_patch_that_was_saved_as_a_text_file_replaces_the_bundled_one(folder):
    (patch,) = load_patches(["install-libomp"], [folder({"install-libomp.toml.txt": TOML}).path])
    assert patch.spec.summary == "fixes it"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("02", SECOND),
        ("02.txt", SECOND.replace("\n", "\r\n").encode("utf-16")),
        ("02.pacth", SECOND.encode("utf-8-sig")),
        ("02.eml", SECOND_AS_MAIL),
        ("02.patch.gz", gzip.compress(SECOND.encode())),
        ("02.patch (1)", SECOND),
    ],
    ids=["no suffix", "UTF-16", "misspelt", "mail", "compressed", "downloaded twice"],
)
def test_a_diff_under_any_other_name_is_refused(folder, name, content):
    with pytest.raises(UsageError, match="looks like a patch") as caught:
        folder({name: content}).load_diffs()
    assert name in caught.value.message


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("02.patch.disabled", SECOND, "02.patch.disabled is not applied"),
        ("01.patch~", FIRST, "01.patch~ is not applied"),
        ("later/02.patch", SECOND, "later are not applied"),
        ("mine.toml", TOML, '`patches` does not have "mine"'),
        ("mine.tml", TOML, "does not end in .toml"),
    ],
    ids=["disabled", "backup", "subfolder", "unnamed", "misspelt"],
)
def test_a_patch_that_is_set_aside_is_named_in_a_warning(folder, name, content, warning):
    patches = folder({name: content})
    assert [patch.name for patch in patches.load_diffs()] == ["01"]
    (message,) = patches.describe_unused([], [patches.path])
    assert warning in message


def test_other_files_are_no_patches(folder):
    others = {
        "README.md": SECOND,
        "series": "01.patch\n",
        "._01.patch": b"\0\5",
        "recipe.toml": "format = 1\n",
    }
    patches = folder({**others, "used.toml": TOML, "sub/02.patch": SECOND})
    assert [patch.name for patch in patches.load_diffs()] == ["01"]
    assert list(patches.describe_unused(["used"], [patches.path, patches.path / "sub"])) == []


@pytest.mark.parametrize("second", [SECOND_AS_MAIL, f"diff --git a/f b/f\n{SECOND}"], ids=["mail", "git"])
def test_a_bare_diff_above_one_from_git_is_applied_too(folder, tmp_path, second):
    tree = write(tmp_path / "tree", {"f": "a\n"})
    patch_tree(tree, folder({"01.patch": FIRST + second}).load_diffs())
    assert contents(tree)["f"] == b"a\none\ntwo\n"
