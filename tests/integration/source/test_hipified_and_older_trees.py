"""Trees that were hipified in place, that lack a fix, or that build with setuptools."""

import subprocess
import sys

from support.runs import image_families, members, rockwheel, tree_bytes

SETUP_PY = """
import os, subprocess, sys
from setuptools import Distribution, find_packages, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

# As PyTorch did up to 2.13: CMake builds in ./build and installs into ./torch, which is then packed whole.
subprocess.check_call(["cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_PREFIX=torch",
                       f"-DPython_EXECUTABLE={sys.executable}",
                       *(f"-D{name}={value}" for name, value in os.environ.items() if name.startswith("CMAKE_"))])
subprocess.check_call(["cmake", "--build", "build", "--target", "install"])
setup(name="torch", version=os.environ["PYTORCH_BUILD_VERSION"], distclass=Binary,
      install_requires=os.environ["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"].split("|"),
      packages=find_packages(include=["torch*"]), package_data={"torch": ["*.pyd", "lib/**/*"]})
"""


def test_patch_and_lint_leave_hip_copies_alone(sample):
    rockwheel("patch", sample.tree)
    assert not (sample.tree / "c10/hip").exists()
    rockwheel("patch", sample.tree, "--revert")
    subprocess.run([sys.executable, "-B", "tools/amd_build/build_amd.py"], cwd=sample.tree, check=True)
    copies = tree_bytes(sample.tree / "aten/src/ATen/native/hip")
    assert rockwheel("lint", sample.tree, "--fix").json["fixed"]
    assert "applied" in rockwheel("patch", sample.tree).patches.values()
    assert tree_bytes(sample.tree / "aten/src/ATen/native/hip") == copies


def test_a_hipified_tree_builds_an_edit_of_a_cuda_source_and_refuses_one_of_a_hip_copy(sample):
    subprocess.run([sys.executable, "-B", "tools/amd_build/build_amd.py"], cwd=sample.tree, check=True)
    sample.append("aten/src/ATen/native/cuda/Blas.cpp", "__declspec(dllexport) void edited_in_cuda() {}\n")
    assert b"edited_in_cuda" in members(sample.build().wheel)["torch/lib/torch_hip.dll"]
    sample.append("aten/src/ATen/native/hip/Fill.hip", "// edited\n")
    assert "hip/Fill.hip: edit aten/src/ATen/native/cuda/Fill.cu" in sample.build(code=2).message


def test_patch_does_not_touch_a_folder_that_is_not_pytorch(sample, tmp_path):
    (tmp_path / "other").mkdir()
    assert "not a PyTorch source tree" in rockwheel("patch", tmp_path / "other", code=2).message
    assert list((tmp_path / "other").iterdir()) == []
    assert f"Did you mean {sample.tree}?" in rockwheel("patch", sample.tree.parent, code=2).message


def test_a_build_warns_of_lint_and_names_the_function_behind_a_dead_import(sample):
    run = sample.build("--skip-patch", "ctc-native-header", code=1)
    assert [(each["code"], each["severity"]) for each in run.json["findings"]] == [
        ("kernel-without-header", "warning")
    ]
    (dead,) = run.json["wheels"][0]["findings"]
    assert "_use_miopen_ctc_loss:" in dead["fix"]
    assert "#include <ATen/ops/_use_miopen_ctc_loss_native.h>" in dead["fix"]


def test_a_setuptools_tree_gets_every_check_but_the_install_rules(sample):
    (sample.tree / "setup.py").write_text(SETUP_PY)
    (sample.tree / "pyproject.toml").write_text('[build-system]\nrequires = ["setuptools"]\n')
    sample.edit(
        "cmake/External/aotriton.cmake", '"${__AOTRITON_INSTALL_DIR}/lib/aotriton.images"', '"absent"'
    )
    run = sample.build(imports=True)
    assert [run.patches[name] for name in run.patches if name.startswith("install-")] == ["not-needed"] * 3
    (reason,) = (each["reason"] for each in run.json["wheels"][0]["skipped"] if each["check"] == "provenance")
    assert "setuptools" in reason
    assert run.wheel.name.endswith("-cp312-cp312-win_amd64.whl")
    assert image_families(run.wheel) == {"amd-gfx120x"}
    assert sample.build(imports=True).steps["pack"] == "reused"

    other = sample.build("--arch", "gfx1030")
    assert other.json["wheels"][0]["gpu_targets"] == ["gfx1030"]
    assert not [name for name in members(other.wheel) if "aotriton" in name or "lzma" in name]
    assert sample.build("--skip-patch", "blas-native-headers", code=1).errors == {
        ("dead-import", "torch_hip.dll")
    }
