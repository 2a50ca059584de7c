"""Tests many jobs in one run, the matrix and the index."""

import hashlib
import json
import shutil
import subprocess
import sys

import pytest

from rockwheel.config.settings import Settings
from rockwheel.system.text import read_model
from support.binaries import dll, hip_dll
from support.runs import commit, git, rockwheel
from support.servers import Quiet, serving
from support.wheels import make_wheel

SETTINGS = """
arch = ["gfx1201", "gfx942"]
python = ["3.10", "3.12"]
[[exclude]]
arch = "gfx94X"
python = "3.10"
"""


def test_a_failed_job_stops_no_other_and_a_rerun_does_only_what_is_missing(sample, tmp_path):
    (tmp_path / "rockwheel.toml").write_text(SETTINGS)
    guard = 'if(PYTORCH_ROCM_ARCH STREQUAL gfx1201 AND EXISTS "%s")\nmessage(FATAL_ERROR "flaky")\nendif()\n'
    sample.append("CMakeLists.txt", guard % (tmp_path / "fault").as_posix())
    flags = ["build", "--sample", sample.tree, "--no-import-check"]

    def results(code):
        return {
            (job["arch"], job["python"]): job["status"]
            for job in rockwheel(*flags, cwd=tmp_path, code=code).json["jobs"]
        }

    (tmp_path / "fault").touch()
    assert results(5) == {
        ("gfx1201", "3.10"): "failed",
        ("gfx1201", "3.12"): "failed",
        ("gfx942", "3.12"): "built",
    }
    (tmp_path / "fault").unlink()
    second = results(0)
    assert list(second.values()) == ["built", "built", "reused"]
    matrix = json.loads(rockwheel("matrix", cwd=tmp_path, as_json=False).stdout)["include"]
    assert {(job["arch"], job["python"]) for job in matrix} == set(second)
    assert rockwheel(*flags, cwd=tmp_path, as_json=False).stdout.count(" reused ") == 3


def test_a_python_that_cannot_be_had_fails_its_own_jobs_alone(sample):
    run = sample.build("--python", "3.99", "--python", "3.12", code=3)
    assert [(job["python"], job["status"]) for job in run.json["jobs"]] == [
        ("3.12", "built"),
        ("3.99", "failed"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no GPU target"),
        ('arch = "gfx1201"\nexclude = [{}]', "needs a ref"),
        (SETTINGS.replace("94X", "49"), "gfx49"),
        ('arch = "gfx1201"\npython = "latest"', "not a Python version"),
        ('arch = "gfx1201"\nref = ["release/2.9", "release-2.9"]', "both name a job"),
    ],
)
def test_a_faulty_matrix_says_why(tmp_path, text, cause):
    (tmp_path / "rockwheel.toml").write_text(text)
    assert cause in rockwheel("matrix", cwd=tmp_path, code=2).message


def test_an_exclusion_that_fits_nothing_is_told_of(tmp_path):
    (tmp_path / "rockwheel.toml").write_text(SETTINGS.replace('python = "3.10"', 'python = "3.11"'))
    assert "fits no job" in rockwheel("matrix", cwd=tmp_path).stderr


def test_a_plan_pins_what_moves_and_holds_on_another_machine(sdk_index, tmp_path):
    (repository := tmp_path / "repository").mkdir()
    git(repository, "init", "--initial-branch=main")
    tagged = commit(repository, "One", {"a": "1"})
    git(repository, "tag", "--annotate", "--message=Two", "v2")
    head = commit(repository, "Two", {"a": "2"})
    git(repository, "update-ref", "refs/pull/7/head", head)
    more = f'ref = ["main", "v2"]\npatch-dir = "fixes"\nsource = ["torch={repository}@HEAD", "triton={repository}@main"]'
    (tmp_path / "rockwheel.toml").write_text(more + SETTINGS)
    flags = [
        "--pin",
        "plan",
        "--index-url",
        sdk_index,
        "--release-type",
        "prerelease",
        "--allow",
        "missing-dll:a.dll",
    ]
    run = rockwheel("matrix", *flags, "--cherry-pick", "#7", cwd=tmp_path)
    assert [(job["name"], job["ref"], job["arch"]) for job in run.json["matrix"]["include"]] == [
        (f"{ref}-{python}", pinned, arch)
        for ref, pinned in (("main", head), ("v2", tagged))
        for python, arch in (("3.10", "gfx1201"), ("3.12", "gfx1201,gfx942"))
    ]
    moved = shutil.move(tmp_path / "plan", tmp_path / "repository/plan")
    settings = read_model(moved / "v2-3.12.toml", Settings)
    assert settings.source == (f"torch={repository}@{tagged}", f"triton={repository}@{head}")
    assert (settings.rocm_sdk_version, settings.version_suffix) == ("==7.14.0+sample", None)
    assert (settings.patch_dir, settings.allow[0].subject, settings.index_url) == (
        (repository / "fixes",),
        "a.dll",
        None,
    )
    assert (settings.cherry_pick, settings.env) == ((f"{repository}@pull/7={head}",), {})
    rockwheel("matrix", *flags[:4], cwd=tmp_path)
    nightly = read_model(tmp_path / "plan/v2-3.12.toml", Settings)
    assert nightly.env == {"TRITON_WHEEL_VERSION_SUFFIX": nightly.version_suffix[:15]}
    assert "no branch or tag v3" in rockwheel("matrix", *flags, "--ref", "v3", cwd=tmp_path, code=2).message
    assert (
        "7.14.0+sample"
        in rockwheel("matrix", *flags, "--rocm-sdk-version", "8", cwd=tmp_path, code=3).message
    )


def test_wrong_usage_in_a_later_job_is_refused_before_the_first_builds(sample):
    flags = ["--arch", "gfx1201", "--arch", "gfx1030", "--enable-pytorch-flash-attention"]
    assert "gfx1030" in sample.build(*flags, code=2).message
    assert sample.published == []


def test_the_index_takes_no_misfiled_wheel_and_no_other_builds_report(sample):
    wheel = sample.build().wheel
    shutil.copytree(wheel.parent, sample.out / "gfx1100")
    assert rockwheel("index", sample.out, code=1).errors == {("missing-gpu-target", "gfx1100")}
    assert not list((sample.out / "gfx1100/simple").rglob("*.whl"))
    project = wheel.parent / "simple/torch"
    assert len(list(project.glob("*.report.json"))) == 1
    assert "an index itself" in rockwheel("index", project.parent, code=2).message

    wheel.unlink()
    make_wheel(
        wheel.parent, {"torch/a.dll": hip_dll("gfx1201")}, name="torch", version=wheel.name.split("-")[1]
    )
    rockwheel("index", wheel.parent, "--replace")
    assert not list(project.glob("*.report.json"))
    for copy in (wheel, project / wheel.name):
        copy.unlink()
    rockwheel("index", wheel.parent)
    assert [file.name for file in project.iterdir()] == ["index.html"]


def test_findings_become_annotations_and_a_summary_under_actions(tmp_path):
    wheel = make_wheel(tmp_path, {"demo/_C.pyd": dll(imports={"100%,a.dll": ["f"]})})
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    (line,) = rockwheel("verify", wheel, env=env, code=1).stderr.splitlines()
    title = "missing-dll%3A100%25%2Ca.dll in demo-1.0-cp312-cp312-win_amd64.whl"
    assert line.startswith(f"::error title={title}::demo/_C.pyd imports 100%25,a.dll")
    assert "```mermaid" in (tmp_path / "summary.md").read_text()


def wheel_of(folder, text):
    return make_wheel(
        folder, {"my_demo.py": text}, name="My_Demo", version="1.0+rocm7.14.0", tag="py3-none-any"
    )


def test_real_pip_installs_from_the_index_by_hash_and_metadata(tmp_path):
    wheel = wheel_of(tmp_path / "out/gfx1201", "mine")
    wheel_of(tmp_path / "out/gfx1100", "other")
    assert len(rockwheel("index", tmp_path / "out").json["indexes"]) == 2
    page = (tmp_path / "out/gfx1201/simple/my-demo/index.html").read_text()
    assert f'%2Brocm7.14.0-py3-none-any.whl#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"' in page
    asked = []

    class Recording(Quiet):
        def log_request(self, *arguments):
            asked.append(self.path)

    with serving(tmp_path / "out", Recording) as url:
        flags = [
            "--isolated",
            "--no-cache-dir",
            "--index-url",
            f"{url}/gfx1201/simple/",
            "--target",
            tmp_path / "site",
        ]
        subprocess.run(
            [sys.executable, "-m", "pip", "install", *flags, "my-demo"], check=True, capture_output=True
        )
    assert (tmp_path / "site/my_demo.py").read_text() == "mine"
    assert any(path.endswith(".whl.metadata") for path in asked)


def test_a_published_name_never_gets_other_bytes_unless_told_to(tmp_path):
    first = wheel_of(tmp_path, "first").read_bytes()
    rockwheel("index", tmp_path)
    assert rockwheel("index", tmp_path).json["indexes"][0]["added"] == []
    second = wheel_of(tmp_path, "second")
    published = tmp_path / "simple/my-demo" / second.name
    assert rockwheel("index", tmp_path, code=1).errors == {("already-published", second.name)}
    assert published.read_bytes() == first
    published.unlink()
    rockwheel("index", tmp_path, code=1)
    assert "href" not in (published.parent / "index.html").read_text()
    rockwheel("index", tmp_path, "--replace")
    assert hashlib.sha256(second.read_bytes()).hexdigest() in (published.parent / "index.html").read_text()


def test_the_index_escapes_html_and_refuses_what_it_cannot_read(tmp_path):
    assert "holds no wheel" in rockwheel("index", tmp_path, code=2).message
    metadata = 'Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Python: >=3.10,<4"\n'
    make_wheel(tmp_path, {"demo-1.0.dist-info/METADATA": metadata})
    rockwheel("index", tmp_path)
    assert 'data-requires-python="&gt;=3.10,&lt;4&quot;"' in (tmp_path / "simple/demo/index.html").read_text()
    (tmp_path / "simple/published.json").write_text('{"format": 4, "files": {}}')
    assert "newer rockwheel" in rockwheel("index", tmp_path, code=2).message
