"""--project builds real projects from their sdists on PyPI."""

import hashlib

import pytest
import unearth

from support.runs import rockwheel
from support.windows.machine import linux_path
from support.windows.real_machine import real_machine

SDISTS = {
    "llama-cpp-python==0.3.38": "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
    "torch-scatter==2.1.2": "69b3aa435f2424ac6a1bfb6ff702da6eb73b33ca0db38fb26989c74159258e47",
}
LLAMA_KERNEL = "vendor/llama.cpp/ggml/src/ggml-hip/CMakeFiles/ggml-hip.dir/__/ggml-cuda/acc.cu.obj"
# This file declares functions of the C runtime itself, so it needs the sysroot's headers to be like Microsoft's.
LLAMA_HOST_OBJECT = "vendor/llama.cpp/common/CMakeFiles/llama-common.dir/subproc.cpp.obj"


@pytest.fixture(scope="module")
def sdist(workspace):
    """Fetch a pinned sdist, once. pip would run its setup.py."""

    def fetch(pin):
        file = workspace / "sdists" / f"{pin.replace('==', '-')}.tar.gz"
        if not file.exists():
            finder = unearth.PackageFinder(no_binary=[":all:"])
            content = finder.session.get(finder.find_best_match(pin).best.link.normalized).content
            assert hashlib.sha256(content).hexdigest() == SDISTS[pin]
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)
        return file

    return fetch


def test_llama_cpp_configures_with_hip_and_compiles_a_kernel(workspace, sdist, tmp_path):
    machine = ["--winsysroot", workspace / "sysroot", "--sdk-site", workspace / "sdk"]
    project = ["--project", sdist("llama-cpp-python==0.3.38"), "--arch", "gfx1201"]
    objects = ["--cmake-target", LLAMA_KERNEL, "--cmake-target", LLAMA_HOST_OBJECT]
    run = rockwheel("build", *machine, *project, *objects, cwd=tmp_path)
    assert run.patches == {"hip-language": "applied"}
    (kernel,) = tmp_path.glob(f"rockwheel-work/*/build/{LLAMA_KERNEL}")
    assert b"amdgcn-amd-amdhsa--gfx1201" in kernel.read_bytes()


def test_torch_scatter_builds_against_real_torch_and_gives_right_values(host, workspace, sdist):
    with real_machine(host, workspace) as machine:
        # This takes hours, and the machine keeps it.
        if not any(machine.home.glob("out/gfx1201/torch-*.whl")):
            with machine.start(
                machine.python.with_name("rockwheel.exe"), "build", "--arch", "gfx1201"
            ) as build:
                output = build.stdout.read()
                assert build.wait() == 0, output
        project = ["--project", sdist("torch-scatter==2.1.2"), "--torch", "out", "--arch", "gfx1201"]
        # The rig's hipcc would add the first flag. The sysroot's assert, unlike Microsoft's, has no form for kernels.
        run = machine.rockwheel(
            "build", *project, "--env", "HIPFLAGS=-U__ELF__ -DNDEBUG -w -O1", "--require", "import,smoke-test"
        )
    (wheel,) = run.json["wheels"]
    assert linux_path(wheel["path"]).name.startswith("torch_scatter-2.1.2+torch2.6.rocm7.")
    assert wheel["gpu_targets"] == ["gfx1201"]
