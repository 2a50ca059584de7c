"""Makes the real CMake, ninja, clang and lld-link fail, and tests what rockwheel says about their output."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

from rockwheel.build.backend.diagnosis import explain_failure
from support.servers import serving
from support.wheels import write_tree

SCRIPTS = Path(sysconfig.get_path("scripts"))
CK_CALL = """
namespace at::hip::detail { void group_gemm_ck(int); }
namespace at::native { __declspec(dllexport) void _grouped_mm_cuda() { at::hip::detail::group_gemm_ck(1); } }
"""


def explain(folder, *command):
    with (folder / "build.log").open("wb") as log:
        result = subprocess.run(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    assert result.returncode
    return explain_failure(folder / "build.log", result.returncode)


def configure(folder, code, *options):
    files = {
        "CMakeLists.txt": f"cmake_minimum_required(VERSION 3.27)\nproject(demo NONE)\n{code}\n",
        "old/CMakeLists.txt": "cmake_minimum_required(VERSION 3.1)\n",
        "empty/.git": "",
    }
    ninja = f"-DCMAKE_MAKE_PROGRAM={SCRIPTS / 'ninja'}"
    return explain(write_tree(folder, files), SCRIPTS / "cmake", "-GNinja", ninja, "-Bbuild", *options)


@pytest.fixture
def build(tmp_path, llvm):
    def build(source, flags=""):
        rules = (
            f'rule cc\n  command = "{llvm}/clang-cl" --target=x86_64-pc-windows-msvc /std:c++17 /Zl {flags} /c $in /Fo$out\n'
            f'rule link\n  command = "{llvm}/lld-link" /dll /noentry /out:$out $in\n'
            "build dir/GroupedBlas.cpp.obj: cc GroupedBlas.cpp\nbuild a.dll: link dir/GroupedBlas.cpp.obj\n"
        )
        return explain(
            write_tree(tmp_path, {"build.ninja": rules, "GroupedBlas.cpp": source}), SCRIPTS / "ninja"
        )

    return build


@pytest.mark.parametrize("flags", ["", "/Z7"])
def test_a_call_into_composable_kernel_is_named_with_its_caller_and_its_guard(build, flags):
    error = build(CK_CALL, flags)
    assert (
        "at::native::_grouped_mm_cuda in GroupedBlas.cpp calls at::hip::detail::group_gemm_ck"
        in error.message
    )
    assert "Guard the call with `#if defined(USE_ROCM_CK_GEMM)`" in error.fix


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ('extern "C" int gone();', "uses gone, which no file"),
        ("__declspec(dllimport) int gone();", "imports gone,"),
    ],
)
def test_any_other_undefined_symbol_is_named_too(build, declaration, cause):
    error = build(f"{declaration}\n__declspec(dllexport) int caller() {{ return gone(); }}")
    assert f"Cause: caller in GroupedBlas.cpp {cause}" in error.message
    assert "guard the call" in error.fix


@pytest.mark.parametrize("flags", ["", "-fno-diagnostics-show-line-numbers"])
@pytest.mark.parametrize(
    "source",
    [
        'int x = undeclared("out of memory");',
        "LLVM ERROR: out of memory",
        "#error LLVM ERROR: out of memory",
        'static_assert(false, "error: No space left on device");',
        '#warning a.cpp(1): fatal error C1060: x\n#include "out of memory.h"',
    ],
)
def test_no_cause_is_read_from_quoted_source(build, source, flags):
    error = build(source + "\n", f'{flags} "/DX=LLVM ERROR: out of memory"')
    assert error.message.splitlines()[1].startswith(f"GroupedBlas.cpp({len(source.splitlines())},")
    assert "Cause:" not in error.message


def test_a_compile_error_keeps_all_its_notes(build):
    overloads = "".join(f"void f(char (*)[{size}]);\n" for size in range(1, 5))
    message = build(overloads + "void g() { f(1.5); }\nint later = oops;").message
    assert (message.count("note: candidate"), "oops" in message) == (4, False)


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("#include <cmath>", "/X", "headers or libraries"),
        ("#pragma clang __debug crash", "-fno-crash-diagnostics", "compiler crashed"),
        (
            "",
            "-x hip /clang:--offload-arch=gfx1201 /clang:-nogpuinc /clang:--rocm-path=.",
            "device libraries",
        ),
        ("", "-x hip /clang:--offload-arch=gfx1999", "does not support the GPU target"),
    ],
)
def test_a_fault_of_the_compiler_is_named(build, source, flags, cause):
    assert cause in build(source + "\n", flags).message.partition("Cause:")[2]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("add_subdirectory(empty)", "submodule that was not fetched"),
        ("find_package(hipblaslt REQUIRED NO_DEFAULT_PATH)", "library of the ROCm SDK"),
        ('macro(use path)\nset(root "${path}")\nendmacro()\nuse([[C:\\Users]])', "backslashes"),
        ('set(root "C:\\Users")', "backslashes"),
    ],
)
def test_a_fault_of_cmake_is_named(tmp_path, code, cause):
    assert cause in configure(tmp_path, code).message.partition("Cause:")[2]


def test_an_old_submodule_is_shown_with_cmakes_own_remedy(tmp_path):
    error = configure(tmp_path, "add_subdirectory(old)")
    assert "Or, add -DCMAKE_POLICY_VERSION_MINIMUM=3.5 to try configuring anyway." in error.message
    assert "--env CMAKE_POLICY_VERSION_MINIMUM=3.5" in error.fix


def test_a_projects_own_message_gives_no_cause(tmp_path):
    error = configure(tmp_path, 'message(FATAL_ERROR "out of memory: No space left on device")')
    assert error.message.endswith("out of memory: No space left on device")


def test_a_missing_rc_is_found_at_the_end_of_cmakes_long_message(tmp_path, llvm):
    options = ["-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={llvm}/clang-cl", "-DCMAKE_RC_COMPILER=rc"]
    error = configure(tmp_path, "enable_language(C)", *options)
    assert "will not be able to correctly generate this project" in error.message
    assert "rc.exe" in error.message.partition("Cause:")[2]


def test_a_download_that_fails_during_the_compile_is_named(tmp_path):
    with serving(tmp_path) as url:
        project = "cmake_minimum_required(VERSION 3.27)\nproject(demo NONE)\ninclude(ExternalProject)\n"
        write_tree(
            tmp_path, {"CMakeLists.txt": f"{project}ExternalProject_Add(aotriton URL {url}/absent.tar.gz)"}
        )
        ninja = SCRIPTS / "ninja"
        subprocess.run(
            [SCRIPTS / "cmake", "-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}", "."], cwd=tmp_path, check=True
        )
        error = explain(tmp_path, ninja)
    assert "absent.tar.gz" in error.message
    assert "could not download" in error.message.partition("Cause:")[2]


def test_a_manifest_that_stays_dirty_is_named(tmp_path):
    rules = "rule again\n  command = touch $out\n  generator = 1\nbuild gone: phony\nbuild build.ninja: again gone\n"
    error = explain(write_tree(tmp_path, {"build.ninja": rules}), SCRIPTS / "ninja")
    assert "runs CMake again and again" in error.message


def test_a_missing_system_library_is_named(build):
    error = build('#pragma comment(lib, "libcmt.lib")\n')
    assert "headers or libraries" in error.message.partition("Cause:")[2]
