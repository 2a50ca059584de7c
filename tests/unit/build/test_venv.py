"""Makes a real build environment, which uv fills from a folder."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rockwheel.build.backend.session import BackendCall
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.venv import Requirements, prepare_build_venv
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
def layout(tmp_path):
    """Return a work folder whose tree has our backend, beside a folder of wheels to install from."""
    layout = Layout(tmp_path / "work", tmp_path / "build", "gfx1201-cp312")
    write_tree(layout.source, {"backend.py": BACKEND})
    available = {"tool": ["1", "2"], "late": ["1"], "dep": ["1"], "scikit_build_core": ["1.2.99", "99"]}
    for name, versions in available.items():
        for version in versions:
            files = {f"{name}_{version}.py": ""}
            make_wheel(tmp_path / "links", files, name=name, version=version, tag="py3-none-any")
    return layout


def prepare(layout, host, requires, siblings=(), pins=None):
    """Prepare the environment offline, and return the name and version of each package in it."""
    folder = layout.work.parent
    recipe = SimpleNamespace(needs=["demo"], requirements=[], build_requires=[])
    requirements = Requirements(recipe, requires, siblings, Index(find_links=str(folder / "links")), ())
    toolchain = SimpleNamespace(
        build_python=Path(sys.executable),
        inherited_packages=(),
        sdk=SimpleNamespace(site=folder),
        python=SimpleNamespace(version="3.12"),
    )
    backend = SimpleNamespace(name="backend:outer.hooks", path=["."])
    call = BackendCall(backend, layout, {"also": "late"}, SimpleNamespace(whole=dict(os.environ)))
    prepare_build_venv(requirements, toolchain, call, host.with_variables({"PIP_NO_INDEX": "1"}), pins)
    return {path.stem for path in layout.venv(host).site.glob("[a-z]*.py")}


def test_it_holds_what_the_tree_the_backend_and_the_siblings_require(tmp_path, layout, host):
    sibling = make_wheel(tmp_path, {"sibling.py": ""}, tag="py3-none-any", requires=["tool", "dep"])
    arguments = (layout, host, ("tool<2", "demo"), (sibling,))
    for _ in range(2):
        assert prepare(*arguments) == {"tool_1", "late_1", "dep_1", "sibling"}
    assert (layout.source / "asked").read_text() == "x"

    write_tree(layout.source, {"setup.py": "", "backend.py": "raise SystemExit('no compiler')"})
    with pytest.raises(ToolError, match="no compiler"):
        prepare(*arguments)
    (layout.source / "backend.py").unlink()
    with pytest.raises(ToolError, match="cannot be used"):
        prepare(*arguments)


def test_a_rebuild_gets_the_recorded_versions_and_no_further_package(layout, host):
    assert prepare(layout, host, ("tool",)) == {"tool_2", "late_1"}
    assert prepare(layout, host, ("tool",), pins={"tool": "1", "dep": "1", "late": "7"}) == {
        "tool_1",
        "late_1",
    }


@pytest.mark.parametrize(("specifier", "version"), [(">=1", "1.2.99"), (">9", "99")])
def test_scikit_build_core_is_a_tested_version_unless_the_tree_needs_another(
    layout, host, specifier, version
):
    assert f"scikit_build_core_{version}" in prepare(layout, host, (f"scikit-build-core{specifier}",))
