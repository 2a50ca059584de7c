import pytest

from rockwheel.pytorch.lint.run import lint_tree
from rockwheel.source.patches.engine import patch_tree, revert_tree
from rockwheel.source.patches.pattern_patch import load_patches
from support.runs import git, rockwheel, tree_bytes

UNDECLARED = {
    "_int_mm_cuda",
    "_int_mm_out_cuda",
    "_grouped_mm_cuda",
    "_scaled_mm_cuda_v2",
    "_use_miopen_ctc_loss",
    "bmm_sparse_csr_cuda",
}


def test_the_sample_has_the_faults_that_the_header_patches_fix(sample):
    run = rockwheel("lint", sample.tree, code=1)
    assert run.errors == {("kernel-without-header", name) for name in UNDECLARED}
    assert git(sample.tree, "status", "--porcelain", "--ignored") == ""
    rockwheel("patch", sample.tree)
    assert rockwheel("lint", sample.tree).findings == []


def test_fix_reports_what_it_did_and_a_second_run_does_nothing(sample):
    run = rockwheel("lint", sample.tree, "--fix")
    assert {finding["subject"] for finding in run.json["fixed"]} == UNDECLARED
    assert run.findings == []
    fixed = tree_bytes(sample.tree)
    assert rockwheel("lint", sample.tree, "--fix").json["fixed"] == []
    assert tree_bytes(sample.tree) == fixed


def test_reverting_patches_keeps_what_fix_added(sample):
    sample.edit("aten/src/ATen/native/cuda/Blas.cpp", "#include <ATen/ops/mm_native.h>\n", "")
    patch_tree(sample.tree, load_patches(["blas-native-headers", "ctc-native-header"]))
    assert "mm_cuda" in rockwheel("lint", sample.tree, "--fix", as_json=False).stdout
    assert revert_tree(sample.tree).error is None
    assert {finding.subject for finding in lint_tree(sample.tree)} == UNDECLARED - {"bmm_sparse_csr_cuda"}


def test_warnings_alone_exit_0(tree):
    root = tree({"cuda/Op.cu": "namespace at::native { Tensor other_cuda(const Tensor& a) {} }"})
    assert "warning kernel-without-header:other_cuda" in rockwheel("lint", root, as_json=False).stdout


@pytest.mark.parametrize("flags", [(), ("--fix",)])
def test_a_folder_that_is_no_pytorch_tree_is_refused_untouched(tmp_path, flags):
    assert "not a PyTorch source tree" in rockwheel("lint", tmp_path, *flags, code=2).message
    assert list(tmp_path.iterdir()) == []
