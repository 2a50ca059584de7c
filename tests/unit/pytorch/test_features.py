"""The torch recipe's features, against real CMake."""

import subprocess
from pathlib import Path

import pytest

import cmake
from rockwheel.config.recipes import load_recipes
from rockwheel.core.errors import ToolError
from rockwheel.pytorch.cmake_probe import probe_definitions, read_variables, write_probe
from rockwheel.pytorch.features import check_features, wanted_features
from support.trees import write

FEATURES = load_recipes()["torch"].feature
PROJECT = """
cmake_minimum_required(VERSION 3.27)
project(Torch NONE)
foreach(name ROCM DISTRIBUTED GLOO FLASH_ATTENTION OPENMP NUMPY BLAS LAPACK)
  option(USE_${name} "" ON)
endforeach()
set(PYTORCH_ROCM_ARCH gfx1100 gfx1201)
add_subdirectory(inner)
"""
ASKED = {"PYTORCH_ROCM_ARCH": "gfx1100;gfx1201", "BLAS": "OpenBLAS", "USE_GLOO": "ON"}


@pytest.fixture
def configure(tmp_path):
    def configure(code, **environment):
        inner = "project(Inner NONE)\nset(USE_ROCM OFF)"
        write(tmp_path, {"CMakeLists.txt": PROJECT + code, "inner/CMakeLists.txt": inner})
        write_probe(tmp_path, [feature.option for feature in FEATURES])
        flags = [f"-D{name}={value}" for name, value in probe_definitions(tmp_path).items()]
        # No build follows, so any program will do as its tool.
        program = Path(cmake.CMAKE_BIN_DIR, "cmake")
        flags += ["-GUnix Makefiles", f"-DCMAKE_MAKE_PROGRAM={program.as_posix()}"]
        done = subprocess.run(
            [program, "-S", tmp_path, "-B", tmp_path / "b", *flags],
            capture_output=True,
            text=True,
            check=True,
        )
        variables = read_variables(tmp_path / "b")
        return check_features(FEATURES, ASKED | environment, variables, done.stdout + done.stderr)

    return configure


def test_features_that_cmake_kept_are_listed_and_one_that_the_tree_lacks_is_not(configure):
    result = configure("")
    assert result.features == {each.option: True for each in FEATURES if "MEM_EFF" not in each.option}
    assert result.dropped == ()


def test_a_plain_variable_that_hides_the_cache_is_seen_with_cmakes_warning(configure, tmp_path):
    warning = "No libuv was found" + ", and no other either" * 4 + ". Set USE_DISTRIBUTED to OFF."
    code = (
        f'set(USE_DISTRIBUTED OFF)\nset(USE_GLOO OFF)\nmessage(WARNING "{warning}")\nmessage(WARNING other)'
    )
    result = configure(code + '\nmessage(STATUS "USE_DISTRIBUTED : OFF")')
    assert "USE_DISTRIBUTED:BOOL=ON" in (tmp_path / "b/CMakeCache.txt").read_text("utf-8")
    (finding,) = result.dropped
    assert (finding.code, finding.severity, finding.subject) == (
        "feature-dropped",
        "error",
        "USE_DISTRIBUTED",
    )
    assert finding.message.endswith(warning)
    assert "libuv_ROOT" in finding.fix
    assert result.features["USE_GLOO"] is False


def test_a_lost_target_is_named(configure):
    (finding,) = configure("list(REMOVE_ITEM PYTORCH_ROCM_ARCH gfx1100)").dropped
    assert "took gfx1100 out of PYTORCH_ROCM_ARCH" in finding.message


def test_what_is_off_on_purpose_passes_and_the_rest_does_not(configure):
    code = "".join(
        f"set(USE_{name} 0)\n" for name in ("DISTRIBUTED", "GLOO", "NUMPY", "BLAS", "LAPACK", "OPENMP")
    )
    result = configure(code, USE_DISTRIBUTED="OFF", USE_NUMPY="0", BLAS="")
    assert [finding.subject for finding in result.dropped] == ["USE_OPENMP"]


@pytest.mark.parametrize(
    ("environment", "off"),
    [
        ({"use_numpy": " False "}, {"USE_NUMPY"}),
        ({"CMAKE_ARGS": '-DX=1 -D USE_NUMPY:BOOL="OFF"'}, {"USE_NUMPY"}),
        ({"SKBUILD_CMAKE_DEFINE": "X=1;USE_NUMPY=0"}, {"USE_NUMPY"}),
        ({"CMAKE_ARGS": "-DUSE_NUMPY=OFF", "USE_NUMPY": "1"}, set()),
        ({"BLAS": "Eigen"}, {"USE_BLAS", "USE_LAPACK"}),
        ({"USE_LAPACK": "no"}, {"USE_LAPACK"}),
    ],
)
def test_the_ways_to_turn_a_feature_off(environment, off):
    assert {each.option for each in FEATURES} - wanted_features(FEATURES, ASKED | environment) == off


def test_a_probe_that_did_not_run_is_a_failure(tmp_path):
    with pytest.raises(ToolError, match="cannot be checked"):
        read_variables(tmp_path)
