"""The output folder gets the verified bytes of a whole set, or nothing."""

import json
import os
import shutil
from dataclasses import replace
from itertools import count

import pytest

from rockwheel.core.errors import HostError, RefusedError
from rockwheel.core.report import Report, WheelReport
from rockwheel.core.secrets import forget_secrets, remember_secrets
from rockwheel.release import output
from rockwheel.release.index import write_index
from rockwheel.release.output import Verified, lock_output, publish_wheels
from rockwheel.system.files import sha256
from support.wheels import make_wheel, write_tree


def built(folder, text, targets=("gfx1100", "gfx1201")):
    names = ["torch", *(f"amd_torch_device_{target}" for target in targets)]
    wheels = [make_wheel(folder, {f"{name}.txt": text}, name=name) for name in names]
    return [
        Verified(wheel, sha256(wheel), Report(wheels=(WheelReport(wheel.name),)).to_json())
        for wheel in wheels
    ]


def contents(folder):
    return {
        path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name[0] != "."
    }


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


def test_a_secret_that_a_test_printed_stays_out_of_the_report(host, tmp_path, request):
    request.addfinalizer(forget_secrets)
    remember_secrets({"X": "hunter2"})
    wheel = make_wheel(tmp_path, {})
    report = {"wheels": [{"skipped": [{"check": "smoke-test", "reason": "no login for hunter2"}]}]}
    (published,) = publish_wheels(host, [Verified(wheel, sha256(wheel), report)], tmp_path / "out")
    assert "no login for ****" in published.with_suffix(".report.json").read_text()


def test_other_bytes_under_an_indexed_name_get_a_warning(host, tmp_path, monkeypatch):
    monkeypatch.setattr(host.progress, "warn", (warnings := []).append)
    for text in ("one", "one", "two"):
        publish_wheels(host, built(tmp_path / text, text, targets=()), tmp_path / "out")
        write_index(host, tmp_path / "out")
    assert sum("will refuse this one" in warning for warning in warnings) == 1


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


def test_a_wheel_that_was_cut_short_is_replaced_by_the_next_build(host, tmp_path):
    published, *_ = publish_wheels(host, built(tmp_path / "old", "one"), tmp_path / "out")
    published.write_bytes(b"PK")
    wheels = built(tmp_path / "new", "two")
    publish_wheels(host, wheels, tmp_path / "out")
    assert sha256(published) == wheels[0].sha256


def put_a_bare_wheel(host, out):
    make_wheel(out, {}, name="torch")


def put_a_wheel_over_our_own(host, out):
    publish_wheels(host, built(out.parent / "old", "one"), out)
    put_a_bare_wheel(host, out)


def put_a_download(host, out):
    publish_wheels(host, built(out.parent / "old", "one"), out.parent / "elsewhere")
    shutil.copytree(out.parent / "elsewhere", out)


def put_a_split(host, out):
    wheels = [
        replace(verified, report={**verified.report, "split_from": {}})
        for verified in built(out.parent / "old", "one")
    ]
    publish_wheels(host, wheels, out, "split")


def put_an_indexed_set_with_another_card(host, out):
    wheels = publish_wheels(host, built(out.parent / "old", "one", ["gfx942"]), out)
    write_tree(out / "simple/amd-torch-device-gfx942", {wheels[1].name: ""})


@pytest.mark.parametrize(
    "put",
    [
        put_a_bare_wheel,
        put_a_wheel_over_our_own,
        put_a_download,
        put_a_split,
        put_an_indexed_set_with_another_card,
    ],
)
def test_a_build_destroys_no_wheel_but_its_own_unless_told_to(host, tmp_path, put):
    put(host, out := tmp_path / "out")
    before, wheels = contents(out), built(tmp_path / "new", "two")
    with pytest.raises(RefusedError) as refusal:
        publish_wheels(host, wheels, out)
    assert {finding.code for finding in refusal.value.findings} == {"already-published"}
    assert contents(out) == before
    publish_wheels(host, wheels, out, replace=True)
    assert {sha256(wheel) for wheel in out.glob("*.whl")} == {wheel.sha256 for wheel in wheels}


def test_a_fat_wheel_does_not_take_the_place_of_a_sets_host_wheel(host, tmp_path):
    publish_wheels(host, built(tmp_path / "old", "one"), tmp_path / "out")
    with pytest.raises(RefusedError, match="part of a published split set"):
        publish_wheels(host, built(tmp_path / "new", "two", targets=()), tmp_path / "out")


@pytest.mark.parametrize("report_is_old", [False, True])
def test_a_rebuild_replaces_its_own_symbols_and_leaves_the_users_files(host, tmp_path, report_is_old):
    def publish(text, *names):
        (wheel,) = built(tmp_path / text, text, targets=())
        write_tree(tmp_path / text, dict.fromkeys(names, text))
        return publish_wheels(
            host, [replace(wheel, symbol_files=[tmp_path / text / name for name in names])], tmp_path / "out"
        )[0]

    published = publish("first", "a.pdb", "b.pdb")
    if report_is_old:
        report = json.loads(published.with_suffix(".report.json").read_bytes())
        del report["symbol_files"], report["output_folder_id"]
        report["wheels"][0]["binaries"] = [{"path": "torch/b.cp312-win_amd64.pyd", "sha256": ""}]
        published.with_suffix(".report.json").write_text(json.dumps(report))
    users_files = {"notes.txt": b"mine", "driver.pdb": b"mine"}
    symbols = write_tree(published.with_suffix(".symbols"), users_files)
    publish("second", "a.pdb")
    assert contents(symbols) == users_files | {"a.pdb": b"second"}
    publish("third")
    assert contents(symbols) == users_files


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
    assert [sha256(out / verified.wheel.name) for verified in wheels] == [
        verified.sha256 for verified in wheels
    ]
