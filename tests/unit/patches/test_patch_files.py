import pytest

from rockwheel.core.errors import UsageError
from rockwheel.source.patches.engine import patch_tree, revert_tree
from rockwheel.source.patches.pattern_patch import load_patches
from support.trees import contents, write

MINE = r"""
format = 1
summary = "fixes it"

[[hunk]]
name = "only"
files = ['src\a.txt']
forbids = 'bad'

[[hunk.edit]]
find = 'bad'
replace = 'good'
all = true
"""


def test_a_users_folder_comes_first_however_the_file_was_saved(tmp_path):
    folder = write(tmp_path / "mine", {"Install-Libomp.TOML": MINE.replace("\n", "\r\n").encode("utf-16")})
    tree = write(tmp_path / "tree", {"src/a.txt": "bad\n"})
    assert patch_tree(tree, load_patches(["install-libomp"], [folder])).results[0].files == ("src/a.txt",)


@pytest.mark.parametrize(
    ("find", "replace", "before", "after"),
    [
        ("bad", "good", "good\nbad\nx\nbad\ngood\n", "good\ngood\nx\ngood\ngood\n"),
        (r"^bad\n", "", "a\nbad\nb\nbad\n", "a\nb\n"),
        ("(b)ad", "\\1(\nc)", "  x bad y\n", "  x b(\n  c) y\n"),
        ("bad", "good", "a\nbad", "a\ngood"),
    ],
)
def test_edits_apply_and_revert_among_lines_that_look_alike(tmp_path, find, replace, before, after):
    text = MINE.replace("find = 'bad'", f"find = '{find}'").replace("'good'", f"'''{replace}'''")
    patches = load_patches(["mine"], [write(tmp_path / "mine", {"mine.toml": text})])
    tree = write(tmp_path / "tree", {"src/a.txt": before})
    patch_tree(tree, patches)
    assert contents(tree)["src/a.txt"].decode() == after
    revert_tree(tree)
    assert contents(tree) == {"src/a.txt": before.encode()}


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("format = 1", "format = 2", "format: "),
        ("forbids", "forbid", "Did you mean forbids"),
        ("forbids = 'bad'", "", "needs 'wants', 'forbids' or 'installs'"),
        ("find = 'bad'", "find = '('", "find: not a regular expression"),
        ("'good'", r"'\1'", "names a group"),
        (r"src\a.txt", "../a.txt", "inside the tree"),
        (r"src\a.txt", "C:/a.txt", "inside the tree"),
    ],
)
def test_a_faulty_patch_file_is_explained(tmp_path, old, new, complaint):
    with pytest.raises(UsageError, match=f"mine.toml: .*{complaint}"):
        load_patches(["mine"], [write(tmp_path, {"mine.toml": MINE.replace(old, new)})])


def test_an_unknown_name_gets_the_nearest_known_one():
    with pytest.raises(UsageError) as caught:
        load_patches(["int4-memcpy"])
    assert "Did you mean int4mm-memcpy?" in caught.value.fix


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        load_patches([], [tmp_path / "nowhere"])
