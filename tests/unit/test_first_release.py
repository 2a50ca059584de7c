"""A program or a settings file that was written for version 0.1.0 keeps working."""

import inspect
import json

import pytest

import rockwheel
from rockwheel.cli.main import _command, run_command
from rockwheel.config.merge import configure
from rockwheel.core import errors
from support.binaries import dll, hip_dll
from support.first_release import RECORDED, lost_keys
from support.wheels import make_wheel

POSITIONALS = {"sample": 1, "verify": 1, "diff": 2, "checkout": 1, "patch": 1, "index": 1, "lint": 1}
EVERY_SETTING = """
format = 1
pytorch-dir = 'a'
pytorch-audio-dir = 'b'
pytorch-vision-dir = 'c'
triton-dir = 'd'
apex-dir = 'e'
root-checkout-dir = 'f'
build-pytorch-audio = true
build-pytorch-vision = true
build-triton = true
build-apex = false
recipe = ['mine.toml']
python = ['3.12', '3.13']
output-dir = 'wheels'
work-dir = 'w'
skip-patch = ['int4mm-memcpy']
cherry-pick = ['pytorch/pytorch#1']
patch-dir = ['fixes']
import-check = false
enable-pytorch-flash-attention = true
aotriton = 'https://example.invalid/aotriton.tar.gz'
aotriton-sha256 = '{sha256}'
version-suffix = '+mine'
release-type = 'dev'
pytorch-build-number = 2
source-date-epoch = 1767225600
jobs = 3
clean = true
sccache-no-wrap = true
install-rocm = true
index-url = 'https://example.invalid/simple'
find-links = 'links'
pip-cache-dir = 'cache'
rocm-sdk-version = '7.14.0'
pre = false
rocm-extras = 'more'
sdk-site = 'site'
ref = ['nightly', 'release/2.14']
{rivals}

[dll]
'uv.dll' = 'uv.dll'

[env]
USE_KINETO = 'ON'

[[allow]]
code = 'missing-dll'
subject = 'tbb12.dll'
reason = 'the user has it'

[[exclude]]
ref = 'nightly'
arch = 'gfx1201'
python = '3.13'
"""


@pytest.mark.parametrize("command", RECORDED["flags"])
def test_every_flag_is_still_taken(command):
    for flag in RECORDED["flags"][command].split():
        _command([command, *["path"] * POSITIONALS.get(command, 0), flag + "value" * flag.endswith("=")])


@pytest.mark.parametrize(
    "rivals", ["arch = ['gfx1201']\nuse-ccache = true", "pytorch-rocm-arch = 'gfx1201'\nuse-sccache = true"]
)
def test_every_setting_is_still_read(host, tmp_path, rivals):
    text = EVERY_SETTING.format(sha256="0" * 64, rivals=rivals)
    (file := tmp_path / "rockwheel.toml").write_text(text, encoding="utf-8")
    described = configure(host, {}, file).described()
    assert sum(each["from"] == str(file) for each in described.values()) == 43


def test_each_kind_of_error_keeps_its_exit_code():
    kinds = ("Refused", "Usage", "Host", "PatchConflict", "Tool", "InterruptedByUser")
    assert [getattr(errors, f"{kind}Error").exit_code for kind in kinds] == [1, 2, 3, 4, 5, 130]


def test_the_python_api_keeps_its_names_and_their_order(tmp_path):
    assert {"Finding", "RockwheelError", "Skipped", "WheelReport", "verify"} <= set(rockwheel.__all__)
    inspect.signature(rockwheel.verify).bind(path=0, arch=0, siblings=0, with_deps=0, build_dir=0, allow=0)
    for kind, names in {
        rockwheel.Finding: "code severity file subject message fix chain allowed",
        rockwheel.Skipped: "check reason",
        rockwheel.WheelReport: "path gpu_targets skipped findings binaries required links",
    }.items():
        made = kind(*names.split())
        assert [getattr(made, name) for name in names.split()] == names.split()
    with pytest.raises(rockwheel.RockwheelError) as raised:
        rockwheel.verify(tmp_path / "demo-1.0-py3-none-any.whl")
    error = raised.value
    assert (error.exit_code, error.to_json()) == (2, {"message": error.message, "fix": error.fix})


@pytest.mark.parametrize(
    ("name", "words", "codes"),
    [
        ("error", "verify", {2}),
        ("verify", "verify old/*.whl --arch gfx1100", {1}),
        ("diff", "diff old/*.whl new/*.whl", {0}),
        ("index", "index new", {0}),
        ("matrix", "matrix --arch gfx1201", {0}),
        ("targets", "targets", {0}),
        ("doctor", "doctor", {0, 3}),
    ],
)
def test_every_json_key_is_still_printed(capsys, monkeypatch, tmp_path, name, words, codes):
    monkeypatch.chdir(tmp_path)
    old = {"demo/a.dll": dll(imports={"user.dll": ["f"]}), "demo/old.py": ""}
    make_wheel(tmp_path / "old", old)
    make_wheel(tmp_path / "new", {"demo/a.dll": hip_dll("gfx1201"), "demo/new.py": ""})
    assert run_command([*words.split(), "--json"]) in codes
    assert lost_keys(name, json.loads(capsys.readouterr().out)) == []
