"""`verify --build-dir` on a wheel that scikit-build-core made without us."""

import subprocess
import sys
from pathlib import Path

from support.runs import members, rockwheel


def test_build_dir_adds_the_install_rule_check(sample, tmp_path):
    ours = sample.build().wheel
    (plan,) = sample.build("--dry-run").json["plan"]

    copy = Path(plan["copy"])

    def plain(*settings):
        flags = [
            f"-Cbuild-dir={tmp_path / 'plain'}",
            f"-Cwheel.tags={plan['tag']}",
            "-Cinstall.strip=false",
            *settings,
        ]
        command = [sys.executable, "-m", "build", "-wn", "-o", tmp_path / "dist", *flags]
        subprocess.run(command, cwd=copy, env=plan["environment"], check=True, capture_output=True)
        return tmp_path / "dist" / ours.name

    wheel = plain()
    entry = rockwheel("verify", wheel, "--build-dir", tmp_path / "plain", "--arch", "gfx1201").json["wheels"][
        0
    ]
    assert {binary["shipped_by"]["kind"] for binary in entry["binaries"]} == {"install-rule"}

    # The backend alone decides what is in our wheel: we add the bill of materials and the device extra.
    plainly = {name: data.replace(b",device-gfx1201]", b"]") for name, data in members(ours).items()}
    differing = {name for name, _ in set(plainly.items()) ^ set(members(wheel).items())}
    assert {name.rpartition("/")[2] for name in differing} == {"RECORD", "rockwheel.cdx.json"}

    with (copy / "pyproject.toml").open("a") as file:
        file.write('wheel.force-include."torch/lib/liblzma.dll" = "torch/lib/liblzma.dll"\n')
    run = rockwheel("verify", plain(), "--build-dir", tmp_path / "plain", code=1)
    assert run.errors == {("not-installed-by-cmake", "liblzma.dll")}
    assert "not a CMake build folder" in rockwheel("verify", wheel, "--build-dir", tmp_path, code=2).message
