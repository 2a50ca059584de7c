"""Runs rockwheel with a full disk, read-only folders, no network, secrets and foreign code pages."""

import json
import random
import socket
import sys
from pathlib import Path

import pytest

from support.runs import COMMAND, rockwheel, tree_bytes
from support.split_sets import fat_torch


def with_file_limit(kilobytes):
    """Return a rockwheel command whose writes past this size fail as on a full disk. A tool that makes one is killed."""
    return ["bash", "-c", f'ulimit -f {kilobytes}; exec "$@"', "-", *COMMAND]


def test_a_full_disk_is_named_and_the_published_wheel_survives(sample):
    wheel = sample.build().wheel
    good = wheel.read_bytes()
    sample.append("torch/cuda/__init__.py", "# edited\n")
    for kilobytes, code, cause in ((0, 3, "disk is full"), (300, 5, "build failed")):
        assert cause in sample.build(command=with_file_limit(kilobytes), code=code).message
        assert wheel.read_bytes() == good
    assert sample.build().wheel.read_bytes() != good


@pytest.mark.parametrize("command", ["split", "promote"])
@pytest.mark.parametrize("kilobytes", [1, 100])
def test_a_full_output_disk_is_not_blamed_on_the_input(tmp_path, command, kilobytes):
    wheel = fat_torch(tmp_path / "in", {"torch/noise.bin": random.Random(0).randbytes(200_000)})
    run = rockwheel(
        command, wheel, "--output-dir", tmp_path / "out", command=with_file_limit(kilobytes), code=3
    )
    assert "The disk is full" in run.message
    assert not [name for name in tree_bytes(tmp_path / "out") if not name.endswith(".lock")]


def test_a_folder_that_cannot_be_written_is_refused_before_compiling(sample, tmp_path):
    for flag in ("--output-dir", "--work-dir"):
        run = sample.build(flag, "/sys/wheels", code=3)  # read-only even for root
        assert "/sys" in run.message
        assert run.steps == {"preflight": "failed"}
    (tmp_path / "file").touch()
    assert str(tmp_path / "file") in sample.build("--output-dir", tmp_path / "file", code=2).message


def test_without_a_network_a_warm_cache_builds_and_a_cold_one_says_why(sample, llvm, tmp_path):
    sample.build("--until", "configure", "--work-dir", tmp_path / "warm-up")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        offline = dict.fromkeys(("https_proxy", "http_proxy", "HTTPS_PROXY", "HTTP_PROXY"), proxy)
        assert sample.build(imports=True, env=offline).steps["compile"] == "done"
        cold = sample.build(env=offline | {"ROCKWHEEL_CACHE_DIR": str(tmp_path / "cold")}, code=3)
    assert "Cannot fetch" in cold.message
    assert "Check the network" in cold.message


def test_clean_removes_only_what_rockwheel_made(sample):
    wheel = sample.build().wheel
    users_files = [
        sample.work / "notes.txt",
        sample.out / "notes.txt",
        sample.tree / "build/mine.txt",
        sample.tree / "dist/x.whl",
    ]
    for path in users_files:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    leftover = next(sample.work.glob("*/build")) / "leftover"
    leftover.touch()
    sample.build("--clean", "--arch", "gfx1100")
    assert all(path.exists() for path in (*users_files, wheel))
    assert not leftover.exists()


def test_a_password_reaches_no_output_log_or_report(sample):
    url = "https://me:hunter2@index.invalid/simple"
    sample.append(
        "CMakeLists.txt", 'message("$ENV{PIP_INDEX_URL} $ENV{PYTORCH_MIRROR} $ENV{PYTORCH_API_TOKEN}")\n'
    )
    env = {
        "PIP_INDEX_URL": url,
        "PYTORCH_MIRROR": url,
        "PYTORCH_API_TOKEN": "hunter2",
        "TORCH_APIKEY": "hunter2",
        "CXXFLAGS": "-DX=hunter2",
        "HTTPS_PROXY": "me:hunter2@127.0.0.1:9",
        "TORCH_WHO_KNOWS": "unsuspected",
        "AWS_SECRET_ACCESS_KEY": "hunter2",
    }
    runs = [
        sample.build("--index-url", url, *extra, env=env, as_json=as_json)
        for extra in ([], ["--dry-run"])
        for as_json in (True, False)
    ]
    runs.append(rockwheel("build", "--indx-url", url, code=2))
    assert all("hunter2" not in run.stdout + run.stderr for run in runs)
    assert "https://****@index.invalid" in Path(runs[0].json["jobs"][0]["log"]).read_text()
    assert json.loads(runs[0].wheel.with_suffix(".report.json").read_text())["build"]["environment"][
        "PYTORCH_MIRROR"
    ]
    assert "unsuspected" not in runs[0].wheel.with_suffix(".report.json").read_text()
    stored_files = [
        *sample.out.rglob("*.json"),
        *sample.work.glob("*/state.cache"),
        *sample.work.glob("*/wheels/*/*"),
    ]
    assert not [path for path in stored_files if b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize(
    ("text", "code_page"), [("定義されていない識別子です", "cp932"), ("未声明的标识符", "cp936")]
)
def test_compiler_output_in_another_code_page(sample, text, code_page):
    output = f"a.cpp(3): error C2065: 'x': {text}\r\n".encode(code_page)
    (sample.tree / "fail.py").write_text(f"import sys; sys.stdout.buffer.write({output!r}); sys.exit(2)")
    sample.append(
        "CMakeLists.txt", f'add_custom_target(x ALL "{sys.executable}" "${{PROJECT_SOURCE_DIR}}/fail.py")\n'
    )
    run = sample.build(code=5, as_json=False, env={"PYTHONIOENCODING": "cp437"})
    assert "a.cpp(3): error C2065: 'x'" in run.stderr


def test_version_txt_from_powershell_and_a_japanese_name_under_a_western_locale(sample):
    (sample.tree / "version.txt").write_bytes("2.15.0A0  \r\n".encode("utf-16"))
    (sample.tree / "torch/日本語.py").write_text("")
    run = sample.build(env={"LC_ALL": "C", "PYTHONIOENCODING": "cp1252"})
    assert run.wheel.name.startswith("torch-2.15.0a0+")
    assert rockwheel("verify", run.wheel, env={"LC_ALL": "C"}).findings == []
    (sample.tree / "version.txt").write_text("two\nlines\n")
    assert "version.txt" in sample.build(code=2).message
