"""When a hotfix of torch arrives alone, the index gives it companions that pin it."""

import pytest

from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.release.derive import split
from rockwheel.release.index import write_index
from support.binaries import dll, hip_dll
from support.runs import members
from support.split_sets import fat_dll
from support.wheels import make_wheel, summary

# torchaudio's versions are often torch's own.
VERSION = "2.6.0+rocm7.14.0.stable"


def torch(folder, post="", exports=("f",)):
    return make_wheel(
        folder,
        {"torch/lib/c10.dll": dll(exports=exports), "torch/lib/torch_hip.dll": hip_dll("gfx1201")},
        name="torch",
        version=VERSION + post,
    )


def companion(folder, name="torchaudio", post="", pins=(f"torch=={VERSION}",), files=None):
    contents = {
        f"{name}/version.py": f"__version__ = '{VERSION}{post}'\n",
        f"{name}/_C.pyd": dll(imports={"c10.dll": ["f"]}),
    }
    return make_wheel(folder, contents | (files or {}), name=name, version=VERSION + post, requires=pins)


def copy(folder, name, post):
    return folder / "simple" / name / f"{name}-{VERSION}{post}-cp312-cp312-win_amd64.whl"


def pins(wheel):
    return sorted(str(requirement) for requirement in read_metadata(wheel).requires)


def test_each_hotfix_gets_a_companion_with_the_same_binaries(host, tmp_path):
    torch(tmp_path)
    original = companion(tmp_path)
    write_index(host, tmp_path)
    for post in (".post2", ".post3"):
        hotfix = torch(tmp_path, post)
        repinned = copy(tmp_path, "torchaudio", post)
        result = write_index(host, tmp_path)
        assert (result.added, result.refused) == ([hotfix.name, repinned.name], [])
        assert pins(repinned) == [f"torch=={VERSION}{post}"]
        assert members(repinned)["torchaudio/version.py"] == f"__version__ = '{VERSION}{post}'\n".encode()
        assert members(repinned)["torchaudio/_C.pyd"] == members(original)["torchaudio/_C.pyd"]
    assert write_index(host, tmp_path).added == []
    repinned.write_bytes(b"PK")
    assert write_index(host, tmp_path).repaired == [repinned.name]


def test_a_split_companion_and_one_that_pins_it_follow(host, tmp_path):
    out = tmp_path / "out"
    torch(tmp_path)
    vision = companion(tmp_path, "torchvision", files={"torchvision/ops.dll": fat_dll("gfx1201")})
    assert split(host, [vision], out, ()).ok
    companion(out, "addon", pins=[f"torch=={VERSION}", f"torchvision=={VERSION}"])
    torch(out)
    torch(out, ".post2")
    assert write_index(host, out).refused == []
    assert pins(copy(out, "addon", ".post2")) == [f"torch=={VERSION}.post2", f"torchvision=={VERSION}.post2"]
    (device,) = out.glob("simple/amd-torchvision-device-gfx1201/*.post2-*.whl")
    assert pins(device) == ["rocm-sdk-device-gfx1201==7.14.0", f"torchvision=={VERSION}.post2"]
    assert device.with_suffix(".report.json").exists()


def test_a_hotfix_that_breaks_a_companion_waits_for_its_rebuild(host, tmp_path):
    published = [torch(tmp_path).name, companion(tmp_path).name]
    companion(tmp_path, "addon", files={"addon/_C.pyd": dll()})
    write_index(host, tmp_path)
    hotfix = torch(tmp_path, ".post2", exports=["g"])
    result = write_index(host, tmp_path)
    assert f"error hotfix-breaks-companion {published[1]}" in summary(result.refused)
    assert [name for name in result.files if "post2" in name] == []
    fixed = {"torchaudio/_C.pyd": dll(imports={"c10.dll": ["g"]})}
    companion(tmp_path, post=".post2", pins=[f"torch=={VERSION}.post2"], files=fixed)
    result = write_index(host, tmp_path)
    assert (result.refused, hotfix.name in result.files, len(result.files)) == ([], True, 6)


@pytest.mark.parametrize(
    ("pinned", "later"), [("3.3.1.post18", "3.3.1.post19"), ("3.3.1+a", "3.3.1+b.post2")]
)
def test_another_version_is_no_hotfix(host, tmp_path, pinned, later):
    for version in (pinned, later):
        make_wheel(tmp_path, {}, name="triton", version=version)
    make_wheel(tmp_path, {}, requires=[f"triton=={pinned}"])
    assert len(write_index(host, tmp_path).files) == 3
