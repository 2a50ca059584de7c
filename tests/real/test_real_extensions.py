"""--project builds parts of a real project from its sdist on PyPI."""

from support.runs import rockwheel

LLAMA_KERNEL = "vendor/llama.cpp/ggml/src/ggml-hip/CMakeFiles/ggml-hip.dir/__/ggml-cuda/acc.cu.obj"
# This file declares functions of the C runtime itself, so it needs the sysroot's headers to be like Microsoft's.
LLAMA_HOST_OBJECT = "vendor/llama.cpp/common/CMakeFiles/llama-common.dir/subproc.cpp.obj"


def test_llama_cpp_configures_with_hip_and_compiles_a_kernel(workspace, sdist, tmp_path):
    machine = ["--winsysroot", workspace / "sysroot", "--sdk-site", workspace / "sdk"]
    project = ["--project", sdist("llama-cpp-python==0.3.38"), "--arch", "gfx1201"]
    objects = ["--cmake-target", LLAMA_KERNEL, "--cmake-target", LLAMA_HOST_OBJECT]
    run = rockwheel("build", *machine, *project, *objects, cwd=tmp_path)
    assert run.patches == {"hip-language": "applied"}
    (kernel,) = tmp_path.glob(f"rockwheel-work/*/build/{LLAMA_KERNEL}")
    assert b"amdgcn-amd-amdhsa--gfx1201" in kernel.read_bytes()
