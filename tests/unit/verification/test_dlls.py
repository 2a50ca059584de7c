import pytest

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance, by_cause
from support.binaries import dll
from support.wheels import make_wheel, rocm_init, skipped, summary, write_tree

ROCM = ["rocm[libraries]==7.14.0"]


def needing(*dlls):
    return {"demo/_C.pyd": dll({name: ["f"] for name in dlls})}


def adding(folder):
    return {"demo/__init__.py": f"import os\nos.add_dll_directory(os.path.join(__path__[0], {folder!r}))\n"}


def test_a_missing_dll_is_shown_with_its_chain(verify):
    cpu = dll({"libomp140.x86_64.dll": ["f"]}, ["f"])
    report = verify({**needing("CPU.dll"), **adding("lib"), "demo/lib/cpu.DLL": cpu})
    assert summary(report) == ["error missing-dll libomp140.x86_64.dll"]
    assert report.findings[0].chain == ("demo/_C.pyd", "demo/lib/cpu.DLL", "libomp140.x86_64.dll")


def test_a_dll_that_nothing_imports_is_checked_too(verify):
    assert summary(verify({"demo/lib/idle.dll": dll({"gone.dll": ["f"]})})) == ["error missing-dll gone.dll"]


def test_windows_python_and_the_redistributable_provide(verify):
    given = ("KERNEL32.dll", "api-ms-win-crt-heap-l1-1-0.dll", "VCOMP140.DLL", "python312.dll", "ntdll")
    assert summary(verify(needing(*given))) == []


@pytest.mark.parametrize("folder", ["demo", "demo.libs", "demo/bin", "demo-1.0.data/platlib/demo"])
def test_the_wheel_provides(verify, folder):
    files = {**needing("a.dll"), **adding(f"../{folder}"), f"{folder}/a.dll": dll(exports=["f"])}
    assert summary(verify(files)) == []


@pytest.mark.parametrize("folder", ["demo/bin", "demo/lib", "demo.libs"])
@pytest.mark.parametrize(
    ("code", "severity"),
    [
        ({}, "error"),
        ({"demo/__init__.py": "# os.add_dll_directory('lib')"}, "error"),
        (adding("x"), "warning"),
    ],
)
def test_a_dll_in_a_folder_that_is_not_added(verify, folder, code, severity):
    report = verify({**needing("a.dll"), **code, f"{folder}/a.dll": dll(exports=["f"])})
    assert summary(report) == [f"{severity} missing-dll a.dll"]
    assert folder in report.findings[0].message


def test_delay_loads_drivers_and_extras_are_warnings(verify):
    extension = dll({"nvcuda.dll": ["f"], "c10.dll": ["f"]}, delayed={"late.dll": ["f"]})
    report = verify({"demo/_C.pyd": extension}, requires=["torch; extra == 'gpu'"], extras=["gpu"])
    assert summary(report) == [f"warning missing-dll {name}.dll" for name in ("nvcuda", "late", "c10")]
    assert report.ok


def test_markers_are_evaluated_for_the_wheel_not_the_host(verify):
    files = needing("mkl_rt.2.dll")
    report = verify(files, requires=["mkl; platform_system == 'Windows' and python_version == '3.12'"])
    assert summary(report) == []
    assert "mkl_rt.2.dll" in skipped(report)["symbols"]
    assert not verify(files, requires=["mkl; platform_system == 'Linux'"]).ok


@pytest.mark.parametrize(
    ("requires", "init", "provided"),
    [
        (ROCM, rocm_init("hipblas"), True),
        (ROCM, None, False),
        (ROCM, rocm_init("amdhip64"), False),
        (["rocm==7.14.0"], rocm_init("hipblas"), False),
    ],
)
def test_rocm_counts_only_if_required_and_preloaded(verify, requires, init, provided):
    files = needing("rocblas.dll") | ({"demo/_rocm_init.py": init} if init else {})
    assert summary(verify(files, requires=requires)) == (
        [] if provided else ["error missing-dll rocblas.dll"]
    )


def test_a_rocm_build_of_torch_brings_the_sdk(verify):
    files = needing("hipblas.dll", "torch_hip.dll")
    assert summary(verify(files, requires=["torch"], version="1.0+rocm7.14.0")) == []
    assert summary(verify(files, requires=["torch"])) == ["error missing-dll hipblas.dll"]


def test_a_sibling_wheel_passes_on_its_dependencies(verify, tmp_path):
    files = {"torch/_rocm_init.py": rocm_init("hipblas")}
    torch = make_wheel(tmp_path, files, name="torch", requires=ROCM)
    assert summary(verify(needing("hipblas.dll"), siblings=(torch,))) == []


def test_a_renamed_sdk_dll_is_missing_whatever_the_data_says(verify, tmp_path):
    """TheRock#1552."""
    sdk = write_tree(tmp_path / "sdk", {"bin/libhipblaslt.dll": dll(exports=["f"])})
    files = {**needing("hipblaslt.dll"), "demo/_rocm_init.py": rocm_init("hipblaslt")}
    report = verify(files, requires=ROCM, siblings=(sdk,))
    assert summary(report) == ["error missing-dll hipblaslt.dll"]
    assert "libhipblaslt.dll" in report.findings[0].fix


def test_the_closure_goes_on_through_siblings(verify, tmp_path):
    sdk = write_tree(tmp_path / "sdk", {"a.dll": dll({"b.dll": ["f"]}, ["f"]), "unused.dll": b"junk"})
    (finding,) = verify(needing("a.dll"), siblings=(sdk,)).findings
    assert finding.chain == ("demo/_C.pyd", "sdk:a.dll", "b.dll")
    with pytest.raises(UsageError, match=r"unused\.dll"):
        verify(needing("unused.dll"), siblings=(sdk,))


def test_a_decoy_on_path_provides_nothing(verify, tmp_path, monkeypatch):
    """matplotlib#28679."""
    decoys = write_tree(tmp_path / "jdk", {"liblzma.dll": dll(exports=["f"])})
    monkeypatch.setenv("PATH", str(decoys))
    monkeypatch.chdir(decoys)
    assert summary(verify(needing("liblzma.dll"))) == ["error missing-dll liblzma.dll"]


def test_an_allowance_waives_one_finding_on_the_record(verify):
    report = verify(
        needing("A.dll", "b.dll"), allow=(Allowance("missing-dll", "a.dll", "the host loads it"),)
    )
    assert summary(report) == ["error missing-dll b.dll", "warning missing-dll A.dll"]
    assert [finding.allowed for finding in report.findings] == [None, "the host loads it"]


def test_two_openmp_runtimes(verify):
    """pytorch#44096."""
    files = {
        "demo/a.dll": dll({"vcomp140.dll": ["f"]}),
        "demo/b.dll": dll({"libiomp5md.dll": ["f"]}),
        "demo/libiomp5md.dll": dll(exports=["f"]),
    }
    report = verify(files)
    assert summary(report) == ["warning multiple-openmp openmp"]
    assert "libiomp5md.dll by demo/b.dll; vcomp140.dll by demo/a.dll" in report.findings[0].message


def test_two_dlls_of_one_name(verify):
    one, other = dll(exports=["f"]), dll(exports=["f", "g"])
    files = {"demo/a.dll": one, "demo/lib/A.dll": other}
    assert summary(verify(files | needing("a.dll"))) == ["error duplicate-dll a.dll"]
    assert summary(verify(files)) == ["warning duplicate-dll a.dll"]
    assert summary(verify(files | needing("a.dll") | {"demo/lib/A.dll": one})) == []


def test_required_and_forbidden_paths(verify):
    report = verify(
        {"demo/a.dll": dll(), "demo/old/x": "x"},
        targets=(),
        required=("demo/a.dll", "demo/b.dll", "demo/_rocm_init.py", "demo/aotriton.images/amd-gfx120x/"),
        forbidden=("demo/old/", "demo/ol"),
    )
    assert summary(report) == [
        "error missing-dll b.dll",
        "error not-installed-by-cmake _rocm_init.py",
        "error missing-gpu-target gfx120x",
        "error stale-file old",
    ]
    assert [file.path for file in report.required] == ["demo/a.dll"]
    assert "provenance" in skipped(report)


def test_a_package_that_is_imported_and_not_required_is_one_warning(verify):
    report = verify({**needing("c10.dll", "torch_cpu.dll"), "demo/__init__.py": "import torch"})
    assert report.ok
    assert [len(group) for group in by_cause(report.findings)] == [2]


@pytest.mark.parametrize(
    ("requirement", "ok"),
    [
        ("nvidia-cublas-cu12", True),
        ("nvidia-cudnn-cu12", True),
        ("cuda-toolkit[cublas]", True),
        ("nvidia-cuda-nvrtc-cu12", False),
        ("cuda-toolkit", False),
    ],
)
def test_each_of_nvidias_packages_provides_only_its_own_library(verify, requirement, ok):
    assert verify(needing("cublas64_12.dll"), requires=[requirement]).ok == ok


def test_of_several_importers_the_one_that_an_import_meets_is_first(verify):
    """torch 2.4.0 has an idle fbgemm.dll in torch/bin."""
    broken = dll({"gone.dll": ["f"]}, ["f"])
    report = verify({**needing("a.dll"), **adding("lib"), "demo/bin/a.dll": broken, "demo/lib/a.dll": broken})
    assert [finding.file for finding in report.findings] == ["demo/lib/a.dll", "demo/bin/a.dll"]
    assert "WinError 126" in report.findings[0].message


def test_an_unknown_api_set_may_be_delay_loaded(verify):
    assert summary(verify({"demo/a.dll": dll(delayed={"ext-ms-win-later-l1-1-0.dll": ["f"]})})) == []
