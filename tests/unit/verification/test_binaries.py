import hashlib
import tempfile
import tracemalloc

import pytest

from rockwheel.verification.run_checks import check_wheel
from support.binaries import CALL, JUMP, LOAD, bundle, dll
from support.wheels import make_wheel, skipped, summary, write_tree


def test_an_arm64_dll_in_an_x64_wheel(verify):
    """pytorch#187812."""
    files = {"demo/uv.dll": dll(machine="arm64"), "demo/launcher.exe": dll(machine="x86")}
    assert summary(verify(files)) == ["error wrong-machine uv.dll"]
    report = verify(files, tag="cp312-cp312-win_arm64")
    assert report.ok
    assert "uv.dll" in skipped(report)["dead-imports"]


def test_a_sibling_for_another_machine(verify, tmp_path):
    sdk = write_tree(tmp_path / "sdk", {"arm64/a.dll": dll(exports=["f"], machine="arm64")})
    files = {"demo/_C.pyd": dll({"a.dll": ["f"]})}
    assert summary(verify(files, siblings=(sdk,))) == ["error wrong-machine a.dll"]
    write_tree(sdk, {"x64/a.dll": dll(exports=["f"])})
    assert summary(verify(files, siblings=(sdk,))) == []


@pytest.mark.parametrize(("flags", "ok"), [(0x1, True), (0x3, False)])
def test_a_dotnet_assembly_for_any_cpu_fits_every_machine(verify, flags, ok):
    assert verify({"demo/a.dll": dll(machine="x86", clr_flags=flags)}).ok == ok


@pytest.mark.parametrize(
    ("tag", "name", "linked", "subject"),
    [
        ("cp312-cp312", "_C.pyd", "python311.dll", "python311.dll"),
        ("cp312-cp312", "_C.pyd", "python312_d.dll", "python312_d.dll"),
        ("cp312-cp312", "_C.pyd", "python3.dll", None),
        ("cp312-cp312", "_C.cp311-win_amd64.pyd", "python312.dll", "cp311"),
        ("cp310-abi3", "_C.pyd", "python310.dll", "python310.dll"),
        ("cp310-abi3", "_C.pyd", "python3.dll", None),
        ("cp313-cp313t", "_C.pyd", "python313.dll", "python313.dll"),
        ("cp313-cp313t", "_C.cp313t-win_amd64.pyd", "python313t.dll", None),
        ("py3-none", "_C.cp311-win_amd64.pyd", "python311.dll", None),
        ("py3-none", "_C.pyd", "python311.dll", "python311.dll"),
    ],
)
def test_python_version(verify, tag, name, linked, subject):
    report = verify({f"demo/{name}": dll({linked: ["f"]})}, tag=f"{tag}-win_amd64")
    assert summary(report) == ([f"error wrong-python {subject}"] if subject else [])


@pytest.mark.parametrize("runtime", ["ucrtbased.dll", "MSVCP140D.dll", "VCRUNTIME140_1D.dll"])
def test_debug_runtime(verify, runtime):
    assert summary(verify({"demo/a.dll": dll({runtime: ["f"]})})) == [f"error debug-runtime {runtime}"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"version https://git-lfs",
        dll()[:-1],
        dll().replace(b"\x22\x20", b"\x20\x20", 1) + b"0",
        dll(sections={".hip_fat": b"CCOB\x09\0\0\0"}),
    ],
    ids=len,
)
def test_an_unreadable_dll_is_reported_once(verify, content):
    report = verify({"demo/a.dll": content, "demo/_C.pyd": dll({"a.dll": []})})
    assert summary(report) == ["error bad-binary a.dll"]


@pytest.mark.parametrize("use", [CALL, JUMP])
def test_dead_import(verify, use):
    files = {"demo/hip.dll": dll(base_slot_use=use)}
    assert summary(verify(files)) == ["error dead-import hip.dll"]
    assert verify(files, explain_dead_imports=lambda: "Add x.h.").findings[0].fix == "Add x.h."
    assert "LNK4217" in verify(files, explain_dead_imports=str).findings[0].fix


def test_loading_the_image_base_is_no_dead_import(verify):
    assert verify({"demo/mingw.dll": dll(base_slot_use=LOAD)}, explain_dead_imports=pytest.fail).ok


def test_large_machine_code_is_not_copied_to_disk(tmp_path, monkeypatch):
    sections = {".text2": bytes((17 << 20) + 5), ".hip_fat": bundle(["gfx1201"])}
    content = dll({"gone.dll": ["f"]}, sections=sections)
    wheel = make_wheel(tmp_path, {"demo/a.dll": content})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    report = check_wheel(wheel)
    assert summary(report) == ["error missing-dll gone.dll"]
    assert report.gpu_targets == ("gfx1201",)
    assert report.binaries[0].sha256 == hashlib.sha256(content).hexdigest()


def test_a_dead_import_is_found_in_a_binary_with_large_machine_code(verify):
    content = dll(base_slot_use=CALL, sections={".text2": bytes(17 << 20)})
    assert summary(verify({"demo/hip.dll": content})) == ["error dead-import hip.dll"]


def test_a_large_binary_is_checked_without_being_held_in_memory(tmp_path):
    content = dll({"gone.dll": ["f"]}, sections={".big": bytes(80 << 20)})
    wheel = make_wheel(tmp_path, {"demo/a.dll": content})
    tracemalloc.start()
    try:
        report = check_wheel(wheel)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert summary(report) == ["error missing-dll gone.dll"]
    assert report.binaries[0].sha256 == hashlib.sha256(content).hexdigest()
    assert peak < len(content) / 2


@pytest.mark.parametrize(
    ("then", "dead"),
    [
        ("4889c3 e800000000 ffd3", True),  # mov rbx,rax; call; call rbx
        ("4889442420 31c0 488b4c2420 ffe1", True),  # spilled, and loaded again
        ("7401 c3 ffd0", True),  # behind a branch
        ("e800000000 ffd0", False),  # the call has replaced rax
        ("4883c010 ffd0", False),  # base + offset
        ("8b403c ffd0", False),  # mov eax,[rax+0x3c]
        ("4889442420 48894c2420 ff542420", False),  # the stack slot was overwritten
        ("ebfe", False),  # an endless loop
    ],
)
def test_a_loaded_base_pointer_is_followed_to_a_call(verify, then, dead):
    files = {"demo/hip.dll": dll(base_slot_use=LOAD, then=bytes.fromhex(then))}
    assert summary(verify(files)) == (["error dead-import hip.dll"] if dead else [])


def test_a_binary_of_any_suffix_is_checked_once_it_is_imported(verify):
    files = {"demo/a.drv": dll({"gone.dll": ["f"]}, ["f"], base_slot_use=CALL)}
    assert summary(verify(files)) == []
    report = verify(files | {"demo/_C.pyd": dll({"a.drv": ["f"]})})
    assert summary(report) == ["error dead-import a.drv", "error missing-dll gone.dll"]


def test_a_cut_program_is_an_error_and_a_script_is_skipped(verify):
    report = verify({"demo/cut.exe": dll()[:-1], "demo/script.exe": "#!/bin/sh"})
    assert summary(report) == ["error bad-binary cut.exe"]
    assert "script.exe" in skipped(report)["programs"]


def test_a_bundled_python_does_not_excuse_an_extension(verify):
    files = {"demo/_C.pyd": dll({"python311.dll": ["f"]}), "demo/python311.dll": dll(exports=["f"])}
    assert summary(verify(files)) == ["error wrong-python python311.dll"]


def test_a_plain_library_that_the_package_imports_as_a_module(verify):
    files = {"demo/_C.pyd": dll(exports=["f"]), "demo/__init__.py": "from . import _C"}
    assert summary(verify(files)) == ["error bad-extension _C.pyd"]
