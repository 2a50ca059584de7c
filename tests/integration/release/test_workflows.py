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
from packaging.version import Version

from rockwheel.core.check_options import CHECKS
from rockwheel.system.files import remove
from rockwheel.toolchain.conda import conda_prefix
from support.runs import REPOSITORY, commit, environment, git, members, rockwheel

WORKFLOWS = REPOSITORY / ".github/workflows"


def load(workflow):
    return yaml.safe_load((WORKFLOWS / workflow).read_text())


def test_actionlint_and_zizmor_pass(host):
    actionlint = conda_prefix(host, "actionlint", ["actionlint"]) / "bin/actionlint"
    zizmor = Path(sys.executable).with_name("zizmor")
    files = sorted(WORKFLOWS.glob("*.yml"))
    for command in ([actionlint, *files], [zizmor, "--offline", *files]):
        done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("workflow", sorted(path.name for path in WORKFLOWS.glob("*.yml")))
def test_nothing_is_pasted_into_a_shell(workflow):
    document = load(workflow)
    scripts = [
        step["run"] for job in document["jobs"].values() for step in job.get("steps", ()) if "run" in step
    ]
    assert scripts
    assert not [script for script in scripts if "${{" in script]
    assert document["permissions"] == {"contents": "read"}


def test_windows_steps_are_single_powershell_commands():
    document = load("build-wheels.yml")
    assert document["defaults"]["run"]["shell"] == "pwsh"
    windows_jobs = [job for job in document["jobs"].values() if "ubuntu" not in job["runs-on"]]
    steps = [step for job in windows_jobs for step in job["steps"] if "run" in step]
    assert [step for step in steps if "shell" in step or "\n" in step["run"].strip()] == []


def test_the_build_requires_every_check_but_those_that_need_a_gpu_or_install_rules():
    required = load("build-wheels.yml")["jobs"]["build"]["env"]["ROCKWHEEL_REQUIRE"].split(",")
    assert set(CHECKS) - set(required) == {"gpu", "smoke-test", "provenance"}


def test_the_shipped_matrix_is_valid():
    jobs = rockwheel("matrix", "--config", REPOSITORY / ".github/rockwheel.toml").json["matrix"]["include"]
    assert len({job["name"] for job in jobs}) == len(jobs) == 4 * 3 * 5 - 3
    built = {(job["ref"], job["python"]) for job in jobs}
    assert ("nightly", "3.10") not in built
    assert ("release/2.12", "3.14") in built


def run_step(workflow, job, step_id, folder, **variables):
    """Run the script of one step in bash, which reads these few lines of PowerShell alike."""
    (step,) = (step for step in load(workflow)["jobs"][job]["steps"] if step.get("id") == step_id)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-eo", "pipefail", "-c", step["run"].replace("$env:", "$")]
    subprocess.run(command, cwd=folder, env=environment(PATH=path, **variables), check=True)


def test_one_pythons_failure_does_not_cost_the_others_their_wheels(tmp_path):
    """The build has failed for 3.11, and a GPU runner for 3.10."""
    build, test = (load("build-wheels.yml")["jobs"][name] for name in ("build", "test"))
    (upload,) = (step for step in build["steps"] if step.get("with", {}).get("path") == "out")
    for part in (upload, test, load("release-ref.yml")["jobs"]["index"]):
        assert "!cancelled()" in part["if"]
        assert "success" not in part["if"]

    names = ["passed/3.10-0.passed", "passed/3.12-1.passed", "passed/3.12-3.passed"]
    for tag in ("cp310", "cp312"):
        names += [f"out/{project}-2.14-{tag}-{tag}-win_amd64.whl" for project in ("torch", "torchvision")]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    run_step("build-wheels.yml", "build", "built", tmp_path, GITHUB_OUTPUT="output")
    assert (tmp_path / "output").read_text() == 'pythons=["3.10", "3.12"]\n'
    runners = '[{"runner": "a", "arch": "gfx1201"}, {"runner": "b", "arch": "gfx1100"}]'
    run_step(
        "release-ref.yml", "index", "hold-back", tmp_path, GPU_RUNNERS=runners, PYTHONS="3.10\n3.11\n3.12"
    )
    assert sorted(file.relative_to(tmp_path).as_posix() for file in tmp_path.glob("out/*")) == names[-2:]


def test_two_nights_from_plan_to_index(sample, stubs, sdk_index, script, sccache, tmp_path):
    (bin_folder := tmp_path / "bin").mkdir()
    (bin_folder / "rockwheel").write_text(f'#!/bin/sh\nexec "{script[0][0]}" -m rockwheel "$@"\n')
    (bin_folder / "rockwheel").chmod(0o755)
    (tmp_path / ".github").mkdir()
    settings = f'ref = "main"\narch = ["gfx1100", "gfx1201"]\nsource = "torch={sample.tree}@HEAD"\n'
    (tmp_path / ".github/rockwheel.toml").write_text(settings)
    env = environment(**stubs.developer_prompt, **sccache) | {
        "libuv_ROOT": str(stubs.libuv),
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "PYTHONPATH": str(REPOSITORY / "src"),
    }
    env["PATH"] = f"{bin_folder}{os.pathsep}{env['PATH']}"

    def run(workflow, job, values, code=0, skip="nothing", **variables):
        """Run a job's rockwheel commands with its own variables. `values` answers its `${{ }}`."""
        document = load(workflow)
        declared = document.get("env", {}) | document["jobs"][job].get("env", {})
        declared.pop("SCCACHE_DIR", None)  # the test has a store of its own
        job_variables = {
            name: re.sub(r"\${{ (.*?) }}", lambda match: values.get(match[1], ""), text)
            for name, text in declared.items()
        }
        scripts = [step.get("run", "") for step in document["jobs"][job]["steps"]]
        lines = [
            line.replace("$env:", "$")
            for line in scripts
            if line.startswith("rockwheel ") and skip not in line
        ]
        command = ["bash", "-eo", "pipefail", "-c", "\n".join(lines)]
        done = subprocess.run(
            command, cwd=tmp_path, env=env | job_variables | variables, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    build_steps = load("build-wheels.yml")["jobs"]["build"]["steps"]

    def night(first):
        run("nightly.yml", "plan", {"vars.ROCM_INDEX_URL": sdk_index})
        (job,) = json.loads((tmp_path / "plan/matrix.json").read_text())["include"]
        assert job["ref"] == git(sample.tree, "rev-parse", "HEAD")
        assert set(re.findall(r"inputs\.job\)\.(\w+)", (WORKFLOWS / "release-ref.yml").read_text())) == set(
            job
        )
        commit(sample.tree, "After the plan", {"torch/later.py": f"first = {first}"})
        inputs = {f"inputs.{name}": value for name, value in job.items()}
        inputs |= {"inputs.split": "true", "inputs.index-url": sdk_index}
        places = {"ROOT": str(tmp_path / "b"), "ROCKWHEEL_CONFIG": f"plan/{job['name']}.toml"}
        if first:  # The second shard is lost.
            assert "Shard 1/2 compiled" in run("build-wheels.yml", "compile", inputs, SHARD="1/2", **places)
            assert not list(tmp_path.glob("out/*.whl"))
            shutil.rmtree(tmp_path / "b/w")
        log = run("build-wheels.yml", "build", inputs, **places)
        if first:
            assert re.search(r"sccache: [1-9]\d% hits", log)
            handed_on = [step["with"]["path"] for step in build_steps if "last green" in step.get("name", "")]
            assert handed_on == ["${{ env.ROOT }}/w/last-green"] * 2
            assert len(list(tmp_path.glob("b/w/last-green/*.json"))) == 1
            shutil.copytree(tmp_path / "b/pytorch", tmp_path / "suite")
            leg = {"matrix.gpu.arch": "gfx1201", "matrix.python": "3.12"}
            no_gpu = run("build-wheels.yml", "test", inputs | leg, code=3, SHARD="1/1", **places)
            assert "`gpu` did not run" in no_gpu
        compared = run("release-ref.yml", "index", {}, skip="diff" if first else "nothing", KEEP="2")
        for wheel in (tmp_path / "out").glob("torch-*.whl"):
            assert ("torch/later.py" in members(wheel)) != first
        for file in (tmp_path / "out").glob("*.*"):  # only the index reaches the next night
            remove(file)
        return log, compared

    log, _ = night(first=True)
    assert re.search(r"^::group::torch .*cp312\n(.+\n)+::endgroup::$", log, re.MULTILINE)
    assert "OK: torch-2.14" in (tmp_path / "summary.md").read_text()
    log_patterns = build_steps[-1]["with"]["path"].replace("${{ env.ROOT }}", "b")
    assert all(list(tmp_path.glob(pattern)) for pattern in log_patterns.split())
    (old,) = (tmp_path / "out/simple/torch").glob("*.whl")

    _, compared = night(first=False)
    assert "torch/later.py" in compared
    assert "torch/later.py" in (tmp_path / "summary.md").read_text()
    (new,) = set((tmp_path / "out/simple/torch").glob("*.whl")) - {old}
    assert Version(new.name.split("-")[1]) > Version(old.name.split("-")[1])
    assert len(list((tmp_path / "out/simple").glob("*/*.whl"))) == 10
