from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest

from rockwheel.build.planning.host_check import refusal
from rockwheel.toolchain import resources
from rockwheel.toolchain.doctor import diagnose
from rockwheel.toolchain.host_facts import HostFacts, WindowsFacts
from rockwheel.toolchain.resources import GIB

GIT = {"core.longpaths": "true", "core.symlinks": "true"}
WINDOWS = WindowsFacts(
    True,
    True,
    1252,
    PureWindowsPath("C:/VC/bin/Hostx64/x64/link.exe"),
    Path("tar.exe"),
    None,
    None,
    False,
    False,
)
READY = HostFacts(
    GIT, (Path("C:/py/python.exe"),), "1.13.2", "14.44.35207", "", Path("w"), 99 * GIB, 64 * GIB, WINDOWS
)


def on_windows(**changes):
    return {"windows": replace(WINDOWS, **changes)}


def test_a_ready_host_passes_and_windows_checks_are_skipped_elsewhere():
    checks = diagnose(READY)
    assert {check.status for check in checks} == {"ok"}
    elsewhere = {check.name: check.status for check in diagnose(replace(READY, windows=None))}
    assert set(elsewhere) == {check.name for check in checks}
    assert elsewhere["long-paths"] == "skipped"


@pytest.mark.parametrize(
    ("changes", "name", "status", "fix"),
    [
        (on_windows(long_paths=False), "long-paths", "warning", "LongPathsEnabled"),
        (on_windows(symlinks=False), "symlinks", "warning", "AllowDevelopment"),
        ({"git": GIT | {"core.longpaths": "false"}}, "git-long-paths", "warning", "core.longpaths true"),
        ({"git": GIT | {"core.symlinks": "false"}}, "git-symlinks", "warning", "core.symlinks true"),
        ({"git": GIT | {"core.autocrlf": "true"}}, "git-autocrlf", "warning", "core.autocrlf false"),
        ({"pythons": (Path("C:/Program Files/python.exe"),)}, "python-path", "warning", "--location"),
        (on_windows(code_page=932), "code-page", "warning", "UTF-8"),
        (on_windows(code_page=936), "code-page", "warning", "UTF-8"),
        ({"ninja": "1.11.1.git.kitware.jobserver-1"}, "ninja", "warning", "ninja>=1.13.2"),
        ({"ninja": "1.13.0"}, "ninja", "warning", "ninja>=1.13.2"),
        (on_windows(link=PureWindowsPath("C:/Git/usr/bin/link.exe")), "linker", "warning", "set PATH"),
        (on_windows(tar=PureWindowsPath("C:/Git/usr/bin/tar.exe")), "tar", "warning", "System32"),
        ({"toolset": "14.42.34433"}, "msvc", "error", "winget upgrade"),
        ({"toolset": "14.51.36231"}, "msvc", "warning", "-vcvars_ver=14.44"),
        ({"hip_path": "C:/AMD/ROCm/6.2"}, "hip-sdk", "warning", "HIP_PATH"),
        (on_windows(installed_hip_sdk=Path("ROCm")), "hip-sdk", "warning", "Uninstall"),
        (on_windows(driver_hip=Path("amdhip64_7.dll")), "driver-hip", "warning", "_rocm_init.py"),
        (on_windows(scanned_by_defender=True), "antivirus", "warning", "Add-MpPreference"),
        (on_windows(smart_app_control=True), "smart-app-control", "error", "smartapp"),
        ({"free_disk": GIB}, "disk", "warning", "--work-dir"),
        ({"memory": 8 * GIB}, "memory", "warning", "--jobs"),
    ],
)
def test_each_fault_is_found_alone_with_its_fix(changes, name, status, fix):
    checks = diagnose(replace(READY, **changes))
    (found,) = (check for check in checks if check.status != "ok")
    assert (found.name, found.status) == (name, status)
    assert fix in found.fix
    assert (refusal(checks) is not None) == (status == "error")


@pytest.mark.parametrize(("cores", "gib", "jobs"), [(32, 16, 8), (4, 64, 4), (4, 1, 1)])
def test_the_job_count_respects_memory_and_cores(monkeypatch, cores, gib, jobs):
    monkeypatch.setattr(resources, "cores", lambda: cores)
    monkeypatch.setattr(resources, "memory", lambda: gib * GIB)
    assert resources.default_jobs() == jobs
