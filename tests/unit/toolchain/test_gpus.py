import os

import pytest

from rockwheel import data
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.toolchain import gpus
from rockwheel.toolchain.gpus import parse_arch
from rockwheel.toolchain.install_rocm import install_command


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("9070", "gfx1201"),
        ("RX 9070 XT", "gfx1201"),
        ("rx9070xt", "gfx1201"),
        ("AMD Radeon RX 7900 XTX, 9060", "gfx1100,gfx1200"),
        ("AMD Radeon(TM) 8060S Graphics", "gfx1151"),
        ("7700 XT; 7700S; MI300X", "gfx1101,gfx1102,gfx942"),
    ],
)
def test_a_card_names_its_target(host, text, label):
    assert parse_arch(host, text).label == label


def test_an_unknown_card_gets_no_guess_and_a_bare_number_does():
    for text, guess in (("RX 9080", "`rockwheel targets`"), ("1201", "Did you mean gfx1201?")):
        with pytest.raises(UsageError) as raised:
            data.target_table().parse(text)
        assert raised.value.fix.startswith(guess)


@pytest.mark.parametrize(("present", "label"), [("gfx1036,gfx1201", "gfx1201"), ("gfx1151", "gfx1151")])
def test_native_prefers_the_graphics_card(host, monkeypatch, present, label):
    monkeypatch.setenv("ROCM_BOOTSTRAP_FORCE_GFX_ARCH", present)
    assert parse_arch(host, "Native").label == label


def test_native_finds_a_card_that_the_driver_names_with_features(host, monkeypatch, tmp_path):
    (tmp_path / "devices.txt").write_text(
        "  Platform Name:\t\t AMD Accelerated Parallel Processing\n"
        "  Board name:\t\t AMD Radeon RX 5700 XT\n  Name:\t\t\t gfx1010:xnack-\n"
        "  Name:\t\t\t gfx1036\n  Name:\t\t\t gfx906:sramecc+:xnack-\n  Name:\t\t\t Intel(R) UHD\n"
    )
    (tmp_path / "clinfo.bat").write_text('@type "%~dp0devices.txt"')
    (tmp_path / "clinfo").write_text(f'#!/bin/sh\ncat "{tmp_path}/devices.txt"')
    (tmp_path / "clinfo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(gpus, "_LINUX_DRIVER", tmp_path / "absent")
    assert parse_arch(host, "native").label == "gfx1010,gfx906"


def test_native_without_a_gpu_is_exit_3(host, monkeypatch):
    monkeypatch.setenv("ROCM_BOOTSTRAP_DISABLE_DETECTION", "1")
    with pytest.raises(HostError, match="no AMD GPU"):
        parse_arch(host, "native")


@pytest.mark.parametrize(
    ("given", "extras"),
    [
        ({}, "device-gfx1100"),
        ({"arch": "gfx120X-all", "rocm_extras": "device-gfx1201"}, "device-gfx1201,device-gfx1200"),
        ({"pytorch_rocm_arch": "gfx90a:xnack+;gfx1300"}, "device-gfx1300,device-gfx90a"),
    ],
)
def test_the_sdk_comes_with_the_targets_kernels(monkeypatch, given, extras):
    monkeypatch.setenv("ROCM_BOOTSTRAP_FORCE_GFX_ARCH", "gfx1100")
    assert install_command(Settings(**given))[-1] == f"rocm[libraries,devel,{extras}]>1.0"
