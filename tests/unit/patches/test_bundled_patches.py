import os
import shutil
import subprocess
import sys

import pytest

from rockwheel.config.recipes import load_recipes
from rockwheel.data import bundled
from rockwheel.source.patches import pattern_patch
from rockwheel.source.patches.engine import patch_tree, revert_tree
from rockwheel.source.patches.pattern_patch import load_patches
from support.trees import (
    AOTRITON,
    BLAS,
    CTC,
    EXTENSION,
    INT4,
    NAMES,
    PATCHES,
    POST_BUILD,
    SCALED,
    UNFIXED,
    contents,
    edit,
    kernel,
    statuses,
    write,
)

INSTALLS = [name for name in NAMES if name.startswith("install-")]
CTC_HEADER = "#include <ATen/ops/_use_miopen_ctc_loss_native.h>"
OMP_RULE = 'install(FILES "${SRC}/lib/libomp140.x86_64.dll" DESTINATION lib)'
DLL_RULE = 'install(FILES "${SRC}/${dll}" DESTINATION lib OPTIONAL)'


def status(tree, name):
    return patch_tree(tree, load_patches([name])).results[0].status


def test_the_sample_needs_every_patch_and_reverts_exactly(tmp_path):
    tree = shutil.copytree(bundled("sample"), tmp_path / "sample")
    before = contents(tree)
    assert statuses(patch_tree(tree, PATCHES)) == dict.fromkeys(NAMES, "applied")
    revert_tree(tree)
    assert contents(tree) == before


def test_a_new_bundled_patch_is_one_file(tmp_path, monkeypatch):
    patches = shutil.copytree(bundled("patches"), tmp_path / "patches")
    shutil.copy(patches / "int4mm-memcpy.toml", patches / "new.toml")
    monkeypatch.setattr(pattern_patch, "bundled", tmp_path.joinpath)
    assert {patch.name for patch in load_patches(load_recipes()["torch"].patches)} == {*NAMES, "new"}


def test_each_patch_names_its_upstream(tree):
    assert all("pytorch#" in result.upstream[0] for result in patch_tree(tree, PATCHES, check=True).results)


def test_a_tree_without_the_code_needs_nothing(tmp_path):
    assert statuses(patch_tree(tmp_path, PATCHES)) == dict.fromkeys(NAMES, "not-needed")


def test_an_older_blas_file_gets_the_headers_of_just_its_own_kernels(tmp_path):
    write(tmp_path, {BLAS: kernel("_int_mm_out_cuda") + "Tensor _grouped_mm_cuda() {}\n"})
    assert status(tmp_path, "blas-native-headers") == "applied"
    block = (tmp_path / BLAS).read_text().partition("#else")[2].partition("#endif")[0]
    assert sorted(line.split()[1] for line in block.strip().splitlines()) == [
        f"<ATen/ops/{name}.h>" for name in ("_grouped_mm_native", "_int_mm_native", "zeros")
    ]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (SCALED, kernel("TORCH_IMPL_FUNC(_scaled_mm_cuda_v2_out)")),
        (BLAS, kernel("_scaled_grouped_mm_cuda")),
        (BLAS, kernel("other") + "// _int_mm_cuda() {\nauto x = _int_mm_cuda(a);\n"),
    ],
)
def test_no_header_is_added_without_the_definition(tmp_path, file, text):
    assert status(write(tmp_path, {file: text}), "blas-native-headers") == "not-needed"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (kernel("_use_miopen_ctc_loss", CTC_HEADER), "present"),
        ("#include <ATen/ATen.h>\nbool _use_miopen_ctc_loss() {}\n", "present"),
        (kernel("_use_miopen_ctc_loss", f"// {CTC_HEADER}"), "applied"),
        (kernel("_use_miopen_ctc_loss", f"/*\n{CTC_HEADER}\n*/"), "applied"),
        (kernel("_use_miopen_ctc_loss", f"#if 0\n{CTC_HEADER}\n#endif"), "applied"),
        ("#ifdef AT_PER_OPERATOR_HEADERS\n#endif\nbool _use_miopen_ctc_loss() {}\n", "applied"),
        ("auto _use_miopen_ctc_loss() -> bool {}\n", "conflict"),
    ],
)
def test_a_header_counts_only_where_the_compiler_sees_it(tmp_path, text, expected):
    assert status(write(tmp_path, {CTC: text}), "ctc-native-header") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#if defined(_WIN32) && defined(USE_ROCM)\nmemcpy(a);\n#else\nstd::memcpy(a);\n#endif\n", "present"),
        ("#ifndef _MSC_VER\nstd::memcpy(a);\n#else\nmemcpy(a);\n#endif\n", "present"),
        ("#if !(defined _WIN32 || X)\nstd::memcpy(a);\n#elif Y\nmemcpy(a);\n#endif\n", "present"),
        ("#if defined(_WIN32) && X > 1\nmemcpy(a);\n#else\nstd::memcpy(a);\n#endif\n", "applied"),
        ("#ifdef _WIN32\n::std::memcpy(a);\n#endif\n", "applied"),
        ("using std::memcpy;\nmemcpy(a);\n", "conflict"),
        ("// std::memcpy(a);\na = b;\n", "not-needed"),
    ],
)
def test_std_memcpy_matters_only_where_windows_compiles_it(tmp_path, text, expected):
    assert status(write(tmp_path, {INT4: text}), "int4mm-memcpy") == expected


@pytest.mark.parametrize(
    "project", ['build-backend = "setuptools.build_meta"', '# build-backend = "scikit_build_core.build"']
)
def test_a_setuptools_tree_needs_no_install_rules_whatever_its_cmake_has(tree, project):
    write(tree, {"pyproject.toml": f"[build-system]\n{project}\n"})
    results = patch_tree(tree, load_patches(INSTALLS)).results
    assert [(result.status, "setuptools" in result.reason) for result in results] == [
        ("not-needed", True)
    ] * 3


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (f'if(EXISTS "${{SRC}}/lib/libomp140.x86_64.dll")\n{OMP_RULE}\nendif()', "present"),
        ('set(omp "lib/libomp140.x86_64.dll")\nINSTALL(\n  FILES ${omp}\n  DESTINATION lib)', "present"),
        (f"# {OMP_RULE}", "applied"),
        (f"#[=[\n{OMP_RULE}\n]=]", "applied"),
        ('message("install(FILES libomp140.x86_64.dll)")', "applied"),
    ],
)
def test_rules_for_libomp(tree, rule, expected):
    write(tree, {POST_BUILD: f"{UNFIXED[POST_BUILD]}{rule}\n"})
    assert status(tree, "install-libomp") == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (DLL_RULE, "present"),
        (f'if(EXISTS "${{SRC}}/${{dll}}")\n{DLL_RULE}\nendif()', "applied"),
        ('file(GLOB found "${SRC}/${dll}")\ninstall(FILES ${found} DESTINATION lib)', "applied"),
    ],
)
def test_rules_for_dlls_that_appear_during_the_build(tree, rule, expected):
    loop = f"foreach(dll IN ITEMS aotriton_v2.dll liblzma.dll)\n{rule}\nendforeach()\n"
    write(tree, {AOTRITON: UNFIXED[AOTRITON] + loop})
    assert status(tree, "install-aotriton-dlls") == expected


@pytest.mark.parametrize(
    ("version", "needed"), [("0.9b", True), ("0.12b", True), ("0.13b", False), ("1.0", False)]
)
def test_dl_dll_gets_a_rule_while_aotriton_imports_it(tree, version, needed):
    head = f'set(__AOTRITON_VER "{version}")\nfile(COPY bin/dl.dll DESTINATION lib)\n'
    patch_tree(write(tree, {AOTRITON: head + UNFIXED[AOTRITON]}), PATCHES)
    assert ('torch/lib/dl.dll" DESTINATION lib OPTIONAL' in (tree / AOTRITON).read_text()) == needed


def test_rocm_init_needs_a_rule_or_a_place_for_one(tree):
    (tree / POST_BUILD).unlink()
    assert status(tree, "install-rocm-init") == "conflict"
    write(tree, {"torch/CMakeLists.txt": 'install(FILES "${SRC}/_rocm_init.py" DESTINATION .)\n'})
    assert status(tree, "install-rocm-init") == "present"


def test_a_torch_that_refuses_rocm_on_windows_is_too_old(tmp_path):
    write(tmp_path, {EXTENSION: UNFIXED[EXTENSION] + "raise OSError('ROCm and Windows is not supported.')\n"})
    assert status(tmp_path, "hip-load-inline") == "not-needed"


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"def _prepare_ldflags", b"def _link_flags"), (b'append("c10_cuda.lib")', b"append(C10)")],
)
def test_an_unknown_cpp_extension_is_a_conflict(tree, old, new):
    edit(tree / EXTENSION, old, new)
    assert status(tree, "hip-load-inline") == "conflict"


def smoke_test(tree):
    write(tree, {"torch/__init__.py": "", "torch/version.py": "hip = '7.1'"})
    edit(tree / EXTENSION, b'sys.platform == "win32"', b"True")
    command = [sys.executable, "-B", bundled("recipes") / "smoke/hip_load_inline.py"]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(tree)}, capture_output=True, text=True)


def test_the_smoke_test_passes_with_the_patch(tree):
    patch_tree(tree, PATCHES)
    done = smoke_test(tree)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_smoke_test_names_each_fault_without_the_patch(tree):
    done = smoke_test(tree)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    for fault in ("torch_hip.lib", "cudart.lib", "-fms-runtime-lib=dll", "/std:c++17", "/MD"):
        assert fault in line
