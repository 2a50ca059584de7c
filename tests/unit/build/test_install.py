"""--install leaves what pip would, and writes only what changed."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from unittest import mock

import pytest

from rockwheel.build.planning.install_target import find_install_target
from rockwheel.build.steps import install as install_module
from rockwheel.build.steps.install import install_wheels
from rockwheel.core.errors import UsageError
from rockwheel.core.progress import Progress
from rockwheel.formats.wheels.wheel import parse_record
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.snapshot import snapshot
from support.runs import members, tree_bytes
from support.wheels import make_wheel, write_tree

OLD = {"demo/__init__.py": "old", "demo/same.dll": "same", "demo/gone/x.py": "x", "demo/a, b.dll": "1"}
NEW = {"demo/__init__.py": "new", "demo/same.dll": "same", "demo/added.py": "y", "demo/a, b.dll": "2"}


@dataclass
class Warnings(Progress):
    lines: list = field(default_factory=list)

    def warn(self, text):
        self.lines.append(text)


def environment(folder):
    return find_install_target(
        str(write_tree(folder, {"Scripts/python.exe": "", "pyvenv.cfg": "version = 3.12.4\n"}))
    )


def put(target, *wheels):
    """Install the wheels, and return the result and the warnings."""
    warnings = Warnings()
    return install_wheels(wheels, target, Index(find_links="links"), Host.here(warnings)), warnings.lines


def listed(target):
    """Return the files that the environment's RECORD files list."""
    rows = [row for file in target.site.glob("*.dist-info/RECORD") for row in parse_record(file.read_bytes())]
    return {os.path.normpath(target.site / row.path) for row in rows}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def on_disk(target):
    return {os.path.normpath(target.site / name) for name in snapshot(target.site)}


def test_only_changed_files_are_written_and_the_old_ones_go(tmp_path):
    target = environment(tmp_path / "env")
    put(target, make_wheel(tmp_path, OLD))
    write_tree(
        target.site,
        {"demo/__pycache__/__init__.cpython-312.pyc": "", "demo/gone/__pycache__/x.cpython-312.pyc": ""},
    )
    before = snapshot(target.site)
    done, _ = put(target, make_wheel(tmp_path, NEW))
    assert (done.written, done.removed) == (3, 1)
    assert snapshot(target.site)["demo/same.dll"] == before["demo/same.dll"]
    assert tree_bytes(target.site / "demo") == {name[5:]: text.encode() for name, text in NEW.items()}
    assert not (target.site / "demo/gone").exists()
    assert listed(target) == on_disk(target)
    assert put(target, make_wheel(tmp_path, NEW))[0].written == 0


def test_a_file_that_was_edited_or_removed_there_is_written_again(tmp_path):
    target, wheel = environment(tmp_path / "env"), make_wheel(tmp_path, OLD)
    put(target, wheel)
    (edited := target.site / "demo/same.dll").write_text("SAME")
    os.utime(edited, (edited.stat().st_mtime + 5,) * 2)
    (target.site / "demo/gone/x.py").unlink()
    assert put(target, wheel)[0].written == 2
    assert edited.read_text() == "same"


@pytest.mark.parametrize("moves", range(5))
@pytest.mark.parametrize("first", [False, True])
def test_after_a_kill_record_lists_every_file_and_the_next_run_repairs(tmp_path, monkeypatch, moves, first):
    target, expected = environment(tmp_path / "env"), environment(tmp_path / "expected")
    old, new = make_wheel(tmp_path, OLD), make_wheel(tmp_path, NEW, version="2.0")
    if not first:
        put(target, old)
    rename, left = install_module.rename_over, iter(range(moves))

    def dying(source, destination):
        rename(source, destination)
        if next(left, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(install_module, "rename_over", dying)
        put(target, new)
    assert on_disk(target) <= listed(target)
    assert list(target.site.glob("*.dist-info/METADATA"))
    assert "Repairing" in put(target, old)[1][0]
    put(expected, old)
    assert tree_bytes(target.site) == tree_bytes(expected.site)
    assert not (target.prefix / ".rockwheel-install").exists()


def test_scripts_are_made_and_what_is_lacking_is_named(tmp_path):
    target = environment(tmp_path / "env")
    put(target, make_wheel(tmp_path, {"had.py": ""}, name="had"))
    files = {
        "demo-1.0.dist-info/entry_points.txt": "[console_scripts]\ndemorun = demo:main\n",
        "demo-1.0.data/data/share/x.txt": "x",
    }
    requires = ["had>=1", "absent[x]>1", "other; sys_platform == 'linux'", "more; extra == 'all'"]
    done, _ = put(target, make_wheel(tmp_path, OLD | files, requires=requires))
    assert (target.prefix / "Scripts/demorun.exe").read_bytes().startswith(b"MZ")
    assert (target.prefix / "share/x.txt").is_file()
    assert done.pip_command.endswith('-m pip install --find-links links "absent[x]>1"')
    put(target, make_wheel(tmp_path, OLD))
    assert not (target.prefix / "Scripts/demorun.exe").exists()
    assert not (target.prefix / "share").exists()


if sys.platform != "win32":  # that Python has no pip of its own

    def test_pips_own_install_is_taken_over(tmp_path):
        target = environment(tmp_path / "env")
        pip = [sys.executable, "-m", "pip", "install", "--no-index", "--target", target.site]
        subprocess.run([*pip, make_wheel(tmp_path, OLD, tag="py3-none-any")], check=True, capture_output=True)
        before = snapshot(target.site)
        put(target, make_wheel(tmp_path, NEW, version="2.0"))
        assert snapshot(target.site)["demo/same.dll"] == before["demo/same.dll"]
        assert listed(target) == on_disk(target)
        assert names_in(target.site) == ["demo", "demo-2.0.dist-info"]


def test_an_install_that_lists_no_files_is_left_alone(tmp_path):
    target = environment(tmp_path / "env")
    write_tree(target.site, {"demo-0.1-py3.12.egg-info/PKG-INFO": "", "demo/__init__.py": "mine"})
    with pytest.raises(UsageError, match="cannot be replaced"):
        put(target, make_wheel(tmp_path, OLD))
    assert (target.site / "demo/__init__.py").read_text() == "mine"


def test_the_environment_is_named_by_its_python_or_its_folder(tmp_path):
    venv = write_tree(
        tmp_path / "venv", {"Scripts/python.exe": "", "pyvenv.cfg": "\ufeffVersion_Info = 3.13.1\r\n"}
    )
    base = write_tree(
        tmp_path / "base", {"python.exe": "", "python3.dll": "", "python310.dll": "", "bin/python": ""}
    )
    for given, prefix, version in (
        (venv, venv, "3.13"),
        (venv / "Scripts/python", venv, "3.13"),
        (base / "python.exe", base, "3.10"),
    ):
        target = find_install_target(str(given))
        assert (target.prefix, target.version) == (prefix, version)
    for wrong in (base / "bin/python", tmp_path.anchor):
        with pytest.raises(UsageError, match="not a Windows Python"):
            find_install_target(str(wrong))
    with pytest.raises(UsageError, match="does not exist"):
        find_install_target(str(tmp_path / "absent"))
    with pytest.raises(UsageError, match="does not say which version"):
        find_install_target(str(write_tree(venv, {"pyvenv.cfg": ""})))


def test_a_damaged_record_only_costs_time(tmp_path):
    target, wheel = environment(tmp_path / "env"), make_wheel(tmp_path, OLD)
    put(target, wheel)
    (target.site / "demo-1.0.dist-info/RECORD").write_bytes(b"\xff\xfe,,\n")
    put(target, wheel)
    assert listed(target) == on_disk(target)


def split_build(folder, host_files, **device_files):
    """Return a host wheel, and a device wheel for each target with the files given for it."""
    devices = [
        make_wheel(folder, files, name=f"amd_demo_device_{target}", requires=[f"rocm-sdk-device-{target}"])
        for target, files in device_files.items()
    ]
    return [make_wheel(folder, host_files), *devices]


GFX1100, GFX1201, IMAGES = {"demo/.kpack/a.kpack": "a"}, {"demo/.kpack/b.kpack": "b"}, {"demo/images/x": "x"}
LATER_BUILDS = {
    "not split": (NEW | IMAGES, {}),
    "another card": (NEW, {"gfx1151": {"demo/.kpack/c.kpack": "c"} | IMAGES}),
    "one card fewer": (OLD, {"gfx1201": GFX1201}),
    "a file moves into the host wheel": (OLD | IMAGES, {"gfx1100": GFX1100, "gfx1201": GFX1201}),
    "a file moves into a device wheel": ({"demo/__init__.py": ""}, {"gfx1100": {"demo/same.dll": "same"}}),
}


@pytest.mark.parametrize("later_build", LATER_BUILDS)
def test_nothing_of_an_earlier_split_build_stays(tmp_path, later_build):
    target, fresh = environment(tmp_path / "env"), environment(tmp_path / "fresh")
    neighbour = make_wheel(tmp_path, {"other/.kpack/a.kpack": "mine"}, name="amd_other_device_gfx1100")
    for env in (target, fresh):
        write_tree(env.site, members(neighbour))
    put(target, *split_build(tmp_path / "earlier", OLD, gfx1100=GFX1100 | IMAGES, gfx1201=GFX1201))

    host_files, device_files = LATER_BUILDS[later_build]
    wheels = split_build(tmp_path / "later", host_files, **device_files)
    put(target, *wheels)
    put(fresh, *wheels)
    assert tree_bytes(target.site) == tree_bytes(fresh.site)
    assert names_in(target.site / "demo") == names_in(fresh.site / "demo")  # no empty folder stays
    assert (target.site / "other/.kpack/a.kpack").read_text() == "mine"


def test_a_kill_while_a_device_wheel_is_uninstalled_is_repaired(tmp_path, monkeypatch):
    target = environment(tmp_path / "env")
    put(target, *split_build(tmp_path, OLD, gfx1100=GFX1100))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(install_module, "rename_over", mock.Mock(side_effect=KeyboardInterrupt))
        put(target, make_wheel(tmp_path, NEW))
    assert on_disk(target) <= listed(target)
    assert "Repairing" in put(target, make_wheel(tmp_path, NEW))[1][0]
    assert names_in(target.site) == ["demo", "demo-1.0.dist-info"]


def test_what_a_device_wheel_requires_is_named_too(tmp_path):
    done, _ = put(environment(tmp_path / "env"), *split_build(tmp_path, OLD, gfx1100=GFX1100))
    assert done.pip_command.endswith(' "rocm-sdk-device-gfx1100"')


def test_a_record_cannot_make_us_remove_a_file_outside_the_environment(tmp_path):
    target = environment(tmp_path / "env")
    put(target, make_wheel(tmp_path, OLD))
    outside = write_tree(tmp_path, {"mine.txt": "mine"}) / "mine.txt"
    with (target.site / "demo-1.0.dist-info/RECORD").open("a", encoding="utf-8") as record:
        record.write(f"../../../mine.txt,,\ndemo/../../../../mine.txt,,\n{outside},,\n")
    put(target, make_wheel(tmp_path, NEW))
    assert outside.read_text() == "mine"
