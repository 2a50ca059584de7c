"""A kernel that is compiled pass by pass is the object of the whole command. Real clang, and real caches."""

import os
import shutil
import subprocess
import sys

import pytest

from rockwheel.build.backend import compiler_launcher
from rockwheel.build.backend.kernel_passes import take_apart
from rockwheel.toolchain.compiler_cache import find_compiler_cache
from rockwheel.toolchain.llvm import find_llvm, hip_clang_folder
from support.wheels import write_tree

KERNELS = """struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long long, void*);
extern "C" __attribute__((global)) void fill(int* out) { *out = 1; }
static __attribute__((global)) void hidden(int* out) { *out = 2; }
static __attribute__((device)) int counter;
void* address(bool kernel) { return kernel ? (void*)hidden : &counter; }
#if defined(__gfx1100__) && defined(BREAK_ONE_TARGET)
#error one target is broken
#endif
"""
# So many sections need COFF's longer header.
MANY_SECTIONS = "".join(f'__attribute__((section("s{n}"))) int v{n} = 1;\n' for n in range(65_300))
FOUR_TARGETS = ["gfx1030", "gfx1100", "gfx1151", "gfx1201"]


@pytest.fixture(scope="module")
def hip_clang(host):
    return hip_clang_folder(host, find_llvm(host)) / "clang++.exe"


def command(compiler, targets, *flags):
    words = [compiler, "-nogpulib", "-nogpuinc", *(f"--offload-arch={target}" for target in targets)]
    words += ["--offload-compress", "-mno-incremental-linker-compatible", *flags]
    return [*map(str, words), "-MD", "-MT", "k.obj", "-MF", "k.d", "-o", "k.obj", "-x", "hip", "-c", "k.hip"]


def launch(folder, words, source=KERNELS, variables=os.environ):
    """Compile through the launcher in a new work folder, and return the process."""
    write_tree(folder, {"k.hip": source})
    launcher = shutil.copy(compiler_launcher.__file__, folder)
    return subprocess.run([sys.executable, launcher, *words], cwd=folder, env=variables, capture_output=True)


def compiled(folder, words, source=KERNELS, variables=os.environ):
    done = launch(folder, words, source, variables)
    assert (done.returncode, done.stderr) == (0, b"")
    assert {file.name for file in folder.iterdir()} <= {"k.hip", "k.obj", "k.d", "compiler_launcher.py"}
    return (folder / "k.obj").read_bytes()


def compiled_whole(folder, words, monkeypatch):
    monkeypatch.chdir(folder)
    unit_id = take_apart(words, str(folder)).unit_id
    subprocess.run([words[0], f"-cuid={unit_id}", *words[1:]], check=True)
    return (folder / "k.obj").read_bytes()


@pytest.mark.parametrize(
    ("targets", "flags", "source"),
    [
        (["gfx1201", "gfx90a:xnack-", "gfx11-generic", "gfx1201"], ["-O3", "-Werror"], KERNELS),
        (["gfx1100,gfx1201"], ["-O0", "-Werror", "-Xarch_gfx1201", "-DBREAK_ONE_TARGET"], KERNELS),
        (["gfx1201"], ["-O1"], "int no_kernel() { return 1; }\n"),
        (["gfx1201"], [], KERNELS + MANY_SECTIONS),
    ],
    ids=["optimised", "unoptimised", "no kernel", "big object"],
)
def test_the_passes_give_the_object_of_the_whole_command(
    hip_clang, tmp_path, monkeypatch, targets, flags, source
):
    words = command(hip_clang, targets, *flags)
    assert compiled(tmp_path, words, source) == compiled_whole(tmp_path, words, monkeypatch)


def test_the_newer_offload_driver_is_run_pass_by_pass_too(hip_clang, tmp_path):
    words = command(hip_clang, ["gfx1100", "gfx1201"], "-O3")
    assert compiled(tmp_path / "new", [*words, "--offload-new-driver"]) == compiled(tmp_path / "old", words)


@pytest.mark.parametrize("flag", ["-fgpu-rdc", "-flto", "-S"])
def test_a_compile_that_cannot_come_apart_is_left_whole(hip_clang, tmp_path, flag):
    words = [*command(hip_clang, ["gfx1100", "gfx1201"], "-O1", "-Qunused-arguments", "-cuid=own"), flag]
    launched = compiled(tmp_path, words)
    subprocess.run(words, cwd=tmp_path, check=True)
    assert launched == (tmp_path / "k.obj").read_bytes()


def test_an_error_in_one_targets_pass_fails_the_compile_and_leaves_no_object(hip_clang, tmp_path):
    done = launch(tmp_path, command(hip_clang, FOUR_TARGETS, "-DBREAK_ONE_TARGET"))
    assert done.returncode == 1
    assert b"one target is broken" in done.stderr and b"gfx1100" in done.stderr
    assert {file.name for file in tmp_path.iterdir()} == {"k.hip", "k.d", "compiler_launcher.py"}


def test_two_objects_of_one_file_get_different_ids(hip_clang, tmp_path, monkeypatch):
    words = command(hip_clang, ["gfx1201"])
    other_output = [word.replace("k.obj", "other/k.obj") for word in words]
    (tmp_path / "sub-build").mkdir()
    ids = set()
    for folder in (tmp_path, tmp_path / "sub-build"):
        monkeypatch.chdir(folder)
        ids |= {take_apart(variant, str(tmp_path)).unit_id for variant in (words, other_output)}
    assert len(ids) == 4


@pytest.mark.parametrize("name", ["ccache", "sccache"])
def test_each_pass_is_run_once_whatever_else_is_built(request, host, hip_clang, tmp_path, name):
    host = host.with_variables(request.getfixturevalue(name))
    cache = find_compiler_cache(host, name)

    def passes_run(folder, targets, source=KERNELS):
        words, before = command(hip_clang, targets, "-O3"), cache.counts(host)
        variables = {**host.environment, **cache.environment(tmp_path / folder)}
        cached = compiled(tmp_path / folder, words, source, variables)
        assert cached == compiled(tmp_path / f"{folder} without a cache", words, source)
        use = cache.use_since(host, before)
        assert use.hits + use.misses == len(targets) + 1
        return use.misses

    assert passes_run("four", FOUR_TARGETS) == 5
    assert passes_run("one", ["gfx1201"]) == 0
    assert passes_run("five", [*FOUR_TARGETS, "gfx1200"]) == 1
    edited = KERNELS.replace("*out = 1", "*out = 3")
    assert passes_run("edited", ["gfx1201"], edited) == 2
