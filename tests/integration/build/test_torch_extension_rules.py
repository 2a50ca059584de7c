"""The compiles of PyTorch's BuildExtension go through the launcher. Real ninja, clang and ccache run them."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from rockwheel.build.backend import compiler_launcher, torch_extension
from rockwheel.toolchain.llvm import find_llvm, hip_clang_folder
from support.wheels import write_tree

# This has the rules and the variables that torch.utils.cpp_extension writes on Windows. Neither compiler exists.
MANIFEST = """\
cxx = absent-cl
nvcc = absent-hipcc

cflags = --target=x86_64-pc-windows-msvc /O2
post_cflags = -DANSWER=42
cuda_cflags = -nogpulib -nogpuinc
cuda_post_cflags = -ccbin "C:/a b/cl.exe" --offload-arch=gfx1201 -gencode=arch=compute_80,code=sm_80 --use_fast_math

rule compile
  command = $cxx /showIncludes $cflags -c $in /Fo$out $post_cflags
  deps = msvc

rule cuda_compile
  command = $nvcc  $cuda_cflags -c $in -o $out $cuda_post_cflags

build host.obj: compile ../host.cpp
build other$ host.obj: compile ../host.cpp
build kernel.obj: cuda_compile ../kernel.hip
"""
SOURCES = {
    "host.cpp": "int answer() { return ANSWER; }\n",
    "kernel.hip": "#ifndef __OPTIMIZE__\n#error\n#endif\n__attribute__((device)) int one = FROM_USER;\n",
}
OBJECTS = {"host.obj", "other host.obj", "kernel.obj"}
# BuildExtension starts ninja like this, and setuptools then links.
SETUP = """\
import runpy, subprocess, sys
runpy.run_path(sys.argv[1], run_name="__main__")
subprocess.run(["ninja", "-v", "-j", "1"], cwd=sys.argv[2], check=True)
if sys.argv[3:]:
    from distutils.ccompiler import new_compiler
    new_compiler().link_shared_object(["absent.obj"], "lib/module.pyd", libraries=[])
"""


@pytest.fixture
def run_setup(host, llvm, tmp_path, ccache):
    work = write_tree(tmp_path / "work", SOURCES)
    launcher = f"{sys.executable} {shutil.copy(compiler_launcher.__file__, work)}"
    variables = {
        **ccache,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{ccache['PATH']}",
        "ROCKWHEEL_COMPILER_CACHE": "ccache",
        "HIP_CLANG_LAUNCHER": "ccache",
        "HIPFLAGS": "-DFROM_USER=1",
        torch_extension.HOST_COMMAND: f"{launcher} {llvm / 'clang-cl'}",
        torch_extension.KERNEL_COMMAND: f"{launcher} {hip_clang_folder(host, find_llvm(host)) / 'clang++.exe'}",
    }

    def run(shard=""):
        """Return the objects that were made in an empty folder, and how many compiles the cache has missed so far."""
        shutil.rmtree(work / "b", ignore_errors=True)
        folder = write_tree(work / "b", {"build.ninja": MANIFEST})
        environment = {**host.environment, **variables, torch_extension.SHARD: shard}
        command = [sys.executable, "-c", SETUP, torch_extension.__file__, folder, *shard]
        done = host.runner.capture(command, cwd=work, env=environment)
        assert done.code == 0, done.output
        statistics = host.runner.capture(["ccache", "--print-stats"], env=environment).text
        misses = dict(line.split("\t") for line in statistics.splitlines())["cache_miss"]
        return {file.name: file.read_bytes() for file in folder.glob("*.obj")}, int(misses)

    return run


def test_shards_share_out_the_objects_and_fill_the_cache_for_the_whole_build(run_setup):
    first, _ = run_setup("1/2")
    second, misses_of_the_shards = run_setup("2/2")
    assert first and second and sorted([*first, *second]) == sorted(OBJECTS)

    whole, misses = run_setup()
    assert whole.keys() == OBJECTS and misses == misses_of_the_shards > 0
    assert b"amdgcn-amd-amdhsa--gfx1201" in whole["kernel.obj"]
