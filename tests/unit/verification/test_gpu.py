import struct

import pytest

from support.binaries import BASE, bundle, code_object, compressed, dll, hip_dll
from support.wheels import make_wheel, skipped, summary

IMAGES = "demo/lib/aotriton.images"
AOTRITON = {"demo/lib/aotriton_v2.dll": dll()}
SPLIT = {
    "demo/lib/hip.dll": dll(
        sections={".hip_fat": bytes(64), ".kpackrf": b"\xbe../.kpack/demo_@GFXARCH@.kpack"}
    )
}


@pytest.mark.parametrize(
    ("built", "asked", "findings"),
    [
        ("gfx1030", "gfx1010 gfx1030", ["error missing-gpu-target gfx1010"]),  # pytorch#132570
        ("gfx1100 gfx1201", "gfx1201", ["warning extra-gpu-target gfx1100"]),
        ("gfx12-generic", "gfx1200 gfx1201", []),
        ("gfx12-generic", "gfx1201 gfx1250", ["error missing-gpu-target gfx1250"]),
        ("gfx90a", "gfx90a:xnack+", []),
        ("gfx90a:xnack-", "gfx90a", []),
        ("gfx90a:xnack-", "gfx90a:xnack- gfx90a:xnack+", ["error missing-gpu-target gfx90a:xnack+"]),
        ("", "gfx1201", ["error missing-gpu-target gfx1201"]),
        ("gfx1201", "", []),
    ],
)
def test_targets(verify, built, asked, findings):
    report = verify({"demo/hip.dll": hip_dll(*built.split())}, targets=tuple(asked.split()))
    assert summary(report) == findings
    assert report.gpu_targets == tuple(built.split())
    assert ("gpu-targets" in skipped(report)) == (not asked)


def test_each_binary_needs_each_target(verify):
    files = {"demo/a.dll": hip_dll("gfx1100", "gfx1201"), "demo/b.dll": hip_dll("gfx1201")}
    assert [finding.file for finding in verify(files, targets=("gfx1100", "gfx1201")).findings] == [
        "demo/b.dll"
    ]


@pytest.mark.parametrize("targets", [(), ("gfx1100",)])
def test_attention_images_come_with_the_wheel_or_beside_it(verify, tmp_path, targets):
    """rocm-systems#10685."""
    files = {**AOTRITON, "demo/lib/hip.dll": hip_dll("gfx1100")}
    images = {f"{IMAGES}/amd-gfx110x/flash/ａ.aks2": "image"}  # noqa: RUF001
    report = verify(files, targets=targets)
    assert summary(report) == ["error missing-gpu-target gfx1100"]
    assert f"{IMAGES}/amd-gfx110x/" in report.findings[0].message
    assert summary(verify(files | images, targets=targets)) == []
    assert summary(verify(files, targets=targets, siblings=(make_wheel(tmp_path, images, name="b"),))) == []


def test_a_required_folder_of_images_is_missed_once(verify):
    files = {**AOTRITON, "demo/lib/hip.dll": hip_dll("gfx1100")}
    report = verify(files, targets=("gfx1100",), required=(f"{IMAGES}/amd-gfx110x/",))
    assert summary(report) == ["error missing-gpu-target gfx1100"]


def test_images_of_another_family_are_extra(verify):
    files = {**AOTRITON, "demo/lib/hip.dll": hip_dll("gfx1030"), f"{IMAGES}/amd-gfx120x/a": "image"}
    assert summary(verify(files, targets=("gfx1030",))) == ["warning extra-gpu-target gfx120x"]


def test_a_split_host_wheel_alone_is_skipped(verify):
    """TheRock#7839."""
    report = verify(SPLIT | AOTRITON, targets=("gfx1201",))
    assert summary(report) == []
    assert "amd_demo_device_gfx1201" in skipped(report)["gpu-targets"]
    assert "attention-images" in skipped(report)


def test_a_device_wheel_alone(verify):
    assert summary(verify({"demo/.kpack/demo_gfx1201.kpack": "KPAK"}, targets=("gfx1201",))) == []


def with_bundles(*bundles):
    return {"demo/hip.dll": dll(sections={".hip_fat": b"".join(bundles)})}


@pytest.mark.parametrize(
    ("second", "asked", "errors"),
    [
        (["gfx1100"], "gfx1201", ["gfx1201"]),
        (["gfx1100", "gfx942"], "gfx1201", ["gfx1201"]),
        (["gfx942", "gfx950"], "gfx1201 gfx942 gfx950", []),
        (["gfx950"], "gfx1201 gfx942 gfx950", []),
        (["gfx1201"], "gfx1201 gfx942", ["gfx942"]),
        (["gfx942:xnack+"], "gfx942:xnack-", ["gfx942:xnack-"]),
    ],
)
def test_each_source_file_needs_each_target(verify, second, asked, errors):
    report = verify(with_bundles(bundle(asked.split()), bundle(second)), targets=tuple(asked.split()))
    assert [finding.subject for finding in report.findings if finding.severity == "error"] == errors


@pytest.mark.parametrize("targets", [(), ("gfx1201",)])
@pytest.mark.parametrize("code", [code_object("gfx1100"), code_object("gfx1201")[:40], b"", b"text" * 20])
def test_an_object_that_is_not_what_its_label_says(verify, code, targets):
    files = with_bundles(bundle(["gfx1201"]), compressed(bundle(["gfx1201"], code), 3, "zstd"))
    assert summary(verify(files, targets=targets)) == ["error missing-gpu-target gfx1201"]


def test_a_bundle_that_was_blanked(verify):
    code = bundle(["gfx1201"])
    wrappers = b"".join(struct.pack("<4sIQ8x", b"FPIH", 1, BASE + 0x3000 + at) for at in (0, len(code)))
    for second, expected in ((code, []), (bytes(len(code)), ["error bad-binary hip.dll"])):
        files = {"demo/hip.dll": dll(sections={".hip_fat": code + second, ".hipFatB": wrappers})}
        assert summary(verify(files)) == expected


def test_another_dlls_code_does_not_stand_in_for_code_that_was_stripped(verify):
    runtime = {
        "demo/amdhip64_7.dll": dll(exports=["__hipRegisterFatBinary"]),
        "demo/a.dll": hip_dll("gfx1201"),
    }
    report = verify(
        {**runtime, "demo/b.dll": dll({"amdhip64_7.dll": ["__hipRegisterFatBinary"]})}, targets=("gfx1201",)
    )
    assert [(finding.code, finding.file) for finding in report.findings] == [
        ("missing-gpu-target", "demo/b.dll")
    ]
