"""The first command works from an installed copy, far from the checkout."""

import shutil
import subprocess
import sys

import pytest

from support.runs import REPOSITORY, git, rockwheel


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_builds_the_sample(tmp_path, source):
    copy = tmp_path / "copy"
    for name in git(REPOSITORY, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (REPOSITORY / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, copy / name)
    if source == "git":
        git(copy, "init")
        git(copy, "add", "--all")
        git(copy, "commit", "-m", "Copy")
        wanted = f"git+{copy.as_uri()}"
    else:
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", tmp_path, copy], check=True, capture_output=True
        )
        (wanted,) = tmp_path.glob("rockwheel-*.whl")
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        venv / "bin/python",
        "install",
        "--no-compile",
        wanted,
    ]
    subprocess.run(install, check=True, capture_output=True)
    shutil.rmtree(copy)

    (elsewhere := tmp_path / "elsewhere").mkdir()
    run = rockwheel(
        "build", "--sample", "--arch", "gfx1201", cwd=elsewhere, command=[str(venv / "bin/rockwheel")]
    )
    assert run.json["wheels"][0]["gpu_targets"] == ["gfx1201"]
    assert run.wheel.parent == elsewhere / "out" / "gfx1201"
    shutil.rmtree(venv)
