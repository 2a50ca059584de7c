"""Checks a split release of the sample with LLVM, `wheel`, pip, uv and Wine."""

import struct
import subprocess
import sys

import pefile
import pytest

from support.runs import Sample, members, rockwheel
from support.servers import serving
from support.split_sets import BINARY, fat_torch, installed, load
from support.wheels import make_wheel

TARGETS = ("gfx1100", "gfx1201")


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Return the sample's fat wheel, and the folder of its split set."""
    folder = tmp_path_factory.mktemp("split")
    fat = Sample.create(folder).build("--arch", ",".join(TARGETS)).wheel
    rockwheel("split", fat, "--output-dir", folder / "split")
    return fat, folder / "split"


def bundles(binary):
    """Cut each wrapper's bundle out of a fat binary."""
    image = pefile.PE(data=binary, fast_load=True)
    sections = {section.Name: section.get_data()[: section.Misc_VirtualSize] for section in image.sections}
    start = image.OPTIONAL_HEADER.ImageBase + next(
        section.VirtualAddress for section in image.sections if section.Name == b".hip_fat"
    )
    offsets = [pointer - start for (pointer,) in struct.iter_unpack("<8xQ8x", sections[b".hipFatB"])]
    ends = dict(zip(sorted(offsets), [*sorted(offsets)[1:], None], strict=True))
    return [sections[b".hip_fat"][offset : ends[offset]] for offset in offsets]


def unbundled(llvm, bundle, target, folder):
    if bundle.startswith(b"CCOB\3"):  # the bundler takes no padding after a compressed one
        bundle = bundle[: struct.unpack_from("<Q", bundle, 8)[0]]
    (folder / "bundle").write_bytes(bundle)
    files = [f"--input={folder / 'bundle'}", f"--output={folder / 'object'}"]
    wanted = f"--targets=hipv4-amdgcn-amd-amdhsa--{target}"
    run(llvm / "clang-offload-bundler", "--unbundle", "--allow-missing-bundles", "--type=o", wanted, *files)
    return (folder / "object").read_bytes() or None


def test_every_object_is_what_clang_takes_from_the_fat_wheel(release, llvm, tmp_path):
    fat, folder = release
    files, sources = installed(folder.glob("*.whl")), bundles(members(fat)[BINARY])
    assert len(sources) > 1
    for target in TARGETS:
        expected = [unbundled(llvm, bundle, target, tmp_path) for bundle in sources]
        assert all(expected)
        assert load(files, BINARY, target) == expected


def test_wheel_unpack_accepts_every_wheel_also_after_promotion(release, tmp_path):
    rockwheel("split", fat_torch(tmp_path), "--output-dir", tmp_path / "rc")
    rockwheel("promote", tmp_path / "rc", "--output-dir", tmp_path / "final")
    wheels = [*release[1].glob("*.whl"), *(tmp_path / "final").glob("*.whl")]
    assert len(wheels) == 10
    for wheel in wheels:
        run(sys.executable, "-m", "wheel", "unpack", "--dest", tmp_path / "unpacked", wheel)


INSTALLERS = {
    "pip": [
        "pip",
        "install",
        "--isolated",
        "--no-cache-dir",
        "--no-compile",
        "--platform=win_amd64",
        "--only-binary=:all:",
    ],
    "uv": [
        "uv",
        "pip",
        "install",
        "--no-config",
        "--no-cache",
        "--python-platform=windows",
        "-p",
        sys.executable,
    ],
}


@pytest.mark.parametrize("installer", INSTALLERS)
def test_an_installer_gets_exactly_one_cards_wheels_and_they_import(
    release, sdk_index, windows_python, installer, tmp_path
):
    folder, site = release[1], tmp_path / "site"
    make_wheel(folder, {}, name="rocm_bootstrap", tag="py3-none-any")
    rockwheel("index", folder)
    (folder / "rocm_bootstrap-1.0-py3-none-any.whl").unlink()
    with serving(folder) as url:
        indexes = ["--index-url", f"{url}/simple/", "--extra-index-url", sdk_index]
        wanted = ["--python-version=3.12", "--pre", "--target", site, "torch[device-gfx1201]"]
        run(sys.executable, "-m", *INSTALLERS[installer], *indexes, *wanted)
    projects = {path.name.partition("-")[0] for path in site.glob("*.dist-info")}
    assert {name for name in projects if "device" in name} == {
        "amd_torch_device_gfx1201",
        "amd_torch_device_gfx12_0",
        "rocm_sdk_device_gfx1201",
    }
    assert [path.name for path in site.glob("torch/.kpack/*")] == ["torch_gfx1201.kpack"]
    assert [path.name for path in site.glob("torch/lib/aotriton.images/*")] == ["amd-gfx120x"]
    code = f"import sys; sys.path.insert(0, {str(site)!a}); import torch; print(torch.__version__)"
    launcher = windows_python.launcher
    command = [*launcher.prefix, windows_python.executable, "-I", "-B", "-c", code]
    done = windows_python.host.runner.capture(command, env=launcher.environment, timeout=120)
    assert (done.code, done.text) == (0, release[0].name.split("-")[1]), done.complaint
