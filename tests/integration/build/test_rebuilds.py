"""A rebuild wastes no time, and is never stale."""

import os
import shutil
import sys
import types
import zipfile
from pathlib import Path

import pytest

from rockwheel.build import backend_driver
from support.runs import Sample, git, members, rockwheel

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
        run = rockwheel("build", *flags, *extra, cwd=tmp_path, env=stubs.developer_prompt | variables)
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
    (other / "clang-cl").write_text(f'#!/bin/sh\nexec "{llvm}/clang-cl" /GS- "$@"\n')
    (other / "clang-cl").chmod(0o755)
    assert "torch/lib/aotriton_v2.dll" in changed(last, build()[1])


def test_a_lost_or_damaged_wheel_comes_back(sample):
    wheel = sample.build().wheel
    good = wheel.read_bytes()
    wheel.unlink()
    assert sample.build().steps["pack"] == "reused"
    wheel.write_bytes(good[:1000])
    assert sample.build().wheel.read_bytes() == good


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
def test_a_compiler_cache_serves_a_clean_build(sample, request, name):
    env = request.getfixturevalue(name)
    cold = sample.build(f"--use-{name}", env=env)
    wheel, stats = cold.wheel.read_bytes(), cold.json["jobs"][0]["compiler_cache"]
    assert (stats["hits"], stats["hit_rate"]) == (0, 0)
    warm = sample.build(f"--use-{name}", "--clean", env=env)
    again = warm.json["jobs"][0]["compiler_cache"]
    # Every host object is a hit. CMake's own probes, compiled in random folders, never are.
    assert again["hits"] == len(list(sample.work.rglob("*.cpp.obj"))) > 0
    assert again["hit_rate"] == round(again["hits"] / stats["misses"], 3)
    assert warm.wheel.read_bytes() == wheel


def test_the_backends_private_writer_has_the_shape_we_use_or_we_do_without(sample, monkeypatch, tmp_path):
    """The guard of backend_driver.list_instead_of_packing."""
    from scikit_build_core.build._wheelfile import WheelWriter

    for name in ("write", "__exit__"):
        monkeypatch.setattr(WheelWriter, name, getattr(WheelWriter, name))
    assert backend_driver.list_instead_of_packing(tmp_path / "listing.json")
    monkeypatch.setitem(sys.modules, WheelWriter.__module__, types.ModuleType("changed"))
    assert not backend_driver.list_instead_of_packing(tmp_path / "listing.json")

    usual = sample.build().wheel.read_bytes()
    (tmp_path / "newer").mkdir()
    (tmp_path / "newer/sitecustomize.py").write_text(
        "import sys\nif 'backend_driver' in ' '.join(sys.orig_argv):\n"
        "    from scikit_build_core.build._wheelfile import WheelWriter as W\n"
        "    W.write = lambda self, *other, write=W.write: (print('packs', other[1]), write(self, *other))\n"
    )
    run = sample.build("--env", f"PYTHONPATH={tmp_path / 'newer'}")
    assert "packs torch/__init__.py" in Path(run.json["jobs"][0]["log"]).read_text()
    assert run.wheel.read_bytes() == usual


def test_git_clean_does_not_make_a_patch_stay(sample, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/01.patch").write_text("--- /dev/null\n+++ b/torch/mine.py\n@@ -0,0 +1 @@\n+X = 1\n")
    assert "torch/mine.py" in members(sample.build("--patch-dir", tmp_path / "mine").wheel)
    git(sample.tree, "clean", "-fdx", "-e", "mine.py")
    assert "torch/mine.py" not in members(sample.build().wheel)
    rockwheel("patch", sample.tree, "--revert")
    assert git(sample.tree, "status", "--porcelain") == ""
