"""A torch that should use ROCm does so, and the SDK beside it can load what it asks for."""

import pytest

import rockwheel as api
from rockwheel.verification.likeliest_cause import by_likelihood
from support.binaries import bundle, dll, hip_dll
from support.wheels import install, make_wheel, rocm_init, skipped, summary, write_tree

CPU_TORCH = {"torch/lib/torch_cpu.dll": dll(), "torch/version.py": "hip: Optional[str] = None"}
ROCM_TORCH = {"torch/lib/torch_hip.dll": hip_dll("gfx1201"), "torch/version.py": "hip = '7.14'"}
SDK_LIST = """
LibraryEntry("amdhip64", "core", "libamdhip64.so*", "amdhip64*.dll")
LibraryEntry("hiprtc", "core", "libhiprtc.so*", "hiprtc0*.dll")
LibraryEntry("rccl", "libraries", "librccl.so*", "")
LibraryEntry("hipblas", "libraries", "libhipblas.so*", "*hipblas*.dll")
"""
SDK = {
    "rocm": {"rocm_sdk/_dist_info.py": SDK_LIST},
    "rocm_sdk_core": {"_rocm_sdk_core/bin/amdhip64_7.dll": dll()},
}


def findings_beside_the_sdk(tmp_path, *wheels):
    sdk = [make_wheel(tmp_path, files, name=name, version="7.14.0") for name, files in SDK.items()]
    return by_likelihood(api.verify_installed(install(tmp_path / "site", *sdk, *wheels)))


def test_pip_has_put_a_cpu_torch_into_a_rocm_environment(tmp_path):
    """ComfyUI#8431."""
    torch = make_wheel(tmp_path, CPU_TORCH, name="torch")
    vision = make_wheel(tmp_path, {"torchvision/_C.pyd": dll()}, name="torchvision")
    audio = make_wheel(tmp_path, {"torchaudio/_C.pyd": dll()}, name="torchaudio")
    findings = findings_beside_the_sdk(tmp_path, torch, vision, audio)
    assert summary(findings) == ["error no-gpu-support torch", "warning no-gpu-support torchvision"]
    assert "has no GPU support" in findings[0].message
    assert "--force-reinstall --index-url" in findings[0].fix
    assert by_likelihood(api.verify_installed(install(tmp_path / "without-rocm", torch))) == []


@pytest.mark.parametrize("label", ["rocm7.14.0", "rocmv10.0.0.stable"])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (CPU_TORCH, ["error no-gpu-support torch"]),
        ({"torch/lib/torch_cpu.dll": dll()}, ["error no-gpu-support torch"]),
        (ROCM_TORCH | {"torch/version.py": "hip = None"}, ["error no-gpu-support torch"]),
        (ROCM_TORCH, []),
    ],
)
def test_a_torch_that_is_labelled_rocm_was_built_with_it(verify, label, files, expected):
    """TheRock#3628."""
    assert summary(verify(files, name="torch", version=f"2.14.1+{label}")) == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hipsparselt", "does not know"),
        ("hiprtc", "has no hiprtc0*.dll"),
        ("hipblas", "rocm-sdk-libraries is not installed"),
        ("rccl", None),
    ],
)
def test_the_sdk_has_what_is_preloaded(tmp_path, name, words):
    """TheRock#2345."""
    wheel = make_wheel(tmp_path, {"demo/_rocm_init.py": rocm_init("amdhip64", name)}, requires=["rocm"])
    findings = findings_beside_the_sdk(tmp_path, wheel)
    assert summary(findings) == ([f"error bad-preload {name}"] if words else [])
    assert all(name in finding.message and words in finding.message for finding in findings)


def test_a_wheel_is_checked_against_the_sdk_however_that_is_given(verify, tmp_path):
    files = {"demo/_rocm_init.py": rocm_init("amdhip64", "hipsparselt")}
    site = write_tree(tmp_path / "site", SDK["rocm"] | SDK["rocm_sdk_core"])
    rocm = make_wheel(tmp_path, SDK["rocm"], name="rocm", version="7.14.0")
    for sibling in (rocm, site, site / "rocm_sdk", site / "_rocm_sdk_core"):
        report = verify(files, requires=["rocm"], siblings=(sibling,))
        assert summary(report) == ["error bad-preload hipsparselt"]
        assert "preloads" not in skipped(report)
    assert "preloads" in skipped(verify(files, requires=["rocm"]))


@pytest.mark.parametrize(
    ("bundles", "expected"),
    [
        ([["gfx1201", "gfx1250"], ["gfx1201"]], []),
        ([["gfx1201"], ["gfx1201"]], ["error missing-gpu-target gfx1250"]),
        ([["gfx1201", "gfx1250"], ["gfx1250"]], ["error missing-gpu-target gfx1201"]),
    ],
)
def test_some_source_files_may_leave_gfx1250_out(verify, bundles, expected):
    """pytorch#188597."""
    section = b"".join(bundle(targets).ljust(4096, b"\0") for targets in bundles)
    report = verify({"demo/hip.dll": dll(sections={".hip_fat": section})}, targets=("gfx1201", "gfx1250"))
    assert summary(report) == expected
