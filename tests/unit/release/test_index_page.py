"""What the page beside an index says, and where it is written. A browser tests how it behaves."""

import json
import re
import shutil
from html import unescape

import pytest

from rockwheel import data
from rockwheel.formats.wheels.build_record import BUILD_RECORD_NAME, Source
from rockwheel.release.derive import split
from rockwheel.release.index.page.labels import card_names
from rockwheel.release.reports import report_path
from rockwheel.release.test_records import Counts, records_folder
from support.binaries import hip_dll
from support.nights import REPOSITORY, commit_of, label, publish_night, record_test, run_index, torch_version
from support.wheels import make_wheel


def source(folder):
    return (folder / "index.html").read_text(encoding="utf-8")


def text(html):
    return " ".join(unescape(re.sub("<[^>]*>", "", html)).split())


def offers(folder):
    """Return the text of each offer, by its target and Python."""
    found = re.findall(
        r'data-target="(.+?)" data-python="(.+?)".*?>(.*?)</section>', source(folder), re.DOTALL
    )
    return {(target, python): text(html) for target, python, html in found}


def nights(folder):
    """Return the text of each night, with the newest first."""
    return [
        text(f"<{html}")
        for html in source(folder).partition("</main>")[0].split('<details class="night"')[1:]
    ]


def test_each_night_shows_its_commit_tests_and_changes(host, tmp_path, capsys):
    publish_night(host, tmp_path, 1, tools={"clang-cl": "22.0"})
    wheel = publish_night(host, tmp_path, 2, tools={"clang-cl": "22.1"})
    record_test(wheel, "gfx1201", "AMD Radeon RX 9070 XT", "failed", Counts(passed=120, crashed=1))
    run = run_index(capsys, tmp_path)
    assert run.json["page"] == run.json["indexes"][0]["page"] == str(tmp_path.resolve() / "index.html")
    second, first = nights(tmp_path)
    assert first.startswith(f"2026-07-01 torch {torch_version(1)} {commit_of(1)[:10]}")
    assert f"torchvision 0.29+{label(2)}" in second
    assert (
        "Failed on AMD Radeon RX 9070 XT (gfx1201) Python 3.12 · Test suite: 120 passed, 1 crashed" in second
    )
    assert "Not tested on these cards: Radeon RX 7900" in second
    changes = f"commit {commit_of(1)[:10]} → {commit_of(2)[:10]} tool clang-cl 22.0 → 22.1 torchvision"
    assert f"Since {torch_version(1)} {changes}" in second
    assert f'href="{REPOSITORY}/compare/{commit_of(1)}...{commit_of(2)}"' in source(tmp_path)
    assert "Failed on AMD Radeon RX 9070 XT" in offers(tmp_path)["gfx1201", "3.12"]
    assert "Not tested" in offers(tmp_path)["gfx1100", "3.12"]
    assert tmp_path.name not in source(tmp_path)


@pytest.mark.parametrize("fetched", ["simple", "simple/published.json"])
def test_a_machine_with_only_tonights_wheels_shows_the_last_night_too(host, tmp_path, capsys, fetched):
    old, new = tmp_path / "old", tmp_path / "new"
    record_test(publish_night(host, old, 1, tools={"cmake": "4.1"}), "gfx1100", "Radeon RX 7900 XTX")
    run_index(capsys, old)
    is_whole = fetched == "simple"
    (new / fetched).parent.mkdir(parents=True)
    shutil.move(old / fetched, new / fetched)
    publish_night(host, new, 2, tools={"cmake": "4.2"})
    warnings = run_index(capsys, new).stderr
    second, first = nights(new)
    assert "tool cmake 4.1 → 4.2" in second
    assert commit_of(1)[:10] in first
    assert "Passed on Radeon RX 7900 XTX" in first
    assert ("No longer here" in first) == ("are missing from" in warnings) == (not is_whole)
    run_index(capsys, new, "--yank", torch_version(2))
    assert [torch_version(1) in offer for offer in offers(new).values()] == ([True, True] if is_whole else [])


def test_test_records_may_arrive_late_count_for_their_bytes_and_retire_with_them(host, tmp_path, capsys):
    wheel = make_wheel(tmp_path, {})
    run_index(capsys, tmp_path)
    record_test(wheel, "gfx1201", "The card")
    (records_folder(wheel) / "cut.json").write_text("{")
    wheel.unlink()
    assert "cut.json is damaged" in run_index(capsys, tmp_path).stderr
    assert "Passed on The card" in nights(tmp_path)[0]
    make_wheel(tmp_path, {"other.py": ""})
    run_index(capsys, tmp_path, "--replace")
    assert "Passed" not in nights(tmp_path)[0]
    assert list(tmp_path.glob("simple/demo/*.tests"))
    make_wheel(tmp_path, {}, version="2.0")
    run_index(capsys, tmp_path, "--keep", "1")
    assert not list(tmp_path.glob("simple/demo/*.tests"))


def test_wheels_without_a_record_show_what_their_reports_and_names_tell(host, tmp_path, capsys):
    out = tmp_path / "out"
    make_wheel(out, {}, version="1+git1a2b3c4d.rocm7.13.0")
    assert split(host, [make_wheel(tmp_path, {}, version="2+rocm7.14.0")], out, ()).ok
    report = report_path(next(out.glob("demo-2*.whl")))
    report.write_text(json.dumps(json.loads(report.read_text()) | {"build": {"source_commit": "f" * 40}}))
    make_wheel(out, {f"demo-3.dist-info/{BUILD_RECORD_NAME}": '{"format": 99}'}, version="3")
    assert "newer rockwheel" in run_index(capsys, out).stderr
    third, second, _ = nights(out)
    assert "commit 1a2b3c4d → ffffffffff SDK 7.13.0 → 7.14.0 One of the two has no build record" in second
    assert "Commit Not recorded" in third
    assert "Tests Not recorded" in third
    assert '"demo==3"' in offers(out)["any", "3.12"]


def test_a_card_that_the_last_night_lacks_gets_the_night_before(host, tmp_path, capsys):
    publish_night(host, tmp_path, 1)
    publish_night(host, tmp_path, 2, targets=("gfx1201",))
    make_wheel(tmp_path, {}, name="triton", tag="cp313-cp313-win_amd64")
    run_index(capsys, tmp_path)
    days = {key: set(re.findall(r"\+202607(\d\d)", offer)) for key, offer in offers(tmp_path).items()}
    assert days == {("gfx1100", "3.12"): {"01"}, ("gfx1201", "3.12"): {"02"}}


def test_a_fat_wheel_is_offered_for_its_cards_with_the_extra_that_brings_their_kernels(tmp_path, capsys):
    make_wheel(tmp_path, {"demo/a.dll": hip_dll("gfx12-generic")}, extras=["device-gfx1201"])
    run_index(capsys, tmp_path)
    assert set(offers(tmp_path)) == {("gfx1200", "3.12"), ("gfx1201", "3.12")}
    assert offers(tmp_path)["gfx1201", "3.12"].endswith('%ROCM_INDEX% "demo[device-gfx1201]==1.0"')


def test_the_page_above_the_targets_folders_covers_them_and_follows_a_yank_in_one(tmp_path, capsys):
    for target in ("gfx1100", "gfx1201"):
        make_wheel(tmp_path / target, {"demo/a.dll": hip_dll(target)})
    run_index(capsys, tmp_path)
    assert set(offers(tmp_path)) == {("gfx1100", "3.12"), ("gfx1201", "3.12")}
    assert 'data-index="gfx1201/simple/"' in source(tmp_path)
    assert set(offers(tmp_path / "gfx1201")) == {("gfx1201", "3.12")}
    run_index(capsys, tmp_path / "gfx1201", "--yank", "1.0")
    assert set(offers(tmp_path)) == {("gfx1100", "3.12")}
    assert "nothing to install" in source(tmp_path / "gfx1201")


def test_the_users_own_files_stay(tmp_path, capsys):
    make_wheel(tmp_path, {})
    usual, spare = tmp_path / "index.html", tmp_path / "install.html"
    usual.write_bytes(b"mine")
    assert "the page is install.html" in run_index(capsys, tmp_path).stderr
    page = spare.read_bytes()
    spare.write_bytes(page.replace(b"\n", b"\r\n"))
    assert run_index(capsys, tmp_path).json["page"].endswith(spare.name)
    assert spare.read_bytes() == page
    spare.write_bytes(edited := page.replace(b"<h1>", b"<h1>Our "))
    run = run_index(capsys, tmp_path)
    assert (run.json["page"], "left alone" in run.stderr) == (None, True)
    assert (usual.read_bytes(), spare.read_bytes()) == (b"mine", edited)


@pytest.mark.parametrize(
    ("address", "is_shown"),
    [
        ("https://example.amd.com/rocm/whl-next/", True),
        ("https://me:hunter2@example.amd.com/rocm/", False),
        ("https://example.amd.com/rocm/?key=hunter2", False),
        ("https://hunter2.invalid/example.amd.com/", False),
    ],
)
def test_only_a_public_rocm_index_is_published_and_remembered(tmp_path, capsys, address, is_shown):
    make_wheel(tmp_path, {})
    run_index(capsys, tmp_path, "--index-url", address)
    run_index(capsys, tmp_path)
    expected = f'"{address}"' if is_shown else "%ROCM_INDEX%"
    assert f"--pre --index-url {expected}" in offers(tmp_path)["any", "3.12"]
    assert "hunter2" not in source(tmp_path) + (tmp_path / "simple/published.json").read_text()


def test_a_repository_that_is_not_githubs_is_never_a_link(host, tmp_path, capsys):
    publish_night(
        host, tmp_path, 1, source=Source("javascript:alert(1)//", commit_of(1), uncommitted_files=("a.py",))
    )
    run_index(capsys, tmp_path)
    assert "of javascript:alert(1)// With uncommitted changes" in nights(tmp_path)[0]
    assert 'href="javascript' not in source(tmp_path)


def test_the_cards_names_agree_with_the_table_of_targets():
    table = data.target_table()
    assert set(data.load("cards")) == set(table.targets)
    for model, target in table.models.items():
        assert model in " ".join(card_names(target)).lower().split()
    for target in table.targets:
        for name in card_names(target):
            if re.search(r"\d", name):
                assert table.parse(name.partition("(")[0]).targets == (target,)
