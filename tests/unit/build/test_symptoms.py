"""A commit fails in the same way as another if only the incidentals of its error differ."""

import sys
from dataclasses import replace

import pytest

from rockwheel.build.backend.build_log import summary_of
from rockwheel.build.bisecting.journal import Failure, Journal, Trial
from rockwheel.build.bisecting.symptoms import Symptom, judge
from rockwheel.build.bisecting.user_command import UserCommand, run_in_shell
from rockwheel.system.host import Host

SOUGHT = replace(Symptom.of_text("torch", "compile", "no member 'x' in (lambda at a.cpp:3:1)"), file="new.h")


def symptom(text, file="new.h", step="compile", project="torch"):
    return replace(Symptom.of_text(project, step, text), file=file)


@pytest.mark.parametrize(
    ("found", "verdict"),
    [
        ([], "good"),
        ([symptom("other"), symptom("no member 'x' in (lambda at a.cpp:9:5); did you mean 'y'?")], "bad"),
        ([symptom("no member 'z' in (lambda at a.cpp:3:1)")], "skip"),
        ([symptom(SOUGHT.summary, file="other.h")], "skip"),
        ([symptom("early", step="configure")], "skip"),
        ([symptom("late", step="verify")], "good"),
        ([symptom("late", step="verify", project="triton")], "skip"),
    ],
)
def test_a_verdict_needs_the_same_error_or_a_build_that_got_past_it(found, verdict):
    assert judge(SOUGHT, found, {}) == verdict


def test_an_error_is_followed_through_a_rename():
    assert judge(SOUGHT, [symptom(SOUGHT.summary, file="old.h")], {"new.h": "old.h"}) == "bad"


def test_a_cmake_error_is_the_same_on_another_line():
    def cmake_error(line, text):
        lines = [f"CMake Error at a.cmake:{line} (message):", f"  {text}", "Call Stack:", f"  b.cmake:{line}"]
        return Symptom.of_text("torch", "configure", summary_of(lines))

    assert judge(cmake_error(3, "No HIP"), [cmake_error(8, "No HIP")], {}) == "bad"
    assert judge(cmake_error(3, "No HIP"), [cmake_error(3, "No BLAS")], {}) == "skip"


def test_a_journal_serves_only_its_own_search(tmp_path):
    file = tmp_path / "journal.json"
    journal = Journal(
        "inputs", Failure(SOUGHT, "gfx1201", "3.12"), {"tree": Trial("commit", "good", None, 1.5)}
    )
    journal.save(file)
    assert Journal.load(file, "inputs") == journal
    assert Journal.load(file, "others") == Journal("others")
    file.write_bytes(file.read_bytes().replace(b'"good"', b'"fine"'))
    assert Journal.load(file, "inputs") == Journal("inputs")


def test_a_command_is_another_once_its_script_is_edited(tmp_path):
    script, output = tmp_path / "my check.py", tmp_path / "output.txt"
    command = UserCommand(f'python "{script}" > "{output}"', (), tmp_path / "run.log")
    before = command.identity()
    output.write_text("The command writes this itself.")
    assert command.identity() == before
    script.write_text("import torch")
    assert command.identity() != before


def test_the_shell_gets_the_users_line_as_it_is():
    line = f'"{sys.executable}" -c "import os; print(os.environ[\'GIVEN\'], 1 < 2)" && exit 3'
    result = run_in_shell(Host.here(), line, {"GIVEN": "a b"})
    assert (result.text, result.code) == ("a b True", 3)
