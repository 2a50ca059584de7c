"""Cherry-picks and `git format-patch` files."""

import json
import shutil

import pytest

from rockwheel.source.patches.picks import pin_pick
from support.runs import commit, git, members, rockwheel, tree_bytes

FILE = "torch/nn/functional.py"


@pytest.fixture
def upstream(sample, tmp_path):
    """A remote with a branch of two commits, the second of which rewrites a line of the first."""
    remote = tmp_path / "upstream"
    git(tmp_path, "clone", sample.tree, remote)
    git(remote, "switch", "-c", "fix")
    text = (remote / FILE).read_text()
    first = commit(remote, "One", {FILE: text.replace("longer than", "LONGER than")})
    changes = {
        FILE: text.replace("longer than", "far longer than"),
        "torch/new/é.py": "x = 1\n",
        "README.md": None,
    }
    second = commit(remote, "Two\n\n--- a/quoted\n+++ b/quoted", changes)
    git(remote, "update-ref", "refs/pull/7/head", second)
    git(remote, "format-patch", "-o", tmp_path / "patches", "main")
    git(remote, "switch", "main")
    commit(remote, "Unrelated", {"unrelated.txt": "1\n"})
    git(sample.tree, "remote", "add", "origin", remote)
    return remote, first, second


@pytest.fixture
def patch(sample, tmp_path):
    cache = {"ROCKWHEEL_CACHE_DIR": str(tmp_path / "cache")}
    return lambda *extra, **how: rockwheel("patch", sample.tree, *extra, env=cache, **how)


def has_the_branch(tree):
    return (
        "far longer than" in (tree / FILE).read_text()
        and (tree / "torch/new/é.py").read_text() == "x = 1\n"
        and not (tree / "README.md").exists()
        and not (tree / "unrelated.txt").exists()
    )


@pytest.mark.parametrize("form", ["{first}", "{first:.10}", "origin@{first}", "{remote}@{first}"])
def test_a_commit_is_applied_once_with_its_hash(sample, upstream, patch, form):
    remote, first, _ = upstream
    ref = form.format(first=first, remote=remote)
    git_before = tree_bytes(sample.tree / ".git")
    (entry,) = (each for each in patch("--cherry-pick", ref).json["patches"] if each["name"] == ref)
    assert (entry["status"], entry["commit"]) == ("applied", first)
    assert "LONGER than" in (sample.tree / FILE).read_text()
    stamp = (sample.tree / FILE).stat().st_mtime_ns
    assert patch("--cherry-pick", ref).patches[ref] == "present"
    assert (sample.tree / FILE).stat().st_mtime_ns == stamp
    git_after = tree_bytes(sample.tree / ".git")
    del git_after["rockwheel-patches.json"]
    assert git_after == git_before


@pytest.mark.parametrize("merged", [False, True])
def test_a_pull_request_brings_all_its_commits_and_reverts_exactly(sample, upstream, patch, merged):
    if merged:
        git(upstream[0], "merge", "--no-edit", "fix")
    sample.append(FILE, "# my own edit\n")
    git(sample.tree, "add", FILE)
    before = tree_bytes(sample.tree)
    assert patch("--cherry-pick", "#7", "--check").patches["#7"] == "applied"
    assert tree_bytes(sample.tree) == before
    assert not (sample.tree / ".rockwheel").exists()
    patch("--cherry-pick", "#7")
    assert has_the_branch(sample.tree)
    assert patch().patches["#7"] == "present"
    assert set(patch("--revert").patches.values()) == {"reverted"}
    assert tree_bytes(sample.tree) == before
    assert not (sample.tree / "torch/new").exists()
    assert git(sample.tree, "diff", "--cached", "--name-only") == FILE


def test_a_pinned_pull_request_leaves_out_a_later_commit(sample, upstream, patch):
    remote = upstream[0]
    pinned = pin_pick("#7", str(remote), lambda url, ref: git(url, "rev-parse", ref))
    git(remote, "switch", "fix")
    git(remote, "update-ref", "refs/pull/7/head", commit(remote, "Three", {"later.txt": "1\n"}))
    assert patch("--cherry-pick", pinned).patches[pinned] == "applied"
    assert has_the_branch(sample.tree)
    assert not (sample.tree / "later.txt").exists()


def test_a_series_is_present_whether_we_or_git_applied_it(sample, upstream, patch, tmp_path):
    def series():
        return [patch_["status"] for patch_ in patch("--patch-dir", tmp_path / "patches").json["patches"][:2]]

    assert series() == ["applied", "applied"]
    assert has_the_branch(sample.tree)
    assert series() == ["present", "present"]
    patch("--revert")
    git(sample.tree, "pull", "origin", "fix")
    assert patch("--cherry-pick", upstream[1]).patches[upstream[1]] == "present"
    shutil.move(sample.tree / ".git", tmp_path / "no-git")
    assert series() == ["present", "present"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_patch_files_saved_on_windows_fit_a_crlf_tree(sample, upstream, patch, tmp_path, encoding):
    for file in (tmp_path / "patches").iterdir():
        stripped = "".join(line.rstrip() + "\r\n" for line in file.read_text().splitlines())
        file.with_suffix(".PATCH").write_bytes(stripped.encode(encoding))
        file.unlink()
    (sample.tree / FILE).write_bytes((sample.tree / FILE).read_bytes().replace(b"\n", b"\r\n"))
    patch("--patch-dir", tmp_path / "patches")
    assert has_the_branch(sample.tree)
    assert b"\n" not in (sample.tree / FILE).read_bytes().replace(b"\r\n", b"")


def test_a_conflict_names_file_and_hunk_and_changes_nothing(sample, upstream, patch):
    sample.edit(FILE, "longer than", "shorter than")
    before = tree_bytes(sample.tree)
    run = patch("--cherry-pick", "#7", code=4)
    assert f"{FILE}, hunk '#1 at line" in run.message
    assert tree_bytes(sample.tree) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("just words\n", "holds no diff"),
        ("--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n-a\n", "not a whole unified diff"),
        ("--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+a\n", "inside the tree"),
        ("diff --git a/x b/x\nindex 1..2 100644\nBinary files a/x and b/x differ\n", "binary"),
    ],
)
def test_a_patch_file_that_cannot_be_used_says_why(patch, tmp_path, text, cause):
    (tmp_path / "1.patch").write_text(text)
    assert cause in patch("--patch-dir", tmp_path, code=2).message


def test_a_pick_that_does_not_exist(upstream, patch):
    assert "no pull request 8" in patch("--cherry-pick", "pull/8", code=2).message
    assert "cannot find" in patch("--cherry-pick", "origin@nothing", code=2).message


def test_a_build_records_a_recipes_pick_and_drops_it_with_the_recipe(sample, upstream, tmp_path):
    (tmp_path / "mine.toml").write_text('format = 1\nname = "torch"\ncherry-picks = ["origin#7"]\n')
    wheel = sample.build("--recipe", tmp_path / "mine.toml").wheel
    assert "torch/new/é.py" in members(wheel)
    first = json.loads(wheel.with_suffix(".report.json").read_text())["patches"][0]
    assert (first["name"], first["commit"]) == ("origin#7", upstream[2])
    assert "torch/new/é.py" not in members(sample.build().wheel)


def test_one_commit_named_twice_is_one_patch(upstream, patch):
    run = patch("--cherry-pick", upstream[1][:10], "--cherry-pick", upstream[1])
    assert [each["name"] for each in run.json["patches"] if each["commit"]] == [upstream[1][:10]]


def test_a_range_a_file_and_a_folder_without_patches_are_each_told_of(upstream, patch, tmp_path):
    assert "is a range" in patch("--cherry-pick", "origin@main..fix", code=2).message
    assert "is a file" in patch("--patch-dir", next((tmp_path / "patches").iterdir()), code=2).message
    assert "gives no patch" in patch("--patch-dir", tmp_path).stderr


def test_no_patch_is_shown_as_applied_when_a_conflict_held_it_back(sample, upstream):
    sample.edit(FILE, "longer than", "shorter than")
    shown = sample.build("--cherry-pick", "#7", code=4, as_json=False).stdout
    assert "conflict" in shown
    assert "applied" not in shown
