"""Faults from public reports, each with the valid wheel that is nearest to it."""

import hashlib

import pytest

from rockwheel.core.findings import Allowance, by_cause
from rockwheel.verification.allowances import unused
from support.binaries import dll
from support.wheels import make_wheel, rocm_init, summary

INFO = "demo-1.0.dist-info"


@pytest.mark.parametrize(
    ("linker", "symbol", "bundled", "warns"),
    [
        ((14, 42), "_Mtx_lock", (14, 26), True),
        ((14, 42), "_Mtx_lock", (14, 40), False),
        ((14, 38), "_Mtx_lock", (14, 26), False),
        ((14, 42), "_Xtime_get_ticks", (14, 26), False),
    ],
)
def test_an_old_cpp_runtime(verify, tmp_path, linker, symbol, bundled, warns):
    """pytorch#169429, and #196987, where another package brought it."""
    user = {"demo/_C.pyd": dll({"MSVCP140.dll": [symbol]}, linker=linker)}
    runtime = dll(exports=[symbol], version=bundled)
    qt = make_wheel(tmp_path, {"qt/bin/msvcp140.dll": runtime}, name="qt")
    for report in (verify({**user, "demo/msvcp140.dll": runtime}), verify(user, siblings=(qt,))):
        assert summary(report) == (["warning outdated-runtime MSVCP140.dll"] if warns else [])
        assert all("14.42" in finding.message and "14.26" in finding.message for finding in report.findings)


@pytest.mark.parametrize(
    ("torch_openmp", "warns"), [("libomp140.x86_64.dll", True), ("libiomp5md.dll", False)]
)
def test_two_wheels_with_two_openmp_runtimes(verify, tmp_path, torch_openmp, warns):
    """faster-whisper#967."""
    runtime = dll(exports=["f"])
    torch = {"torch/lib/torch_cpu.dll": dll({torch_openmp: ["f"]}), f"torch/lib/{torch_openmp}": runtime}
    files = {"demo/_C.pyd": dll({"libiomp5md.dll": ["f"]}), "demo/libiomp5md.dll": runtime}
    report = verify(files, siblings=(make_wheel(tmp_path, torch, name="torch"),))
    assert summary(report) == (["warning multiple-openmp openmp"] if warns else [])


@pytest.mark.parametrize(
    ("requirement", "subject"),
    [
        ("torch==0.9", "torch==0.9"),
        ("Torch==1.0+rocm7.13.0", "Torch==1.0+rocm7.13.0"),
        ("torch==1.0", None),
        ("torch==0.9; sys_platform == 'linux'", None),
        ("torch==0.9; extra == 'old'", None),
    ],
)
def test_a_pin_on_another_nights_torch(verify, tmp_path, requirement, subject):
    """pytorch#148680."""
    torch = make_wheel(tmp_path, {}, name="torch", version="1.0+rocm7.14.0")
    report = verify({}, requires=[requirement], extras=["old"], siblings=(torch,))
    assert summary(report) == ([f"error bad-requirement {subject}"] if subject else [])


@pytest.mark.parametrize(
    ("path", "exports", "ok"),
    [
        ("demo/_core.cp312-win_amd64.pyd", ["PyInit__core_"], False),
        ("demo/_core.cp312-win_amd64.pyd", ["PyInit__core", "PyInit_other"], True),
        ("demo/_core.pyd", ["operator"], True),
        ("demo/core/__init__.pyd", ["PyInit_core"], True),
    ],
)
def test_the_init_function_has_the_modules_name(verify, path, exports, ok):
    """tinyproto#46."""
    expected = [] if ok else ["error bad-extension _core.cp312-win_amd64.pyd"]
    assert summary(verify({path: dll(exports=exports)})) == expected


def test_an_abi3_wheel_for_one_python(verify):
    """irspack#116."""
    files, tag = {"demo/_core.cp311-win_amd64.pyd": dll()}, "cp311-abi3-win_amd64"
    assert summary(verify(files, tag=tag)) == ["error wrong-python cp311"]
    assert summary(verify(files | {"demo/_core.pyd": dll()}, tag=tag)) == []


@pytest.mark.parametrize(("tag", "ok"), [("cp310-abi3", False), ("cp313-abi3", True)])
def test_the_stable_abi_is_that_of_the_oldest_python(verify, tag, ok):
    report = verify({"demo/_C.pyd": dll({"python3.dll": ["PyDict_GetItemRef"]})}, tag=f"{tag}-win_amd64")
    assert summary(report) == ([] if ok else ["error missing-symbol PyDict_GetItemRef"])


def test_rocblas_without_its_kernels(verify, tmp_path):
    """pytorch#153144."""
    files, kernels = {"demo/lib/rocblas.dll": dll()}, {"demo/lib/rocblas/library/Tensile.dat": "x"}
    assert summary(verify(files)) == ["error missing-kernels rocblas.dll"]
    assert summary(verify(files | kernels)) == []
    assert summary(verify(files, siblings=(make_wheel(tmp_path, kernels, name="kernels"),))) == []


@pytest.mark.parametrize(
    ("label", "runtime", "ok"),
    [
        ("rocm7.14.0", "amdhip64_6.dll", False),
        ("git1234abcd.devrocm7.14.0", "amdhip64.dll", False),
        ("rocm6.4", "amdhip64_7.dll", False),
        ("rocm7.14.0", "cudart64_12.dll", False),
        ("cu128", "cudart64_110.dll", False),
        ("rocm7.14.0", "amdhip64_7.dll", True),
        ("rocm10.0.0", "amdhip64_7.dll", True),
        ("cu118", "cudart64_110.dll", True),
    ],
)
def test_the_label_names_the_runtime(verify, label, runtime, ok):
    """llama-cpp-python-wheels#3."""
    files = {"demo/_C.pyd": dll({runtime: ["f"]}), f"demo/{runtime}": dll(exports=["f"])}
    assert summary(verify(files, version=f"1.0+{label}")) == (
        [] if ok else [f"error wrong-runtime {runtime}"]
    )


def test_a_dll_that_older_windows_lacks(verify):
    """onnxruntime#24771."""
    report = verify({"demo/a.dll": dll({"dxcore.dll": ["f"]})})
    assert summary(report) == ["warning newer-windows dxcore.dll"]
    assert "2004" in report.findings[0].message
    assert summary(verify({"demo/a.dll": dll(delayed={"dxcore.dll": ["f"]})})) == []


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ("#include <demo/extra.h>", True),
        ('#ifndef API_H\r\n#define API_H\r\n#include "demo/extra.h"\r\n#endif', True),
        ("#ifdef EXTRA\n#include <demo/extra.h>\n#endif", False),
        ("// #include <demo/extra.h>\n/*\n#include <demo/extra.h>\n*/", False),
        ("#include <demo/API.h>\n#include <hip/hip_runtime.h>\n#include <vector>", False),
    ],
)
def test_a_header_that_did_not_ship(verify, text, warns):
    """pytorch#114978."""
    report = verify({"demo/include/demo/api.h": text})
    assert summary(report) == (["warning missing-header demo/extra.h"] if warns else [])


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ('set(DEMO_LIBRARY "C:/b/w/build/lib/demo.lib")', True),
        ("C:/b/w/build/lib/demo.lib", True),
        ('  INTERFACE_INCLUDE_DIRECTORIES "${_IMPORT_PREFIX}/include;/w/source/include"', True),
        ('set(DEMO_LIBRARY "${_IMPORT_PREFIX}/lib/demo.lib")', False),
        ("# from C:/b/w/build/lib/demo.lib", False),
        ('find_path(HIP_DIR hip.h PATHS "C:/opt/rocm/include")', False),
    ],
)
def test_the_build_machines_paths_in_cmake_files(verify, text, warns):
    """pytorch#131701."""
    report = verify({"demo/share/cmake/DemoConfig.cmake": text})
    assert summary(report) == (["warning build-path DemoConfig.cmake"] if warns else [])


@pytest.mark.parametrize("place", [None, "licenses/third_party/xz/COPYING", "COPYING"])
def test_a_named_licence_file(verify, place):
    """pytorch#81181."""
    files = {f"{INFO}/{place}": "text"} if place else {}
    report = verify(files, fields=["License-File: third_party/xz/COPYING"])
    assert summary(report) == ([] if place else ["warning missing-license third_party/xz/COPYING"])


BACKENDS = {
    **{
        f"demo/libdemo_cuda{n}.dll": dll({f"cudart64_{n}.dll": ["f"], f"cublas64_{n}.dll": ["f"]})
        for n in (11, 12)
    },
    "demo/libdemo_rocm.dll": dll({"amdhip64_7.dll": ["f"], "hipblas.dll": ["f"]}),
}


def test_one_warning_for_each_runtime_that_users_supply(verify):
    """As bitsandbytes is made."""
    assert summary(verify(BACKENDS)) == ["warning external-runtime CUDA", "warning external-runtime HIP SDK"]
    assert summary(verify({"demo/a.dll": dll({"gone.dll": ["f"]})})) == ["error missing-dll gone.dll"]


@pytest.mark.parametrize(
    "loader",
    [
        {"demo/__init__.py": "for dll in glob(join(__path__[0], '*.dll')):\n    CDLL(dll)"},
        {"demo/_C.pyd": dll({"libdemo_cuda12.dll": []})},
    ],
)
def test_what_loads_at_import_stays_an_error(verify, loader):
    assert "error missing-dll cudart64_12.dll" in summary(verify(BACKENDS | loader))


@pytest.mark.parametrize(
    ("code", "ok"),
    [
        ("", False),
        ("from .backend import run", False),
        ("try:\n    from . import backend\nexcept ImportError:\n    raise RuntimeError", False),
        ("try:\n    from . import backend\nexcept ImportError:\n    pass", True),
        ("def run():\n    import demo.backend", True),
    ],
)
def test_an_extension_is_on_demand_only_if_the_code_shows_it(verify, code, ok):
    files = {"demo/__init__.py": code, "demo/_video.pyd": dll({"avcodec-61.dll": ["f"]}, ["PyInit__video"])}
    files |= {"demo/backend.py": "from ._video import run"} if code else {}
    assert summary(verify(files)) == [
        "warning external-runtime FFmpeg" if ok else "error missing-dll avcodec-61.dll"
    ]


@pytest.mark.parametrize(
    ("needed", "word"), [("libiomp5md.dll", "openmp"), ("uv.dll", "Ship"), ("cudnn64_9.dll", "CUDA")]
)
def test_advice_names_torch_only_for_torchs_own_dlls(verify, needed, word):
    fix = verify({"demo/_C.pyd": dll({needed: ["f"]})}).findings[0].fix
    assert word in fix
    assert "torch" not in fix
    assert "torch" in verify({"demo/_C.pyd": dll({"c10.dll": ["f"]})}).findings[0].fix


def test_findings_with_one_cause_are_one_group(verify):
    files = {f"demo/{n}.dll": dll({"gone.dll": ["f"], "old.dll": [f"g{n}"]}) for n in range(3)}
    report = verify(files | {"demo/old.dll": dll(), "demo/x.dll": dll({"lost.dll": ["f"]})})
    assert [(group[0].subject, len(group)) for group in by_cause(report.findings)] == [
        ("gone.dll", 3),
        ("lost.dll", 1),
        ("g0", 3),
    ]


def test_a_star_in_an_allowance_and_one_that_matches_nothing(verify):
    files = {"demo/a.dll": dll({"one_1.dll": ["f"], "ONE_2.dll": ["f"], "two.dll": ["f"]})}
    allow = tuple(
        Allowance("missing-dll", subject, "the host loads it") for subject in ("one_*.dll", "tw?.dll")
    )
    report = verify(files, allow=allow)
    assert [finding.subject for finding in report.findings if not finding.allowed] == ["two.dll"]
    assert summary(unused(allow, report.findings)) == ["warning unused-allowance missing-dll:tw?.dll"]


def test_what_shipped_is_what_was_staged(verify):
    files = {"demo/uv.dll": dll(), "demo/_rocm_init.py": rocm_init()}
    staged = {"demo/uv.dll": hashlib.sha256(dll()).hexdigest()}
    assert summary(verify(files, staged=staged, requires=["rocm"])) == []
    swapped = {"demo/uv.dll": dll(exports=["other"]), "demo/_rocm_init.py": ""}
    assert summary(verify(swapped, staged=staged, requires=["rocm"])) == [
        "error not-as-staged uv.dll",
        "error bad-metadata rocm-init",
    ]
