"""rockwheel on PyTorch 2.6.0's own CMake and sources."""

import shutil
from pathlib import Path

from real_build.sysroot import REDIST
from rockwheel.toolchain.wine import find_launcher, ready
from support.runs import rockwheel
from support.wheels import make_wheel


def built(work, name):
    (path,) = work.glob(f"torch-*/build/**/{name}")
    return path


def job(run):
    (only,) = run.json["jobs"]
    return only


def test_a_build_whose_rocm_is_forced_off_stops_after_configure(build):
    run = build("--until", "configure", "--env", "CMAKE_ARGS=-DCMAKE_DISABLE_FIND_PACKAGE_HIP=ON", code=1)
    assert run.errors == {("feature-dropped", "USE_ROCM")}
    assert run.steps["configure"] == "failed"


def test_a_build_without_the_rule_for_libomp_stops_after_configure(build):
    run = build("--skip-patch", "install-libomp", code=1)
    assert run.errors == {("not-installed-by-cmake", "libomp140.x86_64.dll")}
    assert "compile" not in run.steps


def test_configure_ends_with_rocm_on_and_publishes_nothing(build, work):
    run = build("--until", "configure")
    assert {run.patches[name] for name in ("install-libomp", "install-rocm-init")} == {"applied"}
    features = job(run)["features"]
    assert features["USE_ROCM"] and features["USE_OPENMP"] and features["USE_NUMPY"]
    assert "--offload-arch=gfx1201" in built(work, "compile_commands.json").read_text()
    assert not (work / "out").exists()


def test_c10_runs_under_wine_and_is_not_compiled_twice(build, work, workspace, host, tmp_path):
    assert job(build("--cmake-target", "c10_probe"))["timings"]["compiles"] > 50
    for file in (
        built(work, "c10_probe.exe"),
        built(work, "c10.dll"),
        workspace / "sysroot" / REDIST / "x64/c++.dll",
    ):
        shutil.copy(file, tmp_path)
    with ready(host, launcher := find_launcher(host)):
        done = host.runner.capture([*launcher.prefix, tmp_path / "c10_probe.exe"], env=launcher.environment)
    assert (done.code, done.text) == (0, "cuda:1 1 1 0 caught 1")
    assert job(build("--cmake-target", "c10_probe"))["timings"]["compiles"] == 0


def test_int4mm_compiles_for_gfx942_only_with_its_patch(build, work):
    run = build("--cmake-target", "int4mm_probe", "--skip-patch", "int4mm-memcpy", arch="gfx942", code=5)
    assert "cuda/int4mm.cu" in run.message and "int4mm-memcpy" in run.message
    build("--cmake-target", "int4mm_probe", arch="gfx942")
    assert b"CCOB" in built(work, "int4mm.hip.obj").read_bytes()


def test_blas_has_a_dead_import_only_without_its_patch(build, work, tmp_path):
    def dead_imports(*flags):
        build("--cmake-target", "blas_probe", *flags, arch="gfx942")
        wheel = make_wheel(tmp_path, {"demo/blas_probe.dll": built(work, "blas_probe.dll").read_bytes()})
        found = rockwheel("verify", wheel, code=1).findings  # its runtime is missing in both
        return [Path(each["file"]).name for each in found if each["code"] == "dead-import"]

    assert dead_imports() == []
    assert dead_imports("--skip-patch", "blas-native-headers") == ["blas_probe.dll"]
