import pytest

from rockwheel.formats.pe.demangle import kernel_label, plain_name, readable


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


@pytest.mark.parametrize(
    ("symbol", "label"),
    [
        ("_Z4fillIfEvPT_", "fill<float>(float*)"),
        ("_Z4fillIFviEEvPFvvE" + "y" * 9, "fill<void (int)>(...)"),
        ("k" * 201, "k" * 200 + "..."),
    ],
    ids=["short", "many parameters", "long name"],
)
def test_a_kernels_label_fits_a_line(symbol, label):
    assert kernel_label(symbol) == label
