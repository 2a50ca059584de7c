"""What the compiler is given, and how its output reaches the user."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from rockwheel.build.backend import compiler_launcher
from rockwheel.build.facts import CompileTime
from rockwheel.build.steps.compile import summarise_timings
from rockwheel.build.work_folder.user_paths import UserPaths
from support.wheels import write_tree


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "build").mkdir()
    monkeypatch.chdir(tmp_path / "build")
    return f"{tmp_path.as_posix()}/"


def test_the_work_folder_leaves_the_command_but_for_definitions(root):
    words = [
        "clang-cl",
        f"-I{root}src/a",
        f"/I{root}build/gen",
        f'-DDIR="{root}src"',
        "-I/sdk",
        f"{root}src/a.cpp",
    ]
    expected = ["clang-cl", "-I../src/a", "/Igen", words[3], "-I/sdk", "../src/a.cpp"]
    assert compiler_launcher.portable_command(words, root) == expected


def test_a_debug_compile_keeps_absolute_paths_and_gets_the_map(root):
    words = compiler_launcher.portable_command(["clang-cl.exe", "/Zi", f"{root}src/a.cpp"], root)
    assert words == ["clang-cl.exe", f"@{root}debug-paths.cl", "-Z7", f"{root}src/a.cpp"]
    assert compiler_launcher.portable_command(["clang-tools/cl.exe", "/Z7"], root) == [
        "clang-tools/cl.exe",
        "/Z7",
    ]


def test_a_generated_source_includes_its_original_by_a_relative_path(root):
    for name in ("K", "Other"):
        write_tree(Path(), {"cpu/K.AVX2.cpp": f'#include "{root}src/cpu/{name}.cpp"\n'})
        *_, twin = compiler_launcher.portable_command(["clang-cl", f"{root}build/cpu/K.AVX2.cpp"], root)
        assert Path(twin).read_text() == f'#include "../../src/cpu/{name}.cpp"\n'


def test_a_message_names_the_users_file_and_line(tmp_path):
    checkout = write_tree(tmp_path / "my tree", {"a/cuda/k.cu": "one\ntwo\nthree\n", "b.cpp": "one\n"})
    hipified = "// banner\n#line 1\none\n#include <added>\ntwo\nthree\n"
    copy = write_tree(tmp_path / "w/src", {"a/hip/k.hip": hipified, "b.cpp": "one\n"})
    translate = UserPaths(checkout, copy, {"a/hip/k.hip": "a/cuda/k.cu"}).translate
    kernel, plain = checkout / "a/cuda/k.cu", checkout / "b.cpp"
    assert translate("../src/a/hip/k.hip:4:1: error: x") == f"{kernel}:3:1: error: x"
    assert translate("../src/a/hip/k.hip:3:1: note: x") == f"{kernel}:2:1: note: x"
    assert translate(f"{copy / 'b.cpp'}(1,2): error: x") == f"{plain}(1,2): error: x"
    assert translate("In file included from cpu/../../src/b.cpp:1:") == f"In file included from {plain}:1:"
    assert translate(r"..\src\Config.h(7): note") == f"{copy / 'Config.h'}(7): note"
    assert translate("/sdk/src/b.cpp:1: error: x") == "/sdk/src/b.cpp:1: error: x"


def test_the_time_goes_to_compiles_and_targets():
    seconds = {
        "caffe2/CMakeFiles/torch_hip.dir/__/aten/Sort.hip.obj": 6.0,
        "c10/CMakeFiles/c10.dir/core/Device.cpp.obj": 1.0,
        "bin/torch_hip.dll": 2.0,
        "aten/src/ATen/Functions.h": 1.0,
    }
    found = summarise_timings(seconds)
    assert (found.seconds, found.compiles) == (10, 2)
    assert found.slowest[0] == CompileTime("aten/Sort.hip", "torch_hip", 6)
    assert [(target.name, target.share) for target in found.targets] == [
        ("torch_hip", 0.8),
        ("c10", 0.1),
        ("other", 0.1),
    ]
    assert summarise_timings({}).targets == []


def test_the_twin_of_a_generated_source_is_never_newer_than_that_source(root):
    """ninja would take it for an edit, and compile PyTorch's CPU kernels twice."""
    source = Path("Kernel.cpp.DEFAULT.cpp")
    for name in ("a", "b"):
        source.write_text(f'#include "{root}src/{name}.cpp"\n', encoding="utf-8")
        os.utime(source, (ord(name), ord(name)))
        twin = Path(compiler_launcher.portable_command(["clang-cl", str(source)], root)[-1])
        assert twin.read_text(encoding="utf-8").strip() == f'#include "../src/{name}.cpp"'
        assert twin.stat().st_mtime == ord(name)


def test_an_editor_gets_the_system_headers_that_the_build_had_from_its_environment(tmp_path):
    commands = ["clang-cl /nologo -c -- a.cpp", "clang++ -x hip -c a.hip"]
    entries = [{"file": command.split()[-1], "command": command} for command in commands]
    write_tree(tmp_path, {"build/compile_commands.json": json.dumps(entries)})
    UserPaths(tmp_path, tmp_path / "src", {}).write_database(tmp_path / "build", tmp_path, "C:\\V S\\;")
    assert [each["command"] for each in json.loads((tmp_path / "compile_commands.json").read_bytes())] == [
        'clang-cl /nologo -imsvc "C:\\V S" -c -- a.cpp',
        'clang++ -x hip -isystem "C:\\V S" -c a.hip',
    ]


@pytest.mark.parametrize("argument", ["", "plain", "a b", 'a"b c', 'x \\"y', "C:\\a b\\", "C:\\a\\b"])
def test_an_argument_is_quoted_as_python_would_quote_it_for_windows(argument):
    assert compiler_launcher.quote_for_windows(argument) == subprocess.list2cmdline([argument])
