"""A build only reads the checkout, and what it read is what it built."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.runs import git, members, rockwheel, tree_bytes
from support.stub_machine import machine

NATIVE = "aten/src/ATen/native"


def compiled(run):
    log = Path(run.json["jobs"][-1]["log"]).read_text()
    return {line.rpartition("/")[2].removesuffix(".obj") for line in log.splitlines() if " object " in line}


def stamps(tree):
    return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in (tree, *tree.rglob("*"))}


def test_nothing_in_a_read_only_checkout_is_touched_and_no_users_file_is_lost(sample):
    source = (sample.tree / NATIVE / "cuda/ScaledBlas.cpp").read_text()
    (sample.tree / NATIVE / "cuda/ScaledBlas.cpp").unlink()
    (sample.tree / NATIVE / "hip").mkdir()
    header = "#include <ATen/ops/_scaled_mm_v2_native.h>\n"
    (sample.tree / NATIVE / "hip/ScaledBlas.cpp").write_text(
        f"{header}{source}__declspec(dllexport) void by_hand() {{}}\n"
    )
    (sample.tree / "torch/_rocm_init.py").write_text("# mine\n")
    subprocess.run(["chmod", "-R", "a-w", sample.tree], check=True)
    before = stamps(sample.tree)  # root could write all the same
    run = sample.build()
    assert stamps(sample.tree) == before
    subprocess.run(["chmod", "-R", "u+w", sample.tree], check=True)
    shipped = members(run.wheel)
    assert b"by_hand" in shipped["torch/lib/torch_hip.dll"]
    assert b"def initialize" in shipped["torch/_rocm_init.py"]
    assert (
        json.loads(run.wheel.with_suffix(".report.json").read_text())["build"]["uncommitted_changes"] is True
    )
    (copy,) = sample.work.glob("*/src")
    assert git(copy, "log", "-1", "--format=%H") == git(sample.tree, "rev-parse", "HEAD")


def test_a_tree_that_was_patched_and_hipified_in_place_gives_the_same_files_and_reverts(sample):
    def installed_files(run):
        """Leave out the metadata, whose build record names the changes in the tree."""
        return {name: content for name, content in members(run.wheel).items() if ".dist-info/" not in name}

    pristine = tree_bytes(sample.tree)
    expected = installed_files(sample.build())
    rockwheel("patch", sample.tree)
    subprocess.run([sys.executable, "tools/amd_build/build_amd.py"], cwd=sample.tree, check=True)
    run = sample.build()
    assert (installed_files(run), compiled(run)) == (expected, set())
    assert set(run.patches.values()) == {"present"}
    assert sample.build("--skip-patch", "install-libomp", code=1).steps["configure"] == "failed"
    git(sample.tree, "clean", "-fdx")
    git(sample.tree, "checkout", "torch/csrc", "torch/headeronly")
    rockwheel("patch", sample.tree, "--revert")
    assert tree_bytes(sample.tree) == pristine


def test_a_file_saved_during_a_build_is_in_the_next_wheel_and_only_it_is_compiled(sample):
    core = sample.tree / "torch/lib/libshm_windows/core.cpp"
    saved = sample.tree.with_name("saved.cpp")
    saved.write_text(core.read_text().replace("libshm_init", "saved_meanwhile"))
    ownership = sample.tree / "c10/cuda/Ownership.h"
    sample.append("tools/amd_build/build_amd.py", f"Path({str(ownership)!r}).write_text('// mine')\n")
    sample.append("CMakeLists.txt", f'install(CODE "file(COPY_FILE {saved} {core} ONLY_IF_DIFFERENT)")\n')
    assert b"saved_meanwhile" not in members(sample.build().wheel)["torch/lib/shm.dll"]
    run = sample.build()
    assert b"saved_meanwhile" in members(run.wheel)["torch/lib/shm.dll"]
    assert compiled(run) == {"core.cpp"}  # though CMake wrote Config.h into the tree, and hipify ran again
    assert ownership.read_text() == "// mine"
    assert sample.build().steps["compile"] == "reused"


def test_a_header_that_the_build_generates_into_the_tree_reaches_its_users_at_once(sample):
    sample.append(
        "torch/CMakeLists.txt",
        """set(made "${PROJECT_SOURCE_DIR}/made.h")
add_custom_command(OUTPUT "${made}" DEPENDS "${made}.txt" COMMAND "${CMAKE_COMMAND}" -E copy "${made}.txt" "${made}")
add_custom_target(generate DEPENDS "${made}")
add_dependencies(shm generate)
""",
    )
    sample.append("torch/lib/libshm_windows/core.cpp", '#include "../../../made.h"\n')
    for name in ("first_name", "second_name"):
        (sample.tree / "made.h.txt").write_text(f"__declspec(dllexport) void {name}() {{}}\n")
        assert name.encode() in members(sample.build().wheel)["torch/lib/shm.dll"]


def test_errors_the_database_and_debug_symbols_name_the_users_file(sample, llvm):
    kernel = sample.tree / NATIVE / "cuda/int4mm.cu"
    wheel = sample.build("--debug", "--env", "CXXFLAGS=/DUSERS_OWN_FLAG").wheel
    dump = [llvm / "llvm-pdbutil", "dump", "-files", wheel.with_suffix(".symbols") / "torch_hip.pdb"]
    files = subprocess.run(dump, check=True, capture_output=True, text=True).stdout
    assert f" {kernel}\n" in files
    assert f" {sample.tree / 'aten/src/ATen/core/Tensor.h'}\n" in files
    assert not [name for name in members(wheel) if name.endswith(".pdb")]

    (database,) = sample.work.glob("*/compile_commands.json")
    entries = {Path(each["file"]): each for each in json.loads(database.read_text())}
    assert str(kernel) in entries[kernel]["command"]
    plain = entries[sample.tree / NATIVE / "ReduceOps.cpp"]
    assert "/DUSERS_OWN_FLAG /Z7" in plain["command"]
    read = subprocess.run(
        plain["command"].replace(" -c ", " /Zs /showIncludes "),
        shell=True,
        cwd=plain["directory"],
        capture_output=True,
        env={},
    )
    assert read.returncode == 0, read.stderr
    assert str(sample.tree / "aten/src/ATen/core/Tensor.h").encode() in read.stdout

    assert not sample.build().wheel.with_suffix(".symbols").exists()
    sample.append(f"{NATIVE}/cuda/int4mm.cu", "nonsense;\n")
    assert f"{kernel}:{len(kernel.read_text().splitlines())}:1: error" in sample.build(code=5).message


def test_objects_are_discarded_only_when_they_could_be_wrong(sample, stubs, llvm, tmp_path):
    site = Path(shutil.copytree(stubs.site, tmp_path / "sdk"))
    sdk = site / "_rocm_sdk_devel"
    flags = ["--pytorch-dir", sample.tree, "--sdk-site", site, "--arch", "gfx1201", "--no-import-check"]

    def build(**variables):
        return rockwheel("build", *flags, cwd=tmp_path, env=machine(stubs) | variables)

    everything = compiled(build())
    # Another installation of rockwheel, and an SDK with a new file.
    package = Path(sys.modules["rockwheel"].__file__).parents[2]
    for name in ("src", "cmake", "recipes", "patches"):
        shutil.copytree(package / name, tmp_path / "again" / name)
    (sdk / "include/unused.h").write_text("")
    run = build(PYTHONPATH=str(tmp_path / "again/src"))
    assert (run.steps["configure"], compiled(run)) == ("done", set())

    (sdk / "lib/llvm/amdgcn/bitcode/new.bc").write_bytes(b"BC")
    run = build()
    assert compiled(run) == {name for name in everything if name.endswith(".hip")} != set()
    assert run.stderr.index("device libraries have changed") < run.stderr.index("configure")

    (tmp_path / "more").mkdir()
    run = build(INCLUDE=f"{machine(stubs)['INCLUDE']};{tmp_path / 'more'}")
    assert compiled(run) == everything
    assert "toolset has changed" in run.stderr


def test_a_header_outside_the_tree_is_an_input_even_if_it_looks_old(sample, tmp_path):
    header = tmp_path / "out side" / "mine.h"
    header.parent.mkdir()
    sample.append("torch/lib/libshm_windows/core.cpp", f'#include "{header}"\n')
    for name, moment in (("first_name", None), ("other_name", None), ("third_name", (5, 5))):
        header.write_text(f"__declspec(dllexport) void {name}() {{}}\n")
        os.utime(header, moment)
        run = sample.build()
        assert name.encode() in members(run.wheel)["torch/lib/shm.dll"]
    assert compiled(run) == {"core.cpp"}
    assert sample.build().steps["pack"] == "reused"
    os.link(header, tmp_path / "link")  # as uv does for another environment
    assert compiled(sample.build()) == set()


def test_damage_in_the_work_or_output_folder_is_never_trusted(sample):
    def spoil(path):
        status = path.stat()
        with path.open("r+b") as file:
            file.seek(status.st_size // 2)
            file.write(b"\xff" * 8)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    wheel = sample.build().wheel
    good = wheel.read_bytes()
    spoil(wheel)
    assert (sample.build().steps["pack"], wheel.read_bytes()) == ("reused", good)
    for path in (wheel, *sample.work.glob("*/wheels/*/*.whl")):
        spoil(path)
    assert (sample.build().steps["pack"], wheel.read_bytes()) == ("done", good)
    spoil(*sample.work.glob("*/state.cache"))
    run = sample.build()
    assert "state.cache is missing or damaged" in run.stderr
    assert wheel.read_bytes() == good
