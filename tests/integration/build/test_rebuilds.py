"""A rebuild wastes no time, and is never stale."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from support.runs import Sample, git, members, rockwheel
from support.stub_machine import machine

REDUCE = "aten/src/ATen/native/ReduceOps.cpp"


def changed(before, after):
    return {name for name, _ in set(before.items()) ^ set(after.items()) if ".dist-info/" not in name}


def test_each_change_in_the_tree_gives_the_wheel_of_a_clean_build(sample, tmp_path):
    wheels = [members(sample.build().wheel)]

    def rebuilt():
        wheels.append(members(sample.build().wheel))
        return changed(*wheels[-2:])

    # The same size and the same time stamp, as a restored backup may have.
    status = (sample.tree / REDUCE).stat()
    sample.edit(REDUCE, "total = 0;", "total = 1;")
    os.utime(sample.tree / REDUCE, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert rebuilt() == {"torch/lib/torch_cpu.dll"}

    sample.edit("aten/src/ATen/native/cuda/int4mm.cu", "(in[i]) & 15", "(in[i]) & 7")
    sample.append("torch/cuda/__init__.py", "# edited\n")
    assert rebuilt() == {"torch/lib/torch_hip.dll", "torch/cuda/__init__.py"}

    sample.edit("aten/src/ATen/core/Tensor.h", "  int64_t rows;", "  int64_t padding = 0;\n  int64_t rows;")
    sample.edit("aten/src/ATen/core/Tensor.cpp", "(block + 1), rows", "(block + 1), 0, rows")
    (sample.tree / "aten/src/ATen/native/cuda/Extra.cpp").write_text(
        "__declspec(dllexport) void extra_name() {}\n"
    )
    assert {"torch/lib/torch_hip.dll", "torch/include/ATen/core/Tensor.h"} <= rebuilt()
    assert b"extra_name" in wheels[-1]["torch/lib/torch_hip.dll"]

    (sample.tree / "aten/src/ATen/native/cuda/Extra.cpp").unlink()
    (sample.tree / "torch/lib/README.md").unlink()
    sample.append(
        "CMakeLists.txt",
        'option(EXTRA "" OFF)\nif(EXTRA)\ninstall(FILES version.txt DESTINATION .)\nendif()\n',
    )
    assert rebuilt() == {"torch/lib/torch_hip.dll", "torch/lib/torch_hip.lib", "torch/lib/README.md"}

    sample.edit("CMakeLists.txt", 'EXTRA "" OFF', 'EXTRA "" ON')
    (sample.tree / "torch/lib/aotriton_v2.dll").write_bytes(b"left by somebody")
    assert rebuilt() == {"torch/version.txt"}

    incremental = sample.build()
    assert incremental.steps["pack"] == "reused"
    kept = incremental.wheel.read_bytes()
    clean = sample.build("--clean")
    assert clean.steps["pack"] == "done"
    assert clean.wheel.read_bytes() == kept


def test_each_change_outside_the_tree_reaches_the_wheel(sample, stubs, llvm, tmp_path):
    site = Path(shutil.copytree(stubs.site, tmp_path / "sdk"))
    sample.append("CMakeLists.txt", "if(USE_EXTRA)\ninstall(FILES version.txt DESTINATION .)\nendif()\n")
    flags = ["--pytorch-dir", sample.tree, "--sdk-site", site, "--arch", "gfx1201", "--no-import-check"]

    def build(*extra, **variables):
        run = rockwheel("build", *flags, *extra, cwd=tmp_path, env=machine(stubs) | variables)
        return run, members(run.wheel)

    _, first = build()
    assert changed(first, build(USE_EXTRA="1")[1]) == {"torch/version.txt"}
    assert build()[1] == first
    assert build("--jobs", "1", UNRELATED="1", BUILD_ID="2")[0].steps["pack"] == "reused"

    openmp = tmp_path / "omp.dll"
    for tail in (b"a", b"b"):
        openmp.write_bytes(first["torch/lib/libomp140.x86_64.dll"] + tail)
        assert build("--dll", f"libomp140.x86_64.dll={openmp}")[1]["torch/lib/libomp140.x86_64.dll"].endswith(
            tail
        )

    (tmp_path / "mine.toml").write_text(
        'format = 1\nname = "torch"\ndefault-environment = { USE_EXTRA = "1" }'
    )
    assert changed(first, build("--recipe", tmp_path / "mine.toml")[1]) == {"torch/version.txt"}

    header = site / "_rocm_sdk_devel/include/hip/hip_runtime.h"
    header.write_text(header.read_text().replace("hipSuccess = 0", "hipSuccess = 7"))
    os.utime(header, (0, 0))
    assert changed(first, (last := build()[1])) == {"torch/lib/c10_hip.dll"}

    (other := site / "_rocm_sdk_devel/lib/llvm/bin").mkdir()
    for tool in ("lld-link", "llvm-lib", "llvm-rc", "llvm-mt"):
        (other / tool).symlink_to(llvm / tool)
    flag = '[ "$1" = --driver-mode=g++ ] || set -- /GS- "$@"'  # HIP files come this way too
    (other / "clang-cl").write_text(f'#!/bin/sh\n{flag}\nexec "{llvm}/clang-cl" "$@"\n')
    (other / "clang-cl").chmod(0o755)
    assert "torch/lib/aotriton_v2.dll" in changed(last, build()[1])


def test_the_date_is_source_date_epoch_or_the_commits_and_no_folder_matters(sample, tmp_path):
    def dates(run):
        return {entry.date_time for entry in zipfile.ZipFile(run.wheel).infolist()}

    assert git(sample.tree, "log", "-1", "--format=%cI").startswith("2026-01-01T00:00:00")
    assert dates(sample.build()) == {(2026, 1, 1, 0, 0, 0)}
    fixed = {"SOURCE_DATE_EPOCH": "1000000000"}
    here = sample.build(env=fixed)
    assert dates(here) == {(2001, 9, 9, 1, 46, 40)}
    (tmp_path / "else whère").mkdir()
    there = Sample.create(tmp_path / "else whère").build(env=fixed | {"TZ": "Asia/Tokyo"})
    assert there.wheel.read_bytes() == here.wheel.read_bytes()


@pytest.mark.parametrize("name", ["ccache", "sccache"])
def test_a_compiler_cache_serves_another_checkout_but_no_other_target(sample, request, tmp_path, name):
    env = request.getfixturevalue(name) | {"SCCACHE_S3_KEY_PREFIX": "rockwheel"}

    def build(tree, *extra):
        run = tree.build(f"--use-{name}", *extra, env=env)
        job = run.json["jobs"][0]
        return run, job["compiler_cache"], job["timings"]["compiles"]

    cold, counts, _ = build(sample)
    assert (counts["hits"], counts["hit_rate"]) == (0, 0)
    (tmp_path / "else where").mkdir()
    other = Sample.create(tmp_path / "else where")
    warm, counts, compiles = build(other)
    assert counts["hits"] >= compiles == len(list(other.work.glob("*/build/*/CMakeFiles/**/*.obj")))
    assert warm.wheel.read_bytes() == cold.wheel.read_bytes()

    # An object that came from the cache still knows its headers.
    other.append("aten/src/ATen/core/Dispatcher.h", "__declspec(dllexport) inline void added_name() {}\n")
    assert b"added_name" in members(build(other)[0].wheel)["torch/lib/torch_cpu.dll"]

    run, counts, compiles = build(sample, "--arch", "gfx1100")
    assert run.json["wheels"][0]["gpu_targets"] == ["gfx1100"]
    # Each kernel file's device pass is new, and its host pass is not.
    assert counts["misses"] >= compiles == len(list(sample.work.rglob("*.hip.obj")))
    assert counts["hits"] >= compiles
