"""Real Windows binaries that rockwheel does not build, or builds only for PyTorch."""

import os

from real_build.debian import Debian
from real_build.wheels import windows_wheel
from rockwheel.toolchain.discover import discover, discover_sdk
from rockwheel.toolchain.libuv import SOURCE_VARIABLE, find_libuv, provide_libuv
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.sysroot import with_winsysroot
from support.runs import rockwheel


def test_pypi_torch_passes_the_import_check_and_smoke_tests(workspace, tmp_path):
    wheel = windows_wheel("torch==2.14.1", workspace / "wheels")
    run = rockwheel("test", wheel, "--require", "import", "--require", "smoke-test", cwd=tmp_path)
    (report,) = run.json["wheels"]
    assert report["findings"] == []
    assert [each["check"] for each in report["skipped"]] == ["gpu"]


def test_libuv_compiles_and_loads(host, workspace, windows_python):
    sysroot = workspace / "sysroot"
    cross, python = with_winsysroot(host, sysroot), find_python(host, None)
    toolchain = discover(cross, python, discover_sdk(cross, python, workspace / "sdk"))
    source = Debian(workspace / "debian").source_archive("libuv1")
    cross = cross.with_variables({SOURCE_VARIABLE: str(source)})
    root = find_libuv(cross, sysroot)
    variables = {
        "PATH": os.pathsep.join(toolchain.path),
        "libuv_ROOT": str(root),
        "CL": "/DInterlockedExchangeNoFence=InterlockedExchange",  # mingw-w64's headers lack it
    }
    provide_libuv(cross, {**toolchain.environment, **variables})
    code = f"import ctypes; print(hex(ctypes.CDLL({str(root / 'bin/uv.dll')!a}).uv_version()))"
    launcher = windows_python.launcher
    done = host.runner.capture([*launcher.prefix, python.executable, "-c", code], env=launcher.environment)
    assert done.text == "0x13200"
