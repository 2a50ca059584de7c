import codecs
import os
from types import SimpleNamespace

import pytest

from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.report import PatchResult
from rockwheel.source.patches.engine import patch_tree, revert_tree
from support.trees import (
    BLAS,
    CTC,
    GROUPED,
    INT4,
    NAMES,
    PATCHES,
    POST_BUILD,
    UNFIXED,
    contents,
    edit,
    kernel,
    stamped,
    statuses,
    write,
)

UPSTREAM_BLAS = kernel("_int_mm_cuda", "#include <ATen/ops/_int_mm_native.h>")


def test_a_second_run_finds_every_patch_present_and_writes_nothing(tree):
    first = patch_tree(tree, PATCHES)
    assert statuses(first) == dict.fromkeys(NAMES, "applied")
    assert {file for result in first.results for file in result.files} == set(UNFIXED) - {"pyproject.toml"}
    assert (tree / ".rockwheel/.gitignore").read_text() == "*\n"
    before = stamped(tree)
    second = patch_tree(tree, PATCHES)
    assert statuses(second) == dict.fromkeys(NAMES, "present")
    assert stamped(tree) == before


def test_check_writes_nothing(tree):
    before = stamped(tree)
    assert set(statuses(patch_tree(tree, PATCHES, check=True)).values()) == {"applied"}
    assert stamped(tree) == before
    assert not (tree / ".rockwheel").exists()
    patch_tree(tree, PATCHES)
    before = stamped(tree)
    assert set(statuses(revert_tree(tree, check=True)).values()) == {"reverted"}
    assert stamped(tree) == before


def test_a_conflict_names_file_and_hunk_and_holds_back_every_patch(tree):
    write(tree, {GROUPED: "Tensor _grouped_mm_cuda(int a) { return a; }\n"})
    before = stamped(tree)
    outcome = patch_tree(tree, PATCHES)
    assert statuses(outcome) == dict.fromkeys(NAMES, "applied") | {"blas-native-headers": "conflict"}
    assert f"{GROUPED}, hunk '_grouped_mm_native.h'" in outcome.error.message
    assert stamped(tree) == before
    assert patch_tree(tree, PATCHES, skip=["blas-native-headers"]).error is None


def test_a_utf16_source_is_a_conflict_not_an_absence_of_the_fault(tree):
    write(tree, {CTC: UNFIXED[CTC].encode("utf-16")})
    assert f"{CTC}: it is UTF-16" in patch_tree(tree, PATCHES).error.message


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r\n", 2),
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: b"\x93\xfa\x96\x7b\x0c\x85\n" + text,
        bytes.rstrip,
    ],
    ids=["crlf", "mixed", "bom", "cp932", "no-last-newline"],
)
def test_revert_gives_back_the_exact_bytes(tree, convert):
    before = contents(write(tree, {file: convert(text.encode()) for file, text in UNFIXED.items()}))
    assert set(statuses(patch_tree(tree, PATCHES)).values()) == {"applied"}
    assert set(statuses(revert_tree(tree)).values()) == {"reverted"}
    assert contents(tree) == before


def test_new_lines_take_the_files_line_ends(tmp_path, tree):
    crlf = write(tmp_path / "crlf", {file: text.replace("\n", "\r\n") for file, text in UNFIXED.items()})
    patch_tree(crlf, PATCHES)
    patch_tree(tree, PATCHES)
    for file in UNFIXED:
        assert (crlf / file).read_bytes() == (tree / file).read_bytes().replace(b"\n", b"\r\n")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits, and links need a privilege")
def test_modes_and_links_survive(tree):
    (tree / BLAS).chmod(0o555)
    (tree / CTC).rename(tree / "real.cpp")
    (tree / CTC).symlink_to(tree / "real.cpp")
    patch_tree(tree, PATCHES)
    assert (tree / BLAS).stat().st_mode & 0o777 == 0o555
    assert (tree / CTC).is_symlink()
    assert b"_native.h" in (tree / "real.cpp").read_bytes()


def test_revert_keeps_edits_made_before_and_after_patching(tree):
    edit(tree / BLAS, b"return a", b"return b")
    patch_tree(tree, PATCHES)
    edit(tree / BLAS, b"zeros.h", b"ones.h")
    edit(tree / INT4, b"\n", b"\r\n")
    assert revert_tree(tree).error is None
    assert contents(tree)[BLAS].decode() == UNFIXED[BLAS].replace("return a", "return b").replace(
        "zeros", "ones"
    )
    assert contents(tree)[INT4].decode() == UNFIXED[INT4].replace("\n", "\r\n")


def test_an_edit_to_a_patched_line_stops_the_revert(tree):
    patch_tree(tree, PATCHES)
    edit(tree / POST_BUILD, b"DESTINATION lib", b"DESTINATION bin")
    before = stamped(tree)
    outcome = revert_tree(tree)
    assert statuses(outcome) == dict.fromkeys(NAMES, "reverted") | {"install-libomp": "conflict"}
    assert f"{POST_BUILD}, hunk 'libomp140.x86_64.dll'" in outcome.error.message
    assert stamped(tree) == before


@pytest.mark.parametrize("name", NAMES)
def test_skipping_an_applied_patch_is_like_never_having_applied_it(tmp_path, tree, name):
    never = write(tmp_path / "never", UNFIXED)
    patch_tree(never, PATCHES, skip=[name])
    patch_tree(tree, PATCHES)
    outcome = patch_tree(tree, PATCHES, skip=[name])
    assert statuses(outcome) == dict.fromkeys(NAMES, "present") | {name: "skipped"}
    assert contents(tree) == contents(never)
    before = stamped(tree)
    patch_tree(tree, PATCHES, skip=[name])
    assert stamped(tree) == before
    assert statuses(patch_tree(tree, PATCHES))[name] == "applied"
    revert_tree(tree)
    assert contents(tree) == contents(write(tmp_path / "fresh", UNFIXED))


def test_upstreams_fix_outlives_skip_and_revert_though_the_record_remembers_ours(tmp_path):
    tree = write(tmp_path, {BLAS: UNFIXED[BLAS]})
    patch_tree(tree, PATCHES)
    write(tree, {BLAS: UPSTREAM_BLAS})
    assert statuses(revert_tree(tree, check=True)) == {"blas-native-headers": "not-needed"}
    result = patch_tree(tree, PATCHES, skip=["blas-native-headers"]).results[0]
    assert (result.status, "upstream" in result.reason) == ("skipped", True)
    assert contents(tree) == {BLAS: UPSTREAM_BLAS.encode()}


def test_files_that_were_checked_out_again_are_patched_again(tree):
    patch_tree(tree, PATCHES)
    patched = contents(tree)
    write(tree, UNFIXED)
    assert set(statuses(patch_tree(tree, PATCHES)).values()) == {"applied"}
    assert contents(tree) == patched
    pulled = {INT4: UNFIXED[INT4].replace("turn", "spin")}
    write(tree, pulled)
    (tree / CTC).unlink()
    assert [each.files for each in patch_tree(tree, PATCHES).results if each.status == "applied"] == [(INT4,)]
    assert revert_tree(tree).error is None
    assert contents(tree) == {file: text.encode() for file, text in (UNFIXED | pulled).items() if file != CTC}


def test_an_unknown_name_to_skip_is_refused(tree):
    with pytest.raises(UsageError) as caught:
        patch_tree(tree, PATCHES, skip=["install-libopm"])
    assert "Did you mean install-libomp?" in caught.value.fix


def test_a_missing_tree_is_refused(tmp_path):
    with pytest.raises(UsageError, match="is not a folder"):
        revert_tree(tmp_path / "nowhere")


@pytest.mark.parametrize(
    "record",
    [
        "{",
        '{"format": 2}',
        '{"splices": [{"patch": "p", "hunk": "h", "file": "../x", "old": [], "new": ["a"]}]}',
    ],
)
def test_an_unreadable_record_is_explained(tree, record):
    before = contents(write(tree, {".rockwheel/patches.json": record}))
    with pytest.raises(UsageError, match=r"patches\.json is damaged, or comes from a newer"):
        patch_tree(tree, PATCHES)
    assert contents(tree) == before


def test_what_an_earlier_run_applied_stays_and_is_reported(tree):
    patch_tree(tree, PATCHES)
    assert statuses(patch_tree(tree, [])) == dict.fromkeys(NAMES, "present")
    write(tree, UNFIXED)
    assert statuses(patch_tree(tree, [])) == {}


def test_a_check_gives_the_bytes_that_patching_writes(tree):
    files = patch_tree(tree, PATCHES, check=True).files
    patch_tree(tree, PATCHES)
    assert files == {file: (tree / file).read_bytes() for file in UNFIXED if file != "pyproject.toml"}


def test_a_file_that_is_saved_meanwhile_is_not_overwritten(tree):
    def save(overlay):
        write(tree, {BLAS: "mine"})
        return PatchResult("editor", "present")

    with pytest.raises(HostError, match=r"Blas\.cpp was saved"):
        patch_tree(tree, [*PATCHES, SimpleNamespace(name="editor", upstream=(), apply=save)])
    assert contents(tree) == {file: text.encode() for file, text in (UNFIXED | {BLAS: "mine"}).items()}
