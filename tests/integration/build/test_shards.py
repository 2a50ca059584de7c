"""Runners that share nothing but their caches build the wheel of one machine."""

import shutil

import pytest

from support.runs import Sample

TARGETS = ["--arch", "gfx1100,gfx1201"]
# As in PyTorch, ninja writes a source, and CMake writes a wrapper that includes it.
GENERATED_SOURCE = r"""
set(table "${CMAKE_CURRENT_BINARY_DIR}/Table.cpp")
add_custom_command(OUTPUT "${table}" COMMAND "${CMAKE_COMMAND}" -E copy "${ATEN}/Table.in" "${table}")
add_custom_target(generate_table DEPENDS "${table}")
add_dependencies(torch_cpu generate_table)
file(WRITE "${table}.DEFAULT.cpp" "#include \"${table}\"\n")
"""


def compiled_objects(sample):
    (folder,) = sample.work.glob("*/build")
    return {file.relative_to(folder) for file in folder.glob("*/CMakeFiles/**/*.obj")}


def test_shards_fill_the_cache_and_a_lost_one_costs_only_time(sample, ccache, tmp_path):
    def build(runner, store, *flags):
        run = runner.build("--use-ccache", *flags, env=ccache | {"CCACHE_DIR": str(tmp_path / store)})
        return run, run.json["jobs"][0]

    wheel = sample.build(*TARGETS).wheel.read_bytes()
    every_object = compiled_objects(sample)

    (tmp_path / "runner").mkdir()
    runner = Sample.create(tmp_path / "runner")
    run, first = build(runner, "store 1", *TARGETS, "--shard", "1/2")
    first_share = compiled_objects(runner)
    assert (first["status"], run.json["wheels"], runner.published) == ("stopped", [], [])
    assert first["shard"] == {"name": "1/2", "objects": len(first_share), "all_objects": len(every_object)}
    assert 0 < len(first_share) < len(every_object)

    # This work folder has every object already, and the shard's own still reach the cache.
    _, second = build(sample, "store 2", *TARGETS, "--shard", "2/2")
    assert second["timings"]["compiles"] == second["shard"]["objects"] == len(every_object - first_share)
    assert second["compiler_cache"]["misses"] >= second["shard"]["objects"]

    # Artifacts are merged by unpacking them into one folder.
    for store in ("store 1", "store 2"):
        shutil.copytree(tmp_path / store, tmp_path / "merged", dirs_exist_ok=True)
    run, final = build(runner, "merged", *TARGETS, "--clean")
    assert final["compiler_cache"]["misses"] == 0
    assert final["compiler_cache"]["hits"] > len(every_object)
    assert run.wheel.read_bytes() == wheel

    run, final = build(runner, "store 2", *TARGETS, "--clean")
    assert final["compiler_cache"]["misses"] >= len(first_share)
    assert run.wheel.read_bytes() == wheel

    _, one_target = build(runner, "merged", "--arch", "gfx1201", "--clean")
    assert one_target["compiler_cache"]["misses"] == 0


@pytest.mark.parametrize("source", ["Table.cpp", "Table.cpp.DEFAULT.cpp"])
def test_a_huge_generated_source_gets_a_shard_to_itself(sample, ccache, source):
    (sample.tree / "aten/src/ATen/Table.in").write_text("\n" * 1_000_000)
    use = f'target_sources(torch_cpu PRIVATE "${{CMAKE_CURRENT_BINARY_DIR}}/{source}")\n'
    sample.append("caffe2/CMakeLists.txt", GENERATED_SOURCE + use)
    sample.build("--use-ccache", "--shard", "1/2", env=ccache)
    assert [file.name for file in compiled_objects(sample)] == [f"{source}.obj"]


def test_a_shard_whose_work_would_be_lost_is_refused(sample, ccache):
    assert "--use-ccache" in sample.build("--shard", "1/2", code=2).message
    flags = ["--shard", "1/2", "--use-ccache", "--until", "configure"]
    assert "--until configure" in sample.build(*flags, code=2, env=ccache).message
    assert "counts from 1" in sample.build("--shard", "0/2", code=2).message
    assert not sample.work.exists()
