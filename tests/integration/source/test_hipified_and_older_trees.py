import subprocess
import sys

from support.runs import image_families, members, rockwheel, tree_bytes

SETUP_PY = """
import os, subprocess, sys
from setuptools import Distribution, setup

class Binary(Distribution):
    def has_ext_modules(self):
        return True

# As PyTorch did up to 2.13: CMake builds in ./build and installs into ./torch, which is then packed whole.
subprocess.check_call(["cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_PREFIX=torch",
                       f"-DPython_EXECUTABLE={sys.executable}"])
subprocess.check_call(["cmake", "--build", "build", "--target", "install"])
setup(name="torch", version=os.environ["PYTORCH_BUILD_VERSION"], distclass=Binary,
      install_requires=os.environ["PYTORCH_EXTRA_INSTALL_REQUIREMENTS"].split("|"),
      packages=["torch", "torch.cuda", "torch.nn", "torch.utils"], package_data={"torch": ["*.pyd", "lib/**/*"]})
"""


def test_patch_and_revert_keep_a_hipified_trees_copies_in_step(sample):
    subprocess.run([sys.executable, "tools/amd_build/build_amd.py"], cwd=sample.tree, check=True)
    before = tree_bytes(sample.tree)
    rockwheel("patch", sample.tree)
    assert "_int_mm_native.h" in (sample.tree / "aten/src/ATen/native/hip/Blas.cpp").read_text()
    rockwheel("patch", sample.tree, "--revert")
    assert tree_bytes(sample.tree) == before


def test_patch_does_not_hipify_a_plain_tree_or_touch_a_foreign_folder(sample, tmp_path):
    rockwheel("patch", sample.tree)
    assert not (sample.tree / "c10/hip").exists()
    (tmp_path / "other").mkdir()
    assert "not a PyTorch source tree" in rockwheel("patch", tmp_path / "other", code=2).message
    assert list((tmp_path / "other").iterdir()) == []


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


def test_a_file_added_after_a_failed_hipify_is_kept_and_a_dead_copy_is_not(sample):
    script, native = "tools/amd_build/build_amd.py", sample.tree / "aten/src/ATen/native"
    subprocess.run([sys.executable, script], cwd=sample.tree, check=True)
    (native / "cuda/Extra.h").write_text("// extra\n")
    sample.append(script, "raise SystemExit('broken')\n")
    assert "broken" in rockwheel("patch", sample.tree, code=5).message
    (native / "hip/mine.h").write_text("// mine\n")
    rockwheel("patch", sample.tree, code=5)
    sample.edit(script, "raise SystemExit('broken')", "")
    rockwheel("patch", sample.tree)
    (native / "cuda/Extra.h").unlink()
    rockwheel("patch", sample.tree)
    assert (native / "hip/mine.h").read_text() == "// mine\n"
    assert not (native / "hip/Extra.h").exists()


def test_the_folder_above_a_tree_points_to_it(sample):
    assert f"Did you mean {sample.tree}?" in rockwheel("patch", sample.tree.parent, code=2).message
