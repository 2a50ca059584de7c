"""Real uv, against folders and a server of the test's own."""

import os
import tempfile
from dataclasses import replace

import pytest

from rockwheel.core.errors import HostError
from rockwheel.system.pip import Index
from rockwheel.system.uv import Uv
from rockwheel.toolchain.requirements import download_dependencies, find_needs, resolve
from support.servers import Quiet, serving
from support.wheels import make_wheel, summary, write_tree


@pytest.fixture
def links(tmp_path):
    return tmp_path / "my links, é"


@pytest.fixture
def isolated(host, tmp_path):
    """A host that has none of this machine's pip settings."""
    kept = {name: value for name, value in host.environment.items() if not name.startswith(("PIP_", "UV_"))}
    runner = replace(host.runner, environment=kept | {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "0"})
    return replace(host, runner=runner, cache=tmp_path / "cache")


def pure(folder, name, version="1.0", **how):
    return make_wheel(folder, {}, name=name, version=version, tag="py3-none-any", **how)


def resolved(host, wheel, index, **how):
    pins, findings = resolve(Uv(host, index), find_needs([wheel], "3.12", **how), "3.12")
    return pins, summary(findings)


def test_a_later_requirement_narrows_an_earlier_one(isolated, links, tmp_path):
    pure(links, "x", "2")
    wanted = [pure(links, "strict", requires=["x<2"]).name, pure(links, "x", "1").name]
    wheel = make_wheel(tmp_path, {}, requires=["x", "strict", "absent; sys_platform == 'linux'", "rocm==7"])
    host = isolated.with_variables({"PIP_NO_INDEX": "1"})
    wheels, findings = download_dependencies(host, wheel, "3.12", Index(find_links=str(links)))
    assert ([each.name for each in wheels], findings) == (wanted, [])


def test_what_has_no_windows_wheel_or_clashes_is_a_bad_requirement(isolated, links, tmp_path):
    make_wheel(links, {}, name="triton", version="3.1", tag="cp312-cp312-manylinux_2_28_x86_64")
    for version in "12":
        pure(links, "x", version)
    pure(links, "strict", requires=["x<2"])
    wheel = make_wheel(tmp_path, {}, requires=["triton>=3.0", "x==2", "strict"])
    write_tree(tmp_path, {"pip.ini": f"[global]\nno-index = yes\nfind-links =\n  {links.as_uri()}\n  gone\n"})
    host = isolated.with_variables({"PIP_CONFIG_FILE": str(tmp_path / "pip.ini")})
    assert resolved(host, wheel, Index()) == (
        ["x==2"],
        ["error bad-requirement triton>=3.0", "error bad-requirement strict"],
    )


def test_no_index_replaces_a_wheel_at_hand(isolated, links, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(links))
    pure(links, "plugin", requires=["demo"])
    pure(links, "demo", "9")
    host = isolated.with_variables({"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": links.as_uri()})
    wheel = make_wheel(tmp_path, {}, requires=["plugin"])
    assert resolved(host, wheel, Index()) == (["plugin==1.0"], [])


@pytest.mark.parametrize("status", [503, 401, 403])
def test_an_index_that_does_not_answer_is_not_a_bad_requirement(isolated, tmp_path, status):
    class Down(Quiet):
        def do_GET(self):
            self.send_error(status)

    wheel = make_wheel(tmp_path, {}, requires=["x"])
    with serving(tmp_path, Down) as url, pytest.raises(HostError, match="cannot be reached") as raised:
        resolved(
            isolated.with_variables({"PIP_INDEX_URL": url.replace("//", "//me:hunter2@")}), wheel, Index()
        )
    assert "hunter2" not in raised.value.message


def test_a_wheel_that_the_index_lists_and_fails_to_send_is_not_a_bad_requirement(isolated, tmp_path):
    class Failing(Quiet):
        def send_head(self):
            return self.send_error(503) if ".whl" in self.path else super().send_head()

    pure(tmp_path / "x", "x")
    wheel = make_wheel(tmp_path, {}, requires=["x"])
    with serving(tmp_path, Failing) as url, pytest.raises(HostError, match="cannot be reached"):
        resolved(isolated.with_variables({"PIP_INDEX_URL": url}), wheel, Index())


def test_a_package_that_a_working_index_lacks_is_a_bad_requirement(isolated, tmp_path):
    wheel = make_wheel(tmp_path, {}, requires=["x"])
    with serving(tmp_path) as url:
        host = isolated.with_variables({"PIP_INDEX_URL": url})
        assert resolved(host, wheel, Index()) == ([], ["error bad-requirement x"])


def test_what_the_sdks_index_lacks_comes_from_pips(isolated, tmp_path):
    pure(tmp_path / "sdk/a", "a")
    pure(tmp_path / "pip/b", "b")
    wheel = make_wheel(tmp_path, {}, requires=["a", "b"])
    with serving(tmp_path) as url:
        host = isolated.with_variables({"PIP_INDEX_URL": f"{url}/pip"})
        assert resolved(host, wheel, Index(f"{url}/sdk")) == (["a==1.0", "b==1.0"], [])


def test_extras_reach_the_device_wheel_and_its_sdk_package(tmp_path):
    requires = [f"device-{each}==1.0; extra == 'device-{each}'" for each in ("gfx1100", "gfx1201")]
    wheel = make_wheel(tmp_path, {}, requires=[*requires, "other==2"])
    at_hand = [pure(tmp_path, "device_gfx1100"), pure(tmp_path, "other")]
    at_hand.append(pure(tmp_path, "device_gfx1201", requires=["demo", "rocm-sdk-device-gfx1201==7"]))
    needs = find_needs([wheel], "3.12", at_hand=at_hand, extras=["device-gfx1201"])
    assert needs.wheels == tuple(at_hand[1:])
    assert list(map(str, needs.sdk)) == ["rocm-sdk-device-gfx1201==7"]
    assert summary(needs.excluded) == ["error bad-requirement other==2"]


def test_pip_settings_that_cannot_be_read_are_not_ignored(isolated, tmp_path):
    write_tree(tmp_path, {"pip.ini": "index-url = no section"})
    host = isolated.with_variables({"PIP_CONFIG_FILE": str(tmp_path / "pip.ini")})
    with pytest.raises(HostError, match="pip cannot read its settings"):
        resolved(host, make_wheel(tmp_path, {}, requires=["x"]), Index())
