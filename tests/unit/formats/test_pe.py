import io
from contextlib import suppress

import pefile
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.hip_sections import read_gpu_code
from rockwheel.formats.pe.base_calls import find_base_calls
from rockwheel.formats.pe.image import Image, machine_of
from rockwheel.formats.pe.linkage import Import, forwarded_to, read_linkage
from support.binaries import CALL, MACHINES, bundle, dll

seeded = settings(derandomize=True, deadline=None, database=None)
names = st.text("abcXYZ_?@$09", min_size=1, max_size=30)
imports = st.dictionaries(
    st.text("abcXYZ-", min_size=1, max_size=8).map("{}.dll".format),
    st.lists(names | st.integers(1, 0xFFFF), min_size=1, max_size=5, unique=True).map(tuple),
    max_size=3,
)
RICH = dll(
    {"a.dll": ["f", 2]},
    ["g"],
    delayed={"b.dll": ["h"]},
    forwards={"i": "c.j"},
    sections={".hip_fat": bundle(["gfx1201"])},
    base_slot_use=CALL,
)


def linkage_of(content):
    return read_linkage(Image(io.BytesIO(content)))


@seeded
@given(imports, imports, st.lists(names, unique=True, max_size=5), st.sampled_from(sorted(MACHINES)))
def test_reads_what_was_written_and_agrees_with_pefile(direct, delayed, exports, machine):
    content = dll(direct, exports, delayed=delayed, machine=machine)
    linkage, oracle = linkage_of(content), pefile.PE(data=content)

    assert linkage.machine == machine
    assert linkage.imports == (
        *(Import(name, symbols) for name, symbols in direct.items()),
        *(Import(name, symbols, delayed=True) for name, symbols in delayed.items()),
    )
    assert set(linkage.exports) == {*exports, *range(1, len(exports) + 1)}
    assert direct == {
        entry.dll.decode(): tuple(symbol.ordinal or symbol.name.decode() for symbol in entry.imports)
        for entry in getattr(oracle, "DIRECTORY_ENTRY_IMPORT", ())
    }


@settings(seeded, max_examples=1000)
@given(st.dictionaries(st.sampled_from([at for at, byte in enumerate(RICH) if byte]), st.integers(0, 255)))
def test_damage_gives_a_value_or_a_format_error(damage):
    content = bytes(damage.get(at, byte) for at, byte in enumerate(RICH))
    with suppress(FormatError):
        image = Image(io.BytesIO(content))
        assert content.startswith(b"MZ")
        for read in (read_linkage, find_base_calls, read_gpu_code):
            with suppress(FormatError):
                assert read(image) is not None


def test_every_truncation_is_refused():
    for size in range(len(RICH)):
        with pytest.raises(FormatError):
            Image(io.BytesIO(RICH[:size]))


def test_has_no_low_limit_on_symbols_or_their_length():
    exports = [f"symbol{number}" for number in range(9000)] + ["x" * 5000]
    assert set(exports) <= set(linkage_of(dll(exports=exports)).exports)


def test_a_call_is_found_across_the_edge_of_a_read(monkeypatch):
    for block in range(1, 8):
        monkeypatch.setattr("rockwheel.formats.pe.base_calls._BLOCK", block)
        assert [call.address for call in find_base_calls(Image(io.BytesIO(RICH)))] == [0x1000]


@pytest.mark.parametrize(
    ("forwarder", "target"),
    [("other.f", ("other.dll", "f")), ("other.#7", ("other.dll", 7)), ("a.b.dll.f", ("a.b.dll", "f"))],
)
def test_forwarders(forwarder, target):
    assert forwarded_to(forwarder) == target


def test_machine_of_a_file(tmp_path):
    path = tmp_path / "a.dll"
    path.write_bytes(dll(machine="arm64"))
    assert machine_of(path) == "arm64"
    path.write_bytes(b"\x7fELF")
    with pytest.raises(FormatError, match="MZ"):
        machine_of(path)
