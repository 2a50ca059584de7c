"""Compiling it needs Windows' headers, so tests/real does that."""

from dataclasses import replace

import pytest

from rockwheel.core.errors import HostError
from rockwheel.toolchain.libuv import find_libuv, provide_libuv
from support.wheels import write_tree


@pytest.fixture
def offline(host, tmp_path):
    variables = {"libuv_ROOT": "", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path.as_uri()}
    return replace(host, cache=tmp_path / "cache").with_variables(variables)


def test_nothing_is_fetched_unless_the_build_names_ours(offline, tmp_path):
    own = find_libuv(offline.with_variables({"libuv_ROOT": str(tmp_path / "own")}))
    assert own == tmp_path / "own"
    for environment in ({}, {"libuv_ROOT": str(own)}):
        provide_libuv(offline, environment)
    assert not offline.cache.exists()


def test_ours_is_got_once_for_each_sysroot(offline, tmp_path):
    root = write_tree(find_libuv(offline), {"bin/uv.dll": "x"})
    provide_libuv(offline, {"libuv_ROOT": str(root)})
    with pytest.raises(HostError, match="Cannot find libuv's source") as raised:
        provide_libuv(offline, {"libuv_ROOT": str(find_libuv(offline, tmp_path / "sysroot"))})
    assert "USE_DISTRIBUTED=OFF" in raised.value.fix
