import pytest

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.core.versions import build_version, sdk_suffix

TABLE = data.target_table()


@pytest.mark.parametrize(
    ("text", "targets", "folder"),
    [
        (" GFX1201 ", ("gfx1201",), "gfx1201"),
        ("gfx1201; gfx1200,", ("gfx1200", "gfx1201"), "gfx1200_gfx1201"),
        ("gfx120x-ALL", ("gfx1200", "gfx1201"), "gfx120X-all"),
        ("gfx120X", ("gfx1200", "gfx1201"), "gfx120X"),
        ("gfx110X-dgpu", ("gfx1100", "gfx1101", "gfx1102"), "gfx110X-dgpu"),
        ("gfx90a:xnack+", ("gfx90a:xnack+",), "gfx90a-xnack-on"),
    ],
)
def test_spellings_of_arch(text, targets, folder):
    arch = TABLE.parse(text)
    assert (arch.targets, arch.folder) == (targets, folder)


def test_a_long_list_gets_a_short_folder():
    assert len(TABLE.parse(",".join(TABLE.targets)).folder) < 20


def test_a_target_that_only_the_sdk_knows_is_accepted():
    assert TABLE.parse("gfx1300", ["gfx1300"]).targets == ("gfx1300",)


@pytest.mark.parametrize("text", ["gfx1300", "", " , ", "gfx90a:fast", "../x"])
def test_other_text_is_refused(text):
    with pytest.raises(UsageError):
        TABLE.parse(text)


@pytest.mark.parametrize(
    ("sdk", "commit", "version"),
    [
        ("7.10.0a20251124", None, "2.10.0a0+rocm7.10.0a20251124"),
        ("7.10.0.dev0+abc", None, "2.10.0a0+devrocm7.10.0.dev0.abc"),
        ("7.10.0", "1a2b3c4d5e6f", "2.10.0a0+git1a2b3c4d.rocm7.10.0"),
    ],
)
def test_versions(sdk, commit, version):
    assert build_version("2.10.0a0", sdk_suffix(sdk), commit) == version


def test_a_bad_version_names_both_of_its_sources():
    with pytest.raises(UsageError) as caught:
        build_version("2.10", "rocm 7", None)
    assert "version.txt" in caught.value.fix
    assert "--version-suffix" in caught.value.fix
