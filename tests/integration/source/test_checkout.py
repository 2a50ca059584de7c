"""`checkout` on local repositories with real submodules."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from rockwheel.system.files import sha256
from support.runs import COMMAND, commit, environment, git, rockwheel

BLAS = "aten/src/ATen/native/cuda/Blas.cpp"


def repository(folder, files):
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    return commit(folder, "Start", files)


@pytest.fixture
def remotes(sample, tmp_path):
    repository(tmp_path / "inner", {"inner.txt": "inner\n"})
    repository(tmp_path / "outer", {"outer.txt": "outer\n"})
    git(tmp_path / "outer", "submodule", "add", tmp_path / "inner", "deep/inner")
    commit(tmp_path / "outer", "Nest", {})
    git(sample.tree, "submodule", "add", tmp_path / "outer", "third_party/outer")
    pins = {}
    for name, package in {
        "vision": "torchvision",
        "audio": "src/torchaudio",
        "triton": "python/triton",
    }.items():
        pins[name] = repository(
            tmp_path / name, {"setup.py": "", "version.txt": "1\n", f"{package}/__init__.py": ""}
        )
        commit(tmp_path / name, "Later", {"later.txt": ""})
    git(tmp_path / "triton", "branch", "main-windows", pins["triton"])
    rows = [
        f"centos|pytorch|torchvision|main|{'0' * 40}|x",
        f"ubuntu|pytorch|torchvision|main|{pins['vision']}|{tmp_path / 'vision'}",
    ]
    files = {
        "related_commits": "\r\n".join(rows),
        ".github/ci_commit_pins/audio.txt": pins["audio"] + "\n",
        ".ci/docker/ci_commit_pins/triton.txt": git(tmp_path / "triton", "rev-parse", "main"),
        ".ci/docker/triton_version.txt": "3.6.0\n",
    }
    commit(sample.tree, "Pin", files)
    return pins


@pytest.fixture
def checkout(sample, tmp_path, remotes):
    mirrors = {"audio": "pytorch/audio", "triton": "triton-lang/triton-windows"}
    config = "".join(
        f'[url "{tmp_path / to}"]\ninsteadOf = https://github.com/{of}\n' for to, of in mirrors.items()
    )
    (tmp_path / "gitconfig").write_text(config)

    def run(*extra, env=None, **how):
        return rockwheel(*run.arguments, *extra, env=run.env | (env or {}), **how)

    run.arguments = ["checkout", str(tmp_path / "root"), "--repo", str(sample.tree), "--ref", "main"]
    run.env = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}
    return run


def assert_ready(tree):
    assert (tree / "third_party/outer/deep/inner/inner.txt").read_text() == "inner\n"
    assert not (tree / "c10/hip").exists()


def wrap_git(tmp_path, script):
    """A git that runs `script` first."""
    (tmp_path / "bin").mkdir(exist_ok=True)
    (tmp_path / "bin/git").write_text(f'#!/bin/sh\n{script}\nexec "{shutil.which("git")}" "$@"\n')
    (tmp_path / "bin/git").chmod(0o755)
    return {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def test_every_tree_is_shallow_pinned_and_untouched(checkout, remotes, tmp_path):
    run = checkout()
    commits = {row["project"]: row["commit"] for row in run.json["checkouts"]}
    assert [commits[name] for name in ("torchvision", "torchaudio", "triton")] == list(remotes.values())
    assert run.json["patches"] == []
    tree = tmp_path / "root/pytorch"
    assert_ready(tree)
    assert git(tree, "rev-list", "--count", "HEAD") == "1"
    assert git(tree, "config", "core.longpaths") == "true"
    assert git(tree, "status", "--porcelain", "--ignored") == "!! .rockwheel/"
    assert checkout().json["checkouts"] == run.json["checkouts"]


def test_a_companion_that_cannot_be_fetched_does_not_stop_the_others(checkout, tmp_path):
    def projects(run):
        return [row["project"] for row in run.json["checkouts"]]

    (tmp_path / "triton").rename(tmp_path / "away")
    run = checkout()
    assert projects(run) == ["torch", "torchaudio", "torchvision"]
    assert "triton was not checked out" in run.stderr
    assert "triton was not checked out" in checkout("--build-triton", code=2).message

    shutil.rmtree(tmp_path / "root")
    shutil.rmtree(tmp_path / "audio")
    run = checkout(code=2)
    assert projects(run) == ["torch", "torchvision"]
    assert "torchaudio was not checked out" in run.message
    assert {path.name for path in (tmp_path / "root").iterdir()} == {"pytorch", "pytorch_vision"}


def test_an_optional_companion_that_stays_at_its_old_commit_is_an_error(checkout, tmp_path):
    checkout()
    git(tmp_path / "triton", "branch", "-D", "main-windows")
    assert "triton was not checked out" in checkout(code=2).message
    assert (tmp_path / "root/triton/setup.py").exists()


def test_triton_takes_the_windows_branch_of_the_pinned_version(checkout, tmp_path):
    git(tmp_path / "triton", "branch", "release/3.6.x-windows")
    assert checkout().json["checkouts"][1]["commit"] == git(tmp_path / "triton", "rev-parse", "HEAD")


def test_an_update_keeps_the_users_edits(checkout, sample, tmp_path):
    checkout()
    tree = tmp_path / "root/pytorch"
    (tree / "README.md").write_text("mine")
    commit(sample.tree, "Move on", {BLAS: (sample.tree / BLAS).read_text() + "// newer\n"})
    checkout()
    assert_ready(tree)
    assert "// newer" in (tree / BLAS).read_text()
    assert (tree / "README.md").read_text() == "mine"
    commit(sample.tree, "Clash", {"README.md": "theirs"})
    assert "README.md" in checkout(code=2).message
    assert (tree / "README.md").read_text() == "mine"


def test_a_failed_fetch_is_tried_again(checkout, tmp_path):
    once = f'case "$*" in *" fetch "*) mkdir "{tmp_path}/failed" 2>/dev/null && echo "early EOF" >&2 && exit 128;; esac'
    checkout(env=wrap_git(tmp_path, once))
    assert (tmp_path / "failed").exists()
    assert_ready(tmp_path / "root/pytorch")


@pytest.mark.parametrize("moment", ["fetch", "checkout --quiet", "submodule update"])
def test_a_killed_checkout_resumes(checkout, tmp_path, moment):
    # The debris is what git leaves when it is killed: locks, and a submodule's clone with no commit.
    clone = f'"{shutil.which("git")}" init -q --bare .git/modules/third_party/outer'
    debris = f"touch .git/index.lock .git/shallow.lock; {clone}"
    env = wrap_git(tmp_path, f'case "$*" in *"{moment}"*) {debris}; kill -9 $PPID; exit 1;; esac')
    assert (
        subprocess.run([*COMMAND, *checkout.arguments], env=environment(**checkout.env, **env)).returncode
        == -9
    )
    checkout()
    assert_ready(tmp_path / "root/pytorch")


def test_a_folder_of_the_users_is_left_alone(checkout, tmp_path):
    repository((tmp_path / "root").mkdir() or tmp_path / "root/pytorch", {"mine.txt": ""})
    assert "did not make it" in checkout(code=2).message


def test_a_plain_clone_with_empty_submodules_is_refused_with_the_command(sample, remotes, tmp_path):
    git(tmp_path, "clone", sample.tree, tmp_path / "plain")
    sample.tree = tmp_path / "plain"
    assert "submodule update --init --recursive" in sample.build(code=2).message
    git(sample.tree, "submodule", "update", "--init", "--recursive")
    assert sample.build().wheel.is_file()


def test_a_submodule_that_fails_costs_no_edit_and_blocks_no_later_move(checkout, sample, tmp_path):
    tree = tmp_path / "root/pytorch"
    git(sample.tree, "submodule", "add", tmp_path / "audio", "third_party/second")
    commit(sample.tree, "Add a second", {})
    (tmp_path / "outer").rename(tmp_path / "away")
    assert checkout(code=None).code in (2, 3)
    (tree / "README.md").write_text("mine")
    commit(sample.tree, "Move on", {"one.txt": ""})
    assert checkout(code=None).code in (2, 3)
    (tmp_path / "away").rename(tmp_path / "outer")
    commit(sample.tree, "And on", {"two.txt": ""})
    checkout()
    assert_ready(tree)
    assert (tree / "third_party/second/later.txt").exists()
    assert (tree / "two.txt").exists()
    assert (tree / "README.md").read_text() == "mine"


def test_a_wrong_argument_changes_nothing(checkout, sample, tmp_path):
    checkout()
    tree = tmp_path / "root/pytorch"
    before = git(tree, "rev-parse", "HEAD"), git(tree, "remote", "get-url", "origin")
    commit(sample.tree, "Move on", {"one.txt": ""})
    for wrong in (["--cherry-pick", "main"], ["--source", "none"], ["--repo", tmp_path], ["--repo", tree]):
        checkout(*wrong, code=2)
        assert (git(tree, "rev-parse", "HEAD"), git(tree, "remote", "get-url", "origin")) == before


def test_a_tree_that_an_earlier_checkout_patched_and_hipified_moves_and_builds(checkout, sample, tmp_path):
    commit(sample.tree, "Ignore no HIP copy, as PyTorch does not", {".gitignore": ""})
    checkout()
    tree = tmp_path / "root/pytorch"
    rockwheel("patch", tree)
    subprocess.run([sys.executable, "-B", "tools/amd_build/build_amd.py"], cwd=tree, check=True)
    (tree / "third_party/outer/outer.txt").write_text("hipified")
    written = git(tree, "ls-files", "--modified", "--others", "--exclude-standard").splitlines()
    written = {*written, "third_party/outer/outer.txt"} - {"third_party/outer"}
    record = tree / ".rockwheel/checkout.json"
    changes = {name: sha256(tree / name) for name in written}
    record.write_text(json.dumps(json.loads(record.read_text()) | {"changes": changes}))
    edited_copy = tree / "aten/src/ATen/native/hip/Fill.hip"
    edited_copy.write_text("// mine\n")

    commit(sample.tree, "Move on", {BLAS: (sample.tree / BLAS).read_text() + "// newer\n"})
    checkout()
    assert git(tree, "status", "--porcelain", "-uall") == "?? aten/src/ATen/native/hip/Fill.hip"
    sample.tree = tree
    assert "edit aten/src/ATen/native/cuda/Fill.cu" in sample.build(code=2).message
    edited_copy.unlink()
    assert set(sample.build().patches.values()) == {"applied"}


def test_a_companion_is_named_by_its_project_or_its_folder(checkout, tmp_path):
    run = checkout("--source", f"pytorch_vision={tmp_path / 'vision'}@main")
    assert run.json["checkouts"][3]["commit"] == git(tmp_path / "vision", "rev-parse", "HEAD")
    assert "Did you mean torchvision?" in checkout("--source", "vision=url@main", code=2).message


def test_torch_and_a_recipes_project_are_named_as_sources(checkout, sample, tmp_path):
    (tmp_path / "mine.toml").write_text('format = 1\nname = "mine"\nmodule = "mine"\nfolder = "my_kernels"\n')
    sources = ["--source", f"torch={sample.tree}@main", "--source", f"mine={tmp_path / 'inner'}@main"]
    rockwheel("checkout", tmp_path / "root", *sources, "--recipe", tmp_path / "mine.toml", env=checkout.env)
    assert_ready(tmp_path / "root/pytorch")
    assert (tmp_path / "root/my_kernels/inner.txt").exists()


def test_an_ignored_file_of_the_users_blocks_a_move_that_would_overwrite_it(checkout, sample, tmp_path):
    checkout()
    (mine := tmp_path / "root/pytorch/torch/_rocm_init.py").write_text("mine")
    commit(sample.tree, "Track it", {".gitignore": "", "torch/_rocm_init.py": "theirs"})
    assert "_rocm_init.py" in checkout(code=2).message
    assert mine.read_text() == "mine"
