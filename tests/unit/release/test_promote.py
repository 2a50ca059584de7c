import json

import pytest
from packaging.version import Version

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance
from rockwheel.release.derive import promote, split
from support.binaries import dll
from support.runs import members, rockwheel
from support.split_sets import BINARY, VERSION, fat_dll, fat_torch, installed, rewrite
from support.wheels import make_wheel, summary, write_tree


@pytest.fixture
def candidate(host, tmp_path):
    files = {
        f"torch-{VERSION}.dist-info/sboms/rockwheel.cdx.json": "{}",
        f"torch-{VERSION}.data/scripts/run.py": "",
        "torch/lib/plugin.dll": dll(imports={"user.dll": ["f"]}, sections={".note": b"7.14.0rc1"}),
    }
    vision = make_wheel(
        tmp_path, {}, name="torchvision", version="0.29+rocm7.14.0rc1", requires=[f"torch=={VERSION}"]
    )
    allow = [Allowance("missing-dll", "user.dll", "the user has it")]
    assert split(host, [fat_torch(tmp_path, files), vision], tmp_path / "rc", allow).ok
    return sorted((tmp_path / "rc").glob("*.whl"))


def test_a_whole_set_is_promoted_with_its_allowances_and_no_binary_changes(candidate, tmp_path):
    run = rockwheel("promote", tmp_path / "rc", "--output-dir", tmp_path / "final")
    final = sorted((tmp_path / "final").glob("*.whl"))
    assert [wheel.name for wheel in final] == [wheel.name.replace("rc1", "") for wheel in candidate]
    before, after = installed(candidate), installed(final)
    assert [name for name, content in after.items() if b"rc1" in name.encode() + content] == [
        "torch/lib/plugin.dll"
    ]
    assert all(after[name] == before[name] for name in before if name.endswith((".dll", ".kpack", ".aks2")))
    assert b"'7.14.0'" in after["torch/_rocm_init.py"]
    assert b"2.14.0%2Brocm7.14.0" in after["torch-2.14.0+rocm7.14.0.dist-info/sboms/rockwheel.cdx.json"]
    assert [finding["allowed"] for finding in run.findings if finding["code"] == "missing-dll"] == [
        "the user has it"
    ]
    for wheel in final:
        report = json.loads(wheel.with_suffix(".report.json").read_bytes())
        assert "rc1" in report.pop("promoted_from")["wheel"]
        assert "rc1" not in json.dumps(report)
    assert len(rockwheel("index", tmp_path / "final").json["indexes"][0]["files"]) == len(final)


def test_a_part_of_a_set_or_a_broken_one_is_not_promoted(host, candidate, tmp_path):
    report = promote(host, candidate[1:], tmp_path / "final", ())
    assert "error incomplete-set amd-torch-device-gfx1100" in summary(report.wheels[0])
    rewrite(candidate[0], lambda files: files.update({"torch/.kpack/torch_gfx1100.kpack": b""}))
    assert not promote(host, candidate, tmp_path / "final", ()).ok
    assert not list((tmp_path / "final").rglob("*.whl"))


@pytest.mark.parametrize(
    ("sdk", "label", "final"),
    [
        ("7.14.0", "rocm7.14.0.rc.1", "rocm7.14.0.stable"),
        ("10.0.0", "rocmv10.0.0.rc.1.post2", "rocmv10.0.0.stable.post2"),
    ],
)
def test_a_sortable_label_becomes_the_one_that_a_build_on_the_final_sdk_gets(
    host, tmp_path, sdk, label, final
):
    assert promote(
        host, [fat_torch(tmp_path, version=f"2.14.0+{label}", sdk=f"{sdk}rc1")], tmp_path / "final", ()
    ).ok
    files = members(tmp_path / f"final/torch-2.14.0+{final}-cp312-cp312-win_amd64.whl")
    assert files["torch/version.py"] == f"__version__ = '2.14.0+{final}'\n".encode()
    assert f"rocm[libraries]=={sdk}\n".encode() in files[f"torch-2.14.0+{final}.dist-info/METADATA"]


def test_a_second_candidate_replaces_the_release_only_when_told_to(tmp_path):
    first, second = (
        make_wheel(tmp_path, {"demo/a.py": serial}, version=f"1+rocm7.14.0.rc.{serial}") for serial in "12"
    )
    flags = ["--output-dir", tmp_path / "final"]
    release = rockwheel("promote", first, *flags).wheel
    rockwheel("promote", first, *flags)
    refusal = rockwheel("promote", second, *flags, code=1, as_json=False).stdout
    assert "already-published" in refusal
    assert "--replace" in refusal
    assert members(release)["demo/a.py"] == b"1"
    rockwheel("promote", second, *flags, "--replace")
    assert members(release)["demo/a.py"] == b"2"


def test_a_split_for_one_card_does_not_remove_another_cards_wheels(host, candidate, tmp_path):
    one = fat_dll("gfx1201")
    fewer = fat_torch(tmp_path / "fewer", {BINARY: one, "torch/lib/c10_hip.dll": one})
    refused = {finding.subject for finding in split(host, [fewer], tmp_path / "rc", ()).findings}
    assert refused == {candidate[0].name}
    assert sorted((tmp_path / "rc").glob("*.whl")) == candidate
    assert split(host, [fat_torch(tmp_path / "rebuilt", {"torch/new.py": ""})], tmp_path / "rc", ()).ok


def test_debug_symbols_follow_a_wheel_through_split_and_promote(host, tmp_path):
    fat = fat_torch(tmp_path)
    write_tree(fat.with_suffix(".symbols"), {"torch_hip.pdb": "symbols"})
    assert split(host, [fat], tmp_path / "rc", ()).ok
    assert promote(host, sorted((tmp_path / "rc").glob("*.whl")), tmp_path / "final", ()).ok
    (symbols,) = (tmp_path / "final").glob("*.symbols/*")
    assert symbols.parent.name == "torch-2.14.0+rocm7.14.0-cp312-cp312-win_amd64.symbols"
    assert symbols.read_text() == "symbols"


@pytest.mark.parametrize("more", ["", ".mine"])
def test_only_the_candidates_own_version_is_replaced(host, tmp_path, more):
    text = "7.14.0rc1 17.14.0rc1 7.14.0rc10"
    wheel = make_wheel(tmp_path, {"demo/version.py": text}, version=f"1.0rc1+rocm7.14.0rc1{more}")
    assert promote(host, [wheel], tmp_path / "final", ()).ok
    (final,) = (tmp_path / "final").glob("*.whl")
    assert Version(final.name.split("-")[1]) == Version(f"1.0rc1+rocm7.14.0{more}")
    assert members(final)["demo/version.py"] == b"7.14.0 17.14.0rc1 7.14.0rc10"


@pytest.mark.parametrize(
    ("labels", "cause"),
    [(["7.14.0a20260630"], "not a release candidate"), (["7.14.0rc1", "7.14.0rc2"], "several SDKs")],
)
def test_anything_but_one_candidate_is_refused(host, tmp_path, labels, cause):
    wheels = [make_wheel(tmp_path, {}, version=f"1+rocm{label}") for label in labels]
    with pytest.raises(UsageError, match=cause):
        promote(host, wheels, tmp_path / "final", ())
