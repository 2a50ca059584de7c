"""--project builds CMake projects that know nothing of Windows or of rockwheel, with real CMake, clang and Wine."""

import json
import shutil
from pathlib import Path

import pytest

from rockwheel.config.extensions import read_extensions
from rockwheel.config.settings import Settings
from rockwheel.formats.wheels.wheel import read_metadata
from support.runs import Sample, commit, git, members, rockwheel, tree_bytes
from support.versions import SAMPLE_TORCH
from support.wheels import install, make_wheel, write_tree

SDK = "rocm7.14.0.stable.sample"
# This is one .pyd file with no package. It enables HIP late and in a subfolder, as projects with a CPU mode do.
PLAIN = {
    "pyproject.toml": """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "Plain.Kernels"
version = "0.3+cpu"
""",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.21)
project(plain C CXX)
set(CMAKE_MODULE_PATH ${CMAKE_MODULE_PATH} "${PROJECT_SOURCE_DIR}/cmake")
set(GPU_TARGETS gfx906 CACHE STRING "The project's own default")
option(WITH_HIP "Build the kernels" OFF)
if(MSVC)
  add_compile_options(/utf-8 /W3 /DANSWER=42)
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
Python3_add_library(plain MODULE WITH_SOABI module.c)
install(TARGETS plain DESTINATION .)
if(WITH_HIP)
  enable_language(HIP)
  add_subdirectory(gpu)
  target_link_libraries(plain PRIVATE kernels)
  target_compile_definitions(plain PRIVATE WITH_HIP)
endif()
""",
    "gpu/CMakeLists.txt": """\
find_package(hip REQUIRED)
if(NOT GPU_TARGETS STREQUAL AMDGPU_TARGETS OR NOT GPU_TARGETS STREQUAL FROM_RECIPE OR NOT EXISTS "${HEADER}")
  message(FATAL_ERROR "${GPU_TARGETS} ${AMDGPU_TARGETS} ${FROM_RECIPE} ${HEADER}")
endif()
set(CMAKE_HIP_STANDARD 20)
add_library(kernels STATIC fill.hip old_style.cpp)
target_link_libraries(kernels PRIVATE hip::device)
""",
    "gpu/fill.hip": """\
#include <hip/hip_runtime.h>
static_assert(__cplusplus >= 202002L);
__global__ void fill(int* out) { *out = ANSWER; }
extern "C" int old_style();
extern "C" int answer() { return ANSWER + old_style(); }
""",
    "gpu/old_style.cpp": """\
#include <hip/hip_runtime.h>
__global__ void clear(int* out) { *out = 0; }
extern "C" int old_style() { int count; return hipGetDeviceCount(&count); }
""",
    "module.c": """\
#include <Python.h>
int answer(void);
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plain"};
PyMODINIT_FUNC PyInit_plain(void) {
  PyObject* module = PyModule_Create(&definition);
#ifdef WITH_HIP
  PyModule_AddIntConstant(module, "answer", answer());
#endif
  return module;
}
""",
}
RECIPE = """\
format = 1
name = "plain_kernels"
cmake-defines = { WITH_HIP = "ON", FROM_RECIPE = "{targets}", HEADER = "{sdk_root}/include/hip/hip_runtime.h" }
"""


def requirements(wheel):
    return {str(requirement) for requirement in read_metadata(wheel).requires}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extensions")
    write_tree(folder / "plain-0.3", PLAIN)
    shutil.make_archive(str(folder / "plain-0.3"), "gztar", folder, "plain-0.3")
    write_tree(folder, {"recipe.toml": RECIPE})
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def build_plain(folder):
    def run(*flags, **how):
        project = ["--project", "plain-0.3.tar.gz", "--arch", "gfx1100,gfx1201"]
        return rockwheel("build", "--sample", *project, *flags, cwd=folder, **how)

    return run


@pytest.fixture(scope="module")
def plain(build_plain, windows_python):
    return build_plain("--recipe", "recipe.toml", "--output-dir", "plain")


@pytest.fixture(scope="module")
def with_torch(folder, windows_python):
    sample = Sample.create(folder / "with torch")
    before = tree_bytes(sample.tree)
    flags = ["--no-enable-pytorch-flash-attention", "--project", sample.tree / "extension"]
    run = sample.build(*flags)
    assert tree_bytes(sample.tree) == before
    return sample, run


def test_an_sdist_that_needs_no_torch_gives_one_labelled_wheel_with_code_for_each_target(plain):
    assert [job["project"] for job in plain.json["jobs"]] == ["plain-kernels"]
    assert plain.wheel.name == f"plain_kernels-0.3+{SDK}-cp312-cp312-win_amd64.whl"
    (report,) = plain.json["wheels"]
    assert report["gpu_targets"] == ["gfx1100", "gfx1201"]
    assert not report["findings"] and "import" not in [skipped["check"] for skipped in report["skipped"]]
    assert "rocm[libraries]==7.14.0+sample" in requirements(plain.wheel)


def test_a_bare_binary_finds_the_sdks_dlls(plain, windows_python, tmp_path):
    done = windows_python.run(plain.wheel, "import plain; print(plain.__name__, plain.answer)", tmp_path)
    assert done.text.split() == ["plain", "142"], done.output  # The stub SDK answers 100, for "no device".


def test_the_same_sdist_is_not_built_again(plain, build_plain):
    again = build_plain("--recipe", "recipe.toml", "--output-dir", "plain")
    assert again.json["jobs"][0]["status"] == "reused"


def test_a_project_that_falls_back_to_the_cpu_is_refused(plain, build_plain, folder):
    run = build_plain("--output-dir", "cpu", code=1)
    assert run.errors == {("missing-gpu-target", "gfx1100"), ("missing-gpu-target", "gfx1201")}
    assert "fallen back to the CPU" in run.findings[0]["message"] and "CMAKE_ARGS" in run.findings[0]["fix"]
    assert not list(folder.glob("cpu/**/*.whl"))


def test_the_samples_extension_is_built_against_the_samples_torch_and_pins_it(with_torch):
    _, run = with_torch
    assert [job["project"] for job in run.json["jobs"]] == ["torch", "sample-axpy"]
    wheel = Path(run.json["wheels"][1]["path"])
    assert read_metadata(wheel).version == f"1.0+torch2.14.{SDK}"
    assert requirements(wheel) >= {f"torch=={SAMPLE_TORCH}", "rocm[device-gfx1201,libraries]==7.14.0+sample"}


def test_an_environment_gives_the_torch_and_gets_the_extension(with_torch, windows_python, tmp_path):
    sample, run = with_torch
    venv = write_tree(tmp_path / ".venv", {"pyvenv.cfg": "version = 3.12.0", "Scripts/python.exe": ""})
    site = install(venv / "Lib/site-packages", Path(run.json["wheels"][0]["path"]))
    flags = ["--project", sample.tree / "extension", "--torch", venv, "--install", venv]
    installed = sample.build(*flags, "--output-dir", tmp_path / "out")
    assert [job["project"] for job in installed.json["jobs"]] == ["sample-axpy"]

    code = f"sys.path.append({str(site)!a}); import sample_axpy, torch\n"
    code += "print(sample_axpy.axpy(2, torch.tensor([1, 2]), torch.tensor([10, 20])).tolist())"
    done = windows_python.run(make_wheel(tmp_path, {}), code, tmp_path / "nothing")
    assert json.loads(done.text) == [[12, 24]], done.output


def test_an_import_that_the_given_torch_does_not_export_is_refused(with_torch, tmp_path):
    sample, run = with_torch
    torch = Path(run.json["wheels"][0]["path"])
    files = {name: content for name, content in members(torch).items() if not name.endswith("/RECORD")}
    # The import library still has the function, so the link succeeds.
    files["torch/lib/torch_cpu.dll"] = files["torch/lib/torch_cpu.dll"].replace(b"?zeros@at@", b"?zeroz@at@")
    other_torch = make_wheel(tmp_path, files, name="torch", version=SAMPLE_TORCH)
    refused = sample.build("--project", sample.tree / "extension", "--torch", other_torch, code=1)
    assert [code for code, subject in refused.errors if "zeros" in subject] == ["missing-symbol"]


def test_a_torch_of_another_sdk_is_refused_before_anything_is_built(with_torch, tmp_path):
    sample, _ = with_torch
    torch = make_wheel(tmp_path, {}, name="torch", version="2.14.0", requires=["rocm[libraries]==7.13.0"])
    run = sample.build("--project", sample.tree / "extension", "--torch", torch, code=3)
    assert "built for ROCm 7.13.0" in run.message and not run.json.get("steps")


def test_the_wheel_can_be_split_tested_and_indexed(with_torch, tmp_path):
    _, run = with_torch
    torch, wheel = (Path(entry["path"]) for entry in run.json["wheels"])
    parts = rockwheel("split", torch, wheel, "--output-dir", "out", cwd=tmp_path).json["wheels"]
    assert any("amd_sample_axpy_device_gfx1201" in part["path"] for part in parts)
    extension_wheels = sorted(tmp_path.glob("out/*sample_axpy*.whl"))
    tested = rockwheel("test", torch, *extension_wheels, "--sample", cwd=tmp_path).json["wheels"]
    assert [Path(report["path"]).name for report in tested] == [torch.name, wheel.name]
    rockwheel("index", "out", cwd=tmp_path)
    assert f"torch2.14.{SDK}" in (tmp_path / "out/simple/sample-axpy/index.html").read_text()


def test_shards_fill_a_cache_that_serves_the_whole_build(build_plain, ccache):
    flags = ["--recipe", "recipe.toml", "--use-ccache", "--no-import-check", "--output-dir", "sharded"]
    build_plain(*flags, "--shard", "1/2", "--clean", env=ccache)
    build_plain(*flags, "--shard", "2/2", env=ccache)
    (job,) = build_plain(*flags, "--clean", env=ccache).json["jobs"]
    assert job["compiler_cache"]["hits"] >= 3
    assert job["timings"]["compiles"] == 3


def test_a_checkout_that_takes_its_version_from_git_is_told_its_tag(host, tmp_path):
    def told_version():
        (extension,) = read_extensions(Settings(project=[tmp_path]), host)
        return extension.recipe.variables.get("SETUPTOOLS_SCM_PRETEND_VERSION")

    git(tmp_path, "init")
    commit(tmp_path, "Start", {"pyproject.toml": "[tool.setuptools_scm]\n"})
    assert told_version() is None
    git(tmp_path, "tag", "v1.2.19")
    assert told_version() == "1.2.19"
    commit(tmp_path, "Go on", {"more": ""})
    assert told_version() == "1.2.20.dev1"
