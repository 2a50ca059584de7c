"""Tests the explanation of a failed build, on the lines of public reports. test_real_failures.py runs the tools."""

import errno
from pathlib import Path
from types import SimpleNamespace

import pytest

from rockwheel import data
from rockwheel.build.backend.diagnosis import explain_failure
from rockwheel.system import files
from rockwheel.system.faults import blame_full_disk, explain_os_error

# These come from public reports, or need a machine that is broken in that way.
REPORTED_LINES = {
    "LLVM ERROR: out of memory": "ran out of memory",
    "a.cpp(1): fatal error C1060: compiler is out of heap space": "ran out of memory",
    "clang++: error: unable to execute command: Killed": "ran out of memory",
    "ninja: error: Stat(a.obj): Filename longer than 260 characters": "too long for Windows",
    "ninja: fatal: CreateProcess: The parameter is incorrect.": "too long for Windows",
    "/usr/bin/link: extra operand '/dll'": "Git's link.exe",
    "clang-cl: error: unsupported HIP gpu architecture: gfx1300": "does not support the GPU target",
    "a.h:92:17: error: __device__ function 'isgreater' cannot overload __host__ __device__ function": "<cmath>",
    "yvals_core.h(9,1): error: static assertion failed: error STL1000: Unexpected compiler version": "of clang",
    "int4mm.hip(9,3): error: reference to __host__ function 'memcpy' in __device__ function": "std::memcpy",
    "error: unable to write: No space left on device": "disk is full",
    "OSError: [WinError 4551] An Application Control policy has blocked this file": "Smart App Control",
    "lld-link: error: failed to write the output file: permission denied": "holds a file open",
    "ninja: error: failed recompaction: Permission denied": "holds a file open",
    "error: unable to open output file: Read-only file system": "read-only",
    'RC Pass 1: command "rc /fo a.res a.rc" failed (exit code 0) with the following output:': "rc.exe",
    "lld-link: error: could not open 'kernel32.lib': no such file or directory": "headers or libraries",
    "lld-link: error: too many exported symbols (got 70000, max 65535)": "65,535",
    "clang: error: cannot find ROCm device library; provide its path via '--rocm-path'": "device libraries",
    "clang-cl: error: clang frontend command failed due to signal (use -v to see invocation)": "crashed",
    "ninja: error: manifest 'build.ninja' still dirty after 100 tries": "in the future",
    "CMake Error at download.cmake:163 (message):\n  Each download failed!": "could not download",
}
REAL_CMAKE_CAUSES = [
    "CMake 4 refuses",
    "submodule that was not fetched",
    "library of the ROCm SDK",
    "backslashes",
]


def explained(tmp_path, *lines):
    (tmp_path / "build.log").write_text("\n".join(lines), "utf-8")
    return explain_failure(tmp_path / "build.log", 1)


def cause(error):
    return error.message.partition("Cause: ")[2]


@pytest.mark.parametrize(("line", "expected"), REPORTED_LINES.items())
def test_a_reported_message_gets_its_cause(tmp_path, line, expected):
    assert expected in cause(explained(tmp_path, "FAILED: a.obj", "the command", line))
    assert expected in cause(explained(tmp_path, "[1/2] Building", line))


def test_every_known_failure_has_an_example():
    examples = [*REPORTED_LINES.values(), *REAL_CMAKE_CAUSES]
    for known in data.load("known_failures")["failure"]:
        assert any(example in known["cause"] for example in examples), known["cause"]


def test_the_first_real_error_is_shown_and_not_the_noise_around_it(tmp_path):
    noise = ["LLVM ERROR: out of memory", "[1/9] a", "x.cpp(1,1): warning: unused"]
    failure = [
        "FAILED: b.obj",
        "clang-cl b.cpp",
        "b.cpp(2,1): error: first",
        "  2 | x",
        "b.cpp(9,1): error: second",
    ]
    message = explained(tmp_path, *noise, *failure, *["[2/9] later"] * 500).message
    assert message.splitlines()[1:] == ["b.cpp(2,1): error: first", "  2 | x"]


def test_an_error_in_a_configure_that_succeeded_is_not_the_failure(tmp_path):
    configure = ["LLVM ERROR: out of memory", "-- Build files have been written to: build"]
    error = explained(tmp_path, *configure, "ninja: error: 'a.h', needed by 'a.obj', missing")
    assert error.message.splitlines()[1:] == ["ninja: error: 'a.h', needed by 'a.obj', missing"]


def test_a_killed_command_is_not_blamed_on_the_next_one(tmp_path):
    lines = [
        "FAILED: [code=137] a.obj",
        "clang a.cpp",
        "[2/3] b",
        "FAILED: b.obj",
        "clang",
        "b.c:1:1: error: x",
    ]
    assert "out of memory" in cause(explained(tmp_path, *lines))


def test_an_external_projects_own_error_is_shown(tmp_path):
    outer = ["FAILED: xz/src/xz-stamp/xz-build", "cmake --build .", "[1/2] Building a.obj"]
    inner = [
        "FAILED: a.obj",
        "clang-cl a.c",
        "a.c(1,1): error: inner",
        "ninja: build stopped: subcommand failed.",
    ]
    assert explained(tmp_path, *outer, *inner).message.splitlines()[1:] == ["a.c(1,1): error: inner"]


def test_an_exception_is_shown_whole_and_its_source_gives_no_cause(tmp_path):
    frame = ['  File "setup.py", line 3, in <module>', "    MemoryError and fail()"]
    exception = ["RuntimeError: The first line.", "Its remedy."]
    error = explained(
        tmp_path, "Traceback (most recent call last):", '  File "outer.py", line 1', *frame, *exception
    )
    assert error.message.splitlines()[1:] == [*frame, *exception]


MANY_ERRORS = [
    "FAILED: [code=1] my dir/a.cpp.obj ",
    "clang-cl a.cpp",
    "In file included from a.cpp:1:",
    r"C:\src\lib\..\x.h(3,9): error: unknown type name 'T'",
    "    3 | error: quoted",
    "a.cpp(7,1): warning: unused",
    "a.cpp(9,1): error: expected ';'",
    "fatal error: too many errors emitted, stopping now [-ferror-limit=]",
    "[2/9] Building b.hip.obj",
    "FAILED: [code=1] b.hip.obj ",
    "clang++ b.hip",
    *["C:/src/x.h:3:9: error: unknown type name 'T'", "1 error generated when compiling for gfx1201."] * 2,
    "FAILED: [code=1] bin/c.dll lib/c.lib ",
    "cmake -E vs_link_dll",
    'LINK: command "lld-link /out:c.dll" failed (exit code 1) with the following output:',
    "lld-link: error: undefined symbol: f",
    ">>> referenced by c.obj",
    "lld-link: error: undefined symbol: g",
    "FAILED: [code=137] d.obj ",
    "clang-cl d.cpp",
    "ninja: build stopped: cannot make progress due to previous errors.",
]


def test_the_fix_does_not_promise_kept_objects_since_a_setup_py_starts_afresh(tmp_path):
    error = explained(tmp_path, "lld-link: error: duplicate symbol: int answer(void)")
    assert error.fix == f"Correct that error and run again. The full log is {tmp_path / 'build.log'}"


def test_keeping_going_reports_each_distinct_error_once(tmp_path):
    assert "expected ';'" not in explained(tmp_path, *MANY_ERRORS).message
    error = explain_failure(tmp_path / "build.log", 1, keep_going=True)
    assert [(each.file, each.line, each.summary, each.outputs) for each in error.compile_errors] == [
        ("C:/src/x.h", 3, "unknown type name 'T'", ("my dir/a.cpp.obj", "b.hip.obj")),
        ("a.cpp", 9, "expected ';'", ("my dir/a.cpp.obj",)),
        (None, None, "lld-link: error: undefined symbol: f", ("bin/c.dll",)),
        (None, None, "lld-link: error: undefined symbol: g", ("bin/c.dll",)),
        (None, None, "FAILED: [code=137] d.obj", ("d.obj",)),
    ]
    assert "with 5 distinct errors" in error.message
    assert "Error 1, in my dir/a.cpp.obj and 1 more:\nIn file included from" in error.message
    assert error.message.count("unknown type name") == 1
    assert "out of memory" in error.message


def test_any_failure_on_a_full_disk_is_blamed_on_the_disk(tmp_path, monkeypatch):
    error = explained(tmp_path, "CMake Error: cannot say why")
    assert blame_full_disk(error, tmp_path) is error
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=4096))
    blamed = blame_full_disk(error, tmp_path)
    assert (blamed.exit_code, blamed.message.splitlines()[0]) == (
        3,
        f"The disk is full: {tmp_path} has 4 KiB left.",
    )


def test_a_file_held_open_is_retried_and_then_named(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [2]

    def held(source, target):
        if refusals[0]:
            refusals[0] -= 1
            raise PermissionError(errno.EACCES, "in use", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    files.write_if_changed(tmp_path / "a.whl", b"one")
    refusals[0] = 99
    with pytest.raises(PermissionError) as caught:
        files.write_if_changed(tmp_path / "a.whl", b"two")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.whl", b"one")]
    error = explain_os_error(caught.value)
    assert "a.whl" in error.message
    assert "close any program" in error.fix
