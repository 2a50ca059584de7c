import hashlib
import shutil

import pytest
import unearth

from real_build.workspace import assemble_workspace
from support.runs import rockwheel
from support.windows.real_machine import real_machine

SDISTS = {
    "llama-cpp-python==0.3.38": "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f",
    "torch-scatter==2.1.2": "69b3aa435f2424ac6a1bfb6ff702da6eb73b33ca0db38fb26989c74159258e47",
}


@pytest.fixture(scope="session")
def workspace(host):
    return assemble_workspace(host, host.cache / "real")


@pytest.fixture(scope="module")
def machine(host, workspace):
    with real_machine(host, workspace) as started:
        yield started


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """One for all the builds, so that each compiles only what it changes."""
    folder = tmp_path_factory.mktemp("work")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def build(workspace, work):
    def run(*flags, arch="gfx1201", **how):
        # So few files would not repay the time that precompiling takes.
        common = ["--work-dir", work, "--output-dir", work / "out", "--env", "USE_PRECOMPILED_HEADERS=OFF"]
        return rockwheel("build", "--arch", arch, *common, *flags, cwd=workspace, **how)

    return run


@pytest.fixture(scope="module")
def sdist(workspace):
    """Fetch a pinned sdist, once. pip would run its setup.py."""

    def fetch(pin):
        file = workspace / "sdists" / f"{pin.replace('==', '-')}.tar.gz"
        if not file.exists():
            finder = unearth.PackageFinder(no_binary=[":all:"])
            content = finder.session.get(finder.find_best_match(pin).best.link.normalized).content
            assert hashlib.sha256(content).hexdigest() == SDISTS[pin]
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(content)
        return file

    return fetch
