"""--torch is a wheel, a folder of wheels, an environment or a version."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from rockwheel.build.planning.given_torch import find_given_torch
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.release.wheel_sets import check_record_hashes
from rockwheel.toolchain.python import TargetPython
from rockwheel.toolchain.sdk import Sdk
from support.runs import members, tree_bytes
from support.wheels import install, make_wheel, write_tree

ARCH = SimpleNamespace(folder="gfx1201", label="gfx1201", targets=("gfx1201",))


def torch_wheel(folder, release="2.14.0", sdk="7.14.0", requires=(), **how):
    requires = [f"rocm[libraries]=={sdk}", *requires]
    files = {"torch/__init__.py": release}
    return make_wheel(folder, files, name="torch", version=f"{release}+rocm{sdk}", requires=requires, **how)


def environment(folder, *wheels):
    write_tree(folder, {"pyvenv.cfg": "version = 3.12.1", "Scripts/python.exe": ""})
    install(folder / "Lib/site-packages", *wheels)
    return folder


@pytest.fixture
def given(host, tmp_path):
    def find(value, *, dry_run=False, **settings):
        offline = replace(host, cache=tmp_path / "cache", may_fetch=not dry_run).with_variables(
            {"PIP_NO_INDEX": "1"}
        )
        return find_given_torch(Settings(torch=str(value), work_dir=tmp_path / "work", **settings), offline)

    return find


@pytest.fixture
def wheels(given, tmp_path):
    sdk = Sdk("7.14.0", (), tmp_path, tmp_path, tmp_path, tmp_path)
    toolchain = SimpleNamespace(python=TargetPython("3.12", tmp_path / "python.exe"), sdk=sdk)
    return lambda value, **how: given(value, **how).wheels(toolchain, ARCH)


def test_a_wheel_brings_its_device_wheels_and_the_private_wheels_that_it_requires(wheels, tmp_path):
    torch = torch_wheel(tmp_path, requires=["triton==3.7+git1", "setuptools"])
    device = make_wheel(tmp_path, {}, name="amd_torch_device_gfx1201", version="2.14.0+rocm7.14.0")
    triton = make_wheel(tmp_path, {}, name="triton", version="3.7+git1")
    make_wheel(tmp_path, {}, name="setuptools")
    assert wheels(torch) == [torch, device, triton]


def test_a_wheel_decides_the_python(given, tmp_path):
    assert given(torch_wheel(tmp_path, tag="cp313-cp313-win_amd64")).python() == "3.13"


def test_a_folder_gives_the_newest_wheel_for_the_python_the_sdk_and_the_target(wheels, tmp_path):
    out = tmp_path / "out"
    torch_wheel(out, "2.9.0")
    wanted = torch_wheel(out / "gfx1201", "2.13.0")
    torch_wheel(out / "gfx1100", "2.14.0")
    torch_wheel(out, "2.14.0", sdk="7.15.0")
    torch_wheel(out, "2.14.0", tag="cp313-cp313-win_amd64")
    assert wheels(out) == [wanted]


@pytest.mark.parametrize("part", ["", "Scripts/python.exe", "Lib/site-packages"])
def test_an_environment_gives_a_wheel_of_its_files_and_is_only_read(wheels, tmp_path, part):
    original = torch_wheel(tmp_path)
    venv = environment(tmp_path / "venv", original, make_wheel(tmp_path, {"other.py": ""}))
    before = tree_bytes(venv)
    (packed,) = wheels(venv / part)
    check_record_hashes(packed)
    assert packed.name == original.name and members(packed).keys() == members(original).keys()
    assert tree_bytes(venv) == before


def test_an_environment_is_packed_again_only_after_a_change(wheels, tmp_path):
    venv = environment(tmp_path / "venv", torch_wheel(tmp_path))
    (first,) = wheels(venv)
    packed_at = first.stat().st_mtime_ns
    assert wheels(venv) == [first] and first.stat().st_mtime_ns == packed_at
    write_tree(venv, {"Lib/site-packages/torch/__init__.py": "an edit"})
    (second,) = wheels(venv)
    assert members(second)["torch/__init__.py"] == b"an edit" and not first.exists()


def test_an_environment_that_has_lost_a_file_is_refused(wheels, tmp_path):
    venv = environment(tmp_path / "venv", torch_wheel(tmp_path))
    (venv / "Lib/site-packages/torch/__init__.py").unlink()
    with pytest.raises(UsageError, match=r"torch/__init__\.py is missing"):
        wheels(venv)


def test_a_dry_run_neither_packs_nor_downloads(wheels, tmp_path):
    for value in (environment(tmp_path / "venv", torch_wheel(tmp_path)), "2.14.0"):
        assert wheels(value, dry_run=True)[0].name.startswith("torch-2.14.0")
    assert not (tmp_path / "work").exists()


def test_a_version_is_downloaded_once_in_its_build_for_the_sdk_and_the_card(wheels, tmp_path):
    devices = [f'amd-torch-device-{name}; extra == "device-{name}"' for name in ("gfx1100", "gfx1201")]
    wanted = torch_wheel(tmp_path / "index", requires=devices)
    device = make_wheel(tmp_path / "index", {}, name="amd_torch_device_gfx1201", version="2.14.0+rocm7.14.0")
    torch_wheel(tmp_path / "index", sdk="7.15.0")
    downloaded = wheels("2.14.0", find_links=str(tmp_path / "index"))
    assert [members(wheel) for wheel in downloaded] == [members(wanted), members(device)]
    wanted.unlink()
    assert wheels("2.14.0", find_links=str(tmp_path / "index")) == downloaded


@pytest.mark.parametrize("sdk", ["7.15.0", "7.14.0rc1", "7.14.0+other"])
def test_a_torch_of_another_sdk_is_refused_in_each_form(wheels, tmp_path, sdk):
    wheel = make_wheel(
        tmp_path / "out", {}, name="torch", version="2.14.0", requires=[f"rocm[libraries]=={sdk}"]
    )
    for value in (wheel, wheel.parent, environment(tmp_path / "venv", wheel)):
        with pytest.raises(HostError) as refusal:
            wheels(value)
        assert f"is built for ROCm {sdk}" in refusal.value.message and "is 7.14.0" in refusal.value.message
        assert f"--rocm-sdk-version {sdk}" in refusal.value.fix


def test_a_torch_without_a_pin_is_judged_by_its_label(wheels, tmp_path):
    assert wheels(make_wheel(tmp_path, {}, name="torch", version="2.14.0+rocm7.14.0.stable"))
    with pytest.raises(HostError, match=r"built for ROCm 7\.2\.0"):
        wheels(make_wheel(tmp_path, {}, name="torch", version="2.14.0+rocm7.2.0"))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda folder: make_wheel(folder, {}, name="torch", version="2.14.0+cpu"), "not built for ROCm"),
        (
            lambda folder: torch_wheel(folder, tag="cp312-cp312-linux_x86_64"),
            "is for cp312-cp312-linux_x86_64",
        ),
        (lambda folder: make_wheel(folder, {}, name="numpy"), "is a wheel of numpy"),
        (lambda folder: write_tree(folder, {"torch-2-cp312-cp312-win_amd64.whl": "<html>"}), "Cannot read"),
        (lambda folder: write_tree(folder, {"notes.txt": ""}), "has no wheel of torch"),
        (environment, "not a Windows environment that has torch"),
        (lambda folder: folder / "absent", "does not exist, and is not a version"),
    ],
)
def test_what_is_no_torch_for_this_build_is_refused(wheels, tmp_path, make, words):
    with pytest.raises(UsageError, match=words):
        wheels(make(tmp_path / "given"))
