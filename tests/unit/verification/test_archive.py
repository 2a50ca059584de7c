import hashlib
import json
import struct
import zipfile

import pytest

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels import archive
from rockwheel.verification.run_checks import check_wheel
from support.binaries import dll
from support.wheels import make_wheel, rocm_init, summary

INFO = "demo-1.0.dist-info"


def test_one_byte_changed_after_record(verify):
    """pytorch#47916."""
    path, before = f"{INFO}/METADATA", b"Name: demo\nVersion: 1.0\nSummary: a\n"
    report = verify({path: before}, after_record={path: before.replace(b": a", b": b")})
    assert summary(report) == [f"error record-mismatch {path}"]


@pytest.mark.parametrize(("path", "content"), [("a.py", None), ("new.py", b""), (f"{INFO}/RECORD", None)])
def test_record_both_ways(verify, path, content):
    assert summary(verify({"a.py": "a"}, after_record={path: content})) == [f"error record-mismatch {path}"]


def test_record_may_use_a_stronger_hash_and_no_weaker_one(verify):
    assert verify({"a,b.py": "a"}, algorithm="sha512", after_record={"folder/": b""}).ok
    assert "error record-mismatch a.py" in summary(verify({"a.py": "a"}, algorithm="md5"))


@pytest.mark.parametrize(
    "path",
    ["../a", "a/../../b", "/a", "C:/a", "a\\b", "a/NUL.txt", "com1/a", "a./b", "a/b ", "a?", "x.data/odd/a"],
)
def test_names_that_windows_cannot_install(verify, path):
    assert summary(verify({path: "x", "demo/console.py": "", "demo/a..b": ""})) == [f"error bad-path {path}"]


@pytest.mark.parametrize("other", ["demo/A", "demo-1.0.data/purelib/demo/a", "demo/A/b"])
def test_names_that_collide(verify, other):
    assert summary(verify({"demo/a": "", other: ""})) == ["error bad-path demo/a"]


def test_a_long_path_is_a_warning_with_the_prefix_that_fits(verify):
    """pytorch/test-infra#8094."""
    path = "demo/" + "x" * 195
    report = verify({path: ""})
    assert summary(report) == [f"warning bad-path {path}"]
    assert "at most 59" in report.findings[0].message


def test_a_japanese_name(verify):
    """pypa/wheel#207."""
    report = verify({"demo/日本語.dll": dll()})
    assert report.ok
    assert json.loads(json.dumps(report.to_json()))["binaries"][0]["path"] == "demo/日本語.dll"


@pytest.mark.parametrize(
    ("file", "content", "subject"),
    [
        ("METADATA", "Name: other\nVersion: 1.0.0\n", "name"),
        ("METADATA", "Name: Demo\nVersion: 1.0+local\n", "version"),
        ("METADATA", "Name: demo\nVersion: 1.0\nRequires-Dist: a b\n", "requires-dist"),
        ("METADATA", "Name: demo\nVersion: 1.0\nRequires-Python: >=3.13\n", "requires-python"),
        ("WHEEL", "Wheel-Version: 1.0\nTag: cp311-cp311-win_amd64\n", "tag"),
        ("WHEEL", "Wheel-Version: 2.0\nTag: cp312-cp312-win_amd64\n", "wheel-version"),
    ],
)
def test_metadata_disagrees_with_the_file_name(verify, file, content, subject):
    assert summary(verify({f"{INFO}/{file}": content})) == [f"error bad-metadata {subject}"]


def test_a_renamed_wheel(tmp_path):
    wheel = make_wheel(tmp_path, {}).rename(tmp_path / "demo-2.0-cp312-cp312-win_amd64.whl")
    assert summary(check_wheel(wheel)) == ["error bad-metadata version", "error bad-metadata dist-info"]


@pytest.mark.parametrize(
    ("init", "requirement", "local", "subject"),
    [
        (rocm_init(version="7.15.0a20260630"), "rocm==7.15.0a20260630", "rocm7.15.0a20260630.sample", None),
        (rocm_init(version="7.15.0.dev0+ab"), "rocm==7.15.0.dev0+ab", "devrocm7.15.0.dev0.ab", None),
        (rocm_init(version="7.14.*"), "rocm==7.14.1", "mine", None),
        (rocm_init(), "rocm==7.13.0", "rocm7.14.0", "rocm-version"),
        (rocm_init(), "rocm==7.14.0", "rocm7.13.0", "version-label"),
        (rocm_init(), "numpy", "rocm7.14.0", "rocm-requirement"),
        ("def (", "rocm", "rocm7.14.0", "rocm-init"),
    ],
)
def test_rocm_init_agrees_with_metadata(verify, init, requirement, local, subject):
    report = verify({"demo/_rocm_init.py": init}, requires=[requirement], version=f"1.0+{local}")
    assert summary(report) == ([f"error bad-metadata {subject}"] if subject else [])


def test_zip64_is_read(verify, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    assert summary(verify({"demo/a.dll": dll({"gone.dll": ["f"]})})) == ["error missing-dll gone.dll"]


def test_a_zip64_field_carried_into_a_local_header(tmp_path):
    """pypa/wheel#692: repacking copied the offset field of the central directory."""
    valid = make_wheel(tmp_path / "valid", {})
    with zipfile.ZipFile(valid) as source, zipfile.ZipFile(tmp_path / valid.name, "w") as copy:
        for entry in source.infolist():
            entry.extra = struct.pack("<HHQ", 1, 8, 5 << 30)
            copy.writestr(entry, source.read(entry))
    assert summary(check_wheel(tmp_path / valid.name)) == ["error bad-archive headers"]


@pytest.mark.parametrize("limit", ["MAX_MEMBERS", "MAX_UNPACKED_BYTES", "MAX_DIRECTORY_BYTES"])
def test_limits(verify, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 2)
    with pytest.raises(UsageError, match="limit"):
        verify({})


def test_files_that_are_no_windows_wheel(tmp_path):
    plain_zip = tmp_path / "a-1-py3-none-any.whl"
    zipfile.ZipFile(plain_zip, "w").close()
    misnamed = make_wheel(tmp_path, {}).rename(tmp_path / "demo.zip")
    linux = make_wheel(tmp_path, {}, tag="cp312-cp312-linux_x86_64")
    for path, words in ((plain_zip, "dist-info"), (misnamed, "name"), (linux, "Windows"), (tmp_path, "read")):
        with pytest.raises(UsageError, match=words):
            check_wheel(path)


def test_no_truncation_or_changed_byte_passes_with_other_content(tmp_path):
    wheel = make_wheel(tmp_path, {"a.dll": dll()})
    valid, hashes = wheel.read_bytes(), check_wheel(wheel).binaries
    for at in range(len(valid)):
        wheel.write_bytes(valid[:at])
        with pytest.raises(UsageError):
            check_wheel(wheel)
        wheel.write_bytes(valid[:at] + bytes([valid[at] ^ 0x81]) + valid[at + 1 :])
        try:
            report = check_wheel(wheel)
        except UsageError:
            continue
        assert not report.ok or report.binaries == hashes


def test_hexadecimal_hashes_are_one_warning_and_are_still_compared(tmp_path):
    with zipfile.ZipFile(make_wheel(tmp_path, {"a.py": "a", "b.py": "b"})) as valid:
        files = {name: valid.read(name) for name in valid.namelist() if name != f"{INFO}/RECORD"}
    rows = "".join(
        f"{name},sha256={hashlib.sha256(it).hexdigest()},{len(it)}\n" for name, it in files.items()
    )
    for changes, errors in (({}, []), ({"b.py": b"c"}, ["error record-mismatch b.py"])):
        wheel = make_wheel(tmp_path, files, after_record={f"{INFO}/RECORD": rows.encode(), **changes})
        assert summary(check_wheel(wheel)) == [*errors, f"warning record-mismatch {INFO}/RECORD"]


@pytest.mark.parametrize("place", [0, 1, -1])
def test_an_entry_that_the_central_directory_leaves_out(tmp_path, place):
    valid = make_wheel(tmp_path / "valid", {})
    with zipfile.ZipFile(valid) as source, zipfile.ZipFile(tmp_path / valid.name, "w") as copy:
        names = source.namelist()
        names.insert(place % (len(names) + 1), "hidden.pth")
        for name in names:
            copy.writestr(name, "import os" if name == "hidden.pth" else source.read(name))
        del copy.filelist[place]
    assert summary(check_wheel(tmp_path / valid.name)) == ["error bad-archive headers"]
