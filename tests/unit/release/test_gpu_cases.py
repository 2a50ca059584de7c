"""How torch_gpu.py runs its cases."""

import subprocess
import sys

from rockwheel.data import bundled

SCRIPT = """
import os, sys
from unittest import mock
sys.dont_write_bytecode = True
sys.path.insert(0, {smoke!r})
sys.modules["torch"] = torch = mock.MagicMock()
torch.testing = mock.Mock(unsafe=True)
torch.cuda.device_count.return_value = 1
torch.cuda.get_device_properties.return_value.gcnArchName = "gfx1201:xnack-"
import torch_gpu

def raising(text):
    def case(device):
        raise RuntimeError(text)
    return case

torch_gpu.CASES = {{
    "crashes": lambda device: os._exit(5),
    "too_old": raising("int4 is only supported on AMD gpu arch greater than or equal to CDNA2"),
    "left_out": raising("int4 is not available for build."),
    "works": lambda device: (torch, torch),
}}
torch_gpu.__file__ = __file__
sys.exit(torch_gpu.main(sys.argv[1:]))
"""


def run(folder, *targets):
    (script := folder / "cases.py").write_text(
        SCRIPT.format(smoke=str(bundled("recipes") / "smoke")), "utf-8"
    )
    return subprocess.run(
        [sys.executable, script, *targets], capture_output=True, text=True, errors="replace"
    )


def test_a_crash_hides_no_other_case_and_only_the_cards_limits_are_skipped(tmp_path):
    done = run(tmp_path, "gfx1100", "gfx1201")
    assert [line[:30] for line in done.stdout.splitlines() if line] == [
        "skipped: too_old on gfx1201: i",
        "passed: works on gfx1201",
    ]
    failed = "These failed: crashes on gfx1201 (exit code 0x5), left_out on gfx1201 (exit code 0x1)."
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, failed)


def test_another_card_runs_nothing(tmp_path):
    assert run(tmp_path, "gfx1100").returncode == 77
