"""The output folder gets the verified bytes of a whole set, or nothing."""

import os
from itertools import count

import pytest

from rockwheel.core.errors import HostError
from rockwheel.release import output
from rockwheel.release.index import write_index
from rockwheel.release.output import Verified, lock_output, publish_wheels
from rockwheel.system.files import sha256
from support.wheels import make_wheel


def built(folder, text, targets=("gfx1100", "gfx1201")):
    names = ["torch", *(f"amd_torch_device_{target}" for target in targets)]
    wheels = [make_wheel(folder, {f"{name}.txt": text}, name=name) for name in names]
    return [Verified(wheel, sha256(wheel), {"build": text}) for wheel in wheels]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def damage(file):
    before = file.stat()
    with file.open("r+b") as opened:
        opened.seek(40)
        opened.write(b"12345678")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_damage_that_keeps_size_and_time_is_repaired(host, tmp_path):
    wheels = built(tmp_path / "work", "one")
    published, untouched, _ = publish_wheels(host, wheels, tmp_path / "out")
    good, written = contents(tmp_path / "out"), untouched.stat().st_mtime_ns
    damage(published)
    assert sha256(wheels[0].wheel) == wheels[0].sha256
    publish_wheels(host, wheels, tmp_path / "out")
    assert contents(tmp_path / "out") == good
    assert untouched.stat().st_mtime_ns == written


def test_a_secret_that_a_test_printed_stays_out_of_the_report(host, tmp_path, monkeypatch):
    monkeypatch.setattr("rockwheel.core.secrets._known", ["hunter2"])
    wheel = make_wheel(tmp_path, {})
    report = {"wheels": [{"skipped": [{"check": "smoke-test", "reason": "no login for hunter2"}]}]}
    (published,) = publish_wheels(host, [Verified(wheel, sha256(wheel), report)], tmp_path / "out")
    assert "no login for ****" in published.with_suffix(".report.json").read_text()


def test_other_bytes_under_an_indexed_name_get_a_warning(host, tmp_path, monkeypatch):
    monkeypatch.setattr(host.progress, "warn", (warnings := []).append)
    for text in ("one", "one", "two"):
        publish_wheels(host, built(tmp_path / text, text, targets=()), tmp_path / "out")
        write_index(host, tmp_path / "out")
    assert sum("will refuse this one" in each for each in warnings) == 1


def test_a_hard_link_from_an_earlier_release_becomes_a_copy(host, tmp_path):
    (verified,) = built(tmp_path / "work", "one", targets=())
    os.link(verified.wheel, tmp_path / verified.wheel.name)
    (published,) = publish_wheels(host, [verified], tmp_path)
    assert not published.samefile(verified.wheel)


def test_one_wheel_that_changed_after_its_checks_holds_back_the_set(host, tmp_path):
    wheels = built(tmp_path / "work", "one")
    damage(wheels[0].wheel)
    with pytest.raises(HostError, match="changed after it was verified"):
        publish_wheels(host, wheels, tmp_path / "out")
    assert contents(tmp_path / "out") == {}


def test_a_new_build_takes_the_old_ones_device_wheels_away(host, tmp_path):
    publish_wheels(host, built(tmp_path / "old", "one"), tmp_path / "out")
    other = make_wheel(tmp_path / "out", {}, name="amd_torch_device_gfx1100", version="0.9")
    published = publish_wheels(host, built(tmp_path / "new", "two", ["gfx1201"]), tmp_path / "out")
    assert set((tmp_path / "out").glob("*.whl")) == {*published, other}


@pytest.mark.parametrize("killed", [False, True])
def test_a_stop_at_any_move_leaves_the_old_set(host, tmp_path, monkeypatch, killed):
    out, move = tmp_path / "out", output.rename_over
    publish_wheels(host, built(tmp_path / "old", "one"), out)
    before, wheels = contents(out), built(tmp_path / "new", "two", ["gfx1201", "gfx942"])
    for stop in count():
        moves = count()

        def failing(source, target, moves=moves, stop=stop):
            number = next(moves)
            if number == stop or (killed and number > stop):
                raise KeyboardInterrupt
            move(source, target)

        monkeypatch.setattr(output, "rename_over", failing)
        try:
            publish_wheels(host, wheels, out)
            break
        except KeyboardInterrupt:
            monkeypatch.undo()
        if killed:
            assert contents(out) == before or not (out / wheels[0].wheel.name).exists()
            with lock_output(host, out):
                pass
        assert contents(out) == before
    assert stop == 12
    assert [sha256(out / each.wheel.name) for each in wheels] == [each.sha256 for each in wheels]
