"""build_prod_wheels.py: its own flags, and its advice where rockwheel is not installed."""

import shutil
import subprocess
import sys

from rockwheel.cli.flags import read_settings
from rockwheel.cli.main import parse_command_line, run_command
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


def settings_of(words, script_dir, host):
    _, arguments = parse_command_line(words, script_dir)
    return read_settings(arguments, host).settings


def test_only_the_script_takes_therocks_flags_for_linux(capsys, tmp_path):
    flags = ["--apex-dir", "apex", "--sccache-no-wrap"]
    assert run_command(["build", *flags]) == 2
    assert "Unrecognized arguments: --apex-dir" in capsys.readouterr().err

    assert run_command(flags, script_dir=tmp_path) == 2
    said = capsys.readouterr().err
    assert "--apex-dir is ignored" in said
    assert "holds no checkout" in said

    assert run_command(["--build-apex"], script_dir=tmp_path) == 2
    assert "Drop --build-apex" in capsys.readouterr().err


def test_the_script_keeps_amds_version_labels_unless_told_otherwise(host, tmp_path):
    assert settings_of(["build"], None, host).version_label == "ordered"
    assert settings_of(["build"], tmp_path, host).version_label == "amd"
    assert settings_of(["build", "--version-label=ordered"], tmp_path, host).version_label == "ordered"
