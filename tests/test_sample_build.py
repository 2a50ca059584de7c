"""The README's first command, from the checkout to the imported wheel."""

import json

from support.runs import git, members, tree_bytes
from support.versions import SAMPLE_TORCH


def test_the_sample_builds_verifies_and_imports_and_its_checkout_is_only_read(sample, windows_python):
    before = tree_bytes(sample.tree)
    run = sample.build("--require", "import", imports=True)

    order = ["preflight", "patch", "stage", "configure", "compile", "pack", "verify", "publish"]
    assert list(run.steps.items()) == [(name, "done") for name in order]
    assert set(run.patches.values()) == {"applied"}
    assert run.findings == []
    assert [each["check"] for each in run.json["wheels"][0]["skipped"]] == ["gpu"]
    assert sample.published == [sample.out / f"gfx1201/torch-{SAMPLE_TORCH}-cp312-cp312-win_amd64.whl"]
    assert {"torch/_rocm_init.py", "torch/lib/torch_hip.dll", "torch/lib/uv.dll"} <= members(run.wheel).keys()
    build = json.loads(run.wheel.with_suffix(".report.json").read_text())["build"]
    assert (build["uncommitted_changes"], build["features"]["USE_DISTRIBUTED"]) == (False, True)

    assert tree_bytes(sample.tree) == before
    assert git(sample.tree, "status", "--porcelain", "--ignored") == ""
    assert [job["status"] for job in sample.build("--require", "import", imports=True).json["jobs"]] == [
        "reused"
    ]
