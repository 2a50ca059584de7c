"""The import check never switches itself off, and refuses no wheel that works."""

from support.binaries import dll
from support.runs import rockwheel
from support.servers import Quiet, serving
from support.wheels import make_wheel, write_tree


class Down(Quiet):
    def do_GET(self):
        self.send_error(503)


def test_a_dependency_that_cannot_be_had_stops_the_build_and_keeps_the_work(sample, windows_python, tmp_path):
    needs = "[\"tiny-dep; sys_platform == 'win32'\", \"linux-only; sys_platform == 'linux'\"] + ["
    sample.edit("tools/metadata/from_environment.py", '"dependencies": [', f'"dependencies": {needs}')
    sample.append("torch/__init__.py", "import tiny_dep\n")
    (links := tmp_path / "links").mkdir()
    offline = {"PIP_NO_INDEX": "1"}

    run = sample.build("--find-links", links, imports=True, env=offline, code=1)
    assert ("bad-requirement", "tiny-dep") in run.errors

    with serving(links, Down) as url:
        run = sample.build(imports=True, env={"PIP_INDEX_URL": url, "PIP_RETRIES": "0"}, code=3)
    assert "index cannot be reached" in run.message
    assert sample.published == []

    make_wheel(links, {"tiny_dep/__init__.py": b""}, name="tiny_dep", tag="py3-none-any")
    run = sample.build("--find-links", links, imports=True, env=offline)
    assert run.steps["compile"] == "reused"
    assert [skip["check"] for skip in run.json["wheels"][0]["skipped"]] == ["gpu"]


def test_an_extension_that_the_package_loads_by_its_path_passes(windows_python, tmp_path):
    """comfy-kitchen does so. Importing this file by its name would fail, since it has no `PyInit__C`."""
    loader = "import ctypes, os; ctypes.CDLL(os.path.join(os.path.dirname(__file__), '_C.abi3.pyd')).run"
    make_wheel(tmp_path / "out", {"demo/__init__.py": loader, "demo/_C.abi3.pyd": dll(exports=["run"])})
    write_tree(tmp_path, {"demo.toml": 'format = 1\nname = "demo"\nmodule = "demo"\nsource = "."\n'})
    run = rockwheel("test", "out", "--recipe", "demo.toml", cwd=tmp_path, env={"PIP_NO_INDEX": "1"})
    assert run.json["wheels"][0]["findings"] == run.json["wheels"][0]["skipped"] == []
