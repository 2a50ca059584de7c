import shutil
from dataclasses import replace

import pytest

from rockwheel.config.projects import PatchSet
from rockwheel.data import bundled
from rockwheel.pytorch.lint import kernel_headers
from rockwheel.pytorch.patching import apply_patch_set
from rockwheel.source.patches.engine import revert_tree
from support.trees import BLAS, CTC, NAMES, contents, edit, stamped, statuses, write

SPARSE = "aten/src/ATen/native/sparse/cuda/SparseBlas.cpp"
INCLUDE = b"#include <ATen/ops/bmm_native.h>  // rockwheel: kernel-headers"


@pytest.fixture
def tree(tmp_path):
    return shutil.copytree(bundled("sample"), tmp_path / "tree", ignore=shutil.ignore_patterns("stubs"))


@pytest.fixture
def run(host, tree, tmp_path):
    def run(*skip, folders=(), check=True):
        wanted = PatchSet(names=("*",), skip=skip, folders=folders, cherry_picks=(), lint=True)
        return apply_patch_set(replace(host, cache=tmp_path / "cache"), tree, wanted, check=check)

    return run


def test_a_preview_fixes_the_kernel_that_no_named_patch_covers_and_writes_nothing(run, tree):
    before = stamped(tree)
    outcome = run()
    assert statuses(outcome) == dict.fromkeys([*NAMES, "kernel-headers"], "applied")
    assert (outcome.results[-1].files, outcome.findings) == ((SPARSE,), ())
    assert INCLUDE in outcome.files[SPARSE]
    assert stamped(tree) == before


def test_it_is_recorded_so_that_skipping_and_reverting_undo_it(run, tree):
    before = contents(tree)
    run(check=False)
    assert statuses(run())["kernel-headers"] == "present"
    skipped = run("Kernel-Headers")
    assert skipped.files == {SPARSE: before[SPARSE]}
    assert [finding.subject for finding in skipped.findings] == ["bmm_sparse_csr_cuda"]
    revert_tree(tree)
    assert contents(tree) == before


def test_it_leaves_a_skipped_patchs_kernel_alone_and_shows_it(run):
    outcome = run("ctc-native-header")
    assert CTC not in outcome.files
    assert INCLUDE in outcome.files[SPARSE]
    assert [(each.subject, each.severity) for each in outcome.findings] == [
        ("_use_miopen_ctc_loss", "warning")
    ]


def test_it_fixes_another_kernel_in_a_skipped_patchs_file(run, tree):
    edit(tree / BLAS, b"#include <ATen/ops/mm_native.h>\n", b"")
    patched = run("blas-native-headers").files[BLAS]
    assert b"ops/mm_native.h" in patched
    assert b"_int_mm_native.h" not in patched


def test_warnings_become_one_line_and_are_not_fixed(run, tree):
    file = "aten/src/ATen/native/ReduceOps.cpp"
    edit(tree / file, b"_native.h", b".h")
    outcome = run()
    assert [finding.message for finding in outcome.findings] == [
        "2 of the kernels lack their header, but cannot crash."
    ]
    assert file not in outcome.files


def test_the_patches_see_the_files_that_a_diff_adds(run, tree, tmp_path):
    diff = ""
    for file in (SPARSE, "pyproject.toml", "cmake/PostBuildSteps.cmake"):
        lines = (tree / file).read_text(encoding="utf-8").splitlines(keepends=True)
        diff += f"--- /dev/null\n+++ b/{file}\n@@ -0,0 +1,{len(lines)} @@\n+" + "+".join(lines)
        (tree / file).unlink()
    outcome = run(folders=(write(tmp_path / "patches", {"add.diff": diff}),))
    assert set(statuses(outcome).values()) == {"applied"}
    assert INCLUDE in outcome.files[SPARSE]


def test_the_lint_runs_again_only_after_an_edit_or_damage_to_its_cache(run, tree, tmp_path, monkeypatch):
    runs, lint = [], kernel_headers.find_omissions
    monkeypatch.setattr(
        kernel_headers, "find_omissions", lambda *arguments: runs.append(1) or lint(*arguments)
    )
    assert run() == run()
    assert len(runs) == 1
    next((tmp_path / "cache/lint").iterdir()).write_text('{"key": 1')
    assert statuses(run())["kernel-headers"] == "applied"
    edit(tree / SPARSE, b"ops/mm_native", b"ops/bmm_native")
    assert statuses(run())["kernel-headers"] == "present"
