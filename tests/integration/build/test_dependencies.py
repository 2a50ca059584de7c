"""Where the import check gets a wheel's dependencies."""

import pytest

from support.wheels import make_wheel


@pytest.fixture(autouse=True)
def uncached(host):
    """The tool cache outlives the tests, and would serve the dependency to their next run."""

    def forget():
        for wheel in host.cache.glob("wheels/tiny_dep-*.whl"):
            wheel.unlink()

    forget()
    yield
    forget()


def test_dependencies_come_from_the_given_index_or_the_check_is_skipped(sample, windows_python, tmp_path):
    needs = "[\"tiny-dep; sys_platform == 'win32'\", \"linux-only; sys_platform == 'linux'\"] + ["
    sample.edit("tools/metadata/from_environment.py", '"dependencies": [', f'"dependencies": {needs}')
    sample.append("torch/__init__.py", "import tiny_dep\n")
    (links := tmp_path / "links").mkdir()
    offline = {"PIP_NO_INDEX": "1"}

    run = sample.build("--find-links", links, imports=True, env=offline)
    (skipped,) = run.json["wheels"][0]["skipped"]
    assert skipped["check"] == "import"
    assert "tiny-dep" in skipped["reason"]

    make_wheel(links, {"tiny_dep/__init__.py": b""}, name="tiny_dep", tag="py3-none-any")
    run = sample.build("--find-links", links, imports=True, env=offline)
    assert [each["check"] for each in run.json["wheels"][0]["skipped"]] == ["gpu"]
