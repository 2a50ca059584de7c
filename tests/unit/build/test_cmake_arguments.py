"""What a build passes to CMake arrives whole, or the build stops after configure."""

from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from rockwheel.build.planning.cmake_arguments import check_arrival, forwarded_variables
from rockwheel.config.recipes import load_recipes
from rockwheel.core.errors import ToolError
from rockwheel.toolchain.sdk import sdk_environment

TORCH = load_recipes()["torch"]
LAUNCHER = "C:/Python/python.exe;-I;-S;C:/w/launch.py"
CLANG_CL = Path("/sdk/bin/clang-cl").resolve()
SENT = {
    "CXX": str(CLANG_CL),
    "HIP_CLANG_PATH": str(CLANG_CL.parent),
    "CMAKE_CXX_COMPILER_LAUNCHER": LAUNCHER,
    "CMAKE_HIP_COMPILER_LAUNCHER": LAUNCHER,
    "CMAKE_PREFIX_PATH": "C:\\one\\;C:\\two",
    "CMAKE_CXX_FLAGS": '/DA="x;y"',
}
RECEIVED = {
    "CMAKE_CXX_COMPILER": CLANG_CL.as_posix(),
    "CMAKE_CXX_COMPILER_LOADED": "1",
    "CMAKE_HIP_COMPILER": CLANG_CL.with_name("clang++.exe").as_posix(),
    "CMAKE_HIP_COMPILER_LOADED": "1",
    "CMAKE_CXX_COMPILER_LAUNCHER": LAUNCHER,
    "CMAKE_HIP_COMPILER_LAUNCHER": LAUNCHER,
    "CMAKE_PREFIX_PATH": "C:/site;c:/one;C:/two",
    "CMAKE_CXX_FLAGS": '/DA="x;y" /EHsc',
}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"CMAKE_HIP_COMPILER_LAUNCHER": "C:/Python/python.exe"}, "HIP_COMPILER_LAUNCHER .* 1 of its 4"),
        ({"CMAKE_CXX_COMPILER_LAUNCHER": ""}, "CXX_COMPILER_LAUNCHER .* 0 of its 4"),
        ({"CMAKE_PREFIX_PATH": "C:/one"}, "CMAKE_PREFIX_PATH .* 1 of its 2"),
        ({"CMAKE_CXX_COMPILER": "/vs/cl.exe"}, "set CMAKE_CXX_COMPILER to .*cl.exe"),
        ({"CMAKE_HIP_COMPILER": "/opt/rocm/clang++"}, "named in HIP_CLANG_PATH"),
    ],
)
def test_a_compiler_launcher_or_list_that_did_not_arrive_is_named(change, complaint):
    check_arrival(TORCH, SENT, RECEIVED)
    with pytest.raises(ToolError, match=complaint):
        check_arrival(TORCH, SENT, RECEIVED | change)


def test_a_language_needs_its_launcher_only_if_the_project_enables_it():
    received = {name: value for name, value in RECEIVED.items() if name != "CMAKE_HIP_COMPILER_LAUNCHER"}
    check_arrival(TORCH, SENT, received | {"CMAKE_HIP_COMPILER_LOADED": ""})
    with pytest.raises(ToolError, match="CMAKE_HIP_COMPILER_LAUNCHER"):
        check_arrival(TORCH, SENT, received)


def test_a_recipe_chooses_the_variables_that_cmake_gets_besides_the_launchers():
    environment = {
        "USE_CUDA": "OFF",
        "CMAKE_ARGS": "-DX=1",
        "PATH": "a;b",
        "CMAKE_C_COMPILER_LAUNCHER": "a;b",
    }
    assert set(forwarded_variables(TORCH, environment)) == {"USE_CUDA", "CMAKE_C_COMPILER_LAUNCHER"}
    assert set(forwarded_variables(load_recipes()["triton"], environment)) == {"CMAKE_C_COMPILER_LAUNCHER"}


def test_the_sdks_paths_have_no_backslash_for_cmake_to_read_as_an_escape():
    class AbsentWindowsPath(PureWindowsPath):
        def exists(self):
            return False

    root = AbsentWindowsPath(r"C:\Users\me\_rocm_sdk_devel")
    variables = sdk_environment(SimpleNamespace(root=root, cmake=root / "lib/cmake"))
    assert variables["ROCM_PATH"] == "C:/Users/me/_rocm_sdk_devel"
    assert [name for name, value in variables.items() if "\\" in value] == []
