"""Runs the README's first command, and checks what its wheel can do."""

import json
import math
import subprocess
import sys

import pytest

from support.runs import REPOSITORY, Sample, git, members, rockwheel

REQUIRED_DLLS = ("libomp140.x86_64.dll", "aotriton_v2.dll", "liblzma.dll")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    sample = Sample.create(tmp_path_factory.mktemp("built"))
    return sample, sample.build(imports=True)


def test_each_required_file_names_the_line_of_its_install_rule(built):
    sample, run = built
    required = {entry["path"].rpartition("/")[2]: entry for entry in run.json["wheels"][0]["required"]}
    for name in (*REQUIRED_DLLS, "_rocm_init.py"):
        assert required[name]["shipped_by"]["kind"] == "install-rule"
        file, line = required[name]["shipped_by"]["rule"].split(":")
        text = (next(sample.work.glob("*/src")) / file).read_text().splitlines()[int(line) - 1]
        assert "install(" in text
        assert name in text


def test_a_second_run_packs_nothing_and_prints_the_table(built):
    sample, first = built
    before = first.wheel.read_bytes()
    again = sample.build(imports=True)
    assert again.steps["pack"] == "reused"
    assert again.wheel.read_bytes() == before
    table = sample.build(imports=True, as_json=False).stdout
    for name in REQUIRED_DLLS:
        assert any(
            name in line and "install-rule" in line and ".cmake:" in line for line in table.splitlines()
        )


def test_the_wheel_computes_right_values(built, windows_python, tmp_path):
    code = """
import json, math, torch
from torch.nn.functional import ctc_loss, scaled_dot_product_attention as attention
t = torch.tensor
probabilities = [[0.2, 0.5, 0.3], [0.1, 0.6, 0.3], [0.3, 0.3, 0.4]]
print(json.dumps({
    "sum": t(list(range(1001))).sum().item(),
    "threads": torch.call("_threads_in_team", t([3])).item(),
    "int_mm": torch._int_mm(t([[1, 2, 3]]), t([[1, 2], [3, 4], [5, -6]])).tolist(),
    "grouped": torch._grouped_mm(t([[2]]), t([[4]])).item(),
    "scaled": torch._scaled_mm_v2(t([[2]]), t([[4]]), t([0.5])).item(),
    "ctc": ctc_loss(t([[math.log(p) for p in row] for row in probabilities]), t([1, 1]), [3], [2], "sum").item(),
    "attention": attention(t([[0], [1]]), t([[0], [math.log(3)]]), t([[4], [8]])).tolist(),
    "bad image": torch.call("_flash_attention_forward", t([1]), t([1]), t([1]), t([1] * 64)).shape,
}))"""
    done = windows_python.run(built[1].wheel, code, tmp_path)
    assert done.code == 0, done.complaint
    assert json.loads(done.text) == {
        "sum": 500500,
        "threads": 3,
        "int_mm": [[22, -8]],
        "grouped": 8,
        "scaled": 4,
        "ctc": pytest.approx(-math.log(0.5 * 0.1 * 0.3)),
        "attention": [[pytest.approx(6)], [pytest.approx(7)]],
        "bad image": [0, 0],
    }


def test_the_report_and_the_bill_of_materials_name_each_dll(built):
    sample, run = built
    report = json.loads(run.wheel.with_suffix(".report.json").read_text())
    assert report["build"]["source_commit"] == git(sample.tree, "rev-parse", "HEAD")
    assert report["build"]["sdk_version"] == "7.14.0+sample"
    assert "clang version" in report["build"]["compiler"]
    assert report["build"]["environment"]["PYTORCH_ROCM_ARCH"] == "gfx1201"
    assert len(report["patches"]) == 8
    hashes = {
        binary["path"]: binary["sha256"]
        for binary in report["wheels"][0]["binaries"]
        if binary["path"].endswith(".dll")
    }
    (sbom,) = (json.loads(data) for name, data in members(run.wheel).items() if ".dist-info/sboms/" in name)
    assert {dll["bom-ref"]: dll["hashes"][0]["content"] for dll in sbom["components"]} == hashes
    assert hashes.keys() == {name for name in members(run.wheel) if name.endswith(".dll")}


def test_the_script_builds_without_a_subcommand_and_installs_nothing(built, tmp_path):
    def installed():
        return subprocess.run([sys.executable, "-m", "pip", "list"], capture_output=True, check=True).stdout

    before = installed()
    script = [sys.executable, str(REPOSITORY / "build_prod_wheels.py")]
    flags = ["--sample", "--arch", "gfx1201", "--no-import-check", "--version-label", "ordered"]
    run = rockwheel(*flags, cwd=tmp_path, command=script)
    assert run.wheel.parent == tmp_path / "out" / "gfx1201"
    # Another folder, another work folder, the same bytes.
    assert run.wheel.read_bytes() == built[1].wheel.read_bytes()
    assert installed() == before
