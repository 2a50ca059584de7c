"""What rockwheel learns from ninja and from a command's flags, and what it does when it cannot."""

import pytest

from rockwheel.build.work_folder.flag_paths import find_flag_paths
from rockwheel.build.work_folder.ninja_folder import NinjaFolder
from rockwheel.formats.cmake.ninja import parse_deps
from rockwheel.formats.errors import FormatError
from support.wheels import write_tree

DEPS = "a.obj: #deps 2, deps mtime 5 (VALID)\n    C:/my sdk/a.h\n    ../b.h\n\nx.dll: deps not found\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_ninjas_listing_gives_each_outputs_headers(newline):
    listing = DEPS + "c.obj: #deps 1, deps mtime 5 (STALE)\n    c.h\n\n"
    assert dict(parse_deps(listing.replace("\n", newline).encode().splitlines(keepends=True))) == {
        "a.obj": ["C:/my sdk/a.h", "../b.h"],
        "c.obj": ["c.h"],
    }


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_discarding_spares_every_other_output_of_this_configuration(host, tmp_path, separator):
    statements = [
        "build a/stale.obj: compile a.cpp",
        "build a/good.obj | a/./good.pch: compile b.cpp",
        "build a/made.h | ${cmake_ninja_workdir}a/made.h: generate a.py",
    ]
    outputs = ["a/stale.obj", "a/good.obj", "a/good.pch", "a/made.h", "a/of_another_configuration.obj"]
    log = [f"0\t1\t2\t{output}\tf0" for output in (*outputs, f"{tmp_path.as_posix()}/a/made.h")]
    write_tree(tmp_path, dict.fromkeys(outputs, ""))
    write_tree(
        tmp_path, {"build.ninja": "\n".join(statements).replace("/", separator), ".ninja_log": "\n".join(log)}
    )

    NinjaFolder(host, tmp_path, "").discard(["a/stale.obj"])
    assert {file.name for file in (tmp_path / "a").iterdir()} == {"good.obj", "good.pch", "made.h"}


def test_the_export_list_that_a_link_writes_itself_is_no_hidden_input(host, tmp_path):
    manifest = (
        "rule link\n  command = lld-link $LINK_FLAGS\n"
        "build a.dll: link\n  LINK_FLAGS = /DEF:CMakeFiles/a.dir/./exports.def\n"
        "build b.dll: link\n  LINK_FLAGS = /DEF:b/exports.def\n"
    )
    write_tree(tmp_path, {"build.ninja": manifest})
    assert NinjaFolder(host, tmp_path, "ninja").flag_files() == {f"{tmp_path.as_posix()}/b/exports.def"}


def test_a_listing_of_another_shape_is_an_error():
    with pytest.raises(FormatError):
        list(parse_deps([b"a.obj reads:\n", b"  a.h\n"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_name_folders_and_files_through_response_files(tmp_path, encoding):
    (tmp_path / "my flags.rsp").write_text('/I"a b"\r\n-isystem c\r\n@loop.rsp\r\n', encoding=encoding)
    (tmp_path / "loop.rsp").write_text("@loop.rsp @absent.rsp /clang:-Id -I'e f' /DEF:x.def kernel32.lib")
    found = find_flag_paths('-O2 -DNAME=@1 "@my flags.rsp"', tmp_path)
    top = tmp_path.as_posix()
    assert found.files == {f"{top}/{name}" for name in ("my flags.rsp", "loop.rsp", "absent.rsp", "x.def")}
    assert found.include_folders >= {f"{top}/{name}" for name in ("a b", "c", "d", "e f")}
