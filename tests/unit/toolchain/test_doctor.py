from dataclasses import replace
from pathlib import Path, PureWindowsPath

import pytest

from rockwheel.build.planning.host_check import examine, refusal
from rockwheel.config.settings import Settings
from rockwheel.toolchain import host_facts
from rockwheel.toolchain.doctor import diagnose
from rockwheel.toolchain.host_facts import GIB, HostFacts, WindowsFacts

GIT = {"core.longpaths": "true", "core.symlinks": "true"}
WINDOWS = WindowsFacts(
    long_paths=True,
    symlinks=True,
    code_page=1252,
    link=PureWindowsPath("C:/VC/bin/Hostx64/x64/link.exe"),
    tar=Path("tar.exe"),
    resource_compiler=Path("rc.exe"),
    manifest_tool=Path("mt.exe"),
    driver_hip=None,
    installed_hip_sdk=None,
    scanned_by_defender=False,
    smart_app_control=False,
)
READY = HostFacts(
    git_settings=GIT,
    pythons=(Path("C:/py/python.exe"),),
    ninja_version="1.13.2",
    msvc_toolset="14.44.35207",
    hip_path="",
    work_folder=Path("w"),
    free_disk=99 * GIB,
    memory=64 * GIB,
    windows=WINDOWS,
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
        (
            {"git_settings": GIT | {"core.longpaths": "false"}},
            "git-long-paths",
            "warning",
            "core.longpaths true",
        ),
        ({"git_settings": GIT | {"core.symlinks": "false"}}, "git-symlinks", "warning", "core.symlinks true"),
        ({"git_settings": GIT | {"core.autocrlf": "true"}}, "git-autocrlf", "warning", "core.autocrlf false"),
        ({"pythons": (Path("C:/Program Files/python.exe"),)}, "python-path", "warning", "--location"),
        (on_windows(code_page=932), "code-page", "warning", "UTF-8"),
        (on_windows(code_page=936), "code-page", "warning", "UTF-8"),
        ({"ninja_version": "1.11.1.git.kitware.jobserver-1"}, "ninja", "warning", "ninja>=1.13.2"),
        ({"ninja_version": "1.13.0"}, "ninja", "warning", "ninja>=1.13.2"),
        (on_windows(link=PureWindowsPath("C:/Git/usr/bin/link.exe")), "linker", "warning", "set PATH"),
        (on_windows(tar=PureWindowsPath("C:/Git/usr/bin/tar.exe")), "tar", "warning", "System32"),
        ({"msvc_toolset": "14.42.34433"}, "msvc", "error", "winget upgrade"),
        ({"msvc_toolset": "14.51.36231"}, "msvc", "warning", "-vcvars_ver=14.44"),
        ({"hip_path": "C:/AMD/ROCm/6.2"}, "hip-sdk", "warning", "HIP_PATH"),
        (on_windows(installed_hip_sdk=Path("ROCm")), "hip-sdk", "warning", "Uninstall"),
        (on_windows(driver_hip=Path("amdhip64_7.dll")), "driver-hip", "warning", "_rocm_init.py"),
        (on_windows(scanned_by_defender=True), "antivirus", "warning", "Add-MpPreference"),
        (on_windows(smart_app_control=True), "smart-app-control", "error", "smartapp"),
        (on_windows(resource_compiler=None), "windows-sdk", "error", "Windows SDK"),
        (on_windows(manifest_tool=None), "windows-sdk", "error", "Windows SDK"),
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
    monkeypatch.setattr(host_facts, "cores", lambda: cores)
    monkeypatch.setattr(host_facts, "memory", lambda: gib * GIB)
    assert host_facts.default_jobs() == jobs


@pytest.mark.parametrize(("names_an_sdk", "status"), [(True, "error"), (False, "warning")])
def test_a_cross_host_is_told_what_it_lacks(host, tmp_path, names_an_sdk, status):
    bare = {"PATH": str(tmp_path), "VSCMD_ARG_TGT_ARCH": "", "INCLUDE": ""}
    linux = replace(host, windows=False, may_fetch=False).with_variables(bare)
    settings = Settings(sdk_site=tmp_path if names_an_sdk else None, work_dir=tmp_path)
    checks = {check.name: check for check in examine(settings, linux)}
    assert {checks[name].status for name in ("rocm-sdk", "developer-prompt", "import-check")} == {status}
    assert "--sdk-site" in checks["rocm-sdk"].fix
