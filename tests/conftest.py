"""Sets up the test run, and provides the tools and samples that many tests share."""

import os
import shutil
import socket
import subprocess
from collections import Counter

import platformdirs
import pytest

from rockwheel.sample.stubs import find_stubs
from rockwheel.system.host import Host
from rockwheel.toolchain.conda import conda_prefix
from rockwheel.toolchain.llvm import find_llvm
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.wine import find_launcher, ready
from support.runs import REPOSITORY, Sample, WindowsPython


def pytest_configure():
    """Hide the user's settings from the tests, and give their tools a cache of their own."""
    for name in list(os.environ):
        if name.startswith("ROCKWHEEL_") and not name.startswith(("ROCKWHEEL_TESTS_", "ROCKWHEEL_CONDA_")):
            del os.environ[name]
    own = os.environ.get("ROCKWHEEL_TESTS_CACHE_DIR") or platformdirs.user_cache_dir("rockwheel-tests", False)
    os.environ["ROCKWHEEL_CACHE_DIR"] = own


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test with its tier, which is the name of its folder, and put the long files first."""
    for item in items:
        folder = item.path.relative_to(REPOSITORY / "tests").parts[0]
        if folder in ("integration", "real"):
            item.add_marker(folder)
    # Long files go first, so that no worker ends up alone. One file's single test runs all the unit tests.
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.name != "test_unit_tests.py", -sizes[item.path]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Turn a skip into a failure where ROCKWHEEL_TESTS_FORBID_SKIPS is set, as it is in CI."""
    report = yield
    if report.skipped and os.environ.get("ROCKWHEEL_TESTS_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"This run may skip no test: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def host():
    return Host.here()


@pytest.fixture(scope="session")
def llvm(host):
    return find_llvm(host).bin


@pytest.fixture(scope="session")
def stubs(host):
    return find_stubs(host)


@pytest.fixture(scope="session")
def windows_python(host, stubs):
    launcher = find_launcher(host)
    if launcher is None:
        pytest.skip("needs Wine to run Windows code (on Debian: apt-get install wine wine64)")
    with ready(host, launcher):
        yield WindowsPython(host, launcher, find_python(host, None).executable, stubs.site)


@pytest.fixture
def sample(tmp_path):
    """Provide an editable copy of the sample, with its own work and output folders."""
    yield Sample.create(tmp_path)
    shutil.rmtree(tmp_path / "work", ignore_errors=True)


def _with_program(host, name, **variables):
    """Fetch a program from conda-forge, and return these variables with a PATH that leads to it."""
    folder = conda_prefix(host, name, [name]) / "bin"
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", **variables}


@pytest.fixture
def ccache(host, tmp_path):
    """Return the variables that give a build a real ccache with an empty store."""
    return _with_program(host, "ccache", CCACHE_DIR=str(tmp_path / "ccache"))


@pytest.fixture
def sccache(host, tmp_path):
    """Provide the variables that give a build a real sccache, with its own server and an empty store."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    variables = _with_program(
        host, "sccache", SCCACHE_DIR=str(tmp_path / "sccache"), SCCACHE_SERVER_PORT=port
    )
    yield variables
    subprocess.run(["sccache", "--stop-server"], env=os.environ | variables, capture_output=True)
