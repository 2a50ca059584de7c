"""A yank marks a version's files as PEP 592 says, lasts, and keeps the version out of every command."""

import re
from html import unescape

import pytest

from support.nights import label, publish_night, run_index, torch_version
from support.runs import tree_bytes
from support.wheels import make_wheel


def yanked(folder):
    """Return the reason that the index's pages give for each yanked file."""
    pages = "".join(page.read_text(encoding="ascii") for page in folder.glob("simple/*/index.html"))
    return {name: unescape(reason) for reason, name in re.findall(r'data-yanked="([^"]*)">(.+?)</a>', pages)}


def commands(run):
    return " ".join(line for entry in run.json["indexes"][0]["install"] for line in entry["commands"])


def test_a_yank_takes_the_device_wheels_lasts_and_can_be_undone(host, tmp_path, capsys):
    for day in (1, 2):
        publish_night(host, tmp_path, day)
    run_index(capsys, tmp_path)
    before = tree_bytes(tmp_path)
    run = run_index(capsys, tmp_path, "--yank", torch_version(2), "--reason", "It hangs.")
    its_files = sorted(wheel.name for wheel in tmp_path.glob(f"*-{torch_version(2)}-*.whl"))
    assert len(its_files) == 5
    assert yanked(tmp_path) == dict.fromkeys(its_files, "It hangs.")
    assert run.json["indexes"][0]["yanked"] == its_files
    assert f'add --yank "torchvision==0.29+{label(2)}"' in run.stderr

    for later in (
        run_index(capsys, tmp_path, "--replace"),
        run_index(capsys, tmp_path, "--yank", torch_version(2)),
    ):
        assert yanked(tmp_path) == dict.fromkeys(its_files, "It hangs.")
        assert label(2) not in commands(later)
        assert f"torchvision==0.29+{label(1)}" in commands(later)

    assert label(1) not in commands(run_index(capsys, tmp_path, "--unyank", f"torch=={torch_version(2)}"))
    assert tree_bytes(tmp_path) == before


def test_a_yank_covers_a_python_that_arrives_later(tmp_path, capsys):
    first = make_wheel(tmp_path, {})
    assert commands(run_index(capsys, tmp_path, "--yank", "1.0")) == ""
    late = make_wheel(tmp_path, {}, tag="cp313-cp313-win_amd64")
    run_index(capsys, tmp_path)
    assert yanked(tmp_path) == {first.name: "", late.name: ""}


def test_a_version_alone_names_every_project_and_folder_that_has_it(tmp_path, capsys):
    demo, other = (make_wheel(tmp_path / "a", {}, name=name) for name in ("My_Demo", "other"))
    make_wheel(tmp_path / "b", {}, name="other")
    run_index(capsys, tmp_path, "--yank", "my.demo == 1.0.0")
    assert (set(yanked(tmp_path / "a")), yanked(tmp_path / "b")) == ({demo.name}, {})
    run_index(capsys, tmp_path, "--yank", "1.0")
    assert (set(yanked(tmp_path / "a")), set(yanked(tmp_path / "b"))) == (
        {demo.name, other.name},
        {other.name},
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--yank", "1.0"], "such as demo==1.0+a"),
        (["--yank", "1.0+a", "--yank", "other==1.0+a"], "has no version other==1.0+a"),
        (["--unyank", "2"], "has no version 2"),
        (["--yank", "demo"], "neither VERSION nor"),
        (["--yank", ""], "neither VERSION nor"),
        (["--yank", "amd-demo-device-gfx1201==1.0+a"], "Name demo==1.0+a"),
        (["--yank", "1.0+a", "--unyank", "demo==1.0+a"], "both name demo==1.0+a"),
        (["--reason", "Why not?"], "Add --yank"),
        (["--yank", "1.0+a", "--reason", "\x1b[2J"], "control character"),
        (["--yank", "1.0+a", "--reason", "\udcff"], "not text"),
    ],
    ids=ascii,
)
def test_a_mistake_changes_nothing(tmp_path, capsys, flags, words):
    wheel = make_wheel(tmp_path, {}, version="1.0+a")
    assert words in run_index(capsys, tmp_path, *flags, code=2).message
    assert list(tmp_path.iterdir()) == [wheel]


def test_a_reason_stays_text_on_one_line_and_shows_no_secret(tmp_path, capsys):
    wheel = make_wheel(tmp_path, {})
    reason = '"><a href="x.whl">größer & 壊</a>\r\n see https://me:hunter2@host/'
    assert "may hold a secret" in run_index(capsys, tmp_path, "--yank", "1.0", "--reason", reason).stderr
    assert yanked(tmp_path) == {wheel.name: '"><a href="x.whl">größer & 壊</a> see https://****@host/'}
    assert [name for name, content in tree_bytes(tmp_path).items() if b"hunter2" in content] == []


def test_a_yanked_night_pushes_out_no_good_one_and_retires_in_its_turn(host, tmp_path, capsys):
    def days_served(*flags):
        files = run_index(capsys, tmp_path, "--keep", "1", *flags).json["indexes"][0]["files"]
        return [int(re.search(r"\+202607(\d\d)", name)[1]) for name in files if name.startswith("torch")]

    for day in (1, 2):
        publish_night(host, tmp_path, day)
    assert days_served("--yank", torch_version(2)) == [1, 2, 1, 2]
    publish_night(host, tmp_path, 3)
    assert days_served() == [3, 3]


@pytest.mark.parametrize(
    ("pin", "rebuilt"), [("addon==1+a", False), ("base==2+a.post2", False), ("addon==1+a.post2", True)]
)
def test_a_hotfix_gets_no_companion_that_would_defeat_a_yank(tmp_path, capsys, pin, rebuilt):
    for version in ("2+a", "2+a.post2"):
        make_wheel(tmp_path, {}, name="base", version=version)
    make_wheel(tmp_path, {}, name="addon", version="1+a", requires=["base==2+a"])
    if rebuilt:
        make_wheel(tmp_path, {"new.py": ""}, name="addon", version="1+a.post2", requires=["base==2+a.post2"])
    files = run_index(capsys, tmp_path, "--yank", pin).json["indexes"][0]["files"]
    assert files == sorted(wheel.name for wheel in tmp_path.glob("*.whl"))
