import pytest

from rockwheel import data
from rockwheel.core.errors import UsageError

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
