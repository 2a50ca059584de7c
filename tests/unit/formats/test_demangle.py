import pytest

from rockwheel.formats.pe.demangle import plain_name, readable


@pytest.mark.parametrize(
    ("symbol", "text", "name"),
    [
        ("?f@at@@YAXH@Z", "void at::f(int)", "at::f"),
        ("??$g@H@at@@YAPEAVT@0@XZ", "at::T * at::g<int>(void)", "at::g"),
        ("_ZN2at1fEi", "at::f(int)", "at::f"),
        ("_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f()", "f"),
        ("?broken", "?broken", "?broken"),
        ("lzma_code", "lzma_code", "lzma_code"),
    ],
)
def test_cpp_names(symbol, text, name):
    assert (readable(symbol), plain_name(symbol)) == (text, name)
