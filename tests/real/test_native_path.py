"""rockwheel.exe builds parts of PyTorch 2.6.0 as it does for users: with Windows' Python, CMake, ninja and clang."""

import pytest

from support.windows.programs import windows_path
from support.windows.toolchain import toolset_folder

BUILD = ("build", "--arch", "gfx1201")
LONGEST_PATH = 259
LONGEST_COMMAND = 32_767
LONGEST_COMMAND_OF_CMD = 8_191


@pytest.fixture(scope="module")
def built(machine):
    """Build c10.dll with a program that calls it, and one kernel."""
    return machine.rockwheel(*BUILD, "--cmake-target", "c10_probe", "--cmake-target", "int4mm_probe")


@pytest.fixture(scope="module")
def work(machine, built):
    (folder,) = machine.home.glob("rockwheel-work/torch-*")
    return folder


def test_configure_ends_with_rocm_on(built):
    (job,) = built.json["jobs"]
    assert built.steps["configure"] == "done"
    assert job["features"]["USE_ROCM"] and job["features"]["USE_OPENMP"]


def test_c10_runs(machine, work):
    runtime_folder = windows_path(toolset_folder(machine) / "bin/HostX64/x64")
    run = machine.run(work / "build/bin/c10_probe.exe", env={"WINEPATH": runtime_folder})
    assert (run.code, run.stdout.strip()) == (0, "cuda:1 1 1 0 caught 1")


def test_the_kernel_has_code_for_the_target(work):
    (kernel,) = work.glob("build/test/probes/**/int4mm.hip.obj")
    assert b"amdgcn-amd-amdhsa--gfx1201" in kernel.read_bytes()


def test_no_command_is_too_long_for_windows(machine, work):
    listing = machine.run(work / "venv/Scripts/ninja.exe", "-t", "commands", "all", cwd=work / "build")
    commands = listing.stdout.splitlines()
    through_cmd = [command for command in commands if "cmd.exe /C" in command]
    assert max(map(len, commands)) < LONGEST_COMMAND
    assert max(map(len, through_cmd)) < LONGEST_COMMAND_OF_CMD


def test_no_path_is_too_long_for_windows_under_an_ordinary_home_folder(machine, work):
    longest = max(len(str(path.relative_to(machine.home))) for path in work.rglob("*"))
    assert len(f"C:/Users/{machine.home.name}/") + longest <= LONGEST_PATH
