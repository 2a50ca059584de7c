"""The checks, on what the real compiler and linker write."""

import os
import subprocess

import pytest

from support.wheels import summary, write_tree

KERNEL = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long long, void*);
extern "C" __attribute__((global)) void NAME(int* out) { *out = 1; }
"""


@pytest.fixture
def link(llvm, tmp_path):
    def run(tool, *arguments, env=None):
        subprocess.run([llvm / tool, *arguments], cwd=tmp_path, check=True, env={**os.environ, **(env or {})})

    def build(name, sources, *link_flags, compile_flags=(), env=None):
        write_tree(tmp_path, sources)
        target = ("--target=x86_64-pc-windows-msvc", "/c", "/O1", "/GS-", "/Gy", "/Zl")
        for source in sources:
            run("clang-cl", *target, *compile_flags, source, f"/Fo{source}.obj", env=env)
        objects = (f"{source}.obj" for source in sources)
        run(
            "lld-link", "/dll", "/noentry", "/nodefaultlib", "/opt:ref", f"/out:{name}", *objects, *link_flags
        )
        return {f"demo/{name}": (tmp_path / name).read_bytes()}

    return build


@pytest.mark.parametrize("body", ["kernel()", "kernel() + 1"], ids=["jump", "call"])
def test_dead_import(link, verify, body):
    caller = f"__declspec(dllimport) int kernel(); __declspec(dllexport) int op() {{ return {body}; }}"
    definition = "int kernel() { return 7; }"
    faulty = link("hip.dll", {"caller.cpp": caller, "kernel.cpp": definition})
    mended = link("hip.dll", {"caller.cpp": caller, "kernel.cpp": f"__declspec(dllexport) {definition}"})
    assert summary(verify(faulty)) == ["error dead-import hip.dll"]
    assert summary(verify(mended)) == []


def test_delay_loads_forwarders_and_ordinals(link, verify):
    real = {"real.c": "int f(void) { return 1; } int g(void) { return 2; }"}
    user = """
        __declspec(dllimport) int f(void), g(void), h(void);
        __declspec(dllexport) int use(void) { return f() + g() + h(); }
        void* __delayLoadHelper2(void* a, void* b) { return 0; }
    """
    late = link("late.dll", {"late.c": "__declspec(dllexport) int h(void) { return 3; }"})
    front = link(
        "front.dll", {"front.c": "int g(void) { return 0; }"}, "/export:f=real.f", "/export:g,@9,NONAME"
    )
    files = front | link("_C.pyd", {"user.c": user}, "front.lib", "late.lib", "/delayload:late.dll")

    assert summary(verify(files | late | link("real.dll", real, "/export:f"))) == []
    assert summary(verify(files | link("real.dll", real, "/export:g"))) == [
        "error missing-symbol f",
        "warning missing-dll late.dll",
    ]
    assert summary(verify(files | late | link("front.dll", real, "/export:f"))) == ["error missing-symbol #9"]


@pytest.mark.parametrize("version", [None, "2", "3"])
def test_offload_bundles(link, verify, version):
    targets = ("gfx11-generic", "gfx1201", "gfx90a:xnack+")
    flags = ["-x", "hip", "/clang:-nogpulib", "/clang:-nogpuinc", "/clang:-mcode-object-version=6"]
    flags += [f"/clang:--offload-arch={target}" for target in targets]
    flags += ["/clang:--offload-compress"] if version else []
    sources = {f"{name}.hip": KERNEL.replace("NAME", name) for name in ("one", "two")}
    env = {"COMPRESSED_BUNDLE_FORMAT_VERSION": version} if version else None
    files = link("hip.dll", sources, "/force:unresolved", compile_flags=flags, env=env)

    report = verify(files, targets=("gfx1030", "gfx1100", "gfx1201", "gfx90a"))
    assert report.gpu_targets == targets
    assert summary(report) == ["error missing-gpu-target gfx1030"]
    assert (
        files["demo/hip.dll"].count(b"CCOB" + bytes([int(version)]) if version else b"__CLANG_OFFLOAD") == 2
    )
