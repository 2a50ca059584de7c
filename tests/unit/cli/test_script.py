"""build_prod_wheels.py, where rockwheel is not installed."""

import shutil
import subprocess
import sys

from support.runs import REPOSITORY


def advice(script):
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-Xutf8", script], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 3
    return done.stderr


def test_in_a_checkout_it_names_that_checkout():
    assert f'"{sys.executable}" -m pip install "{REPOSITORY}"' in advice(REPOSITORY / "build_prod_wheels.py")


def test_a_copy_does_not_name_its_own_folder(tmp_path):
    said = advice(shutil.copy(REPOSITORY / "build_prod_wheels.py", tmp_path))
    assert f'rockwheel checkout, run `"{sys.executable}" -m pip install .`' in said
    assert str(tmp_path) not in said
