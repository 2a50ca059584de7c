"""Runners that share nothing but their caches build the wheel of one machine."""

import shutil

from support.runs import Sample

TARGETS = ["--arch", "gfx1100,gfx1201"]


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


def test_a_shard_whose_work_would_be_lost_is_refused(sample, ccache):
    assert "--use-ccache" in sample.build("--shard", "1/2", code=2).message
    flags = ["--shard", "1/2", "--use-ccache", "--until", "configure"]
    assert "--until configure" in sample.build(*flags, code=2, env=ccache).message
    assert "counts from 1" in sample.build("--shard", "0/2", code=2).message
    assert not sample.work.exists()
