"""What a person sees when something is wrong, or before anything is done."""

import os
import re
from pathlib import Path

import pytest

from support.runs import rockwheel, tree_bytes
from support.versions import SAMPLE_TORCH


def test_an_unknown_target_suggests_the_nearest(tmp_path):
    run = rockwheel("build", "--sample", "--arch", "gxf1201", cwd=tmp_path, code=2)
    assert "Did you mean gfx1201?" in run.message
    assert list(tmp_path.iterdir()) == []


def test_a_folder_that_is_no_pytorch_tree(tmp_path):
    run = rockwheel("build", "--pytorch-dir", tmp_path, "--arch", "gfx1201", cwd=tmp_path, code=2)
    assert "is not a PyTorch source tree" in run.message
    assert list(tmp_path.iterdir()) == []


def test_a_host_without_the_sdk_is_not_ready(sample):
    run = rockwheel(
        "build", "--pytorch-dir", sample.tree, "--arch", "gfx1201", cwd=sample.tree.parent, code=3
    )
    assert "install-rocm" in run.message


def test_wrong_usage_is_one_json_document_too(tmp_path):
    assert "Did you mean --arch?" in rockwheel("build", "--arhc", "x", cwd=tmp_path, code=2).message
    assert "Did you mean build?" in rockwheel("biuld", cwd=tmp_path, code=2).message


def test_an_unknown_patch_suggests_the_nearest(sample):
    assert "Did you mean install-libomp?" in sample.build("--skip-patch", "install-omp", code=2).message


def test_a_compile_error_shows_the_first_error_and_the_log(sample):
    sample.edit("aten/src/ATen/native/ReduceOps.cpp", "return scalar(total);", "return scalar(totl);")
    run = sample.build(code=5)
    message = run.json["error"]["message"]
    assert f"{sample.tree}/aten/src/ATen/native/ReduceOps.cpp(" in message
    assert "use of undeclared identifier 'totl'" in message
    assert len(message.splitlines()) < 10
    assert "totl" in Path(run.json["jobs"][0]["log"]).read_text()
    assert run.steps["compile"] == "failed"
    assert sample.published == []


def test_a_patch_conflict_exits_4_and_changes_nothing(sample):
    sample.edit("aten/src/ATen/native/cuda/Blas.cpp", "#ifndef AT_PER_OPERATOR_HEADERS", "#if 0")
    sample.edit("aten/src/ATen/native/cuda/Blas.cpp", "#include <ATen/ops/mm_native.h>", "")
    before = tree_bytes(sample.tree)
    assert "Blas.cpp" in sample.build(code=4).message
    assert tree_bytes(sample.tree) == before


def test_a_dry_run_shows_the_plan_and_stray_variables_and_writes_nothing(sample):
    before = tree_bytes(sample.tree)
    stray = {
        "USE_KINETO": "ON",
        "USE_ROCM": "OFF",
        "BUILD_ID": "7",
        "CMAKE_BUILD_TYPE": "Debug",
        "UNRELATED": "1",
    }
    run = sample.build("--dry-run", env=stray)
    (job,) = run.json["plan"]
    assert job["passed_variables"].keys() == {"USE_KINETO"}
    assert {"USE_ROCM", "BUILD_ID", "CMAKE_BUILD_TYPE"} <= set(job["dropped_variables"])
    assert not {"BUILD_ID", "CMAKE_BUILD_TYPE", "UNRELATED"} & set(job["environment"])
    assert (job["environment"]["USE_ROCM"], job["environment"]["USE_KINETO"]) == ("ON", "ON")
    assert job["environment"]["PYTORCH_BUILD_VERSION"] == SAMPLE_TORCH
    assert "PYTORCH_ROCM_ARCH=gfx1201" in sample.build("--dry-run", as_json=False).stdout
    assert tree_bytes(sample.tree) == before
    assert not sample.out.exists()
    assert not sample.work.exists()


def test_a_stray_variable_is_shown_and_never_reaches_cmake(sample):
    run = sample.build("--until", "configure", env={"BUILD_PYTHON": "OFF", "USE_FOO": "1"})
    assert "USE_FOO=1" in run.stderr.partition("Passed on from the environment:")[2].splitlines()[0]
    assert "BUILD_PYTHON" in run.stderr.partition("Dropped from the environment:")[2].splitlines()[0]
    cache = next(sample.work.glob("*/build/CMakeCache.txt")).read_text()
    assert "BUILD_PYTHON:BOOL=ON" in cache
    assert re.search(r"^USE_FOO:\w+=1$", cache, re.MULTILINE)


def test_without_wine_a_build_is_refused_at_the_start_but_the_plain_sample_builds(sample, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for folder in ("/usr/bin", "/bin"):
        for program in Path(folder).iterdir():
            if not program.name.startswith("wine") and not os.path.lexists(tools / program.name):
                (tools / program.name).symlink_to(program)
    without_wine = {"PATH": str(tools)}
    run = sample.build("--import-check", imports=True, env=without_wine, code=3)
    assert run.steps == {"preflight": "failed"}
    assert "apt-get install wine" in run.message
    assert "--no-import-check" in run.message

    (skipped,) = sample.build(imports=True, env=without_wine).json["wheels"][0]["skipped"]
    assert skipped["check"] == "import"


@pytest.mark.parametrize("name", ["w[1]", "a;b"])
def test_a_work_folder_that_cmake_would_misread_is_refused_at_the_start(sample, tmp_path, name):
    run = sample.build("--work-dir", tmp_path / name, code=2)
    assert run.steps == {"preflight": "failed"}
    assert "which CMake cannot handle" in run.message


def test_the_sample_is_not_written_over_a_folder_in_use(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "not an empty folder" in rockwheel("sample", tmp_path, code=2).message
    rockwheel("sample", tmp_path / "copy")
    assert (tmp_path / "copy/.git").is_dir()
    assert (tmp_path / "copy/version.txt").is_file()


@pytest.mark.parametrize(
    "table", ["build-system = 1", "[build-system]\nrequires = [1]", "[build-system]\nrequires = 'a'"]
)
def test_a_faulty_build_system_table_is_named(sample, table):
    (sample.tree / "pyproject.toml").write_text(table)
    assert "pyproject.toml" in sample.build(code=2).message


@pytest.mark.parametrize("flag", ["--pytorch-vision-dir", "--root-checkout-dir"])
def test_a_tree_given_beside_the_sample_is_not_dropped_in_silence(sample, flag):
    assert flag in sample.build(flag, sample.tree, code=2).message


@pytest.mark.parametrize(
    ("variable", "flag"),
    [
        ("PYTORCH_ROCM_ARCH=gfx1100", "--arch"),
        ("use_flash_attention=0", "--no-enable-pytorch-flash-attention"),
    ],
)
def test_a_variable_that_a_flag_decides_is_refused(sample, variable, flag):
    assert flag in sample.build("--env", variable, code=2).message


def test_skipping_a_fix_that_the_tree_has_of_its_own_is_told(sample):
    rockwheel("patch", sample.tree)
    (sample.tree / ".git/rockwheel-patches.json").unlink()
    run = rockwheel("patch", sample.tree, "--skip-patch", "ctc-native-header")
    assert "--skip-patch ctc-native-header changes nothing" in run.stderr
