"""The clone for `bisect` gets what it needs from a checkout and its remotes, and git's bisect runs in it."""

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.pytorch.roll_up import follow_roll_ups
from rockwheel.source import history as history_module
from rockwheel.source.git_bisect import git_bisect
from rockwheel.source.history import History
from support.runs import commit, git


def repository(folder):
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    return folder


def everything_in(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    """Return a repository with twelve commits in a row and a side branch that is merged, and those twelve."""
    folder = repository(tmp_path_factory.mktemp("history") / "upstream")
    commits = [commit(folder, f"Number {number}", {"number": str(number)}) for number in range(11)]
    git(folder, "switch", "--create", "side", commits[1])
    commit(folder, "Side", {"side": "1"})
    git(folder, "switch", "main")
    git(folder, "merge", "--no-edit", "side")
    return folder, [*commits, git(folder, "rev-parse", "HEAD")]


@pytest.fixture
def shallow(upstream, host, tmp_path, monkeypatch):
    """Provide the history of a shallow clone that has a commit of its own, and see that this stays untouched."""
    monkeypatch.setattr(history_module, "_FIRST_DEPTH", 2)
    git(tmp_path, "clone", "--depth=1", upstream[0].as_uri(), "checkout")
    commit(tmp_path / "checkout", "Mine", {"mine": "1"})
    before = everything_in(tmp_path / "checkout")
    yield History.open(host, tmp_path / "checkout", tmp_path / "clone")
    assert everything_in(tmp_path / "checkout") == before


def test_a_shallow_checkout_is_deepened_in_the_clone_and_searched(upstream, shallow):
    _, commits = upstream
    bad = shallow.resolve("HEAD")
    good = shallow.resolve(commits[3][:10], near=[bad])
    assert (good, shallow.resolve("HEAD~3"), shallow.resolve("side^")) == (commits[3], commits[9], commits[1])
    shallow.fetch_range(good, bad)
    shallow.check_out(bad)

    def search(skipped):
        def judge(tried):
            shallow.check_out(tried)
            number = int((shallow.git.folder / "number").read_text())
            return "skip" if number in skipped else "bad" if number >= 7 else "good"

        return git_bisect(shallow.git, good, bad, judge)

    (shallow.git.folder / ".git/BISECT_START").write_text("left by a kill")
    assert search(skipped={4, 8}) == [commits[7]]
    assert search(skipped={6, 7}) == commits[6:9]


def test_a_wrong_range_says_why(upstream, shallow):
    _, commits = upstream
    for ref in ("absent", "abcdef12", "--all", "", "HEAD~99"):
        with pytest.raises(UsageError, match="nor a remote of it has a commit"):
            shallow.resolve(ref)
    with pytest.raises(UsageError, match="is not later than"):
        shallow.fetch_range(shallow.resolve(commits[9]), shallow.resolve(commits[2]))
    side = shallow.resolve("side")
    shallow.fetch_range(side, commits[9])
    shallow.check_out(commits[9])
    with pytest.raises(UsageError, match=f"already in {commits[1]}"):
        git_bisect(shallow.git, side, commits[9], lambda tried: "bad")


def test_submodules_follow_each_commit(host, tmp_path):
    inner, library, top = (repository(tmp_path / name) for name in ("inner", "library", "top"))
    commit(inner, "Inner", {"inner.h": "inner"})
    git(library, "submodule", "add", "../inner")
    old_library = commit(library, "Old", {"library.h": "old"})
    without = commit(top, "Start", {"a": "1"})
    git(top, "submodule", "add", "--name", "the.name", "../library", "third party/library")
    with_old = commit(top, "Add", {})
    commit(library, "New", {"library.h": "new"})
    git(top, "submodule", "update", "--remote")
    commit(top, "Move", {})
    git(
        tmp_path,
        "clone",
        "--depth=1",
        "--recurse-submodules",
        "--shallow-submodules",
        top.as_uri(),
        "checkout",
    )
    assert old_library not in git(tmp_path / "checkout/third party/library", "rev-list", "--all")
    inner.rename(tmp_path / "gone")  # Only the checkout has this one now.

    history = History.open(host, tmp_path / "checkout", tmp_path / "clone")
    submodule = tmp_path / "clone/third party/library"
    history.check_out(history.resolve("HEAD"))
    assert [(submodule / name).read_text() for name in ("library.h", "inner/inner.h")] == ["new", "inner"]
    (submodule / ".git/index.lock").touch()
    history.check_out(history.resolve(with_old))
    assert (submodule / "library.h").read_text() == "old"
    history.check_out(history.resolve(without))
    assert not submodule.exists()


def test_a_roll_up_leads_to_main_unless_the_bad_commit_is_built_on_it(host, tmp_path):
    folder = repository(tmp_path / "checkout")
    main = [commit(folder, f"Number {number}", {"number": str(number)}) for number in range(3)]
    first = git(folder, "commit-tree", f"{main[0]}^{{tree}}", "-m", f"2026-07-01 nightly release ({main[0]})")
    subject = f"2026-07-02 nightly release ({main[2]})"
    second = git(folder, "commit-tree", f"{main[2]}^{{tree}}", "-p", first, "-m", subject)
    own = git(folder, "commit-tree", f"{main[1]}^{{tree}}", "-p", second, "-m", "Mine")
    history = History.open(host, folder, tmp_path / "clone")

    def follow(good, bad):
        return follow_roll_ups(history, history.resolve(good), history.resolve(bad))

    assert follow(first, second) == follow(main[0], second) == follow(first, main[2]) == (main[0], main[2])
    assert follow(first, own) == (first, own)
