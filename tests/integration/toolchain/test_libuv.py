"""Tests where libuv's source comes from. The real source needs Windows' headers, so tests/real compiles it."""

import shutil
import sysconfig
from dataclasses import replace
from pathlib import Path

import pytest

from rockwheel.core.errors import HostError, UsageError
from rockwheel.system.files import sha256
from rockwheel.toolchain import libuv
from rockwheel.toolchain.libuv import SOURCE_VARIABLE, find_libuv, provide_libuv
from support.servers import serving
from support.wheels import write_tree

PROJECT = {
    "include/uv.h": "header",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.27)\nproject(uv NONE)\n"
    "add_custom_target(uv COMMAND ${CMAKE_COMMAND} -E touch uv.dll uv.lib)\n",
}


@pytest.fixture
def fresh(host, tmp_path):
    """A host with an empty cache, and with no libuv of the user's."""
    return replace(host, cache=tmp_path / "cache").with_variables({"libuv_ROOT": "", SOURCE_VARIABLE: ""})


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A small project that stands in for the declared release."""
    write_tree(tmp_path / "libuv-v1", PROJECT)
    path = Path(shutil.make_archive(str(tmp_path / "libuv"), "gztar", tmp_path, "libuv-v1"))
    monkeypatch.setattr(libuv, "SHA256", sha256(path))
    return path


def provide(host):
    root = find_libuv(host)
    provide_libuv(host, {**host.environment, "PATH": sysconfig.get_path("scripts"), "libuv_ROOT": str(root)})
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*.*"))


def test_nothing_is_fetched_unless_the_build_names_the_caches_libuv(fresh, tmp_path):
    own = find_libuv(fresh.with_variables({"libuv_ROOT": str(tmp_path / "own")}))
    assert own == tmp_path / "own"
    for environment in ({}, {"libuv_ROOT": str(own)}):
        provide_libuv(fresh, environment)
    assert not fresh.cache.exists()


def test_the_release_is_downloaded_and_compiled_once_for_each_sysroot(fresh, archive, tmp_path, monkeypatch):
    with serving(tmp_path) as url:
        monkeypatch.setattr(libuv, "URL", f"{url}/{archive.name}")
        assert provide(fresh) == ["bin/uv.dll", "include/uv.h", "lib/uv.lib"]
    assert "bin/uv.dll" in provide(fresh.with_variables({SOURCE_VARIABLE: "not read again"}))
    assert find_libuv(fresh, tmp_path / "sysroot") != find_libuv(fresh)


def test_without_the_url_the_user_can_supply_the_file(fresh, archive, tmp_path, monkeypatch):
    with serving(tmp_path) as url:
        monkeypatch.setattr(libuv, "URL", f"{url}/absent.tar.gz")
        with pytest.raises(HostError, match="HTTP 404") as raised:
            provide(fresh)
        assert SOURCE_VARIABLE in raised.value.fix
        assert "bin/uv.dll" in provide(fresh.with_variables({SOURCE_VARIABLE: f'"{archive}"'}))


@pytest.mark.parametrize(("name", "fault"), [("absent", "not a file"), ("libuv-v1/include/uv.h", "SHA-256")])
def test_any_other_file_is_refused(fresh, archive, tmp_path, name, fault):
    with pytest.raises(UsageError, match=fault):
        provide(fresh.with_variables({SOURCE_VARIABLE: str(tmp_path / name)}))
