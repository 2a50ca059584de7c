"""rockwheel on Windows Python, used as on a build machine: from an ordinary prompt, with the SDK installed.

The SDK, Visual Studio, vswhere and clang-offload-bundler are stubs. Python, CMake, ninja, clang-cl and
lld-link are real Windows programs.
"""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from rockwheel.core.errors import HostError, UsageError
from support.runs import REPOSITORY, Run, members
from support.versions import SAMPLE_TORCH
from support.wheels import make_wheel, write_tree
from support.windows.machine import linux_path
from support.windows.programs import windows_path
from support.windows.toolchain import OPENMP, install_sdk, install_visual_studio

BUILD = ("build", "--pytorch-dir", "py torch", "--arch", "gfx1201")
WHEEL = f"torch-{SAMPLE_TORCH}-cp310-cp310-win_amd64.whl"


@dataclass
class Installed:
    compilers: Path
    redist: Path


@pytest.fixture(scope="module")
def installed(machine, llvm, stubs):
    machine.rockwheel("sample", "py torch")
    # The stub C runtime cannot compile the real libuv.
    machine.launcher.environment["libuv_ROOT"] = windows_path(stubs.libuv)
    compilers = install_sdk(machine, llvm, stubs.site)
    msvc = stubs.folder / "msvc"
    return Installed(
        compilers, install_visual_studio(machine, llvm, msvc / "include", msvc / "lib", msvc / "redist")
    )


@pytest.fixture(scope="module")
def built(machine, installed) -> Run:
    return machine.rockwheel(*BUILD)


def assert_built_and_imported(run):
    (wheel,) = run.json["wheels"]
    assert set(run.steps.values()) == {"done"}
    assert list(run.patches.values()).count("applied") >= 7
    assert run.findings == []
    assert wheel["gpu_targets"] == ["gfx1201"]
    assert [entry["check"] for entry in wheel["skipped"]] == ["gpu"]


def test_the_sample_is_built_verified_and_imported(machine, built):
    assert_built_and_imported(built)
    assert linux_path(built.wheel) == machine.home / "out/gfx1201" / WHEEL


def test_the_wheel_holds_machine_code_for_the_gpu(built):
    library = members(linux_path(built.wheel))["torch/lib/torch_hip.dll"]
    code = library[library.index(b"\x7fELF", library.index(b"amdhsa--gfx1201")) :]
    em_amdgpu, ef_amdgpu_mach_gfx1201 = 224, 0x4E
    assert (code[18], code[48]) == (em_amdgpu, ef_amdgpu_mach_gfx1201)


def test_openmp_is_the_x64_one_of_visual_studio(installed, built):
    arm64, x64 = sorted(installed.redist.rglob(OPENMP))
    assert members(linux_path(built.wheel))[f"torch/lib/{OPENMP}"] == x64.read_bytes() != arm64.read_bytes()


def test_the_build_uses_the_sdks_compiler_and_the_tools_of_its_own_environment(machine, installed, built):
    (work,) = machine.home.glob("rockwheel-work/torch-*")
    lines = (work / "build/CMakeCache.txt").read_text(encoding="utf-8").replace("\\", "/").splitlines()
    cache = {line.partition(":")[0]: line.partition("=")[2].removeprefix("Z:") for line in lines}
    assert Path(cache["CMAKE_CXX_COMPILER"]) == installed.compilers / "clang-cl.exe"
    for tool in ("CMAKE_COMMAND", "CMAKE_MAKE_PROGRAM"):
        assert work / "venv" in Path(cache[tool]).parents


def test_a_second_run_reuses_the_wheel(machine, built):
    before = linux_path(built.wheel).read_bytes()
    again = machine.rockwheel(*BUILD)
    assert (again.steps["compile"], again.steps["verify"]) == ("reused", "reused")
    assert linux_path(again.wheel).read_bytes() == before


def test_an_edit_beside_a_new_header_compiles_one_file_and_is_installed(machine, built):
    native = machine.home / "py torch/aten/src/ATen/native"
    source = native / "ReduceOps.cpp"
    source.write_text(source.read_text().replace("total = 0;", "total = 100;"))
    (native / "Unused.h").write_text("#pragma once\n")
    (job,) = machine.rockwheel(*BUILD, "--no-import-check", "--install", "venv").json["jobs"]
    assert job["timings"]["compiles"] == 1
    run = machine.run(machine.python, "-c", "import torch; print(torch.tensor([1, 2]).sum().item() > 100)")
    assert run.stdout.strip() == "True", run.stderr


def test_verify_prints_its_table_in_a_narrow_code_page(machine, built):
    assert WHEEL in machine.rockwheel("verify", linux_path(built.wheel), as_json=False).stdout


def test_doctor_finds_the_tools_and_the_faults_of_this_machine(machine, installed):
    checks = {check["name"]: check for check in machine.rockwheel("doctor").json["checks"]}
    assert {checks[name]["status"] for name in ("rocm-sdk", "developer-prompt", "msvc")} == {"ok"}
    assert "14.44" in checks["msvc"]["message"]
    assert {checks[name]["status"] for name in ("git", "python-path")} == {"warning"}


def test_a_hip_extension_is_refused_at_once_in_a_folder_with_a_space(machine, installed):
    vision = machine.home / "vision"
    shutil.copytree(REPOSITORY / "sample/companions/pytorch_vision", vision)
    with (vision / "setup.py").open("a") as script:
        script.write("from torch.utils.cpp_extension import BuildExtension\n")
    run = machine.rockwheel(*BUILD, "--pytorch-vision-dir", vision, code=UsageError.exit_code)
    assert "space in the path of the work folder" in run.message and "ROCm SDK" in run.message
    assert "steps" not in run.json


def test_the_cmake_of_a_setup_script_finds_the_target_python(machine, installed):
    """torchaudio 2.6 asks for the headers and libraries alone, and this Python is not in the registry."""
    audio = shutil.copytree(REPOSITORY / "sample/companions/pytorch_audio", machine.home / "audio")
    *_, job = machine.rockwheel(*BUILD, "--pytorch-audio-dir", audio, "--dry-run").json["plan"]
    installation = machine.base_python.parent
    # The plan may mask a part of the path, such as the user's name.
    assert job["environment"]["Python3_ROOT_DIR"].endswith(f"/{installation.name}")
    hints = {"Python3_ROOT_DIR": windows_path(installation)}
    script = "cmake_minimum_required(VERSION 3.27)\nproject(audio NONE)\n"
    script += "find_package(Python3 3.10 EXACT REQUIRED COMPONENTS Development)\n"
    folder = write_tree(machine.home / "finds python", {"CMakeLists.txt": script})
    ninja = windows_path(machine.python.with_name("ninja.exe"))
    cmake = [
        machine.site / "cmake/data/bin/cmake.exe",
        "--fresh",
        "-GNinja",
        f"-DCMAKE_MAKE_PROGRAM={ninja}",
        ".",
    ]
    assert "Could NOT find Python3" in machine.run(*cmake, cwd=folder).stderr
    assert machine.run(*cmake, cwd=folder, env=hints).code == 0


def test_a_failing_vcvars_is_quoted(machine, installed):
    (vcvars,) = machine.home.glob("*/VC/Auxiliary/Build/vcvars64.bat")
    original = vcvars.read_bytes()
    vcvars.write_bytes(b"@echo [ERROR:vcvars.bat] Toolset directory not found. 1>&2\r\n@exit /b 1\r\n")
    try:
        assert "Toolset directory not found" in machine.rockwheel(*BUILD, code=HostError.exit_code).message
    finally:
        vcvars.write_bytes(original)


def programs_in(folder):
    """As Linux sees them."""
    processes = psutil.process_iter(["cwd", "cmdline"])
    return [each for each in processes if each.info["cwd"] and Path(each.info["cwd"]).is_relative_to(folder)]


def eventually(condition):
    for _ in range(3000):
        if result := condition():
            return result
        time.sleep(0.1)
    return condition()


def test_killing_rockwheel_ends_the_build(machine, built):
    tree = machine.home / "py torch"
    (work,) = machine.home.glob("rockwheel-work/torch-*")
    script, started = tree / "third_party/aotriton/write_images.py", machine.home / "started"
    original = script.read_bytes()
    script.write_text(f"import time; open({windows_path(started)!a}, 'w').close(); time.sleep(3600)")
    try:
        with machine.start(machine.python, "-m", "rockwheel", *BUILD) as redirector:
            assert eventually(lambda: started.exists() or redirector.poll() is not None)
            assert any("ninja" in " ".join(each.info["cmdline"]) for each in programs_in(work))
            for each in programs_in(machine.home):
                if each.info["cmdline"][1:4] == ["-m", "rockwheel", "build"]:
                    each.kill()
            assert eventually(lambda: not programs_in(work) and not programs_in(tree))
    finally:
        script.write_bytes(original)


def test_the_sample_flag_needs_only_llvm(machine, installed, host):
    # Its one download comes from the Linux cache: Wine does not have this machine's proxy or certificates.
    cache = machine.home / "cache"
    shutil.copytree(host.cache / "runtimes", cache / "runtimes")
    (folder := machine.home / "first try").mkdir()
    env = {"WINEPATH": windows_path(installed.compilers), "ROCKWHEEL_CACHE_DIR": windows_path(cache)}
    run = machine.rockwheel("build", "--sample", "--arch", "gfx1201", cwd=folder, env=env)
    assert_built_and_imported(run)
    assert linux_path(run.wheel) == folder / "out/gfx1201" / WHEEL


def test_a_suite_survives_a_crash(machine):
    folder = machine.home / "suite"
    make_wheel(folder / "out", {"demo/__init__.py": ""}, tag="cp310-cp310-win_amd64")
    recipe = "format = 1\nname = 'demo'\nmodule = 'demo'\nsource = '.'\nsuite-files = ['test\\test_a.py']"
    tests = "import os, demo\ndef test_crashes(): os._exit(5)\ndef test_passes(): pass"
    write_tree(folder, {"demo.toml": recipe, "tree/test/test_a.py": tests})
    run = machine.rockwheel("test", "out", "--recipe", "demo.toml", "--suite", "tree", cwd=folder, code=1)
    assert run.errors == {("test-failed", "test/test_a.py::test_crashes")}
    assert run.json["tests"][0]["suite"]["counts"]["passed"] == 1
