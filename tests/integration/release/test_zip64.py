"""pip, uv and unzip accept our ZIP64 headers (pypa/wheel#692). benchmarks/large_wheel.py passes 4 GB for real."""

import shutil
import subprocess
import sys

import pytest

from support.packed_wheels import pack

INSTALLERS = (
    ["pip", "install", "--no-index"],
    ["uv", "pip", "install", "--no-cache", "--offline", "-p", sys.executable],
)


def test_other_tools_accept_the_wheel(tmp_path):
    if not shutil.which("unzip"):
        pytest.skip("needs unzip")
    files = {"demo/large.bin": bytes(3_000_000), "demo/z.py": b"last"}
    wheel = pack(tmp_path, files, zip64_limit=100)
    assert b"PK\6\6" in wheel.read_bytes()
    subprocess.run(["unzip", "-tq", wheel], check=True, capture_output=True)
    for tool in INSTALLERS:
        site = tmp_path / tool[0]
        subprocess.run(
            [sys.executable, "-m", *tool, "--target", site, wheel], check=True, capture_output=True
        )
        assert {name: (site / name).read_bytes() for name in files} == files
