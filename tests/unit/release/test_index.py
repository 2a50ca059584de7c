"""The index serves only what it has verified, and only the bytes that it published."""

import hashlib
import json
import os
import re
import shutil
from urllib.parse import unquote

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance
from rockwheel.release.derive import promote, split
from rockwheel.release.index import write_index
from rockwheel.release.reports import report_path
from support.binaries import dll, hip_dll
from support.runs import rockwheel
from support.split_sets import BINARY, VERSION, fat_dll, fat_torch
from support.wheels import make_wheel, summary, write_tree

NEEDS_A_DLL = {"demo/a.dll": dll(imports={"user.dll": ["f"]})}


def served(folder):
    """Return the names on the pages, and check that each leads to a file with the hash that it gives."""
    names = []
    for page in folder.glob("simple/*/index.html"):
        for name, digest in re.findall(r'href="(.+?)#sha256=(\w+)"', page.read_text(encoding="utf-8")):
            assert hashlib.sha256((page.parent / unquote(name)).read_bytes()).hexdigest() == digest
            names.append(unquote(name))
    return sorted(names)


def damage(file, at=60):
    before = file.stat()
    with file.open("r+b") as opened:
        opened.seek(at)
        opened.write(b"12345678")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_version_1_report(wheel, allowed="the user has it", **changes):
    """Write a report as 0.1.0 did, without the hash of the whole wheel."""
    finding = {"code": "missing-dll", "severity": "warning" if allowed else "error", "file": "demo/a.dll"}
    finding |= {"subject": "user.dll", "message": "", "fix": "", "chain": [], "allowed": allowed}
    entry = {"path": wheel.name, "ok": True, "findings": [finding]}
    entry |= {key: [] for key in ("gpu_targets", "skipped", "binaries", "required", "links")}
    report = {"schema": 1, "ok": True, "error": None, "patches": [], "findings": [], "wheels": [entry]}
    report["build"] = {"project": "demo", "targets": ["gfx1201"], "sdk_version": "7.14.0"}
    report["wheel_tail_sha256"] = hashlib.sha256(wheel.read_bytes()[-4096:]).hexdigest()
    report_path(wheel).write_text(json.dumps(report | changes))


def test_a_broken_wheel_is_left_out_unless_its_report_or_the_user_allows_the_fault(host, tmp_path):
    wheel, good = make_wheel(tmp_path, NEEDS_A_DLL), make_wheel(tmp_path, {}, name="good")
    assert summary(write_index(host, tmp_path).refused) == ["error missing-dll user.dll"]
    assert served(tmp_path) == [good.name]
    shutil.copytree(tmp_path, tmp_path / "second")
    assert not write_index(
        host, tmp_path / "second", allow=[Allowance("missing-dll", "user.dll", "why")]
    ).refused
    write_version_1_report(wheel)
    assert write_index(host, tmp_path).added == [wheel.name]
    copied, own = (report_path(file).read_bytes() for file in (tmp_path / "simple/demo" / wheel.name, wheel))
    assert json.loads(copied) == json.loads(own)


@pytest.mark.parametrize("command", ["index", "index of its copy", "split", "promote"])
def test_a_secret_in_a_version_1_report_goes_no_further(tmp_path, command):
    folder = tmp_path / ("out/simple/demo" if command == "index of its copy" else "out")
    wheel = make_wheel(folder, NEEDS_A_DLL, version="1+rocm7.14.0rc1")
    variables = {"TORCH_APIKEY": "hunter2", "CXXFLAGS": "-DX=swordfish", "USE_ROCM": "ON"}
    patches = [{"name": "a", "status": "applied", "reason": "fetched with hunter2"}]
    write_version_1_report(wheel, build={"environment": variables}, patches=patches)
    if command.startswith("index"):
        (tmp_path / "out/simple").mkdir(exist_ok=True)
        (tmp_path / "out/simple/published.json").write_text('{"format": 1, "files": {}}')
        rockwheel("index", tmp_path / "out")
    else:
        rockwheel(command, wheel, "--output-dir", tmp_path / "out/simple/demo")
    (text,) = (file.read_text() for file in tmp_path.glob("out/simple/demo/*.report.json"))
    assert [secret for secret in ("hunter2", "swordfish") if secret in text] == []
    assert json.loads(text)["build"]["environment"] == dict.fromkeys(variables, "****") | {"USE_ROCM": "ON"}
    assert "the user has it" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_report_that_an_editor_saved_again_keeps_its_allowances(host, tmp_path, encoding):
    write_version_1_report(wheel := make_wheel(tmp_path, NEEDS_A_DLL))
    report_path(wheel).write_text(report_path(wheel).read_text() + "\r\n", encoding=encoding)
    assert write_index(host, tmp_path).files == [wheel.name]


def test_an_error_that_only_the_build_could_see_still_counts(host, tmp_path):
    write_version_1_report(make_wheel(tmp_path, {}), allowed=None)
    assert summary(write_index(host, tmp_path).refused) == ["error missing-dll user.dll"]


@pytest.mark.parametrize(
    "value", [None, 7, "text", [], [None], {"targets": 7}, {"targets": [7]}, [{"findings": 7}]]
)
@pytest.mark.parametrize("key", ["build", "wheels", "wheel_tail_sha256"])
def test_no_damaged_report_stops_the_index(host, tmp_path, key, value):
    wheel = make_wheel(tmp_path, {})
    write_version_1_report(wheel, **{key: value})
    assert write_index(host, tmp_path).files == [wheel.name]


@pytest.mark.parametrize("text", [b"", b"null", b"\xff\xfe", b"[" * 100_000], ids=len)
def test_a_report_that_is_not_json_gives_no_allowance(host, tmp_path, text):
    report_path(make_wheel(tmp_path, NEEDS_A_DLL)).write_bytes(text)
    assert summary(write_index(host, tmp_path).refused) == ["error missing-dll user.dll"]


@pytest.mark.parametrize(
    ("name", "files", "passes"),
    [("demo", {"demo/a.dll": hip_dll("gfx1100")}, False), ("torch", {}, False), ("torchaudio", {}, True)],
)
def test_a_wheel_without_a_report_must_fit_its_folder(host, tmp_path, name, files, passes):
    make_wheel(tmp_path / "gfx1201", files, name=name)
    expected = [] if passes else ["error missing-gpu-target gfx1201"]
    assert summary(write_index(host, tmp_path / "gfx1201").refused) == expected


def test_an_index_that_is_renamed_for_another_target_is_verified_again(host, tmp_path):
    make_wheel(tmp_path / "gfx1100", {"demo/a.dll": hip_dll("gfx1100")})
    write_index(host, tmp_path / "gfx1100")
    assert write_index(host, (tmp_path / "gfx1100").rename(tmp_path / "gfx1201")).refused
    assert served(tmp_path / "gfx1201") == []


@pytest.mark.parametrize("tag", ["cp312-cp312-win_amd64", "cp312-cp312-manylinux_2_28_x86_64"])
def test_a_damaged_wheel_is_not_published_and_hides_no_other(tmp_path, tag):
    damage(make_wheel(tmp_path, {"demo/a.py": os.urandom(5000)}, tag=tag), at=2000)
    good = make_wheel(tmp_path, {}, name="good", tag=tag)
    assert "damaged" in rockwheel("index", tmp_path, code=2).message
    assert served(tmp_path) == [good.name]


def test_damage_that_no_checksum_covers_shows_against_the_report(host, tmp_path):
    assert split(host, [make_wheel(tmp_path, {"demo/a.py": os.urandom(5000)})], tmp_path / "out", ()).ok
    (wheel,) = (tmp_path / "out").glob("*.whl")
    wheel.write_bytes(wheel.read_bytes()[:10] + b"\1" + wheel.read_bytes()[11:])  # a member's time
    assert summary(write_index(host, tmp_path / "out").refused) == [f"error damaged-wheel {wheel.name}"]


@pytest.mark.parametrize("harm", [damage, lambda copy: copy.write_bytes(b"PK")], ids=["changed", "cut"])
def test_a_damaged_copy_is_repaired_or_else_withdrawn(host, tmp_path, harm):
    wheel = make_wheel(tmp_path, {})
    write_index(host, tmp_path)
    harm(copy := tmp_path / "simple/demo" / wheel.name)
    assert write_index(host, tmp_path).repaired == served(tmp_path) == [wheel.name]
    harm(copy)
    wheel.unlink()
    assert summary(write_index(host, tmp_path).refused) == [f"error damaged-wheel {wheel.name}"]
    assert [file.name for file in copy.parent.iterdir()] == ["index.html"]


def test_a_version_1_index_opens_and_its_copies_are_verified(host, tmp_path):
    allowed, broken = (
        make_wheel(tmp_path / "simple/demo", NEEDS_A_DLL, version=version) for version in ("1.0", "2.0")
    )
    write_version_1_report(allowed)
    withdrawn = make_wheel(tmp_path, {}, version="0.9")
    hashes = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in (allowed, broken)}
    (tmp_path / "simple/published.json").write_text(
        json.dumps({"format": 1, "files": hashes | {withdrawn.name: "0"}})
    )
    refused = summary(write_index(host, tmp_path).refused)
    assert refused == [f"error already-published {withdrawn.name}", "error missing-dll user.dll"]
    assert (served(tmp_path), broken.exists()) == ([allowed.name], True)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"format": 4, "files": {}}',
        '{"format": 1, "files": {"a": 7}}',
        '{"files": {}, "yanked": {"demo": ""}}',
        '{"files": {}, "order": ["a"]}',
    ],
)
def test_a_damaged_or_newer_record_is_refused_and_left_alone(host, tmp_path, text):
    make_wheel(tmp_path, {})
    (tmp_path / "simple").mkdir()
    (record := tmp_path / "simple/published.json").write_text(text)
    with pytest.raises(UsageError, match="damaged, or comes from a newer"):
        write_index(host, tmp_path)
    assert record.read_text() == text


def test_what_was_verified_is_not_verified_again(host, tmp_path, monkeypatch):
    wheel = make_wheel(tmp_path, {})
    write_index(host, tmp_path)
    monkeypatch.delattr("rockwheel.release.index.checks.verify_set")
    assert write_index(host, tmp_path).files == [wheel.name]


def night(host, folder, version=VERSION, **how):
    """Publish a split torch in the folder, and return its wheels with the host wheel last."""
    assert split(host, [fat_torch(folder / ".fat", version=version, **how)], folder, (), overwrite=True).ok
    return sorted(folder.glob(f"*-{version}-*.whl"))


def test_a_set_is_indexed_and_replaced_whole_or_not_at_all(host, tmp_path):
    wheels = night(host, tmp_path)
    aside = wheels[0].rename(tmp_path / "aside")
    assert "error incomplete-set amd-torch-device-gfx1100" in summary(write_index(host, tmp_path).refused)
    assert served(tmp_path) == []
    aside.rename(wheels[0])
    assert len(write_index(host, tmp_path).added) == 5

    one = fat_dll("gfx1201")
    fewer = night(host, tmp_path, files={BINARY: one, "torch/lib/c10_hip.dll": one})
    assert {finding.code for finding in write_index(host, tmp_path).refused} == {"already-published"}
    assert served(tmp_path) == [wheel.name for wheel in wheels]
    assert not write_index(host, tmp_path, replace=True).refused
    assert served(tmp_path) == [wheel.name for wheel in fewer]


def test_device_wheels_are_not_served_without_their_host(host, tmp_path):
    night(host, tmp_path)[-1].unlink()
    assert "error incomplete-set torch" in summary(write_index(host, tmp_path).refused)


def test_keep_retires_whole_sets_for_good_but_none_that_a_kept_wheel_pins(host, tmp_path):
    sdks = ("7.9.0", "7.14.0", "7.15.0", "10.0.0")
    sets = [night(host, tmp_path, f"2.14.0a0+rocm{sdk}", sdk=sdk) for sdk in sdks]
    vision = make_wheel(tmp_path, {}, name="torchvision", requires=["torch==2.14.0a0+rocm7.14.0"])
    make_wheel(tmp_path, NEEDS_A_DLL, name="torch", version="3.0")  # refused, so it pushes nothing out
    assert write_index(host, tmp_path, keep=1).retired == sorted(file.name for file in (*sets[0], *sets[2]))
    remaining = sorted(file.name for file in (*sets[1], *sets[3], vision))
    assert served(tmp_path) == sorted(file.name for file in tmp_path.glob("simple/*/*.whl")) == remaining
    assert len(list(tmp_path.glob("simple/*/*.metadata"))) == len(remaining)
    assert write_index(host, tmp_path).files == remaining


def test_keep_counts_each_python_apart_and_names_what_goes_and_what_to_install(tmp_path):
    versions = {"1.0": ("312", "313"), "2.0": ("312",)}
    first, failed_since, last = (
        make_wheel(tmp_path, {}, version=version, tag=f"cp{python}-cp{python}-win_amd64")
        for version, pythons in versions.items()
        for python in pythons
    )
    printed = rockwheel("index", ".", "--keep", "1", cwd=tmp_path, as_json=False).stdout.splitlines()
    assert (served(tmp_path), first.exists()) == ([failed_since.name, last.name], True)
    assert "Retired from simple: demo==1.0" in printed
    for python, version in (("cp312", "2.0"), ("cp313", "1.0")):
        assert printed[printed.index(f"To install for Python {python}:") + 1].endswith(f'"demo=={version}"')


def development_build(folder, digit):
    return make_wheel(folder, {}, version=f"1.0+git{digit * 8}.rocm7.14.0")


def test_keep_goes_by_the_order_of_publishing_and_not_by_hash(host, tmp_path):
    for digit in "f80":
        newest = development_build(tmp_path, digit)
        result = write_index(host, tmp_path, keep=1)
        assert result.added == result.files == [newest.name]


def test_builds_that_arrive_together_are_ordered_by_their_files_times(host, tmp_path):
    for time, digit in enumerate("8f0"):
        os.utime(newest := development_build(tmp_path, digit), (1e9 + time, 1e9 + time))
    assert write_index(host, tmp_path, keep=1).files == [newest.name]


def test_keep_retires_no_release_and_no_hotfix_of_one(host, tmp_path):
    out = tmp_path / "out"
    assert promote(host, [make_wheel(tmp_path, {}, version="1.0a0+rocm7.14.0.rc.1")], out, ()).ok
    for version in ("1.0a0+rocm7.14.0.stable.post2", "0.9+rocm7.13.0"):
        make_wheel(out, {}, version=version)
    releases = write_index(host, out).files
    for file in (*out.glob("*.whl"), *out.rglob("*.report.json")):
        file.unlink()
    for day in (1, 2):
        nightly = make_wheel(out, {}, version=f"1.0+2026070{day}091700.rocm7.14.0")
        assert write_index(host, out, keep=1).files == sorted([*releases, nightly.name])
    assert len(releases) == 3


def test_a_format_1_record_gains_its_order_and_keeps_the_rest(host, tmp_path):
    copies = [development_build(tmp_path / "simple/demo", digit) for digit in "f80"]
    write_version_1_report(copies[0], promoted_from={"wheel": "demo.whl", "sha256": "0"})
    files = {copy.name: hashlib.sha256(copy.read_bytes()).hexdigest() for copy in copies}
    retired = make_wheel(tmp_path, {}, version="0.9")
    stored = {"format": 1, "files": files | {retired.name: "0"}, "verified": [], "retired": [retired.name]}
    (tmp_path / "simple/published.json").write_text(json.dumps(stored))
    result = write_index(host, tmp_path, keep=1)
    assert (result.retired, result.refused) == ([copies[1].name], [])
    record = json.loads((tmp_path / "simple/published.json").read_bytes())
    assert (record["format"], record["files"]) == (3, stored["files"])
    assert record["order"] == [retired.name, *files]


def test_a_format_2_record_keeps_all_that_it_had_and_its_builds_are_shown(host, tmp_path):
    gone, retired = (f"demo-1.0+2026070{day}091700.rocm7.13.0-cp312-cp312-win_amd64.whl" for day in (1, 2))
    wheel = make_wheel(tmp_path, NEEDS_A_DLL, version="1.0+20260703091700.rocm7.14.0")
    write_index(host, tmp_path, allow=[Allowance("missing-dll", "user.dll", "why")])
    path = tmp_path / "simple/published.json"
    record = json.loads(path.read_bytes())
    stored = {
        "format": 2,
        "files": {gone: "0", retired: "1"} | record["files"],
        "verified": record["verified"],
        "retired": [retired],
        "order": [gone, retired, wheel.name],
        "promoted": [gone],
    }
    path.write_text(json.dumps(stored))
    # The allowance is not given again, so this also shows that the migration verifies nothing anew.
    assert rockwheel("index", tmp_path).json["indexes"][0]["files"] == [wheel.name]
    record = json.loads(path.read_bytes())
    assert {key: record[key] for key in stored} == stored | {"format": 3}
    assert record["builds"][wheel.name]["changes"] == [{"subject": "SDK", "old": "7.13.0", "new": "7.14.0"}]
    assert re.findall("<time>(.+?)<", (tmp_path / "index.html").read_text("utf-8")) == [
        f"2026-07-0{day}" for day in (3, 2, 1)
    ]


@pytest.mark.parametrize("page", ["index.html", "numpy/index.html", "numpy/numpy-2.0-py3-none-any.whl"])
def test_another_tools_index_is_refused_and_left_alone(tmp_path, page):
    make_wheel(tmp_path, {})
    write_tree(tmp_path / "simple", {page: "theirs"})
    assert "did not make it" in rockwheel("index", tmp_path, "--replace", code=2).message
    assert [file.read_text() for file in (tmp_path / "simple").rglob("*.*")] == ["theirs"]


def test_a_page_that_the_user_adds_to_our_index_stays(host, tmp_path):
    make_wheel(tmp_path, {})
    write_index(host, tmp_path)
    added = {"numpy/index.html": "theirs", "numpy/numpy-2.0-py3-none-any.whl": "theirs"}
    write_tree(tmp_path / "simple", added)
    (tmp_path / "simple/published.json").unlink()
    assert not write_index(host, tmp_path, keep=1).unreadable
    assert {name: (tmp_path / "simple" / name).read_text() for name in added} == added
    assert 'href="numpy/"' in (tmp_path / "simple/index.html").read_text()
    make_wheel(tmp_path, {}, name="numpy")
    with pytest.raises(UsageError, match="did not make it"):
        write_index(host, tmp_path)


def test_withdrawing_a_host_wheel_takes_its_set_off_the_pages(host, tmp_path):
    *devices, main = night(host, tmp_path)
    write_index(host, tmp_path)
    for folder in (tmp_path, tmp_path / "simple/torch"):
        (folder / main.name).unlink()
    (refusal, *_) = write_index(host, tmp_path).refused
    assert f"delete every *-{VERSION}-cp312-cp312-win_amd64.whl" in refusal.fix
    for wheel in devices:
        wheel.unlink()
    assert write_index(host, tmp_path).refused == served(tmp_path) == []


def test_diff_folds_what_only_follows_the_version(host, tmp_path):
    for folder, base in (("old", "2.14.0"), ("new", "2.15.0")):
        night(host, tmp_path / folder, f"{base}+rocm7.14.0rc1")
    printed = rockwheel("diff", "old", "new", cwd=tmp_path, as_json=False).stdout
    assert "torch/version.py" in printed
    assert "nothing but versions: 4" in printed
    assert "Requirements" not in printed


def test_diff_compares_the_newest_of_an_index_with_a_folder(host, tmp_path):
    for sdk in ("7.15.0", "10.0.0"):
        night(host, tmp_path / "old/multi", f"2.14.0+rocm{sdk}", sdk=sdk)
    write_index(host, tmp_path / "old/multi")
    for wheel in (tmp_path / "old/multi").glob("*.whl"):
        wheel.unlink()
    one = fat_dll("gfx1201")
    night(host, tmp_path / "new/multi", files={BINARY: one, "torch/lib/c10_hip.dll": one})
    result = rockwheel("diff", tmp_path / "old", tmp_path / "new").json
    assert [diff["old"]["version"] for diff in result["diffs"]] == ["2.14.0+rocm10.0.0"] * 4
    assert (result["wheels_added"], "device_gfx1100" in "".join(result["wheels_removed"])) == ([], True)
    assert (
        "Wheels removed"
        in rockwheel("diff", tmp_path / "old/multi/simple", tmp_path / "new/multi", as_json=False).stdout
    )


def test_the_install_commands_name_a_cards_wheels_and_only_versions_that_agree(host, tmp_path):
    night(host, tmp_path)
    make_wheel(tmp_path, {}, name="torchvision", version="1", requires=[f"torch=={VERSION}"])
    make_wheel(tmp_path, {}, name="torchvision", version="2", requires=["torch==3"])
    _, gfx1201 = rockwheel("index", tmp_path).json["indexes"][0]["install"]
    own = " ".join(
        f'"{name}=={VERSION}"' for name in ("torch", "amd-torch-device-gfx1201", "amd-torch-device-gfx12-0")
    )
    assert gfx1201 == {
        "python": "cp312",
        "target": "gfx1201",
        "commands": [
            f'pip install --force-reinstall --no-deps --index-url "{tmp_path.as_uri()}/simple/" {own} "torchvision==1"',
            f'pip install --pre --index-url %ROCM_INDEX% "torch[device-gfx1201]=={VERSION}" "torchvision==1"',
        ],
    }
