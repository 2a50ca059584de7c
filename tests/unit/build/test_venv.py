"""A real environment, filled by uv from a folder."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rockwheel.build.venv import prepare_build_venv
from rockwheel.core.errors import ToolError
from rockwheel.system.pip import Index
from support.wheels import make_wheel, write_tree

BACKEND = """
class outer:
    class hooks:
        def get_requires_for_build_wheel(config_settings):
            open("asked", "a").write("x")
            return [config_settings["also"]]
"""


@pytest.fixture
def job(tmp_path):
    for name, version in (("tool", "1"), ("tool", "2"), ("late", "1"), ("dep", "1")):
        files = {f"{name}_{version}.py": ""}
        make_wheel(tmp_path / "links", files, name=name, version=version, tag="py3-none-any")
    sibling = make_wheel(tmp_path, {"sibling.py": ""}, tag="py3-none-any", requires=["tool", "dep"])
    return SimpleNamespace(
        work=tmp_path / "work",
        source=write_tree(tmp_path / "tree", {"backend.py": BACKEND}),
        backend=SimpleNamespace(name="backend:outer.hooks", requires=["tool<2", "demo"], path=["."]),
        recipe=SimpleNamespace(needs=["demo"], requirements=[], build_requires=[]),
        toolchain=SimpleNamespace(
            build_python=Path(sys.executable),
            inherited_packages=(),
            sdk=SimpleNamespace(site=tmp_path),
            python=SimpleNamespace(version="3.12"),
        ),
        siblings=[sibling],
        allow=(),
        index=Index(find_links=str(tmp_path / "links")),
        environment=SimpleNamespace(whole=dict(os.environ)),
        config_settings={"also": "late"},
    )


def test_it_holds_what_the_tree_the_backend_and_the_siblings_require(job, host):
    offline = host.with_variables({"PIP_NO_INDEX": "1"})
    for _ in range(2):
        venv = prepare_build_venv(job, offline)
    assert {path.stem for path in venv.site.glob("[a-z]*.py")} == {"tool_1", "late_1", "dep_1", "sibling"}
    assert (job.source / "asked").read_text() == "x"

    write_tree(job.source, {"setup.py": "", "backend.py": "raise SystemExit('no compiler')"})
    with pytest.raises(ToolError, match="no compiler"):
        prepare_build_venv(job, offline)
