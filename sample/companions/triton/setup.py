"""A stub for triton-windows. It needs an LLVM as the real one does, but compiles nothing."""

import os
from pathlib import Path

from setuptools import setup

if not Path(os.environ["LLVM_SYSPATH"], "bin").is_dir():
    raise SystemExit("error: LLVM_SYSPATH does not name an LLVM")

name = os.environ.get("TRITON_WHEEL_NAME", "triton-windows")
version = "3.6.0+sample" + os.environ.get("TRITON_WHEEL_VERSION_SUFFIX", "").replace("+", "-")
setup(name=name, version=version, package_dir={"": "python"}, packages=["triton"])
