import json
import struct
import zipfile
from functools import partial

import pefile
import pytest
import zstandard

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.release.derive import split
from support.binaries import BASE, LOAD, compressed, dll
from support.runs import members, rockwheel
from support.split_sets import BINARY, FAT_ADDRESS, IMAGES, VERSION, code, fat_dll, fat_torch, installed, load
from support.wheels import make_wheel, summary


@pytest.fixture
def split_up(host, tmp_path):
    def run(*wheels, out="out"):
        report = split(host, wheels, tmp_path / out, ())
        assert report.ok, [summary(wheel) for wheel in report.wheels]
        return {path.name.split("-")[0]: path for path in (tmp_path / out).glob("*.whl")}

    return run


def requirements(wheel):
    return sorted(str(requirement).replace(VERSION, "V") for requirement in read_metadata(wheel).requires)


def test_names_extras_and_pins_are_amds(split_up, tmp_path):
    wheels = split_up(fat_torch(tmp_path, extras=["device-all"]))
    devices = [f"amd-torch-device-{name}" for name in ("gfx1100", "gfx110x", "gfx12-0", "gfx1201")]
    assert set(wheels) == {*(name.replace("-", "_") for name in devices), "torch"}
    extras = dict(zip(devices, ("gfx1100", "gfx1100", "gfx1201", "gfx1201"), strict=True))
    assert requirements(wheels["torch"]) == sorted(
        [f'{name}==V; extra == "device-{extra}"' for name in devices for extra in ("all", extras[name])]
        + ["rocm-bootstrap", "rocm[libraries]==7.14.0rc1"]
    )
    assert sorted(read_metadata(wheels["torch"]).extras) == ["device-all", "device-gfx1100", "device-gfx1201"]
    assert requirements(wheels["amd_torch_device_gfx1201"]) == [
        "amd-torch-device-gfx12-0==V",
        "rocm-sdk-device-gfx1201==7.14.0rc1",
        "torch==V",
    ]
    assert requirements(wheels["amd_torch_device_gfx12_0"]) == ["torch==V"]
    assert f"{IMAGES}/amd-gfx110x/flash/a.aks2" in members(wheels["amd_torch_device_gfx110x"])
    assert not [name for name in members(wheels["torch"]) if IMAGES in name or name.endswith(".kpack")]


def test_a_single_targets_images_join_its_wheel_and_an_older_family_serves_both(split_up, tmp_path):
    images = {f"{IMAGES}/amd-{name}/a.aks2": name for name in ("gfx942", "gfx11xx")}
    files = {BINARY: fat_dll("gfx942 gfx1100 gfx1151"), "torch/__init__.py": "", **images}
    wheels = split_up(make_wheel(tmp_path, files, name="torch", version=VERSION))
    assert f"{IMAGES}/amd-gfx942/a.aks2" in members(wheels["amd_torch_device_gfx942"])
    assert "amd-torch-device-gfx11==V" in requirements(wheels["amd_torch_device_gfx1151"])


@pytest.mark.parametrize(
    ("sources", "cards", "expected"),
    [
        (["gfx942 gfx1201", "gfx942", "gfx942 gfx1201"], "gfx1201", ["gfx1201", None, "gfx1201"]),
        (["gfx11-generic", "gfx11-generic"], "gfx1151 gfx11-generic", ["gfx11-generic"] * 2),
        (["gfx1100 gfx11-generic", "gfx11-generic"], "gfx1100 gfx11-generic", ["gfx1100", "gfx11-generic"]),
        (["gfx90a:xnack+ gfx90a:xnack-", "gfx90a"], "gfx90a:sramecc+:xnack-", ["gfx90a:xnack-", "gfx90a"]),
        (
            ["gfx90a:xnack+", "gfx90a:sramecc+"],
            "gfx90a:sramecc+:xnack+",
            ["gfx90a:xnack+", "gfx90a:sramecc+"],
        ),
        (["gfx90a:xnack+", "gfx90a"], "gfx90a:sramecc+:xnack-", [None, "gfx90a"]),
    ],
)
def test_each_wrapper_gets_the_code_that_the_fat_binary_gave(split_up, tmp_path, sources, cards, expected):
    wheels = split_up(make_wheel(tmp_path, {BINARY: fat_dll(*sources)}, name="torch", version=VERSION))
    files = installed(wheels.values())
    assert not [name for name in files if ":" in name]
    assert load(files, BINARY, *cards.split()) == [
        label and code(label, number) for number, label in enumerate(expected)
    ]


def test_one_generic_source_file_makes_no_wheels_for_other_cards(split_up, tmp_path):
    files = {BINARY: fat_dll("gfx1100", "gfx11-generic")}
    assert len(split_up(make_wheel(tmp_path, files, name="torch", version=VERSION))) == 2


@pytest.mark.parametrize("spare_sections", [0, 13], ids=["roomy header", "full header"])
def test_the_rest_of_the_binary_is_kept(split_up, tmp_path, spare_sections):
    sections = {f".s{number}": b"section %d" % number for number in range(spare_sections)}
    fat = fat_dll("gfx1201", "gfx1201", pack=partial(compressed, version=3, method="zstd"), sections=sections)
    wheels = split_up(make_wheel(tmp_path, {BINARY: fat + b"bytes after"}, name="torch", version=VERSION))
    files = installed(wheels.values())
    before, after = pefile.PE(data=fat), pefile.PE(data=files[BINARY])
    assert after.get_overlay() == b"bytes after"
    assert after.OPTIONAL_HEADER.SizeOfHeaders == (0x600 if spare_sections else 0x400)
    for old, new in zip(before.sections, after.sections[:-1], strict=True):
        assert (old.Name, old.VirtualAddress) == (new.Name, new.VirtualAddress)
        assert old.Name.startswith(b".hip") or old.get_data() == new.get_data()
    assert b"CCOB" not in files[BINARY]
    assert load(files, BINARY, "gfx1201") == [code("gfx1201", 0), code("gfx1201", 1)]


def test_the_same_bytes_every_time_and_from_stored_members(split_up, tmp_path, monkeypatch):
    fat = fat_torch(tmp_path)
    first = split_up(fat)
    monkeypatch.setattr("rockwheel.release.device_code.cores", lambda: 3)
    assert all(
        wheel.read_bytes() == first[name].read_bytes() for name, wheel in split_up(fat, out="two").items()
    )
    files = members(fat)
    with zipfile.ZipFile(fat, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    assert installed(split_up(fat, out="three").values()) == installed(first.values())


def test_torchvision_is_split_and_torchaudio_is_not(tmp_path):
    for name in ("torchvision", "torchaudio"):
        make_wheel(tmp_path / "in", {f"{name}/_C.pyd": fat_dll("gfx1201")}, name=name, version="1+rocm7.14.0")
    run = rockwheel("split", tmp_path / "in", "--output-dir", tmp_path / "out")
    device, audio, vision = sorted((tmp_path / "out").glob("*.whl"))
    assert len(run.json["wheels"]) == 3
    assert audio.read_bytes() == (tmp_path / "in" / audio.name).read_bytes()
    assert "rocm-sdk-device-gfx1201==7.14.0" in requirements(device)
    assert load(installed([device, vision]), "torchvision/_C.pyd", "gfx1201") == [code("gfx1201", 0)]
    assert json.loads(device.with_suffix(".report.json").read_bytes())["split_from"]["wheel"] == vision.name


def with_stray_pointer():
    binary = fat_dll("gfx1201", base_slot_use=LOAD)
    head, _, tail = binary.rpartition(struct.pack("<Q", BASE))
    return head + struct.pack("<Q", BASE + FAT_ADDRESS) + tail


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"after_record": {"torch/version.py": b"changed"}}, None),
        ({"after_record": {BINARY: fat_dll("gfx1100 gfx1201")}}, "does not have the hash"),
        ({"after_record": {"torch/extra.py": b""}}, "disagree about torch/extra.py"),
        ({"files": {"torch/lib/more.dll": dll(imports={"absent.dll": ["f"]})}}, None),
        ({"files": {BINARY: with_stray_pointer()}}, "is no wrapper"),
        ({"files": {BINARY: fat_dll("gfx1201").replace(b"--gfx1201", b"--gfx1100")}}, None),
        ({"files": {BINARY: fat_dll("gfx1201").replace(b"hsa--gfx1201", b"-amdgcnspirv")}}, "SPIR-V"),
        ({"files": {"other/a.dll": fat_dll("gfx1201")}}, "one package"),
    ],
)
def test_a_faulty_wheel_publishes_nothing_not_even_a_good_one_beside_it(host, tmp_path, how, cause):
    run = partial(split, host, [make_wheel(tmp_path, {}), fat_torch(tmp_path, **how)], tmp_path / "out", ())
    if cause:
        with pytest.raises(UsageError, match=cause):
            run()
    else:
        assert not run().ok
    assert not list((tmp_path / "out").rglob("*.whl"))


def test_the_input_is_never_replaced_or_split_twice(host, split_up, tmp_path):
    fat = fat_torch(tmp_path)
    with pytest.raises(UsageError, match="would replace"):
        split(host, [fat], tmp_path, ())
    with pytest.raises(UsageError, match="beside it"):
        split(host, [fat_torch(tmp_path / "out/gfx1201")], tmp_path / "out", ())
    for wheel in split_up(fat).values():
        with pytest.raises(UsageError, match="already split"):
            split(host, [wheel], tmp_path / "again", ())


def test_file_offsets_follow_the_cut_and_a_signature_is_dropped(split_up, tmp_path):
    fat = bytearray(fat_dll("gfx1201", sections={".debug": bytes(28)}))
    image = pefile.PE(data=bytes(fat))
    tables, section = image.OPTIONAL_HEADER.DATA_DIRECTORY, image.sections[-1]
    struct.pack_into("<12xII4xI", fat, section.PointerToRawData, 99, 8, len(fat))
    struct.pack_into("<II", fat, tables[6].get_file_offset(), section.VirtualAddress, 28)
    struct.pack_into("<II", fat, tables[4].get_file_offset(), len(fat) + 8, 9)
    wheel = make_wheel(tmp_path, {BINARY: bytes(fat) + b"symbols!signature"}, name="torch", version=VERSION)
    thin = members(split_up(wheel)["torch"])[BINARY]
    image = pefile.PE(data=thin)
    assert thin[image.DIRECTORY_ENTRY_DEBUG[0].struct.PointerToRawData :] == b"symbols!"
    assert image.OPTIONAL_HEADER.DATA_DIRECTORY[4].Size == 0


def test_an_object_that_does_not_read_back_as_the_original_publishes_nothing(host, tmp_path, monkeypatch):
    def write_another(content, file):
        file.write(zstandard.compress(content.read(0, content.size).replace(b"source", b"SOURCE")))

    monkeypatch.setattr("rockwheel.formats.gpu.kpack.write_frame", write_another)
    with pytest.raises(UsageError, match="did not read back"):
        split(host, [fat_torch(tmp_path)], tmp_path / "out", ())
    assert not list((tmp_path / "out").rglob("*.whl"))
