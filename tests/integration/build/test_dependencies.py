"""The import check never switches itself off."""

from support.servers import Quiet, serving
from support.wheels import make_wheel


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
    assert [each["check"] for each in run.json["wheels"][0]["skipped"]] == ["gpu"]
