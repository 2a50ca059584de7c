import os
import sys
from dataclasses import replace

import pytest

from rockwheel.core.errors import HostError
from rockwheel.toolchain import wine

FLAKY_WINE = """
import os, pathlib, sys
prefix = pathlib.Path(os.environ["WINEPREFIX"])
if sys.argv[2] == "winecfg":
    prefix.mkdir()  # fails on what an earlier try left
    with prefix.with_name("tries").open("a") as tries:
        tries.write("x")
        if tries.tell() <= int(sys.argv[1]):
            sys.exit("wine: could not load kernel32.dll, status c0000135")
print("up")
"""


def start(host, tmp_path, monkeypatch, failures):
    monkeypatch.setattr(wine, "_SETUP_RETRY_PAUSES", (0, 0))
    environment = {**os.environ, "WINEPREFIX": str(tmp_path / "wine")}
    launcher = wine.Launcher((sys.executable, "-c", FLAKY_WINE, str(failures)), environment)
    with wine.ready(replace(host, cache=tmp_path), launcher):
        return (tmp_path / "tries").read_text()


def test_a_prefix_whose_setup_fails_by_chance_is_made_again(host, tmp_path, monkeypatch):
    assert start(host, tmp_path, monkeypatch, failures=2) == "xxx"


def test_a_wine_that_never_starts_is_an_error_with_its_own_words(host, tmp_path, monkeypatch):
    with pytest.raises(HostError, match="Wine does not start: wine: could not load kernel32"):
        start(host, tmp_path, monkeypatch, failures=3)


def test_tests_see_the_gpus_that_the_user_left_visible_and_no_other_variable(host):
    variables = {"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "0,1", "HIP_PATH": "C:/AMD"}
    launcher = wine.find_launcher(replace(host, windows=True).with_variables(variables))
    assert [launcher.environment.get(name) for name in variables] == ["1", "0,1", None]
