import shutil

import pytest

from real_build.workspace import assemble_workspace
from support.runs import rockwheel


@pytest.fixture(scope="session")
def workspace(host):
    return assemble_workspace(host, host.cache / "real")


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
