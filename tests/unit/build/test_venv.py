"""A real environment, filled by uv from a folder."""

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


def test_it_holds_what_the_tree_the_backend_and_the_siblings_require(tmp_path, host):
    for name, version in (("tool", "1"), ("tool", "2"), ("late", "1"), ("dep", "1")):
        files = {f"{name}_{version}.py": ""}
        make_wheel(tmp_path / "links", files, name=name, version=version, tag="py3-none-any")
    sibling = make_wheel(tmp_path, {"sibling.py": ""}, tag="py3-none-any", requires=["tool", "dep"])
    layout = Layout(tmp_path / "work", tmp_path / "build", tmp_path / "wheels")
    write_tree(layout.source, {"backend.py": BACKEND})
    recipe = SimpleNamespace(needs=["demo"], requirements=[], build_requires=[])
    wanted = Requirements(
        recipe, ("tool<2", "demo"), (sibling,), Index(find_links=str(tmp_path / "links")), ()
    )
    toolchain = SimpleNamespace(
        build_python=Path(sys.executable),
        inherited_packages=(),
        sdk=SimpleNamespace(site=tmp_path),
        python=SimpleNamespace(version="3.12"),
    )
    backend = SimpleNamespace(name="backend:outer.hooks", path=["."])
    call = BackendCall(backend, layout, {"also": "late"}, SimpleNamespace(whole=dict(os.environ)))
    offline = host.with_variables({"PIP_NO_INDEX": "1"})
    for _ in range(2):
        prepare_build_venv(wanted, toolchain, call, offline)
    installed = {path.stem for path in layout.venv(host).site.glob("[a-z]*.py")}
    assert installed == {"tool_1", "late_1", "dep_1", "sibling"}
    assert (layout.source / "asked").read_text() == "x"

    write_tree(layout.source, {"setup.py": "", "backend.py": "raise SystemExit('no compiler')"})
    with pytest.raises(ToolError, match="no compiler"):
        prepare_build_venv(wanted, toolchain, call, offline)
    (layout.source / "backend.py").unlink()
    with pytest.raises(ToolError, match="cannot be used"):
        prepare_build_venv(wanted, toolchain, call, offline)
