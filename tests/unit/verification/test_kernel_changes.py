"""`diff` lists the kernels that came, went or got worse."""

from functools import partial

import pytest

from rockwheel.cli.render_kernels import kernel_sections
from rockwheel.formats.gpu.kernels import Usage
from rockwheel.release.split import split_wheel
from rockwheel.verification.gpu.kernel_changes import KernelChanges, compare_kernels
from rockwheel.verification.run_checks import read_wheel
from support.binaries import compressed
from support.kernels import registering_dll, source
from support.runs import rockwheel
from support.split_sets import BINARY, fat_torch
from support.wheels import make_wheel

FILL = "_ZN2at4fillIfEEvPT_"
CLEAN = (0, 0, 0)
OLD = {FILL: CLEAN, "sort": (2, 0, 8), "scan": CLEAN, "topk": CLEAN, "better": (9, 9, 99), "gone": CLEAN}
NEW = {FILL: (4, 0, 16), "sort": (2, 0, 520), "scan": (0, 70, 0), "topk": (8, 0, 0), "better": CLEAN}
NEW |= {"fresh": CLEAN, "heavy": (1, 0, 4)}


def binary(pack=bytes, **kernels_by_target):
    registered = sorted({name for kernels in kernels_by_target.values() for name in kernels})
    return registering_dll(source(registered, pack, **kernels_by_target))


@pytest.fixture
def changes(tmp_path):
    """Compares two wheels, each given as its one binary or as its files."""

    def compare(*sides):
        files = (side if isinstance(side, dict) else {"demo/hip.dll": side} for side in sides)
        return compare_kernels(*map(read_wheel, map(make_wheel, (tmp_path / "old", tmp_path / "new"), files)))

    return compare


def test_the_worst_comes_first(changes):
    zstd = partial(compressed, version=3, method="zstd")
    found = changes(
        binary(gfx1100=OLD, gfx1201=OLD), binary(zstd, gfx1100=NEW, gfx1201=NEW | {FILL: (5, 0, 20)})
    )
    assert (found.worse[4].name, found.worse[4].new) == ("void at::fill<float>(float*)", Usage(5, 0, 20))
    assert kernel_sections(found) == {
        "Kernels that spill more or use more scratch memory: 4": [
            "sort: scratch bytes 8 -> 520 on gfx1100 (also gfx1201)",
            "topk: VGPR spills 0 -> 8 on gfx1100 (also gfx1201)",
            "at::fill<float>(float*): scratch bytes 0 -> 20, VGPR spills 0 -> 5 on gfx1201 (also gfx1100)",
            "scan: SGPR spills 0 -> 70 on gfx1100 (also gfx1201)",
        ],
        "Kernels removed: 1": ["gone on gfx1100, gfx1201"],
        "Kernels added: 2": [
            "heavy on gfx1100, gfx1201: scratch bytes 4, VGPR spills 1",
            "fresh on gfx1100, gfx1201",
        ],
        "Damaged files, whose kernels were not compared": [],
    }


def test_a_target_that_came_or_went_changes_no_kernel(changes):
    assert changes(binary(gfx1100=OLD, gfx1201=OLD), binary(gfx1201=OLD, gfx1030=OLD)) == KernelChanges()


def test_a_kernel_that_one_target_lost(changes):
    found = changes(binary(gfx1100=["a"], gfx1201=["a"]), binary(gfx1100=[], gfx1201=["a"]))
    assert [(kernel.name, kernel.targets) for kernel in found.removed] == [("a", ["gfx1100"])]


def test_a_kernel_that_moved_or_has_another_compile_hash_is_unchanged(changes):
    old = {"demo/a.dll": binary(gfx1201=["a", "_ZL1bv.intern.12ab"])}
    new = {"demo/b.dll": binary(gfx1201=["a"]), "demo/c.dll": binary(gfx1201=["_ZL1bv.intern.34cd"])}
    assert changes(old, new) == KernelChanges()


def test_the_worst_copy_of_a_kernel_counts(changes):
    copies = [source(["a"], gfx1201={"a": usage}) for usage in (CLEAN, (0, 0, 64), CLEAN)]
    (worse,) = changes(binary(gfx1201=["a"]), registering_dll(*copies)).worse
    assert worse.new == Usage(0, 0, 64)


@pytest.mark.parametrize("part", [b"__CLANG_OFFLOAD", b".private_segment"], ids=["bundle", "metadata"])
def test_a_damaged_file_is_named_and_has_lost_no_kernel(changes, part):
    sound = binary(gfx1201=OLD)
    assert changes(sound, sound.replace(part, part.swapcase())) == KernelChanges(unreadable=["demo/hip.dll"])


def test_split_wheels(host, tmp_path):
    def split(name, kernels):
        fat = fat_torch(tmp_path / name / "fat", {BINARY: binary(gfx1100=kernels, gfx1201=kernels)})
        torch, *devices = split_wheel(host, fat, tmp_path / name)
        return map(read_wheel, (fat, torch, next(wheel for wheel in devices if "gfx1201" in wheel.name)))

    (fat, old_host, old_device), (_, new_host, new_device) = split("old", OLD), split("new", NEW)
    assert compare_kernels(fat, old_host) == compare_kernels(fat, old_device) == KernelChanges()
    hosts, devices = compare_kernels(old_host, new_host), compare_kernels(old_device, new_device)
    assert [kernel.name for kernel in (*hosts.added, *hosts.removed)] == ["fresh", "heavy", "gone"]
    assert [kernel.symbol for kernel in devices.worse] == ["sort", "topk", FILL, "scan"]


def test_the_command_gives_text_and_json(tmp_path):
    old, new = (
        make_wheel(tmp_path / name, {"demo/hip.dll": binary(gfx1201=kernels)})
        for name, kernels in (("old", OLD), ("new", NEW))
    )
    printed = rockwheel("diff", old, new, as_json=False).stdout.replace("\r", "")
    assert "scratch memory: 4\n  sort: scratch bytes 8 -> 520 on gfx1201\n" in printed
    assert "Kernels removed: 1\n  gone on gfx1201\n" in printed
    kernels = rockwheel("diff", old, new).json["diff"]["kernels"]
    assert [len(kernels[key]) for key in ("worse", "added", "removed", "unreadable")] == [4, 2, 1, 0]
    assert kernels["worse"][2] == {
        "name": "void at::fill<float>(float*)",
        "symbol": FILL,
        "target": "gfx1201",
        "old": {"vgpr_spills": 0, "sgpr_spills": 0, "scratch_bytes": 0},
        "new": {"vgpr_spills": 4, "sgpr_spills": 0, "scratch_bytes": 16},
    }
