"""Builds a stub for triton-windows. Like the real one, it needs an LLVM and makes its own version."""

import os
import subprocess
from pathlib import Path

from setuptools import setup

HERE = Path(__file__).parent


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=HERE, text=True).strip()


def version() -> str:
    """Return the version. Its local label has the commit, except on a release branch, and the caller's suffix."""
    labels = []
    if (HERE / ".git").is_dir() and not git("rev-parse", "--abbrev-ref", "HEAD").startswith("release"):
        labels.append(f"git{git('rev-parse', '--short=8', 'HEAD')}")
    public, _, label = os.environ.get("TRITON_WHEEL_VERSION_SUFFIX", "").partition("+")
    if label:
        labels.append(label)
    return f"3.6.0{public}+{'.'.join([*labels, 'sample'])}"


if not Path(os.environ["LLVM_SYSPATH"], "bin").is_dir():
    raise SystemExit("error: LLVM_SYSPATH does not name an LLVM")

name = os.environ.get("TRITON_WHEEL_NAME", "triton-windows")
setup(name=name, version=version(), package_dir={"": "python"}, packages=["triton"])
