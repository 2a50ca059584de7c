import json
import shutil
from pathlib import Path

from rockwheel.formats.wheel import read_metadata
from support.runs import rockwheel
from support.servers import serving

ALL = ("--build-triton", "--build-pytorch-audio", "--build-pytorch-vision")


def requirements(wheel):
    return {str(each) for each in read_metadata(wheel).requires}


def test_all_four_build_in_order_pinned_and_checked_together(sample, windows_python):
    run = sample.build(*ALL, "--pytorch-build-number", "2", imports=True)
    assert [job["project"] for job in run.json["jobs"]] == ["triton", "torch", "torchaudio", "torchvision"]
    _, torch, audio, vision = (Path(entry["path"]) for entry in run.json["wheels"])
    assert requirements(torch) == {"rocm[libraries]==7.14.0+sample", "triton==3.6.0+sample"}
    assert requirements(audio) == requirements(vision) == {f"torch=={read_metadata(torch).version}"}
    assert read_metadata(torch).version.endswith(".post2")
    assert run.json["wheels"][3]["gpu_targets"] == ["gfx1201"]
    assert {each["check"] for entry in run.json["wheels"] for each in entry["skipped"]} == {
        "provenance",
        "gpu",
    }
    again = sample.build(*ALL, "--pytorch-build-number", "2", imports=True)
    assert {job["status"] for job in again.json["jobs"]} == {"reused"}

    # A torch that fails takes only the projects that need it along.
    sample.append("torch/csrc/Module.cpp", "broken")
    statuses = [job["status"] for job in sample.build(*ALL, code=5).json["jobs"]]
    assert statuses == ["reused", "failed", "skipped", "skipped"]


def test_a_companion_alone_builds_against_the_torch_in_the_output_folder(sample, standins):
    flags = ["--pytorch-vision-dir", sample.tree / "companions/pytorch_vision", "--sdk-site", standins.site]
    flags += ["--arch", "gfx1201", "--work-dir", sample.work, "--output-dir", sample.out, "--no-import-check"]
    assert "has no torch wheel" in rockwheel("build", *flags, env=standins.developer_prompt, code=2).message
    torch = sample.build().wheel
    vision = rockwheel("build", *flags, env=standins.developer_prompt).wheel
    assert requirements(vision) == {f"torch=={read_metadata(torch).version}"}


def test_a_users_recipe_with_a_download(sample, standins, tmp_path):
    (tmp_path / "www/llvm-0123abcd/bin").mkdir(parents=True)
    shutil.make_archive(tmp_path / "www/llvm-0123abcd", "gztar", tmp_path / "www", "llvm-0123abcd")
    triton = sample.tree / "companions/triton"
    (triton / "hash.txt").write_text("0123abcd4567\n")
    with serving(tmp_path / "www") as url:
        (tmp_path / "mine.toml").write_text(
            f"""format = 1
name = "triton"
source = {json.dumps(str(triton))}
download = [{{ name = "llvm", key-file = "hash.txt", url = "{url}/llvm-{{key:.8}}.tar.gz" }}]
"""
        )
        flags = [
            "--recipe",
            "mine.toml",
            "--sdk-site",
            standins.site,
            "--arch",
            "gfx1201",
            "--arch",
            "gfx1100",
        ]
        env = standins.developer_prompt | {"ROCKWHEEL_IMPORT_CHECK": "0"}
        run = rockwheel("build", *flags, cwd=tmp_path, env=env)
    assert [job["status"] for job in run.json["jobs"]] == ["built", "reused"]
    assert len(sample.published) == 2


def test_apex_is_refused_by_name(tmp_path):
    assert (
        "apex does not build on Windows" in rockwheel("build", "--build-apex", cwd=tmp_path, code=2).message
    )
