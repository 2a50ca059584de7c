import shutil

import pytest

from support.windows.machine import windows_machine


@pytest.fixture(scope="module")
def machine(host, request, tmp_path_factory):
    if host.windows or not (host.which("wine") or host.which("wine64")):
        pytest.skip("needs Wine to run Windows Python (on Debian: apt-get install wine wine64)")
    folder = tmp_path_factory.mktemp("win")
    with windows_machine(host, request.getfixturevalue("llvm"), folder) as started:
        yield started
    shutil.rmtree(folder, ignore_errors=True)
