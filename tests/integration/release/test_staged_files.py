import hashlib
import os
import shutil
from pathlib import Path

from rockwheel.config.recipes import load_recipes
from rockwheel.formats.sources.rocm_init import parse_rocm_init
from support.binaries import dll
from support.runs import image_families, members, rockwheel
from support.servers import serving
from support.stub_machine import machine
from support.wheels import write_tree

OPENMP = "libomp140.x86_64.dll"


def test_a_dll_for_another_machine_is_refused_at_staging(sample, tmp_path):
    (tmp_path / "arm.dll").write_bytes(dll(machine="arm64"))
    run = sample.build("--dll", f"{OPENMP}={tmp_path / 'arm.dll'}", code=1)
    assert run.errors == {("wrong-machine", OPENMP)}
    assert run.steps["stage"] == "failed"
    assert (
        f"Did you mean {OPENMP}?"
        in sample.build("--dll", f"libomp140.dll={tmp_path}/arm.dll", code=2).message
    )


def test_libomp_comes_from_the_x64_redist_and_never_from_path(sample, stubs, tmp_path):
    real = next(stubs.folder.rglob(OPENMP))
    write_tree(tmp_path, {f"decoy/{OPENMP}": dll(), f"redist/a/arm64/{OPENMP}": dll(machine="arm64")})
    uv = Path(shutil.copytree(stubs.libuv, tmp_path / "uv"))
    env = stubs.developer_prompt | {"VCToolsRedistDir": str(tmp_path / "redist"), "libuv_ROOT": str(uv)}
    env["PATH"] = f"{tmp_path / 'decoy'}{os.pathsep}{os.environ['PATH']}"
    flags = [
        "--pytorch-dir",
        sample.tree,
        "--sdk-site",
        stubs.site,
        "--arch",
        "gfx1030",
        "--no-import-check",
    ]
    assert rockwheel("build", *flags, cwd=tmp_path, env=env, code=1).errors == {("wrong-machine", OPENMP)}

    shutil.copy(real, tmp_path / "redist")
    shipped = members(rockwheel("build", *flags, cwd=tmp_path, env=env).wheel)
    assert shipped[f"torch/lib/{OPENMP}"] == real.read_bytes()
    assert shipped["torch/lib/uv.dll"] == (tmp_path / "uv/bin/uv.dll").read_bytes()

    (tmp_path / "uv/bin/uv.dll").unlink()
    assert "uv.dll was not found" in rockwheel("build", *flags, cwd=tmp_path, env=env, code=3).message


def test_a_prebuilt_aotriton_from_a_folder_or_a_url(sample, tmp_path):
    sample.build("--arch", "gfx1201,gfx1100")
    prebuilt = tmp_path / "www/aotriton"
    shutil.copytree(
        next(sample.work.glob("*/src/torch/lib")),
        prebuilt / "lib",
        ignore=shutil.ignore_patterns("libshm*", "README*", "libomp*", "uv.*"),
    )
    marked = (prebuilt / "lib/aotriton_v2.dll").read_bytes() + b"prebuilt"
    (prebuilt / "lib/aotriton_v2.dll").write_bytes(marked)
    archive = Path(shutil.make_archive(prebuilt, "zip", prebuilt.parent, "aotriton"))

    from_folder = sample.build("--aotriton", prebuilt)
    assert members(from_folder.wheel)["torch/lib/aotriton_v2.dll"] == marked
    assert image_families(from_folder.wheel) == {"amd-gfx120x"}
    with serving(archive.parent) as url:
        assert "SHA-256" in sample.build("--aotriton", f"{url}/aotriton.zip", code=2).message
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        from_url = sample.build(
            "--arch", "gfx1100", "--aotriton", f"{url}/aotriton.zip", "--aotriton-sha256", digest
        )
    assert members(from_url.wheel)["torch/lib/aotriton_v2.dll"] == marked
    assert image_families(from_url.wheel) == {"amd-gfx110x"}
    assert members(sample.build().wheel)["torch/lib/aotriton_v2.dll"] != marked


def test_rocm_init_preloads_only_the_libraries_that_the_sdk_knows(sample, stubs, tmp_path):
    site = Path(shutil.copytree(stubs.site, tmp_path / "site"))
    table = site / "rocm_sdk/_dist_info.py"
    table.write_text(table.read_text().replace('"hipsparselt"', '"another"'))
    flags = ["--pytorch-dir", sample.tree, "--sdk-site", site, "--arch", "gfx1030", "--work-dir", sample.work]
    rockwheel("build", *flags, "--until", "configure", cwd=tmp_path, env=machine(stubs))
    (staged,) = sample.work.glob("*/src/torch/_rocm_init.py")
    preloads = parse_rocm_init(staged.name, staged.read_bytes()).preloads
    assert preloads == tuple(name for name in load_recipes()["torch"].preloads if name != "hipsparselt")
    assert preloads[:2] == ("amd_comgr", "amdhip64")
