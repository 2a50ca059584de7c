"""The checks, on what the real compiler and linker write."""

import os
import re
import subprocess

import pytest

from rockwheel.formats.gpu.code_objects import PROCESSORS
from rockwheel.formats.gpu.kernels import Usage
from rockwheel.release.split import split_wheel
from rockwheel.verification.gpu.kernel_changes import compare_kernels
from rockwheel.verification.run_checks import check_wheels, read_wheel
from support.binaries import CALL, JUMP, code_object
from support.wheels import make_wheel, rocm_init, skipped, summary, write_tree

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


HIP_HEADER = """
#define __global__ __attribute__((global))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long long, void*);
"""
SOUND_KERNELS = f"""{HIP_HEADER}
__attribute__((device)) int counter;
static __global__ void reset() {{ counter = 0; }}
template <class F> __global__ void apply(F f, int* out) {{ *out = f(); }}
template <class F> void* kernel_for(F) {{ return (void*)apply<F>; }}
void* pick(bool first) {{ return first ? (void*)reset : kernel_for([] {{ return 1; }}); }}
__global__ void guarded_inside(int* out) {{
#ifdef __gfx1201__
    *out = 1;
#endif
}}
"""
FAULTY_KERNELS = f"""{HIP_HEADER}
extern "C" __global__ void before() {{}}
#if !defined(__HIP_DEVICE_COMPILE__) || defined(__gfx1201__)
extern "C" __global__ void wmma() {{}}
#endif
extern "C" __global__ void after() {{}}
"""
HIP_FLAGS = ("-nogpulib", "-nogpuinc", "--offload-arch=gfx1100", "--offload-arch=gfx1201")


@pytest.fixture
def runtime(link):
    """Link a DLL with the functions that HIP code calls, and leave its import library in the folder."""
    registering = ("FatBinary", "Function", "Var", "ManagedVar", "Surface", "Texture")
    names = [f"__hipRegister{kind}" for kind in registering]
    names += ["__hipUnregisterFatBinary", "__hipPopCallConfiguration", "hipLaunchKernel", "atexit"]
    source = "".join(f"__declspec(dllexport) int {name}(void) {{ return 0; }}" for name in names)
    return link("runtime.dll", {"runtime.c": source})


@pytest.fixture
def hip_files(link, runtime):
    def build(sources, *flags):
        flags = ["-x", "hip", *HIP_FLAGS, *flags]
        return runtime | link("hip.dll", sources, "runtime.lib", compile_flags=flags, driver="clang")

    return build


@pytest.mark.parametrize(
    "flags", ["-O0", "-O3 --offload-compress", "-O2 -fno-inline -march=haswell", "-Os -ffunction-sections"]
)
def test_a_kernel_that_one_target_does_not_compile(hip_files, verify, flags):
    sources = {"sound.hip": SOUND_KERNELS, "faulty.hip": FAULTY_KERNELS}
    report = verify(hip_files(sources, *flags.split()))
    assert summary(report) == ["error missing-kernel wmma"]
    assert "its code for gfx1100 lacks" in report.findings[0].message
    assert "kernels" not in skipped(report)


def test_a_kernel_whose_name_depends_on_the_target(hip_files, verify):
    source = f"""{HIP_HEADER}
        #ifdef __HIP_DEVICE_COMPILE__
        constexpr int WARP_SIZE = 32;
        #else
        constexpr int WARP_SIZE = 64;
        #endif
        template <int N> __global__ void reduce() {{}}
        void* kernel() {{ return (void*)reduce<WARP_SIZE>; }}
    """
    (finding,) = verify(hip_files({"a.hip": source})).findings
    assert "the kernel reduce<64>(), which its code for gfx1100, gfx1201 lacks" in finding.message


@pytest.mark.parametrize("driver", ["--no-offload-new-driver", "--offload-new-driver"])
def test_relocatable_device_code(llvm, runtime, verify, tmp_path, driver):
    write_tree(tmp_path, {"sound.hip": SOUND_KERNELS, "faulty.hip": FAULTY_KERNELS})
    clang = [llvm / "clang", "--target=x86_64-pc-windows-msvc", *HIP_FLAGS, "-O2", "-fgpu-rdc", driver]
    subprocess.run([*clang, "-c", "sound.hip", "faulty.hip"], cwd=tmp_path, check=True)
    linking = ["--hip-link", "-no-hip-rt", "-fuse-ld=lld", "-nostdlib", "-shared", "-Wl,/noentry,runtime.lib"]
    subprocess.run([*clang, *linking, "sound.o", "faulty.o", "-o", "hip.dll"], cwd=tmp_path, check=True)
    report = verify(runtime | {"demo/hip.dll": (tmp_path / "hip.dll").read_bytes()})
    assert summary(report) == ["error missing-kernel wmma"]
    assert "kernels" not in skipped(report)


def test_a_missing_kernel_after_a_split(hip_files, host, tmp_path):
    files = hip_files({"sound.hip": SOUND_KERNELS, "faulty.hip": FAULTY_KERNELS})
    files["demo/_rocm_init.py"] = rocm_init()
    fat = make_wheel(tmp_path / "fat", files, requires=["rocm[libraries]==7.14.0"])
    host_wheel, gfx1100, gfx1201 = check_wheels(split_wheel(host, fat, tmp_path / "split"))
    assert summary(host_wheel) == summary(gfx1100) == ["error missing-kernel wmma"]
    assert summary(gfx1201) == []


def test_diff_sees_what_the_compiler_spills(hip_files, tmp_path):
    source = f"""{HIP_HEADER}
        extern "C" __global__ __attribute__((amdgpu_num_vgpr(REGISTERS))) void shuffle(volatile int* data) {{
            data += __builtin_amdgcn_workitem_id_x();
            int held[64];
            _Pragma("unroll") for (int i = 0; i < 64; ++i) held[i] = data[i];
            _Pragma("unroll") for (int i = 0; i < 64; ++i) data[i] = held[63 - i];
        }}
    """
    old, new = (
        read_wheel(make_wheel(tmp_path / count, hip_files({"a.hip": source}, "-O2", f"-DREGISTERS={count}")))
        for count in ("128", "24")
    )
    worse = compare_kernels(old, new).worse
    assert sorted((kernel.name, kernel.target) for kernel in worse) == [
        ("shuffle", "gfx1100"),
        ("shuffle", "gfx1201"),
    ]
    assert worse[0].old == Usage(0, 0, 0)
    assert 40 <= worse[0].new.vgpr_spills <= worse[0].new.scratch_bytes / 4
