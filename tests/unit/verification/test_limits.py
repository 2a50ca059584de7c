"""Small files that would cost much are refused before they are parsed."""

import pytest

from rockwheel.core.errors import UsageError
from support.binaries import dll
from support.wheels import summary

INFO = "demo-1.0.dist-info"
HEAD = b"Name: demo\nVersion: 1.0\n"
BOMBS = {
    "large RECORD": (f"{INFO}/RECORD", b"a,,\n", 7_000_000),
    "rows of RECORD": (f"{INFO}/RECORD", b"a\r", 200_000),
    "large METADATA": (f"{INFO}/METADATA", b"A: b\n", 6_000_000),
    "fields of METADATA": (f"{INFO}/METADATA", b"Requires-Dist: a\n", 30_000),
    "long requirements": (f"{INFO}/METADATA", b"Requires-Dist: a" + b">1," * 1000 + b">1\n", 1000),
    "WHEEL": (f"{INFO}/WHEEL", b"Tag: a-b-c\n", 1_000_000),
    "_rocm_init.py": ("demo/_rocm_init.py", b"a=1\n", 2_000_000),
}


@pytest.mark.parametrize(("path", "line", "times"), BOMBS.values(), ids=BOMBS)
def test_past_a_limit(verify, path, line, times):
    with pytest.raises(UsageError, match="limit"):
        verify({}, after_record={path: line * times})


def test_a_long_description_is_within_the_limits(verify):
    assert verify({f"{INFO}/METADATA": HEAD + b"\n" + b"A line of text.\n" * 100_000}).ok


def test_a_requirement_nested_too_deeply(verify):
    marker = "(" * 5000 + "os_name == 'nt'" + ")" * 5000
    assert summary(verify({}, requires=[f"a; {marker}"])) == ["error bad-metadata requires-dist"]


def test_a_chain_of_imports_is_cut_to_a_length_that_can_be_read(verify):
    files = {f"demo/{n}.dll": dll({f"{n + 1}.dll": []}) for n in range(100)}
    (finding,) = verify(files | {"demo/_C.pyd": dll({"0.dll": []})}).findings
    assert finding.chain[:2] + finding.chain[-2:] == ("demo/_C.pyd", "...", "demo/99.dll", "100.dll")
    assert len(finding.chain) == 25
