"""A failed build names its commit, the last green one and what differs, wherever that is on record."""

import json
import shutil

from support.runs import commit

HEADER, SOURCE = "aten/src/ATen/core/Tensor.h", "c10/cuda/CUDAFunctions.cpp"


def test_a_red_night_explains_itself(sample, tmp_path):
    sample.edit("pyproject.toml", 'requires-python = ">=3.10"', 'requires-python = ">=3.11"')
    green = commit(sample.tree, "Drop Python 3.10", {})
    dropped, built = sample.build("--python", "3.10,3.12", code=2).json["jobs"]
    assert (dropped["status"], dropped["commit"], dropped["last_green"]) == ("failed", green, None)
    assert "requires Python >=3.11" in dropped["error"]["message"]
    assert built["status"] == "built"
    assert len(sample.published) == 1

    sample.edit("aten/src/ATen/native/cuda/int4mm.cu", "std::memcpy", "memcpy")
    sample.append(HEADER, "Missing in_a_header;\n")
    sample.append(SOURCE, "int one = first;\nint two = second;\n")
    bad = commit(sample.tree, "Break three things", {})
    summary = tmp_path / "summary.md"
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    run = sample.build("--keep-going", code=5, env=actions)
    (job,) = run.json["jobs"]
    errors = {error["summary"]: error for error in job["compile_errors"]}
    undeclared = [f"use of undeclared identifier '{name}'" for name in ("first", "second")]
    assert sorted(errors) == ["unknown type name 'Missing'", *undeclared]
    assert errors["unknown type name 'Missing'"]["file"] == (sample.tree / HEADER).as_posix()
    assert len(errors["unknown type name 'Missing'"]["outputs"]) > 3
    assert [run.message.count(text) for text in errors] == [1, 1, 1]
    assert (job["commit"], job["last_green"]["commit"]) == (bad, green)
    changes = [(change["kind"], change["name"]) for change in job["last_green"]["changes"]]
    assert changes == [("commit", ""), ("patch", "int4mm-memcpy")]
    assert [patch["name"] for patch in run.json["patches"] if patch["upstreamed"]] == ["int4mm-memcpy"]
    for text in (f"failed at commit {bad}", f"last green commit is {green}", "can be dropped", *errors):
        assert text in summary.read_text(encoding="utf-8")

    # The rest fails before any compile. A fresh runner has only the folder that the last run handed on.
    sample.edit("cmake/PostBuildSteps.cmake", "WIN32 AND BUILD_PYTHON", "UNKNOWN")
    sample.edit("aten/src/ATen/native/cuda/int4mm.cu", "memcpy", "memcpy ")
    out, sample.out = sample.out, tmp_path / "empty"
    for folder in sample.work.glob("torch-*"):
        shutil.rmtree(folder)
    text = sample.build("--env", "USE_KINETO=ON", code=4, as_json=False).stdout
    assert f"rockwheel bisect --good {green} --bad {bad} --arch gfx1201 --python 3.12" in text
    assert "variable USE_KINETO: none -> ON" in text
    assert "Upstream has taken" not in text  # The file's edit is not committed.

    for file in (sample.work / "last-green").glob("*.json"):
        file.write_text("{")
    assert "No earlier green build" in sample.build(code=4, as_json=False).stdout
    sample.out = out
    assert sample.build(code=4).json["jobs"][0]["last_green"]["commit"] == green
    (report,) = out.rglob("*.report.json")
    without_record = json.loads(report.read_bytes())
    del without_record["build"]["record"]
    report.write_text(json.dumps(without_record))
    changes = sample.build(code=4).json["jobs"][0]["last_green"]["changes"]
    assert changes == [{"kind": "commit", "name": "", "old": green, "new": bad}]
