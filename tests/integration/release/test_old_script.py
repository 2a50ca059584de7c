"""The command lines of the script that rockwheel replaces."""

import shutil
import sys
from pathlib import Path

from support.runs import REPOSITORY, git, rockwheel
from support.stub_machine import machine
from support.versions import SAMPLE_TORCH

VERSION = "7.14.0+sample"


def test_install_rocm_from_an_index_or_find_links(sdk_index, script):
    command, site = script
    secret = sdk_index.replace("//", "//me:hunter2@")
    run = rockwheel(
        "install-rocm", "--index-url", secret, "--rocm-sdk-version", "==9", command=command, code=3
    )
    assert "rocm[libraries,devel]==9" in run.message
    assert "hunter2" not in run.stdout + run.stderr

    run = rockwheel("install-rocm", "--index-url", secret, "--rocm-extras", "device-gfx1201", command=command)
    assert run.json["sdk"]["version"] == VERSION
    assert list(site.glob("rocm_sdk_device_gfx1201-*.dist-info"))

    shutil.rmtree(site / "_rocm_sdk_core")
    flags = ["--index-url", sdk_index, "--find-links", f"{sdk_index}/rocm/", "--no-pre"]
    rockwheel("install-rocm", *flags, command=command)
    assert (site / "_rocm_sdk_core/bin/amdhip64_7.dll").is_file()


def test_the_release_workflows_command_line(sdk_index, script, sample, stubs, tmp_path):
    root = tmp_path / "checkouts"
    shutil.copytree(sample.tree / "companions", root)
    shutil.move(sample.tree, root / "pytorch")
    flags = f"""build --install-rocm --index-url={sdk_index} --find-links= --root-checkout-dir {root} --clean
        --output-dir {sample.out} --release-type=dev --pytorch-rocm-arch gfx1200,gfx1201 --no-build-triton
        --rocm-sdk-version =={VERSION} --version-suffix +devrocm7.14.0.dev0-abc"""
    rockwheel(*flags.split(), command=script[0], cwd=tmp_path, env=machine(stubs))
    commit = git(root / "pytorch", "rev-parse", "--short=8", "HEAD")
    assert [
        wheel.name.removesuffix("-cp312-cp312-win_amd64.whl") for wheel in sorted(sample.out.glob("*.whl"))
    ] == [
        f"torch-2.14.0a0+git{commit}.devrocm7.14.0.dev0.abc",
        "torchaudio-2.11.0a0+devrocm7.14.0.dev0.abc",
        "torchvision-0.29.0a0+devrocm7.14.0.dev0.abc",
    ]


def test_the_script_spells_a_version_as_amd_does(sample):
    run = sample.build(
        "--dry-run", "--sccache-no-wrap", command=[sys.executable, REPOSITORY / "build_prod_wheels.py"]
    )
    assert run.json["plan"][0]["version"] == "2.14.0a0+rocm7.14.0.sample"


def test_targets_come_from_the_variable_and_then_the_sdk(sample):
    def planned(**env):
        flags = ["build", "--sample", sample.tree, "--dry-run"]
        return rockwheel(*flags, cwd=sample.tree.parent, env=env).json["plan"][0]

    assert (
        planned(PYTORCH_ROCM_ARCH="gfx1100;gfx1201")["environment"]["PYTORCH_ROCM_ARCH"] == "gfx1100;gfx1201"
    )
    listed = rockwheel("targets").json
    assert planned()["targets"] == sorted(target["name"] for target in listed["targets"])
    assert Path(planned()["output_dir"]) == sample.out
    assert listed["families"]["gfx120X-all"] == ["gfx1200", "gfx1201"]
    assert "RX 9070" in rockwheel("targets", as_json=False).stdout


def test_a_version_that_sorts_below_an_older_wheel_is_a_warning(sample):
    """TheRock#7183."""
    assert sample.build().findings == []
    label, finding = sample.build("--version-suffix", "+rocm10.0.0").findings
    assert (label["subject"], label["severity"]) == ("version-label", "warning")
    assert (finding["code"], finding["severity"]) == ("version-sorts-lower", "warning")
    assert f"+rocm10.0.0.sample sorts below {SAMPLE_TORCH}" in finding["message"]


def test_doctor_reads_the_real_host_and_build_runs_the_same_checks(sample, tmp_path):
    (tmp_path / "gitconfig").write_text("[core]\nautocrlf = true\n")
    env = {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"), "HIP_PATH": "/opt/hip"}
    checks = {
        check["name"]: check["status"] for check in rockwheel("doctor", cwd=tmp_path, env=env).json["checks"]
    }
    assert [checks[name] for name in ("git-autocrlf", "hip-sdk", "long-paths")] == [
        "warning",
        "warning",
        "skipped",
    ]
    assert "older than 14.43" in sample.build(env={"VCToolsVersion": "14.38.1"}, code=3).message
