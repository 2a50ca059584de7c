import errno
from pathlib import Path
from types import SimpleNamespace

import pytest

from rockwheel import data
from rockwheel.build.backend.diagnosis import explain_failure
from rockwheel.core.secrets import mask
from rockwheel.system import files
from rockwheel.system.faults import blame_full_disk, explain_os_error

CAUSES = {
    "LLVM ERROR: out of memory": "ran out of memory",
    "a.cpp(1): fatal error C1060: compiler is out of heap space": "ran out of memory",
    "ninja: error: Stat(a.obj): Filename longer than 260 characters": "too long for Windows",
    "/usr/bin/link: extra operand '/dll'": "Git's link.exe",
    "clang-cl: error: unsupported HIP gpu architecture: gfx1300": "does not support the GPU target",
    "error: __device__ function 'isgreater' cannot overload __host__ __device__ function 'isgreater'": "<cmath>",
    "int4mm.hip(9,3): error: reference to __host__ function 'memcpy' in __device__ function": "std::memcpy",
    "error: unable to write: No space left on device": "disk is full",
    "OSError: [WinError 4551] An Application Control policy has blocked this file": "Smart App Control",
    "lld-link: error: failed to write the output file: permission denied": "holds a file open",
    "error: unable to open output file: Read-only file system": "read-only",
}


def explained(tmp_path, *lines):
    (tmp_path / "build.log").write_text("\n".join(lines))
    return explain_failure(tmp_path / "build.log", 1)


@pytest.mark.parametrize(("line", "cause"), CAUSES.items())
def test_a_known_message_gets_its_cause(tmp_path, line, cause):
    assert cause in explained(tmp_path, "FAILED: a.obj", line).message.partition("Cause: ")[2]


def test_every_known_failure_has_an_example():
    for known in data.load("known_failures")["failure"]:
        assert any(cause in known["cause"] for cause in CAUSES.values())


def test_the_first_real_error_is_shown_and_not_the_noise_around_it(tmp_path):
    noise = ["-- Probe: error: out of memory (expected)", "[1/9] a", "x.cpp: warning: unused"]
    failure = [
        "FAILED: b.obj",
        "clang-cl -Werror b.cpp",
        "b.cpp(2,1): error: first",
        "  2 | x",
        "b.cpp(9,1): error: second",
    ]
    message = explained(tmp_path, *noise, *failure, *["[2/9] later"] * 500).message
    assert message.splitlines()[1:] == ["b.cpp(2,1): error: first", "  2 | x"]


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


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("see https://me:p@ss@host/x and http://token@h", "see https://****@host/x and http://****@h"),
        ("https://host/x?X-Amz-Signature=abc&v=1", "https://host/x?X-Amz-Signature=****&v=1"),
        ("https://host/repo@main", "https://host/repo@main"),
    ],
)
def test_masking(text, masked):
    assert mask(text) == masked
