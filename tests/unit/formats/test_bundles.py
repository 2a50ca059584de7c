import io
import random
import struct
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.bundles import read_bundles
from rockwheel.formats.gpu.code_objects import mismatch
from rockwheel.formats.span import Span
from support.binaries import bundle, code_object, compressed

seeded = settings(derandomize=True, deadline=None, database=None)
FORMS = [None, *((version, method) for version in (1, 2, 3) for method in ("zlib", "zstd"))]
targets = st.sets(st.sampled_from(["gfx1201", "gfx90a:sramecc+:xnack-", "gfx10-3-generic", "amdgcnspirv"]))


def packed(names, form, code=b"code"):
    return compressed(bundle(names, body=code), *form) if form else bundle(names, body=code)


def read(content):
    bundles = read_bundles(Span.of(io.BytesIO(content)))
    return {
        entry.target
        for found in bundles
        for entry in found.objects
        if not mismatch(entry.target, entry.content)
    }


@seeded
@given(st.lists(st.tuples(targets, st.sampled_from(FORMS), st.integers(1, 5000), st.integers(0, 5000))))
def test_finds_the_targets_of_every_bundle_in_a_section(parts):
    noise = random.Random(0).randbytes
    section = b"".join(
        packed(sorted(names), form, noise(size)) + bytes(gap) for names, form, size, gap in parts
    )
    assert read(section) == {name for names, *_ in parts for name in names}


@settings(seeded, max_examples=500)
@given(st.sampled_from(FORMS), st.dictionaries(st.integers(0, 180), st.integers(0, 255), min_size=1))
def test_damage_gives_targets_or_a_format_error(form, damage):
    content = bytes(damage.get(at, byte) for at, byte in enumerate(packed(["gfx1201"], form)))
    with suppress(FormatError):
        assert len(read(content)) <= 1


@pytest.mark.parametrize("form", FORMS)
def test_every_truncation_is_refused(form):
    content = packed(["gfx1201"], form)
    for size in range(1, len(content)):
        with pytest.raises(FormatError):
            read(content[:size])


def test_a_bundle_inside_the_code_is_not_counted():
    assert read(bundle(["gfx1201"], body=bundle(["gfx900"]))) == {"gfx1201"}


def test_an_entry_without_code_is_not_counted():
    assert read(bundle(["gfx1201"], code=b"")) == set()


@pytest.mark.parametrize("form", FORMS)
def test_each_object_gives_its_own_bytes(form):
    body, found = random.Random(0).randbytes(5000), []
    first = packed(["gfx1100", "gfx1201"], form, body) + bytes(7)
    for read in read_bundles(Span.of(io.BytesIO(first + packed(["gfx942"], form, b"other")))):
        found += [(read.offset, entry.content.read(0, entry.content.size)) for entry in read.objects]
    assert found == [
        (0, code_object("gfx1100", body)),
        (0, code_object("gfx1201", body)),
        (len(first), code_object("gfx942", b"other")),
    ]


def test_a_bundle_that_claims_far_more_than_code_shrinks_by_is_refused():
    content = bytearray(packed(["gfx1201"], (3, "zstd")))
    content[16:24] = (1 << 40).to_bytes(8, "little")
    with pytest.raises(FormatError, match="limit"):
        read(content)


@pytest.fixture
def streamed(monkeypatch):
    """Has small bundles and objects read in the way of those that are too large for memory."""
    for module in ("bundles", "zstd_stream"):
        monkeypatch.setattr(f"rockwheel.formats.gpu.{module}.MAX_BYTES_IN_MEMORY", 100)


@pytest.mark.parametrize("body", [b"small", bytes(200)], ids=["in memory", "in a file"])
def test_a_large_bundle_is_read_object_by_object(streamed, body):
    plain = bundle(["gfx1100", "gfx1201"], body=body) + b"padding"
    content = bytearray(compressed(plain, 3, "zstd"))
    assert read(content) == {"gfx1100", "gfx1201"}
    for wrong_size in (len(plain) - 1, len(plain) + 1):
        content[16:24] = wrong_size.to_bytes(8, "little")
        with pytest.raises(FormatError, match="cut short, or larger"):
            read(content)


def test_a_large_bundles_entries_may_share_an_object_but_not_overlap(streamed):
    content = bytearray(bundle(["gfx90a:xnack+", "gfx90a:xnack-"], code=code_object("gfx90a")))
    first, second = (
        content.index(b"hipv4-amdgcn-amd-amdhsa--gfx90a:xnack" + sign) - 24 for sign in (b"+", b"-")
    )
    (offset,) = struct.unpack_from("<Q", content, first)
    struct.pack_into("<Q", content, second, offset)
    assert read(compressed(bytes(content), 3, "zstd")) == {"gfx90a:xnack+", "gfx90a:xnack-"}
    struct.pack_into("<Q", content, second, offset + 1)
    with pytest.raises(FormatError, match="overlap"):
        read(compressed(bytes(content), 3, "zstd"))
