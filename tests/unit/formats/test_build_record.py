import pytest

from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.build_record import RecordedPatch, Source, read_build_record
from rockwheel.formats.wheels.record_changes import record_changes
from support.build_records import build_record, wheel_with
from support.runs import rockwheel
from support.wheels import make_wheel

# This is the whole of format 1 as it was first written, and must always open.
FORMAT_1 = """{"format": 1, "project": "torch", "version": "1.0",
"source": {"repository": "https://github.com/example/pytorch", "commit": "%s", "crlf": false,
 "uncommitted_files": [], "tree_digest": null, "sdist": null, "sdist_sha256": null},
"sdk": "7.14.0", "settings": {"targets": ["gfx1201"], "python": "3.12", "source_date_epoch": 0, "version_suffix": null,
 "version_label": "ordered", "commit_in_version": false, "build_number": 1, "flash_attention": false,
 "aotriton": null, "aotriton_sha256": null, "debug": false},
"rockwheel": "0.2.0", "extension": false, "recipe_digest": "",
"patches": [{"name": "fix", "status": "applied", "digest": "%s", "commit": null, "pull_request": null, "repository": null}],
"dependencies": [], "variables": {}, "tools": {"compiler": "clang version 22.1.0"},
"build_requirements": {"cmake": "4.4.0"},
"staged_dlls": [{"path": "torch/lib/uv.dll", "version": "1.50.0", "origin": "libuv", "licence": "MIT", "sha256": "%s"}],
"allowed": []}"""


def test_the_first_format_opens_and_a_record_survives_its_wheel(tmp_path):
    stored = (FORMAT_1 % ("a" * 40, "1" * 64, "2" * 64)).encode()
    assert read_build_record(wheel_with(tmp_path, stored)) == build_record()
    assert read_build_record(wheel_with(tmp_path, build_record())) == build_record()
    assert read_build_record(make_wheel(tmp_path, {})) is None


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\xff{", "is not JSON"),
        (b"[" * 100_000, "is not JSON"),
        (b" " * (2 << 20), "the limit is"),
        ([], "no known format"),
        ({"format": 2}, "newer rockwheel"),
        (build_record(project="../torch"), "damaged at 'project'"),
        (build_record(source=Source(commit="--help")), "damaged at 'source.commit'"),
        (build_record(source=Source(commit="a" * 40 + "\n")), "damaged at 'source.commit'"),
        (
            build_record(build_requirements={"cmake": "1 @ file:///x"}),
            "damaged at 'build_requirements.cmake'",
        ),
    ],
    ids=range(9),
)
def test_a_damaged_or_newer_record_is_refused_in_words(tmp_path, content, words):
    with pytest.raises(UsageError, match=words):
        read_build_record(wheel_with(tmp_path, content))


def test_what_a_failed_job_did_not_learn_is_no_change():
    early = build_record(tools=None, build_requirements=None, staged_dlls=None, sdk="7.15.0")
    assert list(map(str, record_changes(build_record(), early))) == ["SDK: 7.14.0 -> 7.15.0"]


def test_diff_opens_with_the_commits_patches_sdk_and_tools(tmp_path):
    old = wheel_with(tmp_path / "old", build_record())
    changed = build_record(
        source=Source("https://github.com/example/pytorch", "b" * 40),
        patches=(RecordedPatch("fix", "present", "1" * 64), RecordedPatch("new\n::error::", "applied")),
        sdk="7.15.0",
        tools={"compiler": "clang version 23.1.0"},
        build_requirements={"cmake": "4.4.1"},
    )
    new = wheel_with(tmp_path / "new", changed)
    lines = [
        "  commit: aaaaaaaaaaaa -> bbbbbbbbbbbb",
        "  patch fix: applied (111111111111) -> present (111111111111)",
        "  patch new\\n::error::: none -> applied",
        "  SDK: 7.14.0 -> 7.15.0",
        "  tool compiler: clang version 22.1.0 -> clang version 23.1.0",
        "  requirement cmake: 4.4.0 -> 4.4.1",
    ]
    assert rockwheel("diff", old, new, as_json=False).stdout.splitlines()[:7] == ["Build record", *lines]
    printed = rockwheel("diff", old.parent, new.parent, as_json=False).stdout
    assert printed.splitlines()[:7] == ["Build record of torch", *lines]


def test_diff_goes_on_without_a_readable_record(tmp_path):
    old, new = make_wheel(tmp_path / "old", {}, name="torch"), wheel_with(tmp_path / "new", {"format": 2})
    record = rockwheel("diff", old, new).json["diff"]["record"]
    assert record["changes"] == []
    assert record["unknown"][0] == "The old wheel has no build record."
    assert "newer rockwheel" in record["unknown"][1]
