"""Real pip and real uv get our bytes from `index`'s commands, whatever AMD's index holds, and obey a yank."""

import os
import shlex
import subprocess
import sys
import sysconfig
import venv

import pytest

from rockwheel.release.derive import split
from rockwheel.release.index import write_index
from support.runs import rockwheel
from support.servers import serving
from support.split_sets import fat_torch
from support.wheels import make_wheel

SDK = "7.14.0a20260701"
PYTHON = f"cp{sys.version_info.major}{sys.version_info.minor}"
TAG = f"{PYTHON}-{PYTHON}-{sysconfig.get_platform().replace('-', '_')}"


def publish(host, folder, maker, label, *, vision=True):
    """Publish a split torch, and a torchvision that pins it. Each wheel's files say who made it."""
    version = f"2.14.0a0+{label}"
    files = {"torch/maker.txt": maker, "torch/lib/aotriton.images/amd-gfx120x/maker.txt": maker}
    assert split(host, [fat_torch(folder / ".fat", files, version=version, sdk=SDK, tag=TAG)], folder, ()).ok
    if vision:
        files, pins = {"torchvision/maker.txt": maker}, [f"torch=={version}"]
        make_wheel(folder, files, name="torchvision", version=f"0.29+{label}", tag=TAG, requires=pins)


@pytest.fixture(params=["pip", "uv"])
def install(request, tmp_path):
    """Provide a function that runs pip's commands in a new environment, with pip or with uv."""
    installer = request.param
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    variables |= {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
    }
    variables |= {
        "PIP_PYTHON": str(python),
        "UV_PYTHON": str(python),
        "UV_NO_CONFIG": "1",
        "UV_NO_CACHE": "1",
    }

    def run(*commands):
        """Run the commands, and return who made the installed files."""
        for command in commands:
            words = shlex.split(command if installer == "pip" else f"uv {command}")
            done = subprocess.run(
                [sys.executable, "-m", *words], env=variables, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            print(done.stderr)
        return [file.read_text() for file in sorted((tmp_path / "env/lib").rglob("maker.txt"))]

    return run


@pytest.mark.parametrize(
    "label", [f"rocm{SDK}", f"20260701091700.rocm{SDK}"], ids=["same-version", "nightly"]
)
def test_users_get_our_wheels_and_then_our_hotfix(host, tmp_path, install, label):
    amd, out = tmp_path / "amd", tmp_path / "out"
    for amd_label in (f"rocm{SDK}", "99.rocm7.15.0"):
        publish(host, amd, "amd", amd_label)
    for name in ("rocm", "rocm_bootstrap", "rocm_sdk_device_gfx1201"):
        make_wheel(amd, {}, name=name, version=SDK, tag="py3-none-any", extras=["libraries"])
    assert not write_index(host, amd).refused

    with serving(tmp_path) as server:
        amd_index, our_index = f"{server}/amd/simple/", f"{server}/out/simple/"

        def printed_commands():
            lines = rockwheel("index", out, as_json=False).stdout.splitlines()
            heading = lines.index(f"To install for Python {PYTHON} and gfx1201:")
            return [line.replace("%ROCM_INDEX%", amd_index) for line in lines[heading + 1 : heading + 3]]

        amd_torch = f"torch[device-gfx1201]==2.14.0a0+rocm{SDK}"
        assert install(f"pip install --pre --index-url {amd_index} {amd_torch}") == ["amd", "amd"]
        publish(host, out, "ours", label)
        served_commands = [line.replace(f"{out.as_uri()}/simple/", our_index) for line in printed_commands()]
        assert install(*served_commands) == ["ours", "ours", "ours"]
        publish(host, out, "hotfix", f"{label}.post2", vision=False)
        assert install(*printed_commands(), "pip check") == ["hotfix", "hotfix", "ours"]


@pytest.mark.parametrize("reason", [None, 'It <hangs> & "größer"'], ids=["bare", "reason"])
def test_a_yanked_version_is_installed_only_when_it_is_pinned(host, tmp_path, install, capsys, reason):
    out = tmp_path / "out"
    for maker, day in (("good", 1), ("bad", 2)):
        publish(host, out, maker, f"2026070{day}091700.rocm{SDK}", vision=False)
    bad = f"2.14.0a0+20260702091700.rocm{SDK}"
    rockwheel("index", out, "--yank", bad, *(["--reason", reason] if reason else []))
    write_index(host, out)
    with serving(out) as server:
        pip = f"pip install --pre --force-reinstall --no-deps --index-url {server}/simple/"
        newest = f"{pip} torch amd-torch-device-gfx12-0"
        assert install(newest) == ["good", "good"]
        if reason:
            assert install(f"{pip} torch=={bad} amd-torch-device-gfx12-0=={bad}") == ["bad", "bad"]
            assert reason in capsys.readouterr().out
        else:
            rockwheel("index", out, "--unyank", bad)
            assert install(newest) == ["bad", "bad"]
