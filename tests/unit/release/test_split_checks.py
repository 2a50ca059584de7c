"""`verify` accepts a valid split set, and names the fault in a broken one."""

import shutil
import struct

import msgpack
import pytest
import zstandard

from rockwheel.release.split import split_wheel
from rockwheel.verification.run_checks import Expectations, check_wheel, check_wheels
from support.runs import members
from support.split_sets import BINARY, VERSION, code, fat_dll, fat_torch, frames, rewrite, table_of_contents
from support.wheels import summary

ARCHIVE = "torch/.kpack/torch_gfx1201.kpack"
METADATA = f"torch-{VERSION}.dist-info/METADATA"


class SplitSet:
    def __init__(self, host, folder, **how):
        self.wheels = split_wheel(host, fat_torch(folder / "fat", **how), folder)
        self.host, self.other, _, self.family, self.device = self.wheels

    def edit(self, wheel, name, change):
        rewrite(wheel, lambda files: files.update({name: change(files[name])}))

    def replace(self, wheel, name, old, new):
        assert old in members(wheel)[name]
        self.edit(wheel, name, lambda content: content.replace(old, new, 1))

    def edit_archive(self, change):
        def rebuilt(archive):
            index, packed = table_of_contents(archive), frames(archive)
            change(index["toc"], packed)
            data = struct.pack("<I", len(packed)) + b"".join(
                struct.pack("<I", len(frame)) + frame for frame in packed
            )
            header = struct.pack("<4sIQ48x", b"KPAK", 1, 64 + len(data))
            return header + data + msgpack.packb(index | {"zstd_size": len(data)})

        self.edit(self.device, ARCHIVE, rebuilt)

    def as_amd_would_have(self):
        rewrite(self.host, lambda files: files.pop(f"torch-{VERSION}.dist-info/kpack.json"))

    def errors(self, *targets):
        reports = check_wheels(self.wheels, Expectations(targets))
        return {
            (finding.code, finding.message)
            for report in reports
            for finding in report.findings
            if finding.severity == "error"
        }


@pytest.fixture
def made(host, tmp_path):
    return SplitSet(host, tmp_path)


def renumber(toc, _):
    toc["lib/torch_hip.dll#3"] = toc.pop("lib/torch_hip.dll#0")


def put(frame):
    return lambda _, packed: packed.__setitem__(0, frame)


def wrapper(magic, number):
    return lambda binary: (
        binary[: (at := binary.index(b"HIPK"))]
        + magic
        + binary[at + 4 : at + 16]
        + bytes([number])
        + binary[at + 17 :]
    )


BROKEN = {
    "missing key": (
        lambda wheels: wheels.edit_archive(lambda toc, _: toc.pop("lib/torch_hip.dll#1")),
        "no gfx1201 code for",
    ),
    "binary missing from the archive": (
        lambda wheels: wheels.edit_archive(lambda toc, _: toc.pop("lib/c10_hip.dll#0")),
        "no gfx1201 code for lib/c10_hip.dll#0",
    ),
    "binary missing from the host": (
        lambda wheels: rewrite(wheels.host, lambda files: files.pop("torch/lib/c10_hip.dll")),
        "does not ask for",
    ),
    "empty archive": (lambda wheels: wheels.edit(wheels.device, ARCHIVE, lambda _: b""), "it is empty"),
    "archive without code": (
        lambda wheels: wheels.edit_archive(lambda toc, _: toc.clear()),
        "no gfx1201 code for",
    ),
    "no archive": (
        lambda wheels: rewrite(wheels.device, lambda files: files.pop(ARCHIVE)),
        "has no kpack archive",
    ),
    "cut archive": (
        lambda wheels: wheels.edit(wheels.device, ARCHIVE, lambda archive: archive[:-20]),
        "contents is damaged",
    ),
    "damaged frame": (lambda wheels: wheels.edit_archive(put(b"not zstd")), "zstd data is damaged"),
    "short frame": (
        lambda wheels: wheels.edit_archive(put(zstandard.compress(b"short"))),
        "does not unpack to",
    ),
    "another target's frame": (
        lambda wheels: wheels.edit_archive(put(zstandard.compress(code("gfx1100", 0)))),
        "holds code for gfx1100",
    ),
    "another target's archive": (
        lambda wheels: wheels.edit(
            wheels.device, ARCHIVE, lambda _: members(wheels.other)[ARCHIVE.replace("1201", "1100")]
        ),
        "named for gfx1201, and lists gfx1100",
    ),
    "wrong folder": (
        lambda wheels: rewrite(
            wheels.device, lambda files: files.update({f"torch/lib/{ARCHIVE[6:]}": files.pop(ARCHIVE)})
        ),
        f"looks for it at {ARCHIVE}",
    ),
    "unconverted wrapper": (
        lambda wheels: wheels.edit(wheels.host, BINARY, wrapper(b"FPIH", 0)),
        "was not converted",
    ),
    "wrong wrapper number": (
        lambda wheels: wheels.edit(wheels.host, BINARY, wrapper(b"HIPK", 1)),
        "has the number 1",
    ),
    "wrong key numbers": (lambda wheels: wheels.edit_archive(renumber), "under another number"),
    "corrupt marker": (
        lambda wheels: wheels.replace(wheels.host, BINARY, b"\x82\xb2kpack", b"\xc1\xb2kpack"),
        "its marker",
    ),
    "extra without its wheel": (
        lambda wheels: wheels.replace(
            wheels.host, METADATA, b'extra == "device-gfx1201"', b'extra == "device-gfx1100"'
        ),
        "does not require amd-torch-device-gfx1201",
    ),
    "another SDK": (
        lambda wheels: wheels.replace(
            wheels.device, f"amd_torch_device_gfx1201-{VERSION}.dist-info/METADATA", b"== 7.14", b"== 7.13"
        ),
        "does not require rocm-sdk-device-gfx1201 7.14.0rc1",
    ),
}


@pytest.mark.parametrize("splitter", ["ours", "AMD's"])
@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_set_is_refused_for_its_cause(made, kind, splitter):
    if splitter == "AMD's":
        made.as_amd_would_have()
    damage, cause = BROKEN[kind]
    damage(made)
    assert [message for _, message in made.errors() if cause in message], made.errors()


def test_a_valid_set_passes_whole_in_part_and_without_our_manifest(made):
    assert made.errors("gfx1100", "gfx1201") == set()
    for wheel in made.wheels:
        assert summary(check_wheel(wheel)) == []
    card = Expectations(("gfx1201",), siblings=(made.device, made.family))
    assert summary(check_wheel(made.host, card)) == []
    made.as_amd_would_have()
    assert made.errors() == set()


def test_a_device_wheel_of_another_build(host, made, tmp_path):
    both = "gfx1100 gfx1201"
    other = SplitSet(
        host, tmp_path / "other", files={BINARY: fat_dll(both, both, both).replace(b"source", b"SOURCE")}
    )
    shutil.copy(other.device, made.device)
    ((code, message),) = made.errors()
    assert (code, "another build's" in message) == ("bad-device-wheel", True)
    assert not check_wheel(made.host, Expectations(siblings=(made.device,))).ok
    assert not check_wheel(made.device, Expectations(siblings=(made.host,))).ok


def test_a_device_wheel_of_another_version(host, made, tmp_path):
    made.wheels[-1] = SplitSet(host, tmp_path / "other", version=VERSION.replace("2.14", "2.15")).device
    assert {code for code, _ in made.errors()} == {"bad-requirement"}


def test_an_extra_that_does_not_bring_the_attention_images(made):
    line = f"Requires-Dist: amd-torch-device-gfx12-0 == {VERSION}".encode()
    made.replace(made.host, METADATA, line + b'; extra == "device-gfx1201"\n', b"")
    assert made.errors() == set()
    made.replace(made.device, f"amd_torch_device_gfx1201-{VERSION}.dist-info/METADATA", line + b"\n", b"")
    assert [message for _, message in made.errors() if "attention would fail" in message]


@pytest.mark.parametrize(("alone", "passes"), [("gfx1100", False), ("gfx942", True)])
def test_a_source_file_that_lacks_the_target_is_judged_as_in_the_fat_wheel(host, tmp_path, alone, passes):
    files = {BINARY: fat_dll(f"{alone} gfx1201", alone), "torch/lib/aotriton_v2.dll": None}
    fat, expect = fat_torch(tmp_path / "fat", files), Expectations(("gfx1201",))
    assert check_wheel(fat, expect).ok == passes
    assert all(report.ok for report in check_wheels(split_wheel(host, fat, tmp_path), expect)) == passes
