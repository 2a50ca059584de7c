"""How far a build goes, and what it does with its result."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

from rockwheel.release.import_check import _MAKE_VENV
from support.runs import Sample, members, rockwheel
from support.stub_machine import machine
from support.versions import SAMPLE_TORCH
from support.wheels import write_tree


def test_until_and_cmake_target_stop_there_and_publish_nothing(sample):
    run = sample.build("--until", "configure", "--build-triton", "--build-pytorch-vision")
    assert list(run.steps)[-1] == "configure"
    assert [job["status"] for job in run.json["jobs"]] == ["skipped", "stopped", "skipped"]
    assert not list(sample.work.rglob("*.cpp.obj"))

    run = sample.build("--cmake-target", "c10_hip", "--cmake-target", "shm", "--verbose")
    assert sorted(path.name for path in sample.work.rglob("*.cpp.obj")) == [
        "HIPFunctions.cpp.obj",
        "core.cpp.obj",
    ]
    assert re.search(r"\[\d+/\d+\] Building CXX object .*core.cpp.obj", run.stderr)
    timings = run.json["jobs"][0]["timings"]
    assert {each["target"] for each in timings["slowest"]} == {"c10_hip", "shm"}
    assert "no_such" in sample.build("--cmake-target", "no_such", code=5).message
    assert "Give one" in sample.build("--cmake-target", "shm", "--until", "configure", code=2).message

    assert list(sample.build("--until", "compile").steps)[-1] == "compile"
    assert not sample.out.exists()
    run = sample.build()
    assert (run.json["jobs"][0]["timings"]["compiles"], len(sample.published)) == (0, 1)


def test_a_further_python_compiles_only_the_bindings_and_gets_the_bytes_of_its_own_build(sample, tmp_path):
    def install_into_the_tree(sample):
        """As PyTorch 2.6.0 does with functorch's extension."""
        with (sample.tree / "CMakeLists.txt").open("a") as file:
            file.write('install(FILES torch/__init__.py DESTINATION "${PROJECT_SOURCE_DIR}/torch"\n')
            file.write('  RENAME "for_${Python_VERSION_MINOR}.py")\n')
        return sample

    run = install_into_the_tree(sample).build("--python", "3.10", "--python", "3.14", imports=True)
    assert [Path(each["path"]).name.split("-")[2] for each in run.json["wheels"]] == ["cp310", "cp314"]
    assert [each["file"] for each in run.json["jobs"][1]["timings"]["slowest"]] == ["csrc/Module.cpp"]
    (tmp_path / "own").mkdir()
    own = install_into_the_tree(Sample.create(tmp_path / "own")).build("--python", "3.14")
    assert "torch/for_14.py" in zipfile.ZipFile(own.wheel).namelist()
    assert own.wheel.read_bytes() == Path(run.json["wheels"][1]["path"]).read_bytes()


def test_a_file_that_names_the_install_prefix_has_the_same_bytes_in_every_build(sample):
    with (sample.tree / "CMakeLists.txt").open("a") as file:  # as PyTorch's ATenConfig.cmake
        file.write('file(WRITE "${PROJECT_BINARY_DIR}/prefix.txt" "${CMAKE_INSTALL_PREFIX}")\n')
        file.write('install(FILES "${PROJECT_BINARY_DIR}/prefix.txt" DESTINATION share)\n')
    first = sample.build().wheel.read_bytes()
    again = sample.build("--clean").wheel
    assert any(name.endswith("share/prefix.txt") for name in zipfile.ZipFile(again).namelist())
    assert again.read_bytes() == first


def test_install_updates_a_real_environment_that_pip_then_manages(sample, windows_python, tmp_path):
    launcher, env = windows_python.launcher, tmp_path / "env"

    def python(executable, *words):
        command = [*launcher.prefix, executable, "-I", *words]
        done = windows_python.host.runner.capture(command, env=launcher.environment, timeout=300)
        assert done.code == 0, done.complaint
        return done.text

    def build(*extra, **how):
        flags = [
            "--sample",
            sample.tree,
            "--arch",
            "gfx1201",
            "--no-import-check",
            "--install",
            env / "Scripts/python.exe",
        ]
        return rockwheel("build", *flags, *extra, cwd=tmp_path, **how)

    python(windows_python.executable, "-c", _MAKE_VENV, env)
    site = env / "Lib/site-packages"
    shutil.copytree(Path(sys.modules["pytest"].__file__).parents[1] / "pip", site / "pip")
    (site / "sdk.pth").write_text(str(windows_python.sdk_site))
    assert list(build().steps)[-2:] == ["verify", "install"]
    assert not (tmp_path / "out").exists()

    sample.edit("aten/src/ATen/native/ReduceOps.cpp", "total = 0;", "total = 100;")
    # These are torch_cpu.dll, the SBOM and the build record.
    assert build().json["jobs"][0]["installed"]["written"] == 3
    code = "import torch; print(torch.tensor([1, 2]).sum().item() > 100)"
    assert python(env / "Scripts/python.exe", "-c", code) == "True"

    installed = (site / "torch/lib/torch_hip.dll").read_bytes()
    assert build("--skip-patch", "ctc-native-header", code=1).steps["verify"] == "failed"
    assert (site / "torch/lib/torch_hip.dll").read_bytes() == installed
    assert "takes one build" in build("--arch", "gfx1100", code=2).message

    published = build("--output-dir", sample.out).wheel.read_bytes()
    assert published == sample.build("--work-dir", tmp_path / "plain").wheel.read_bytes()

    pip = [env / "Scripts/python.exe", "-m", "pip", "--disable-pip-version-check"]
    assert f"torch=={SAMPLE_TORCH}" in python(*pip, "list", "--format=freeze")
    python(*pip, "uninstall", "-y", "torch")
    assert not list(site.glob("torch*"))


def test_split_publishes_one_host_wheel_for_all_targets(sample):
    run = sample.build("--split", "--arch", "gfx1201", "--arch", "gfx1100", imports=True)
    assert {path.parent for path in sample.published} == {sample.out}
    names = [Path(each["path"]).name.partition("-")[0] for each in run.json["wheels"]]
    assert names[0] == "torch"
    assert {"amd_torch_device_gfx1100", "amd_torch_device_gfx1201"} <= set(names)
    host = run.json["wheels"][0]
    assert [each["check"] for each in host["skipped"]] == ["gpu"]
    assert {each["shipped_by"]["kind"] for each in host["required"]} == {"install-rule"}
    assert not [name for name in members(host["path"]) if "aotriton.images" in name]
    assert sample.build("--split", "--arch", "gfx1201,gfx1100", imports=True).steps["verify"] == "reused"


def test_no_check_switches_itself_off(sample, windows_python, tmp_path):
    early = sample.build("--require", "import", code=3)
    assert early.steps == {"preflight": "failed"}
    assert "`gpu` did not run" in sample.build("--require", "gpu", imports=True, code=3).message
    assert sample.published == []

    write_tree(
        tmp_path / "mine", {"smoke.py": f"import sys; sys.path.append({str(tmp_path)!r}); import helper"}
    )
    write_tree(
        tmp_path,
        {"helper.py": "", "mine/r.toml": 'format = 1\nname = "torch"\nsmoke = [{ script = "smoke.py" }]'},
    )
    sample.build("--recipe", "mine/r.toml", imports=True).wheel.unlink()
    (tmp_path / "helper.py").write_text("raise SystemExit('changed')")
    run = sample.build("--recipe", "mine/r.toml", imports=True, code=1)
    assert (run.steps["compile"], run.errors) == ("reused", {("import-failed", "smoke")})

    sample.append("torch/__init__.py", "raise ImportError\n")
    sample.edit("tools/metadata/from_environment.py", '"dependencies": [', '"dependencies": ["absent"] + [')
    (tmp_path / "links").mkdir()
    run = sample.build(
        imports=True, code=1, env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path / "links")}
    )
    assert run.errors == {("bad-requirement", "absent"), ("import-failed", "torch")}
    assert sample.published == []


def test_what_ships_is_what_was_staged(sample, stubs):
    other = next(stubs.folder.rglob("libomp140.x86_64.dll")).read_bytes() + b"another copy"
    write_tree(sample.tree, {"other/_rocm_init.py": "", "other/libomp140.x86_64.dll": other})
    sample.append("CMakeLists.txt", "install(FILES other/_rocm_init.py DESTINATION .)\n")
    sample.append("CMakeLists.txt", "install(FILES other/libomp140.x86_64.dll DESTINATION lib)\n")
    # CMake would keep the first copy, which is no older than a second.
    run = sample.build("--env", "CMAKE_INSTALL_ALWAYS=1", code=1)
    assert run.errors >= {("not-as-staged", "_rocm_init.py"), ("not-as-staged", "libomp140.x86_64.dll")}
    assert sample.published == []


def test_an_sdk_version_that_is_no_version_never_reaches_the_wheel(sample, stubs, tmp_path):
    site = Path(shutil.copytree(stubs.site, tmp_path / "sdk"))
    with (site / "rocm_sdk/_dist_info.py").open("a") as file:
        file.write("""__version__ = '7"+x'\n""")
    flags = ["--pytorch-dir", sample.tree, "--sdk-site", site, "--version-suffix", "+x", "--arch", "gfx1201"]
    assert (
        "is not a valid version"
        in rockwheel("build", *flags, cwd=tmp_path, env=machine(stubs), code=3).message
    )


def test_no_arch_says_what_it_costs_and_a_dry_run_reads_plainly(sample):
    flags = ["build", "--sample", sample.tree, "--dry-run", "--skip-patch", "install-libomp"]
    run = rockwheel(*flags, cwd=sample.tree.parent, as_json=False)
    (plan,) = rockwheel(*flags, cwd=sample.tree.parent).json["plan"]
    assert f"all {len(plan['targets'])} targets" in run.stderr
    assert "applied" not in run.stdout
    assert "['" not in run.stdout
