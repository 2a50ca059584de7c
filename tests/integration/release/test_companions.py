import json
import shutil
from datetime import datetime, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest

from rockwheel.build.planning import inputs
from rockwheel.config.projects import choose_projects
from rockwheel.config.recipes import load_recipes
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import read_metadata
from support.runs import commit, git, members, rockwheel
from support.servers import serving
from support.stub_machine import machine
from support.wheels import make_wheel, write_tree

ALL = ("--build-triton", "--build-pytorch-audio", "--build-pytorch-vision")


def requirements(wheel):
    return {str(requirement) for requirement in read_metadata(wheel).requires}


def test_all_four_build_in_order_pinned_and_checked_together(sample, windows_python):
    run = sample.build(*ALL, "--pytorch-build-number", "2", imports=True)
    assert [job["project"] for job in run.json["jobs"]] == ["triton", "torch", "torchaudio", "torchvision"]
    triton, torch, audio, vision = (Path(entry["path"]) for entry in run.json["wheels"])
    triton_pin = f"triton=={read_metadata(triton).version}"
    assert requirements(torch) == {"rocm[device-gfx1201,libraries]==7.14.0+sample", triton_pin}
    assert requirements(audio) == requirements(vision) == {f"torch=={read_metadata(torch).version}"}
    assert {read_metadata(wheel).version.partition("+")[2] for wheel in (torch, audio, vision)} == {
        "rocm7.14.0.stable.sample.post2"
    }
    assert run.json["wheels"][3]["gpu_targets"] == ["gfx1201"]
    assert {skipped["check"] for entry in run.json["wheels"] for skipped in entry["skipped"]} == {
        "provenance",
        "gpu",
    }
    again = sample.build(*ALL, "--pytorch-build-number", "2", imports=True)
    assert {job["status"] for job in again.json["jobs"]} == {"reused"}

    sample.edit("companions/pytorch_audio/src/libtorchaudio/lfilter.cpp", "sum = 0;", "sum = 1;")
    wrong = sample.build(*ALL, "--pytorch-build-number", "2", imports=True, code=1)
    assert "lfilter gave [1.5, " in wrong.stdout

    # A torch that fails takes only the projects that need it along.
    sample.append("torch/csrc/Module.cpp", "broken")
    statuses = [job["status"] for job in sample.build(*ALL, code=5).json["jobs"]]
    assert statuses == ["reused", "failed", "skipped", "skipped"]


def test_a_file_that_an_earlier_setup_py_wrote_is_not_built_into_the_next_wheel(sample):
    setup_py = sample.tree / "companions/pytorch_vision/setup.py"
    original = setup_py.read_text()
    setup_py.write_text(f'{original}\nPath("torchvision/generated.py").write_text("")\n')
    sample.build("--build-pytorch-vision")
    assert any(sample.work.glob("torchvision-*/src/torchvision/generated.py"))
    setup_py.write_text(original)
    _, vision = sample.build("--build-pytorch-vision").json["wheels"]
    assert "torchvision/generated.py" not in members(vision["path"])


def test_tritons_version_has_its_commits_time_before_the_hash(sample, stubs, llvm, tmp_path):
    triton = Path(shutil.copytree(sample.tree / "companions/triton", tmp_path / "triton"))
    git(triton, "init")
    head = commit(triton, "Start", {"a": "1"})
    flags = ["--triton-dir", triton, "--sdk-site", stubs.site, "--arch", "gfx1201", "--no-import-check"]
    wheel = rockwheel(
        "build", *flags, cwd=tmp_path, env=machine(stubs) | {"LLVM_SYSPATH": str(llvm.parent)}
    ).wheel
    time = git(triton, "log", "-1", "--format=%ct")
    stamp = f"{datetime.fromtimestamp(int(time), timezone.utc):%Y%m%d%H%M%S}"
    assert read_metadata(wheel).version == f"3.6.0+{stamp}.git{head[:8]}.sample"


def test_a_companion_alone_builds_against_the_torch_in_the_output_folder(sample, stubs):
    flags = ["--pytorch-vision-dir", sample.tree / "companions/pytorch_vision", "--sdk-site", stubs.site]
    flags += ["--arch", "gfx1201", "--work-dir", sample.work, "--output-dir", sample.out, "--no-import-check"]
    assert "has no torch wheel" in rockwheel("build", *flags, env=machine(stubs), code=2).message
    torch = sample.build().wheel
    vision = rockwheel("build", *flags, env=machine(stubs)).wheel
    assert requirements(vision) == {f"torch=={read_metadata(torch).version}"}
    with torch.open("r+b") as file:
        file.seek(100)
        file.write(b"damage")
    assert "has changed since" in rockwheel("build", *flags, env=machine(stubs), code=2).message


def test_a_users_recipe_with_a_download(sample, stubs, tmp_path):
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
            stubs.site,
            "--arch",
            "gfx1201",
            "--arch",
            "gfx1100",
        ]
        env = machine(stubs) | {"ROCKWHEEL_IMPORT_CHECK": "0"}
        run = rockwheel("build", *flags, cwd=tmp_path, env=env)
    assert [job["status"] for job in run.json["jobs"]] == ["built", "reused"]
    assert len(sample.published) == 2


@pytest.mark.parametrize(
    ("name", "text", "archive", "checksum"),
    [
        ("llvm-hash.txt", "0123abcd4567\r\n", "llvm-0123abcd-windows-x64.tar.gz", None),
        ("llvm-hash.txt", "1f126a6d4567", "llvm-1f126a6d-windows-x64-2.tar.gz", None),
        (
            "llvm-info.json",
            '{"llvm_hash": "0123abcd4567", "build_number": 3, "sha256sum": {"windows-x64": "ff"}}',
            "llvm-0123abcd-windows-x64-3.tar.gz",
            "ff",
        ),
    ],
)
def test_each_triton_release_names_its_llvm(host, tmp_path, monkeypatch, name, text, archive, checksum):
    asked = []

    def fetch_archive(_, url, sha256):
        asked.append((url.split("/")[-1], sha256))
        return tmp_path

    monkeypatch.setattr(inputs, "fetch_archive", fetch_archive)
    project = SimpleNamespace(recipe=load_recipes()["triton"], source=tmp_path)
    with pytest.raises(UsageError, match="which llvm"):
        inputs.fetch_downloads(host, project)
    write_tree(tmp_path, {f"cmake/{name}": text})
    inputs.fetch_downloads(host, project)
    assert asked == [(archive, checksum)]


def test_the_recipe_overrules_a_trees_pin_and_a_dependency_overrules_nothing(sample, tmp_path):
    for version in ("1", "2", "3"):
        files = {"tool.py": f"VERSION = {version}"}
        make_wheel(tmp_path / "links", files, name="tool", version=version, tag="py3-none-any")
    sample.edit("tools/metadata/from_environment.py", '"dependencies": [', '"dependencies": ["tool"] + [')
    sample.edit("companions/pytorch_vision/pyproject.toml", '"torch"', '"torch", "tool==1"')
    sample.append(
        "companions/pytorch_vision/setup.py", "import tool\nassert tool.VERSION == 2, tool.VERSION\n"
    )
    (tmp_path / "mine.toml").write_text('format = 1\nname = "torchvision"\nbuild-requires = ["tool==2"]')
    env = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "links")}
    assert len(sample.build("--build-pytorch-vision", "--recipe", "mine.toml", env=env).json["wheels"]) == 2


def test_a_project_is_left_out_though_both_a_flag_and_a_recipe_give_its_tree(sample, host, tmp_path):
    vision = sample.tree / "companions/pytorch_vision"
    (tmp_path / "mine.toml").write_text(f"format = 1\nname = 'torchvision'\nsource = '{vision}'\n")
    settings = Settings(
        pytorch_dir=sample.tree,
        pytorch_vision_dir=vision,
        recipe=[tmp_path / "mine.toml"],
        build_pytorch_vision=False,
    )
    assert [project.recipe.name for project in choose_projects(settings, host)] == ["torch"]


def test_a_triton_that_nobody_asked_for_does_not_take_torch_down(sample, stubs, llvm, tmp_path):
    (root := tmp_path / "root").mkdir()
    (root / "pytorch").symlink_to(sample.tree)
    triton = Path(shutil.copytree(sample.tree / "companions/triton", root / "triton"))
    flags = ["--root-checkout-dir", root, "--sdk-site", stubs.site, "--arch", "gfx1030", "--no-import-check"]

    def build(*extra, code=0, **variables):
        return rockwheel("build", *flags, *extra, cwd=tmp_path, env=machine(stubs) | variables, code=code)

    # It fails while the plan is made, for want of an LLVM, and then while it builds.
    assert "built without triton" in build().stderr
    (triton / "setup.py").write_text("raise SystemExit('error: broken')")
    run = build(LLVM_SYSPATH=str(llvm.parent))
    assert [job["status"] for job in run.json["jobs"]] == ["failed", "reused"]
    assert "broken" in run.stderr
    assert not [requirement for requirement in requirements(run.wheel) if "triton" in requirement]
    asked = build("--build-triton", code=5, LLVM_SYSPATH=str(llvm.parent))
    assert [job["status"] for job in asked.json["jobs"]] == ["failed", "skipped"]


def test_a_backend_may_be_a_nested_object_in_the_tree(sample, stubs, llvm, tmp_path):
    hooks = "import types\nfrom setuptools import build_meta\na = types.SimpleNamespace(b=build_meta)\n"
    table = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "hooks:a.b"\nbackend-path = ["own"]\n'
    triton = write_tree(sample.tree / "companions/triton", {"own/hooks.py": hooks, "pyproject.toml": table})
    flags = ["--triton-dir", triton, "--sdk-site", stubs.site, "--arch", "gfx1201", "--no-import-check"]
    env = machine(stubs) | {"LLVM_SYSPATH": str(llvm.parent)}
    assert rockwheel("build", *flags, cwd=tmp_path, env=env).wheel.name.startswith("triton-")


def test_a_setup_py_that_starts_ninja_itself_does_so_in_the_compile_step(sample, stubs, llvm, tmp_path):
    """torchvision's runs no CMake."""
    triton = sample.tree / "companions/triton"
    compile_first = (
        'import subprocess, sys\nif "bdist_wheel" in sys.argv:\n    subprocess.check_call(["ninja"])\n'
    )
    write_tree(triton, {"setup.py": compile_first + (triton / "setup.py").read_text()})

    def build(command, code):
        write_tree(triton, {"build.ninja": f"rule compile\n  command = {command}\nbuild a.obj: compile\n"})
        flags = ["--triton-dir", triton, "--sdk-site", stubs.site, "--arch", "gfx1201", "--no-import-check"]
        env = machine(stubs) | {"LLVM_SYSPATH": str(llvm.parent)}
        return rockwheel("build", *flags, cwd=tmp_path, env=env, code=code).steps

    failed = build("exit 1", code=5)
    assert (failed["configure"], failed["compile"]) == ("done", "failed")
    assert build("exit 0", code=0)["publish"] == "done"


def test_the_objects_of_a_setup_py_have_a_short_folder(sample, stubs, llvm, tmp_path):
    """torchvision repeats the absolute path of a source below that folder, which brings it near Windows' limit."""
    setup_py = """
import os, setuptools
from setuptools.command.build_ext import build_ext

class ShowFolder(build_ext):
    def run(self):
        raise SystemExit(f"error: The objects go to {os.path.relpath(self.build_temp)}.")

modules = [setuptools.Extension("a", [])]
setuptools.setup(name="triton", packages=[], ext_modules=modules, cmdclass={"build_ext": ShowFolder})
"""
    triton = write_tree(sample.tree / "companions/triton", {"setup.py": setup_py})
    flags = ["--triton-dir", triton, "--sdk-site", stubs.site, "--arch", "gfx1201"]
    env = machine(stubs) | {"LLVM_SYSPATH": str(llvm.parent)}
    assert "The objects go to ../tmp/b/t." in rockwheel("build", *flags, cwd=tmp_path, env=env, code=5).stdout


def test_a_setup_py_that_imports_torch_is_refused_and_torch_is_still_built(sample):
    sample.append("companions/pytorch_vision/setup.py", "from torch.utils import cpp_extension\n")
    run = sample.build("--build-pytorch-vision", code=3)
    assert "torchvision cannot be cross-built" in run.message
    assert {job["project"]: job["status"] for job in run.json["jobs"]} == {
        "torch": "built",
        "torchvision": "failed",
    }
