"""Leave a patch out, and the wheel is refused for the reason that upstream met."""

import pytest

from support.runs import members

INSTALL_PATCHES = {
    "install-aotriton-dlls": ["torch/lib/aotriton_v2.dll", "torch/lib/liblzma.dll"],
    "install-libomp": ["torch/lib/libomp140.x86_64.dll"],
    "install-rocm-init": ["torch/_rocm_init.py"],
}


def not_installed(paths):
    return {("not-installed-by-cmake", path.rpartition("/")[2]) for path in paths}


def force_include(sample, paths):
    sample.append("pyproject.toml", "".join(f'wheel.force-include."{path}" = "{path}"\n' for path in paths))


@pytest.mark.parametrize(("patch", "paths"), INSTALL_PATCHES.items())
def test_a_file_without_a_rule_stops_the_build_after_configure(sample, patch, paths):
    for _ in ("plain", "with a force-include"):
        run = sample.build("--skip-patch", patch, code=1)
        assert run.errors == not_installed(paths)
        assert run.steps["configure"] == "failed"
        assert "compile" not in run.steps
        assert sample.published == []
        assert not list(sample.work.rglob("Module.cpp.obj"))
        force_include(sample, paths)


def test_a_force_include_is_refused_beside_a_rule_and_cannot_be_allowed(sample):
    force_include(sample, INSTALL_PATCHES["install-libomp"])
    assert sample.build(code=1).errors == not_installed(INSTALL_PATCHES["install-libomp"])
    allowed = sample.build("--allow", "not-installed-by-cmake:libomp140.x86_64.dll", code=1)
    assert allowed.errors == not_installed(INSTALL_PATCHES["install-libomp"])
    assert sample.published == []


def test_install_code_defers_the_verdict_to_the_manifest(sample):
    copy = r"file(INSTALL \"${TORCH_SRC_DIR}/lib/libomp140.x86_64.dll\" DESTINATION \"\${CMAKE_INSTALL_PREFIX}/lib\")"
    sample.append("CMakeLists.txt", f'install(CODE "if(FALSE)\n{copy}\nendif()")\n')
    run = sample.build("--skip-patch", "install-libomp", code=1)
    assert run.steps["pack"] == "done"
    assert ("missing-dll", "libomp140.x86_64.dll") in run.errors
    sample.edit("CMakeLists.txt", "if(FALSE)", "if(TRUE)")
    assert "torch/lib/libomp140.x86_64.dll" in members(sample.build("--skip-patch", "install-libomp").wheel)


def test_an_optional_rule_whose_file_never_appears_is_caught_after_packing(sample):
    sample.edit(
        "cmake/External/aotriton.cmake", "copy aotriton_v2.dll aotriton_v2.lib", "copy aotriton_v2.lib"
    )
    (sample.tree / "torch/lib/aotriton_v2.dll").write_bytes(b"left by an earlier build")
    run = sample.build(code=1)
    assert run.errors == {("missing-dll", "aotriton_v2.dll")}
    assert sample.work in run.wheel.parents
    assert run.wheel.is_file()
    assert sample.published == []


def test_a_dll_that_only_exists_after_the_build_is_staged_then(sample):
    sample.edit("cmake/External/aotriton.cmake", 'copy "${__XZ_INSTALL_DIR}/bin/liblzma.dll"', "echo")
    assert "torch/lib/liblzma.dll" in members(sample.build().wheel)


@pytest.mark.parametrize(
    ("patch", "call"),
    [
        ("blas-native-headers", "torch._int_mm(torch.tensor([[1]]), torch.tensor([[1]]))"),
        (
            "ctc-native-header",
            "torch.nn.functional.ctc_loss(torch.tensor([[0, 0]]), torch.tensor([1]), [1], [1])",
        ),
    ],
)
def test_without_a_header_the_call_crashes_and_the_wheel_is_refused(
    sample, windows_python, tmp_path, patch, call
):
    run = sample.build("--skip-patch", patch, code=1)
    assert {code for code, _ in run.errors} == {"dead-import"}
    assert sample.published == []
    done = windows_python.run(
        run.wheel, f"import torch; print('imported', flush=True); {call}", tmp_path / "site"
    )
    assert done.text.startswith("imported")
    assert b"access violation" in done.stderr

    # Waiving the static finding reuses the compiled work, and the smoke test then meets the crash.
    allow = [f"--allow={code}:{subject}" for code, subject in run.errors]
    again = sample.build("--skip-patch", patch, *allow, imports=True, code=1)
    assert again.steps["compile"] == "reused"
    assert again.errors == {("import-failed", "torch_operators")}


def test_without_hip_load_inline_the_smoke_test_fails(sample, windows_python):
    run = sample.build("--skip-patch", "hip-load-inline", imports=True, code=1)
    assert run.errors == {("import-failed", "hip_load_inline")}
    assert sample.published == []


def test_int4mm_fails_to_compile_for_gfx942_alone(sample):
    run = sample.build("--skip-patch", "int4mm-memcpy", "--arch", "gfx942", "--arch", "gfx1201", code=5)
    assert "reference to __host__ function 'memcpy'" in run.message
    assert "int4mm-memcpy patch" in run.message
    assert [job["status"] for job in run.json["jobs"]] == ["failed", "built"]
    assert sample.build("--arch", "gfx942").json["wheels"][0]["gpu_targets"] == ["gfx942"]


def test_an_import_that_nothing_provides_is_refused(sample, llvm, stubs, tmp_path):
    (tmp_path / "extra.def").write_text("LIBRARY extra.dll\nEXPORTS\nextra\n")
    sample.append(
        "caffe2/CMakeLists.txt",
        f"""execute_process(COMMAND "${{CMAKE_AR}}" /machine:x64 /def:extra.def /out:extra.lib
  WORKING_DIRECTORY "{tmp_path.as_posix()}")
target_link_libraries(c10_hip PRIVATE "{tmp_path.as_posix()}/extra.lib")
target_link_options(c10_hip PRIVATE /include:__imp_extra)
""",
    )
    assert sample.build(code=1).errors == {("missing-dll", "extra.dll")}
