"""Tests how torch_gpu.py chooses its cards and cases, with a torch that imitates the reported faults."""

import os
import subprocess
import sys

import pytest

from rockwheel.data import bundled

SCRIPT = """
import os, sys
from types import SimpleNamespace
from unittest import mock
sys.dont_write_bytecode = True
sys.path.insert(0, os.environ["SMOKE"])
cards = os.environ["CARDS"].split()
chosen = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
cards = [cards[int(number)] for number in chosen.split(",")] if chosen else cards

def properties(device):
    card = cards[int(device[-1])]
    return os._exit(9) if card == "crashes" else SimpleNamespace(gcnArchName=card, name="AMD Radeon")

def kernel(*arguments):
    if len(cards) > 1:
        raise RuntimeError("HIP error: device kernel image is invalid")
    return torch

def int_mm(*arguments):
    if cards[0].startswith("gfx10") or "BROKEN" in os.environ:
        raise RuntimeError("CUDA error: HIPBLAS_STATUS_INVALID_VALUE")
    return kernel()

def flash(*arguments):
    if "BROKEN" in os.environ or os.environ.get("TORCH_ROCM_AOTRITON_ENABLE_EXPERIMENTAL") != "1":
        raise RuntimeError("No available kernel. Aborting execution.")
    return kernel()

sys.modules["torch"] = torch = mock.MagicMock(__file__=__file__, testing=mock.Mock(unsafe=True), _int_mm=int_mm)
sys.modules["torch.nn.attention"] = mock.MagicMock()
torch.nn.functional.scaled_dot_product_attention = flash
torch.cuda.device_count.return_value = len(cards)
torch.cuda.get_device_properties = properties
import torch_gpu

cases = torch_gpu.CASES | {"crashes": lambda device: os._exit(5), "works": lambda device: (kernel(), torch)}
sys.exit(torch_gpu.main(sys.argv[1:], {name: cases[name] for name in os.environ["CASES"].split()}))
"""


@pytest.fixture
def run(tmp_path):
    def run(cases, cards, targets, **variables):
        (tmp_path / "cases.py").write_text(SCRIPT, "utf-8")
        variables |= {"SMOKE": str(bundled("recipes") / "smoke"), "CASES": cases, "CARDS": cards}
        inherited = {name: value for name, value in os.environ.items() if "VISIBLE_DEVICES" not in name}
        command = [sys.executable, tmp_path / "cases.py", *targets.split()]
        result = subprocess.run(command, env=inherited | variables, capture_output=True, text=True)
        lines = [line for line in result.stdout.splitlines() if line]
        run.cards = [line for line in lines if line.startswith("card: ")]
        return result.returncode, [line for line in lines if line not in run.cards]

    return run


def test_a_crash_hides_no_other_case(run):
    assert run("crashes works", "gfx1201:xnack-", "gfx1100 gfx1201") == (
        1,
        ["failed: crashes on gfx1201", "passed: works on gfx1201"],
    )


def test_each_card_is_tested_alone_beside_the_processors_gpu(run):
    assert run("works", "gfx1036 gfx1201 gfx1201", "gfx1201") == (
        0,
        ["passed: works on gfx1201 (GPU 1)", "passed: works on gfx1201 (GPU 2)"],
    )
    assert run.cards == ["card: 1 gfx1201 AMD Radeon", "card: 2 gfx1201 AMD Radeon"]


@pytest.mark.parametrize("variable", ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"])
def test_a_card_that_the_user_hid_is_left_alone(run, variable):
    result = run("works", "gfx1100 gfx1201", "gfx1100 gfx1201", **{variable: "1"})
    assert result == (0, ["passed: works on gfx1201"])


@pytest.mark.parametrize(("cards", "exit_code"), [("gfx1201", 77), ("crashes", 1)])
def test_another_card_is_skipped_and_one_that_crashes_torch_is_not(run, cards, exit_code):
    assert run("works", cards, "gfx1100") == (exit_code, [])


def test_the_target_decides_what_is_skipped_and_the_errors_wording_does_not(run):
    exit_code, lines = run("_int_mm _scaled_mm int4_mm", "gfx1030", "gfx1030")
    assert (exit_code, [line.partition(":")[0] for line in lines]) == (0, ["skipped"] * 3)
    assert run("_int_mm", "gfx1100", "gfx1100", BROKEN="1") == (1, ["failed: _int_mm on gfx1100"])


def test_flash_attention_must_work_on_a_card_whose_images_the_wheel_has(run, tmp_path):
    (tmp_path / "lib/aotriton.images/amd-gfx120x").mkdir(parents=True)
    case = "flash_attention"
    assert run(case, "gfx1200", "gfx1200") == (0, ["passed: flash_attention on gfx1200"])
    assert run(case, "gfx1200", "gfx1200", BROKEN="1") == (1, ["failed: flash_attention on gfx1200"])
    assert "no aotriton images" in run(case, "gfx1101", "gfx1101", BROKEN="1")[1][0]
    turned_off = {"BROKEN": "1", "ROCKWHEEL_FEATURES_OFF": "USE_GLOO,USE_MEM_EFF_ATTENTION"}
    assert (
        "had USE_MEM_EFF_ATTENTION off"
        in run("efficient_attention", "gfx1200", "gfx1200", **turned_off)[1][0]
    )
