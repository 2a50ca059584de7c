"""No target's code, images or DLLs reach another's wheel."""

from pathlib import Path

import pytest

from rockwheel.build.planning import host_check
from rockwheel.build.planning.plan import make_plan
from rockwheel.config.settings import Settings
from rockwheel.toolchain.doctor import HostCheck
from support.runs import image_families, members
from support.stub_machine import machine


def test_targets_stay_apart_and_share_host_objects(sample):
    run = sample.build("--arch", "gfx1201", "--arch", "gfx1100", "--arch", "GFX1200; gfx1201")
    wheels = [Path(entry["path"]) for entry in run.json["wheels"]]
    assert [wheel.parent.name for wheel in wheels] == ["gfx1201", "gfx1100", "gfx1200_gfx1201"]
    assert [entry["gpu_targets"] for entry in run.json["wheels"]] == [
        ["gfx1201"],
        ["gfx1100"],
        ["gfx1200", "gfx1201"],
    ]
    assert [image_families(wheel) for wheel in wheels] == [{"amd-gfx120x"}, {"amd-gfx110x"}, {"amd-gfx120x"}]
    assert run.findings == []
    second_log = Path(run.json["jobs"][1]["log"]).read_text()
    assert "Building HIP object" in second_log
    assert "Building CXX object" not in second_log


def test_a_target_without_flash_attention_ships_no_leftovers(sample):
    first = sample.build().wheel.read_bytes()
    run = sample.build("--arch", "gfx1030", imports=True)
    assert run.json["wheels"][0]["gpu_targets"] == ["gfx1030"]
    assert not [name for name in members(run.wheel) if "aotriton" in name or "lzma" in name]

    # Back to the first target, by a real build: the files return, and so do the very bytes.
    (reusable_wheel,) = sample.work.glob("*/wheels/gfx1201-*/*.whl")
    reusable_wheel.unlink()
    again = sample.build()
    assert again.steps["pack"] == "done"
    assert again.wheel.read_bytes() == first


def test_the_old_flag_writes_straight_into_the_output_folder(sample):
    run = sample.build("--pytorch-rocm-arch", "gfx1100,gfx1030", "--no-enable-pytorch-flash-attention")
    assert run.wheel.parent == sample.out
    assert run.json["wheels"][0]["gpu_targets"] == ["gfx1030", "gfx1100"]
    assert image_families(run.wheel) == set()


@pytest.mark.parametrize("flash_attention", [True, False])
def test_only_a_build_with_flash_attention_asks_for_tar(sample, stubs, host, monkeypatch, flash_attention):
    no_tar = HostCheck("tar", "warning", "Only Windows gives this warning.")
    monkeypatch.setattr(host_check, "diagnose", lambda _: [no_tar])
    settings = Settings(
        pytorch_dir=sample.tree,
        sdk_site=stubs.site,
        work_dir=sample.work,
        arch=["gfx1201"],
        enable_pytorch_flash_attention=flash_attention,
    )
    plan = make_plan(settings, host.with_variables(machine(stubs)), publish=False)
    assert (no_tar in host_check.examine_for_build(plan)) == flash_attention


def test_another_aotriton_release_groups_its_images_differently_and_leaves_none_behind(sample):
    assert image_families(sample.build("--arch", "gfx1100").wheel) == {"amd-gfx110x"}
    sample.edit("cmake/External/aotriton.cmake", "amd-gfx110x amd-gfx115x", "amd-gfx11xx")
    assert image_families(sample.build("--arch", "gfx1100").wheel) == {"amd-gfx11xx"}
