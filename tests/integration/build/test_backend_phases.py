"""The backend pauses for our checks however it reaches CMake, and a build in which it cannot is stopped."""

import shutil
import sysconfig
from pathlib import Path

import pytest

from support.runs import Sample, members
from support.wheels import write_tree


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    sample = Sample.create(tmp_path_factory.mktemp("built"))
    run = sample.build()
    assert "packs the wheel itself" not in log_of(run)
    return sample, payload_of(run.wheel)


def payload_of(wheel):
    """Return the members but for those that name the backend's version or the test's variable, or hash them."""
    descriptions = ("/WHEEL", "/rockwheel-build.json", "/RECORD")
    return {name: content for name, content in members(wheel).items() if not name.endswith(descriptions)}


def log_of(run):
    return Path(run.json["jobs"][0]["log"]).read_text(encoding="utf-8")


def test_a_wrapper_around_cmake_pauses_like_cmake(built, tmp_path):
    sample, _ = built
    cmake = shutil.which("cmake", path=sysconfig.get_path("scripts"))
    wrapper = tmp_path / "cmake3"
    wrapper.write_text(f'#!/bin/sh\necho "$1" >> "{tmp_path}/calls"\nexec "{cmake}" "$@"\n')
    wrapper.chmod(0o755)
    sample.build("--env", f"CMAKE_EXECUTABLE={wrapper}", "--until", "compile")
    calls = (tmp_path / "calls").read_text().split()
    assert "--build" in calls
    assert "--install" not in calls


@pytest.mark.parametrize(
    ("variable", "command", "step"),
    [
        ("SKBUILD_WHEEL_CMAKE=false", "cmake --build", "configure"),
        ("SKBUILD_INSTALL_TARGETS=install", "cmake --install", "compile"),
    ],
)
def test_a_phase_that_never_comes_stops_the_build(built, variable, command, step):
    sample, _ = built
    run = sample.build("--env", variable, code=5)
    assert f"without running `{command}`" in run.message
    assert run.steps[step] == "failed"


def test_an_untested_backend_packs_the_same_wheel_by_itself(built, tmp_path):
    sample, usual_payload = built
    pretend = (
        "import sys\n"
        "if any(word.endswith('driver.py') for word in sys.orig_argv):\n"
        "    import site; site.addsitedir({site!r})\n"
        "    import scikit_build_core; scikit_build_core.__version__ = '1.3.0'\n"
    )
    write_tree(tmp_path, {"sitecustomize.py": pretend.format(site=sysconfig.get_path("purelib"))})
    run = sample.build("--env", f"PYTHONPATH={tmp_path}")
    assert "packs the wheel itself" in log_of(run)
    assert payload_of(run.wheel) == usual_payload
