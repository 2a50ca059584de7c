"""What people and the Actions runner get to see."""

import io
import json
from argparse import Namespace

import pytest

from rockwheel.build.facts import BuildFacts, CompileTime, TargetTime, Timings
from rockwheel.build.job_summary import JobSummary
from rockwheel.cli.actions import ActionsTerminal
from rockwheel.cli.commands import build
from rockwheel.cli.console import Terminal
from rockwheel.cli.escapes import json_text
from rockwheel.cli.main import run_command
from rockwheel.cli.render import show_patches, show_sets, show_settings, show_table, show_wheel
from rockwheel.cli.render_installed import show_environment
from rockwheel.config.merge import configure
from rockwheel.core.errors import ToolError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import Link, PatchResult, Report, WheelReport
from support.wheels import make_wheel

HOSTILE = "a\n::stop-commands::x\n  ::error::x\nOK  forged\r# Heading\x1b[2J\x9b\u202e##[error]x.dll"


def test_a_name_stays_text_everywhere(capsys, tmp_path):
    finding = Finding("missing-dll", "error", HOSTILE, HOSTILE, f"{HOSTILE} is gone", HOSTILE, (HOSTILE,) * 2)
    link = Link(HOSTILE, HOSTILE + "2", "missing", fault="missing-dll")
    wheel = WheelReport(HOSTILE, (HOSTILE,), (Skipped("symbols", HOSTILE),), (finding,), links=(link,))
    terminal, report = ActionsTerminal(str(tmp_path / "summary")), Report(wheels=(wheel,))
    show_wheel(terminal, wheel)
    show_table(terminal, ("Name",), [(HOSTILE,)])
    terminal.conclude(report)
    document = json_text(report.to_json())
    summary = (tmp_path / "summary").read_bytes().decode().replace("\r\n", "\n")
    log = "".join(capsys.readouterr()) + document

    assert [each for each in ("\r", "\x1b", "\x9b", "\u202e", "##[") if each in log + summary] == []
    (command,) = (line for line in log.splitlines() if line.lstrip().startswith(("::", "OK")))
    assert command.startswith("::error title=missing-dll")
    assert [line[:11] for line in summary.splitlines() if line.startswith("#")] == ["## Refused:"]
    assert json.loads(document)["wheels"][0]["path"] == HOSTILE


def test_a_tools_output_cannot_command_the_runner(capsys):
    Terminal().note("first\n\t::add-mask::x\nstd::vector")
    assert capsys.readouterr().err.split() == ["first", r":\:add-mask::x", "std::vector"]


def test_at_80_columns_no_word_is_broken(capsys, monkeypatch):
    words = []
    for columns in ("80", "500"):
        monkeypatch.setenv("COLUMNS", columns)
        assert run_command(["targets"]) == 0
        printed = capsys.readouterr().out
        assert max(map(len, printed.splitlines())) <= int(columns)
        words.append(sorted(printed.split()))
    assert words[0] == words[1]


def test_a_row_that_cannot_fit_becomes_a_block(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    show_table(Terminal(), ("File", "Rule"), [("f" * 50, "r" * 50)])
    assert capsys.readouterr().out == f"{'f' * 50}\n  Rule: {'r' * 50}\n"


def test_a_dry_run_shows_no_python_values_and_applies_nothing(capsys, host, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    flags = {"arch": ["gfx1200", "9070"], "env": ["A=1"], "allow": ["missing-dll:a.dll"]}
    show_settings(Terminal(), configure(host, flags).described())
    show_patches(Terminal(), [PatchResult("one", "applied")], written=False)
    printed = capsys.readouterr().out
    assert "gfx1200, 9070" in printed
    assert [each for each in ("[", "{", "True", "False", "None", "applied") if each in printed] == []


@pytest.mark.parametrize(("variable", "status"), [("", "ok"), ("nowhere", "warning")])
def test_doctor_shows_the_card_and_libuv(capsys, monkeypatch, variable, status):
    monkeypatch.setenv("ROCM_BOOTSTRAP_FORCE_GFX_ARCH", "gfx1201")
    monkeypatch.setenv("libuv_ROOT", variable)
    run_command(["doctor", "--json"])
    checks = {check["name"]: check for check in json.loads(capsys.readouterr().out)["checks"]}
    assert checks["gpu"]["message"].startswith("gfx1201 (Radeon RX 9070")
    assert checks["libuv"]["status"] == status


def test_findings_with_one_cause_print_as_one(capsys, tmp_path):
    findings = tuple(
        Finding("missing-dll", "error", f"{n}.pyd", "a.dll", "gone", "ship it") for n in range(9)
    )
    terminal, wheel = ActionsTerminal(str(tmp_path / "summary")), WheelReport("a.whl", findings=findings)
    show_wheel(terminal, wheel)
    terminal.conclude(Report(wheels=(wheel,)))
    for text in (*capsys.readouterr(), (tmp_path / "summary").read_text()):
        assert text.count("ship it") == 1
        assert "and 8 more: 1.pyd, 2.pyd, 3.pyd, 4.pyd, 5.pyd, ..." in text


def test_a_refused_set_comes_first_and_none_of_it_is_called_ok(capsys, tmp_path):
    fault = (Finding("missing-dll", "error", "a.pyd", "a.dll", "gone", "ship it"),)
    wheels = tuple(
        WheelReport(f"{name}-1-{python}.whl", findings=fault if (name, python) == ("torch", "cp313") else ())
        for python in ("cp312", "cp313")
        for name in ("torch", "amd_torch_device_gfx1201")
    )
    terminal = ActionsTerminal(str(tmp_path / "summary"))
    show_sets(terminal, wheels)
    terminal.conclude(Report(wheels=wheels))
    printed, commands = capsys.readouterr()
    assert [line[4:] for line in printed.splitlines() if line[:2] == "OK"] == [it.path for it in wheels[:2]]
    assert "a.dll in torch-1-cp313.whl::" in commands
    headings = [line for line in (tmp_path / "summary").read_text().splitlines() if line.startswith("#")]
    assert headings == ["## Refused: torch-1-cp313.whl", "## OK: torch-1-cp312.whl"]


def test_a_wheel_that_lacks_a_required_check_is_not_called_ok(capsys):
    show_wheel(Terminal(), WheelReport("a.whl", skipped=(Skipped("gpu", "no card"),)), required=["gpu"])
    assert capsys.readouterr().out.startswith("INCOMPLETE  a.whl")


def test_help_is_a_command_and_groups_the_flags_of_build(capsys):
    with pytest.raises(SystemExit):
        run_command(["help", "build"])
    assert "\nsource trees:\n  --pytorch-dir" in capsys.readouterr().out.replace("\r", "")


@pytest.mark.parametrize(
    ("words", "fix"),
    [("--xyzzy", "fix: See"), ("--arhc", "Did you mean --arch?"), ("--arch RX 9070", "in quotes")],
)
def test_a_wrong_word_gets_a_hint_only_if_it_helps(capsys, words, fix):
    assert run_command(["build", *words.split()]) == 2
    assert fix in capsys.readouterr().err


def test_verify_takes_a_folder_says_shared_skips_once_and_knows_an_environment(capsys, tmp_path):
    for name in ("one", "two"):
        make_wheel(tmp_path, {}, name=name)
    assert run_command(["verify", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert (printed.count("skipped import"), "2 of 2" in printed) == (1, True)
    (tmp_path / "pyvenv.cfg").touch()
    assert run_command(["verify", str(tmp_path)]) == 2
    assert "--installed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "line"),
    [("torch", "torch-1 has no AMD GPU code."), ("torchvision", "torch is not installed here.")],
)
def test_a_valid_environment_says_which_torch_it_has(capsys, tmp_path, name, line):
    show_environment(Terminal(), tmp_path, [WheelReport(f"site/{name}-1.dist-info")], whole=True)
    assert capsys.readouterr().out.splitlines()[1] == line


def test_a_redirected_stream_is_utf_8_whatever_the_code_page(monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(written := io.BytesIO(), encoding="cp1252"))
    Terminal().say("Jürgen Łoś")
    assert written.getvalue().decode("utf-8").strip() == "Jürgen Łoś"


@pytest.mark.parametrize(
    "words",
    [
        "build --indx-url https://host/hunter2/simple",
        "build --evn WORD=hunter2",
        "build --en=WORD=hunter2",
        "--env=WORD=hunter2 build",
        "diff https://host/simple?auth=hunter2 new",
    ],
)
def test_wrong_usage_shows_no_secret_in_the_log_the_json_or_the_summary(capsys, monkeypatch, tmp_path, words):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    assert run_command([*words.split(), "--json"]) == 2
    printed, log = capsys.readouterr()
    assert "::error" in log
    assert "hunter2" not in printed + log + (tmp_path / "summary").read_text()


def test_a_build_prints_its_notes_its_jobs_and_each_error_once(capsys):
    timings = Timings(99, 2, [CompileTime("a.cpp", "c10", 60)], [TargetTime("c10", 99, 1)])
    facts = BuildFacts(True, features={"USE_A": True, "USE_B": False}, timings=timings)
    first, second = ToolError("First.", "Fix."), ToolError("Second.", "Fix.")
    jobs = [
        JobSummary("torch", "gfx1201", "3.12", "stopped", facts=facts),
        JobSummary("torch", "gfx1201", "3.13", "failed", error=first),
        JobSummary("torch", "gfx1100", "3.13", "failed", error=second),
        JobSummary("torchvision", "gfx1201", "3.13", "skipped", "it needs torch"),
    ]
    report = Report(error=first, details={"jobs": jobs})
    build.show(report, Namespace(dry_run=False), Terminal())
    printed, errors = capsys.readouterr()
    for note in ("uncommitted changes", "c10 100%", "a.cpp 60 s", "Features off: USE_B", "it needs torch"):
        assert note in printed
    assert errors.splitlines() == ["error: torch gfx1100: Second.", "fix: Fix."]

    stopped, failed, _, skipped = report.to_json()["jobs"]
    assert (stopped["timings"]["compiles"], "reason" in stopped) == (2, False)
    assert (failed["error"]["message"], skipped["reason"]) == ("First.", "it needs torch")
