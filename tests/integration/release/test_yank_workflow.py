"""The command line of the workflow that yanks works on an index alone, and keeps its inputs as text."""

import json
import shlex
import subprocess

import yaml

from rockwheel.release.index import write_index
from support.runs import COMMAND, REPOSITORY, environment
from support.wheels import make_wheel


def test_the_workflow_yanks_and_takes_it_back(host, tmp_path):
    wheel = make_wheel(tmp_path / "out", {})
    write_index(host, tmp_path / "out")
    wheel.unlink()
    steps = yaml.safe_load((REPOSITORY / ".github/workflows/yank.yml").read_text())["jobs"]["yank"]["steps"]
    (line,) = (step["run"] for step in steps if step.get("run", "").startswith("rockwheel "))
    script = shlex.join(COMMAND) + line.removeprefix("rockwheel")
    reason = '--it "hangs" $(often) *'
    for action, given_reason, yanked in (("yank", reason, {"demo==1.0": reason}), ("unyank", "", {})):
        variables = environment(ACTION=action, VERSION="demo==1.0", REASON=given_reason)
        subprocess.run(["bash", "-c", script], cwd=tmp_path, env=variables, check=True)
        assert json.loads((tmp_path / "out/simple/published.json").read_text())["yanked"] == yanked
