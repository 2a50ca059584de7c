import random

from rockwheel.build.facts import BuildFacts
from rockwheel.build.work_folder.state import FILE, Checked, PackedWheel, State, WheelRecord
from rockwheel.core.findings import Finding
from rockwheel.core.report import WheelReport


def filled():
    state = State()
    state.source.inputs["日本語.py"] = ("1 2 3", "ab")
    state.source.placed["not \udce9 Unicode"] = "1 2 3"
    finding = Finding("code", "warning", "file", "subject", "message", "fix")
    checked = Checked("inputs", [WheelReport("a.whl", findings=(finding,))])
    state.jobs["gfx1201"] = WheelRecord(
        "", {}, {"a.whl": PackedWheel("1", "2")}, "", 3, BuildFacts(), {}, [finding], checked
    )
    return state


def test_the_record_reads_back_as_it_was(tmp_path):
    filled().save(tmp_path)
    assert State.load(tmp_path) == filled()


def test_any_damage_gives_no_record(tmp_path):
    filled().save(tmp_path)
    good, dice = (tmp_path / FILE).read_bytes(), random.Random(1)
    flips = (good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in dice.sample(range(len(good)), 50))
    for damaged in (b"", b"[]", b"null", good[:-9], b"\0" * 99, b'{"format": 1}', *flips):
        (tmp_path / FILE).write_bytes(damaged)
        assert State.load(tmp_path) is None


def test_another_version_gives_no_record(tmp_path):
    State(version=2).save(tmp_path)
    assert State.load(tmp_path) is None
