"""`rockwheel test`, with small pure wheels under Wine."""

import json

import pytest

from rockwheel.core.report import Report, WheelReport
from rockwheel.release.reports import report_bytes, report_path
from support.runs import rockwheel
from support.wheels import make_wheel, write_tree

RECIPE = """
format = 1
name = "demo"
module = "demo"
source = "."
smoke = [{ script = "smoke.py" }, { script = "gpu.py", gpu = true }]
feature = [{ option = "USE_FAST", check = "demo.fast" }]
"""
DEVICES = [f"amd-demo-device-{it}==1.0; extra == 'device-{it}'" for it in ("gfx1100", "gfx1201")]


@pytest.fixture
def run(tmp_path, windows_python):
    scripts = {"smoke.py": "print('skipped: fp8: too old')", "gpu.py": "raise SystemExit(77)"}
    write_tree(tmp_path, {"demo.toml": RECIPE, **scripts})

    def run(*arguments, env=None, wheels="out", **how):
        offline = {"PIP_NO_INDEX": "1", **(env or {})}
        return rockwheel(
            "test", wheels, "--recipe", "demo.toml", *arguments, cwd=tmp_path, env=offline, **how
        )

    return run


def test_a_split_set_gets_one_cards_wheels_and_its_skips_by_name(run, tmp_path):
    code = "import importlib.util as u, gfx1201, rocm_sdk\nassert not u.find_spec('gfx1100')\n"
    make_wheel(tmp_path / "out", {"demo/__init__.py": code}, requires=[*DEVICES, "rocm[libraries]"])
    for target in ("gfx1100", "gfx1201"):
        make_wheel(tmp_path / "out", {f"{target}.py": ""}, name=f"amd_demo_device_{target}")
    done = run("--sample", "--arch", "RX 9070 XT", "--require", "gpu", code=3, wheels="out/demo-*.whl")
    (wheel,) = done.json["wheels"]
    assert wheel["ok"]
    assert [tuple(each.values()) for each in wheel["skipped"]] == [
        ("smoke-test", "smoke: fp8: too old"),
        ("gpu", "gpu needs a GPU of gfx1201"),
    ]


@pytest.mark.parametrize(
    "code",
    ["import os; os._exit(0)", "import os; raise ImportError(dict(os.environ))"],
    ids=["exits", "raises"],
)
def test_an_import_that_does_not_finish_fails_and_leaks_nothing(run, tmp_path, code):
    make_wheel(tmp_path / "out", {"demo/__init__.py": code})
    done = run(code=1, env={"TORCH_APIKEY": "hunter2hunter2"})
    assert done.errors == {("import-failed", "demo")}
    (log,) = tmp_path.glob("rockwheel-work/test/*.log")
    assert "hunter2" not in log.read_text() + json.dumps(done.json) + done.stderr


def test_a_feature_of_the_report_must_be_in_the_wheel(run, tmp_path):
    wheel = make_wheel(tmp_path / "out/gfx1201", {"demo/__init__.py": "fast = False"})
    build = {"targets": ["gfx1201"], "features": {"USE_FAST": True}}
    document = Report(wheels=(WheelReport(wheel.name),), details={"build": build}).to_json()
    report_path(wheel).write_bytes(report_bytes(wheel, "", document))
    assert run(code=1).errors == {("feature-dropped", "USE_FAST")}
    make_wheel(wheel.parent, {"demo/__init__.py": "# an older version, which cannot be asked"})
    report_path(wheel).write_bytes(report_bytes(wheel, "", document))
    assert "USE_FAST cannot be confirmed" in str(run().json["wheels"][0]["skipped"])
    assert "None of the wheels is for gfx1100" in run("--arch", "gfx1100", code=2).message


def test_an_sdk_that_cannot_be_had_is_an_error(run, tmp_path):
    make_wheel(tmp_path / "out", {"demo/__init__.py": ""}, requires=["rocm[libraries]==1.2.3"])
    assert "rocm[libraries]==1.2.3" in run("--sample", code=3).message


def test_the_sdk_comes_from_the_index_where_none_is_installed(run, tmp_path):
    make_wheel(
        tmp_path / "out/a #1, [é]",
        {"demo/__init__.py": "import kernels"},
        requires=["rocm-sdk-device-gfx1201"],
    )
    make_wheel(tmp_path / "links", {"kernels.py": ""}, name="rocm_sdk_device_gfx1201")
    assert run("--find-links", "links").json["wheels"][0]["findings"] == []


def test_what_an_import_leaves_running_does_not_hold_up_the_check(run, tmp_path):
    """As with real torch: the first call to user32 starts Wine's desktop, which inherits our pipe."""
    make_wheel(
        tmp_path / "out", {"demo/__init__.py": "import ctypes; ctypes.windll.user32.GetDesktopWindow()"}
    )
    assert run().json["wheels"][0]["findings"] == []
