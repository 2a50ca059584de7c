"""Runs `verify --build-dir` on a wheel that scikit-build-core made without rockwheel."""

import subprocess
import sys
from pathlib import Path

from support.runs import members, rockwheel


def build_plainly(plan, build_dir, output):
    """Build rockwheel's copy of the tree with `python -m build`, and the settings and variables of the plan."""
    settings = plan["config_settings"] | {"build-dir": build_dir}
    flags = [f"-C{name}={value}" for name, value in settings.items()]
    command = [sys.executable, "-m", "build", "-wn", "-o", output, *flags]
    result = subprocess.run(
        command, cwd=plan["copy"], env=plan["environment"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    (wheel,) = output.iterdir()
    return wheel


def test_build_dir_adds_the_install_rule_check(sample, tmp_path):
    rockwheels_wheel = sample.build().wheel
    (plan,) = sample.build("--dry-run").json["plan"]
    build_dir = tmp_path / "plain"
    wheel = build_plainly(plan, build_dir, tmp_path / "dist")
    (report,) = rockwheel("verify", wheel, "--build-dir", build_dir, "--arch", "gfx1201").json["wheels"]
    assert {binary["shipped_by"]["kind"] for binary in report["binaries"]} == {"install-rule"}

    # The backend alone decides what is in our wheel: we add the SBOM, the build record and the device extra.
    without_extra = {
        name: data.replace(b",device-gfx1201]", b"]") for name, data in members(rockwheels_wheel).items()
    }
    differing = {name for name, _ in set(without_extra.items()) ^ set(members(wheel).items())}
    assert {name.rpartition("/")[2] for name in differing} == {
        "RECORD",
        "rockwheel.cdx.json",
        "rockwheel-build.json",
    }

    with Path(plan["copy"], "pyproject.toml").open("a") as file:
        file.write('wheel.force-include."torch/lib/liblzma.dll" = "torch/lib/liblzma.dll"\n')
    wheel = build_plainly(plan, build_dir, tmp_path / "dist")
    run = rockwheel("verify", wheel, "--build-dir", build_dir, code=1)
    assert run.errors == {("not-installed-by-cmake", "liblzma.dll")}
    assert "not a CMake build folder" in rockwheel("verify", wheel, "--build-dir", tmp_path, code=2).message
