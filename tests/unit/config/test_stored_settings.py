"""A rockwheel.toml of format 1 opens whole."""

import pytest

from rockwheel.config.merge import configure
from rockwheel.system.text import read_toml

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


@pytest.mark.parametrize(
    "rivals", ["arch = ['gfx1201']\nuse-ccache = true", "pytorch-rocm-arch = 'gfx1201'\nuse-sccache = true"]
)
def test_every_key_of_format_1_is_read(host, tmp_path, rivals):
    file = tmp_path / "rockwheel.toml"
    file.write_text(EVERY_SETTING.format(sha256="0" * 64, rivals=rivals), encoding="utf-8")
    described = configure(host, {}, file).described()
    read_keys = {key for key, setting in described.items() if setting["from"] == str(file)}
    keys_without_effect = {"format", "apex-dir", "build-apex", "sccache-no-wrap"}
    assert read_keys == set(read_toml(file)) - keys_without_effect
    assert described["pytorch-vision-dir"]["value"] == str(tmp_path / "c")


def test_a_file_that_asks_for_apex_opens_with_a_warning(host, tmp_path, caplog):
    (tmp_path / "rockwheel.toml").write_text("Build_Apex = true\njobs = 3")
    assert configure(host, {}, tmp_path / "rockwheel.toml").settings.jobs == 3
    assert "apex does not build on Windows" in caplog.text
