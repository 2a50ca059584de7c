"""`missing-kernel` in fat wheels, split sets and environments. test_llvm_output.py has it on clang's own code."""

import io
import struct
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rockwheel.core.findings import Allowance, by_cause
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.hip_sections import read_gpu_code
from rockwheel.formats.gpu.kernels import kernel_names, kernel_usages
from rockwheel.formats.pe.image import Image
from rockwheel.formats.span import Span
from rockwheel.release.split import split_wheel
from rockwheel.verification.request import Request, verify_environment
from rockwheel.verification.run_checks import Expectations, check_wheel, check_wheels
from support.binaries import bundle, compressed, dll
from support.kernels import HIP_IMPORTS, object_with, registering_dll, source
from support.split_sets import BINARY, fat_torch, plain_bundle
from support.wheels import install, make_wheel, skipped, summary, write_tree

RUNTIME = {"demo/amdhip64_7.dll": dll(exports=HIP_IMPORTS)}
FILL = "_ZN2at12_GLOBAL__N_14fillIfEEvPT_"
SOUND = source(["copy"], gfx1100=["copy"], gfx1201=["copy"])
FAULTY = source(["add", FILL], gfx1100=["add"], gfx1201=["add", FILL])
damage = st.dictionaries(st.integers(0, 1 << 16), st.integers(0, 255), min_size=1)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def files(*sources):
    return {**RUNTIME, "demo/hip.dll": registering_dll(*sources)}


def missing(*reports):
    findings = (finding for report in reports for finding in report.findings)
    return [finding.subject for finding in findings if finding.code == "missing-kernel"]


def damaged(content, changes):
    result = bytearray(content)
    for offset, byte in changes.items():
        result[offset % len(result)] = byte
    return io.BytesIO(result)


@pytest.mark.parametrize("form", [None, (1, "zstd"), (2, "zlib"), (3, "zstd")])
def test_the_finding_names_the_kernel_and_the_targets_that_lack_it(verify, form):
    pack = partial(compressed, version=form[0], method=form[1]) if form else bytes
    report = verify(
        files(SOUND, source(["add", FILL], pack, gfx1030=[FILL], gfx1100=[], gfx1201=["add", FILL]))
    )
    assert summary(report) == ["error missing-kernel add", f"error missing-kernel {FILL}"]
    assert "the kernel add, which its code for gfx1030, gfx1100 lacks" in report.findings[0].message
    assert (
        "the kernel at::fill<float>(float*), which its code for gfx1100 lacks" in report.findings[1].message
    )
    assert "kernels" not in skipped(report)


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        ([SOUND, source(["copy"], gfx1100=[], gfx1201=["copy"])], ["copy"]),
        ([source(["add"], gfx1201=["vector_add", "add_one"])], ["add"]),
        ([source(["add"], gfx11_generic=[], gfx1201=["add"])], ["add"]),
        ([SOUND, source(["matrix"], gfx942=["matrix"])], []),
        ([source(["add"], gfx1100=["add"], gfx1201=["add", "never_launched"])], []),
        ([source(["größe"], gfx1201=["größe"])], []),
    ],
    ids=["in another file", "part of a name", "generic", "built alone", "not registered", "not ASCII"],
)
def test_each_source_file_is_compared_with_its_own_code(verify, sources, expected):
    assert missing(verify(files(*sources))) == expected


def test_kernels_that_the_same_targets_lack_are_shown_as_one(verify):
    report = verify(files(source(["a", "b", "c"], gfx1100=["c"], gfx1201=["a", "b"])))
    assert [[finding.subject for finding in group] for group in by_cause(report.findings)] == [
        ["a", "b"],
        ["c"],
    ]


def test_the_plain_name_allows_a_kernel(verify):
    report = verify(files(FAULTY), allow=[Allowance("missing-kernel", "at::fill", "never launched")])
    assert summary(report) == [f"warning missing-kernel {FILL}"]


def test_spirv_is_listed_as_skipped(verify):
    report = verify(files((["add"], bundle(["amdgcnspirv"]))))
    assert summary(report) == []
    assert "SPIR-V" in skipped(report)["kernels"]


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"\x48\x8d\x0d", b"\x48\x8d\x15"), (b"\x4c\x8d\x05", b"\x4c\x8b\x05")],
    ids=["wrapper", "name"],
)
def test_a_constructor_of_another_shape_is_listed_as_skipped_and_the_others_are_checked(verify, old, new):
    report = verify({**RUNTIME, "demo/hip.dll": registering_dll(SOUND, FAULTY).replace(old, new, 1)})
    assert missing(report) == [FILL]
    assert "1 of its source files" in skipped(report)["kernels"]


def test_a_damaged_symbol_table_is_damaged_code(verify):
    code = bytearray(object_with("gfx1201", ["add"]))
    struct.pack_into("<Q", code, len(code) - 32, 1 << 20)  # The table of names now runs past the object.
    report = verify(files((["add"], plain_bundle({"gfx1201": bytes(code)}))))
    assert summary(report) == ["error bad-binary hip.dll"]


@seeded
@given(damage)
def test_a_damaged_binary_gives_a_result_or_a_format_error(changes):
    content = registering_dll(SOUND, FAULTY)
    with suppress(FormatError):
        in_tables = {offset % 0xC00: byte for offset, byte in changes.items()}
        assert read_gpu_code(Image(damaged(content, in_tables))).unread_sources <= 200


@seeded
@given(damage)
def test_a_damaged_code_object_gives_kernels_or_a_format_error(changes):
    code = Span.of(damaged(object_with("gfx1201", ["add", FILL]), changes))
    with suppress(FormatError):
        assert all(isinstance(name, str) for name in kernel_names(code))
    with suppress(FormatError):
        assert all(isinstance(usage.scratch_bytes, int) for _, usage in kernel_usages(code))


def split(host, folder, *sources):
    """Return the host wheel, the device wheels for gfx1100 and gfx1201, and all the wheels."""
    wheels = split_wheel(host, fat_torch(folder / "fat", {BINARY: registering_dll(*sources)}), folder)
    devices = [next(wheel for wheel in wheels if target in wheel.name) for target in ("gfx1100", "gfx1201")]
    return wheels[0], *devices, wheels


def test_a_split_set(host, tmp_path):
    torch, gfx1100, gfx1201, wheels = split(host, tmp_path, SOUND, FAULTY)
    reports = dict(zip(wheels, check_wheels(wheels), strict=True))
    assert [missing(reports[wheel]) for wheel in (torch, gfx1100, gfx1201)] == [[FILL], [FILL], []]
    assert missing(check_wheel(torch, Expectations(siblings=(gfx1201,)))) == []
    for alone in (torch, gfx1100):
        report = check_wheel(alone)
        assert missing(report) == []
        assert any(skip.check == "kernels" and "device wheel" in skip.reason for skip in report.skipped)


def test_a_sound_split_set_is_checked_whole(host, tmp_path):
    both = source(["add"], gfx1100=["add"], gfx1201=["add"])
    fat = fat_torch(tmp_path / "fat", {BINARY: registering_dll(SOUND, both), "torch/lib/c10_hip.dll": None})
    reports = check_wheels(split_wheel(host, fat, tmp_path))
    assert missing(*reports) == []
    assert not any("kernels" in skipped(report) for report in reports)


@pytest.mark.parametrize("is_split", [False, True], ids=["fat", "split"])
def test_an_environment_answers_for_the_users_card(host, tmp_path, is_split):
    wheels = split(host, tmp_path, FAULTY)[-1] if is_split else [make_wheel(tmp_path, files(FAULTY))]
    venv = write_tree(tmp_path / "venv", {"pyvenv.cfg": "home = C:\\Python\nversion = 3.12.4\n"})
    install(venv / "Lib/site-packages", *wheels)

    def missing_for(arch):
        return set(missing(*verify_environment(replace(host, windows=False), venv, (), Request(arch=arch))))

    assert [missing_for(arch) for arch in (None, "gfx1100", "gfx1201")] == [{FILL}, {FILL}, set()]
