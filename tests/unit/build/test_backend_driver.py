"""The driver sees CMake's phases, and uses scikit-build-core's private parts only where they are tested."""

import subprocess

import pytest
import scikit_build_core
import tomli
from packaging.requirements import Requirement
from scikit_build_core.build._wheelfile import WheelWriter

from rockwheel.build.backend.driver import builds_with_ninja, for_targets, phase_before, with_ninja_arguments
from rockwheel.build.backend.session import time_left
from rockwheel.formats.cmake import skbuild_internals
from support.runs import REPOSITORY


@pytest.mark.parametrize(
    "program", ["cmake", "/usr/bin/cmake3", r"C:\Program Files\my tools\wrap.bat", "CMAKE.EXE"]
)
@pytest.mark.parametrize(
    ("arguments", "phase"),
    [
        (["--build", "a b"], "configured"),
        (["--install", "a b"], "compiled"),
        (["-S.", "-DCOMMAND=cmake --build x"], None),
        (["-E", "echo", "--install"], None),
        (["--build-and-test"], None),
        ([], None),
    ],
)
def test_a_phase_is_recognised_whatever_cmake_is_called(program, arguments, phase):
    command = [program, *arguments]
    assert phase_before(command) == phase
    assert phase_before(subprocess.list2cmdline(command)) == phase


def test_targets_replace_those_of_the_backends_command():
    words = ["cmake", "--build", ".", "--target", "install", "--", "-j", "8"]
    assert for_targets(words, ["c10"]) == ["cmake", "--build", ".", "--target", "c10", "--", "-j", "8"]
    assert for_targets(" ".join(words), ["a", "b"]) == "cmake --build . --target a b -- -j 8"
    assert for_targets(words, []) == words


@pytest.mark.parametrize(
    ("words", "added"),
    [
        (["cmake", "--build", "a -- b"], ["--", "-f", "my file"]),
        (["cmake", "--build", ".", "--", "-j", "8"], ["-f", "my file"]),
        (["ninja", "-v"], ["-f", "my file"]),
    ],
)
def test_further_arguments_reach_ninja(words, added):
    as_text = subprocess.list2cmdline
    assert with_ninja_arguments(words, ["-f", "my file"]) == words + added
    assert with_ninja_arguments(as_text(words), ["-f", "my file"]) == as_text(words + added)
    assert with_ninja_arguments(words, []) == words


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["cmake", "--build", "with ninja"], True),
        (["cmake", "--build", "with make"], False),
        (["cmake", "--install", "with ninja"], False),
        ([r"C:\my tools\Ninja.exe", "-v", "-j", "4"], True),
        (["ninja", "--version"], False),
        (["ninja", "-t", "deps"], False),
        (["clang-cl", "ninja"], False),
    ],
)
def test_only_a_build_by_ninja_is_told_to_keep_going(tmp_path, words, expected):
    (tmp_path / "with ninja").mkdir()
    (tmp_path / "with ninja/build.ninja").touch()
    assert builds_with_ninja(words, tmp_path) is expected
    assert builds_with_ninja(subprocess.list2cmdline(words), tmp_path) is expected


def test_the_time_left_is_in_seconds_or_minutes():
    assert [time_left(seconds) for seconds in ("", "45", "1800")] == ["", "45 s left ", "30 min left "]


def test_rockwheel_requires_just_the_tested_versions_of_scikit_build_core():
    project = tomli.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    tested = Requirement(skbuild_internals.TESTED_REQUIREMENT)
    assert tested in map(Requirement, project["dependencies"])
    assert scikit_build_core.__version__ in tested.specifier


def test_only_one_module_imports_scikit_build_core():
    sources = (REPOSITORY / "src").rglob("*.py")
    importers = [
        file.name for file in sources if "from scikit_build_core" in file.read_text(encoding="utf-8")
    ]
    assert importers == ["skbuild_internals.py"]


@pytest.mark.parametrize("version", ["1.1.9", "1.3.0.dev1", "2.0.0"])
def test_an_untested_backend_is_left_to_pack_by_itself(monkeypatch, version):
    monkeypatch.setattr(scikit_build_core, "__version__", version)
    write = WheelWriter.write
    assert not skbuild_internals.list_instead_of_packing(print)
    assert WheelWriter.write is write
