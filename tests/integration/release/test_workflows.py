"""The workflows pass their linters, and their own command lines work on the sample."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from rockwheel.toolchain.conda import conda_prefix
from support.runs import REPOSITORY, environment

WORKFLOWS = REPOSITORY / ".github/workflows"


def steps(workflow, job):
    return yaml.safe_load((WORKFLOWS / workflow).read_text())["jobs"][job]["steps"]


def test_actionlint_and_zizmor_pass(host):
    actionlint = conda_prefix(host, "actionlint", ["actionlint"]) / "bin/actionlint"
    zizmor = Path(sys.executable).with_name("zizmor")
    files = sorted(WORKFLOWS.glob("*.yml"))
    for command in ([actionlint, *files], [zizmor, "--offline", *files]):
        done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("workflow", sorted(path.name for path in WORKFLOWS.glob("*.yml")))
def test_nothing_is_pasted_into_a_shell(workflow):
    document = yaml.safe_load((WORKFLOWS / workflow).read_text())
    scripts = [
        step["run"] for job in document["jobs"].values() for step in job.get("steps", ()) if "run" in step
    ]
    assert scripts
    assert not [script for script in scripts if "${{" in script]
    assert document["permissions"] == {"contents": "read"}


def test_the_nightly_run_from_plan_to_index(sample, stubs, sdk_index, script, sccache, tmp_path):
    (bin_folder := tmp_path / "bin").mkdir()
    (bin_folder / "rockwheel").write_text(f'#!/bin/sh\nexec "{script[0][0]}" -m rockwheel "$@"\n')
    (bin_folder / "rockwheel").chmod(0o755)
    shutil.copytree(REPOSITORY / ".github", tmp_path / ".github")
    env = environment(**stubs.developer_prompt, **sccache) | {
        "GITHUB_ACTIONS": "true",
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "PYTHONPATH": str(REPOSITORY / "src"),
    }
    env["PATH"] = f"{bin_folder}{os.pathsep}{env['PATH']}"

    def run(workflow, job, **variables):
        scripts = [step["run"] for step in steps(workflow, job) if "rockwheel " in step.get("run", "")]
        command = ["bash", "-eo", "pipefail", "-c", "\n".join(scripts)]
        done = subprocess.run(command, cwd=tmp_path, env=env | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stderr

    run("nightly.yml", "plan")
    jobs = json.loads((tmp_path / "output").read_text().removeprefix("matrix="))["include"]
    assert len({job["name"] for job in jobs}) == len(jobs) == 4 * 3 * 5 - 3
    assert set(re.findall(r"matrix\.(\w+) }}", (WORKFLOWS / "nightly.yml").read_text())) == set(jobs[0])

    inputs = {"REF": "main", "REPO": str(sample.tree), "ARCH": jobs[-1]["arch"], "INDEX_URL": sdk_index}
    log = run("build-wheels.yml", "build", ROOT=str(tmp_path / "b"), **inputs)
    assert re.search(r"^::group::torch gfx120X-all cp312\n(.+\n)+::endgroup::$", log, re.MULTILINE)
    assert "## OK: torch-2.14" in (tmp_path / "summary.md").read_text()
    kept = steps("build-wheels.yml", "build")[-1]["with"]["path"].replace("${{ env.ROOT }}", "b")
    assert all(list(tmp_path.glob(pattern)) for pattern in kept.split())

    run("nightly.yml", "index")
    assert "%2Brocm" in (tmp_path / "out/gfx120X-all/simple/torch/index.html").read_text()
