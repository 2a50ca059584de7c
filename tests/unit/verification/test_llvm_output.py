"""The checks, on what the real compiler and linker write."""

import os
import re
import subprocess

import pytest

from rockwheel.formats.gpu.code_objects import PROCESSORS
from support.binaries import CALL, JUMP, code_object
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

    def build(name, sources, *link_flags, compile_flags=(), env=None, driver="clang-cl"):
        write_tree(tmp_path, sources)
        for source in sources:
            flags = ("/c", "/O1", "/GS-", "/Gy", "/Zl", f"/Fo{source}.obj")
            flags = flags if driver == "clang-cl" else ("-c", "-O1", "-o", f"{source}.obj")
            run(driver, "--target=x86_64-pc-windows-msvc", *flags, *compile_flags, source, env=env)
        objects = (f"{source}.obj" for source in sources)
        run(
            "lld-link", "/dll", "/noentry", "/nodefaultlib", "/opt:ref", f"/out:{name}", *objects, *link_flags
        )
        return {f"demo/{name}": (tmp_path / name).read_bytes()}

    return build


@pytest.mark.parametrize(
    ("level", "body", "through_a_register"),
    [
        ("/O1", "return kernel(n);", False),
        ("/O1", "return kernel(n) + 1;", False),
        ("/O2", "int sum = 0; while (n--) sum += kernel(sum); return sum;", True),
        ("/Od", "Guard guard; return kernel(n);", True),
    ],
    ids=["jump", "call", "loop", "unoptimised"],
)
def test_dead_import(link, verify, level, body, through_a_register):
    caller = f"""
        struct Guard {{ ~Guard() {{}} }};
        __declspec(dllimport) int kernel(int);
        __declspec(dllexport) int op(int n) {{ {body} }}
        extern "C" void __CxxFrameHandler3() {{}}
    """

    def build(attribute):
        sources = {"caller.cpp": caller, "kernel.cpp": f"{attribute} int kernel(int) {{ return 7; }}"}
        return link("hip.dll", sources, compile_flags=[level, "/EHsc"])

    faulty = build("")
    assert (CALL not in faulty["demo/hip.dll"] and JUMP not in faulty["demo/hip.dll"]) == through_a_register
    assert summary(verify(faulty)) == ["error dead-import hip.dll"]
    assert summary(verify(build("__declspec(dllexport)"))) == []


@pytest.mark.parametrize("level", ["/Od", "/O2"])
def test_reading_the_image_base_through_a_pointer_is_no_dead_import(link, verify, level):
    source = """
        extern char __ImageBase[];
        char* base = __ImageBase;
        __declspec(dllexport) int run(int (*use)(char*), int n) {
            while (n--) use(base), ((void (*)(void))(base + n))();
            return base[n];
        }
    """
    assert summary(verify(link("a.dll", {"a.c": source}, compile_flags=[level]))) == []


def test_our_table_of_processors_is_llvms(llvm, tmp_path):
    targets = sorted(set(PROCESSORS.values()) - {"gfx940", "gfx941"})  # LLVM has dropped those two
    write_tree(tmp_path, {target: code_object(target) for target in targets})
    said = subprocess.check_output(
        [llvm / "llvm-readobj", "--file-header", *targets], cwd=tmp_path, text=True
    )
    assert [name.lower().replace("_", "-") for name in re.findall(r"MACH_AMDGCN_(\w+)", said)] == targets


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
    flags = ["-x", "hip", "-nogpulib", "-nogpuinc", "-mcode-object-version=6"]
    flags += [f"--offload-arch={target}" for target in targets]
    flags += ["--offload-compress"] if version else []
    sources = {f"{name}.hip": KERNEL.replace("NAME", name) for name in ("one", "two")}
    env = {"COMPRESSED_BUNDLE_FORMAT_VERSION": version} if version else None
    files = link("hip.dll", sources, "/force:unresolved", compile_flags=flags, env=env, driver="clang")

    report = verify(files, targets=("gfx1030", "gfx1100", "gfx1201", "gfx90a"))
    assert report.gpu_targets == targets
    assert summary(report) == ["error missing-gpu-target gfx1030"]
    assert (
        files["demo/hip.dll"].count(b"CCOB" + bytes([int(version)]) if version else b"__CLANG_OFFLOAD") == 2
    )


def test_objects_under_another_targets_label(link, verify):
    """Given /Fo, clang-cl writes every target's object to that one file, and bundles the last under each label."""
    flags = ["-x", "hip", "/clang:-nogpulib", "/clang:-nogpuinc"]
    flags += ["/clang:--offload-arch=gfx1100", "/clang:--offload-arch=gfx1201"]
    report = verify(link("hip.dll", {"a.hip": KERNEL}, "/force:unresolved", compile_flags=flags))
    assert summary(report) == ["error missing-gpu-target gfx1100"]
    assert "code for gfx1201 under the label gfx1100" in report.findings[0].message
