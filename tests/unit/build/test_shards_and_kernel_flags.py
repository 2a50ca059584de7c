"""How objects are dealt to shards, and which optimisation level a kernel's command has."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rockwheel.build.compile_costs import estimate_cost, unwrapped_source
from rockwheel.build.kernel_flags import device_optimisation
from rockwheel.build.work_folder.flag_paths import command_words
from rockwheel.build.work_folder.ninja_folder import Compile
from rockwheel.core.shards import Shard, parse_shard
from rockwheel.formats.cmake.ninja import needed_for, phony_statement

KERNEL = "AT_DISPATCH_ALL_TYPES(dtype, [&] { gpu_kernel(iter, add); });\n"
REGISTRATION = 'm.impl("add", add);\n'


@given(st.dictionaries(st.text(max_size=3), st.integers(0, 100)), st.integers(1, 9))
def test_the_shares_cover_the_work_once_and_differ_by_one_item_at_most(costs, count):
    shards = [Shard(number, count) for number in range(1, count + 1)]
    shares = [shard.share_of(costs) for shard in shards]
    assert sorted(name for share in shares for name in share) == sorted(costs)
    loads = [sum(costs[name] for name in share) for share in shares]
    assert max(loads) - min(loads) <= max(costs.values(), default=0)
    assert shares == [shard.share_of(dict(reversed(costs.items()))) for shard in shards]


@pytest.mark.parametrize("text", ["0/2", "3/2", "1/0", "1", "a/b", "-1/2", "1/2/3"])
def test_a_text_that_names_no_shard_is_refused(text):
    with pytest.raises(ValueError, match="K/N"):
        parse_shard(text)


def test_a_cost_follows_the_targets_and_the_source_but_not_the_machine(tmp_path):
    def cost(name, text, targets="gfx1201"):
        (tmp_path / name).write_bytes(text.encode())
        command = f"clang++ --offload-arch={targets} -c {name}"
        return estimate_cost(Compile("a.obj", str(tmp_path / name), command), ["gfx1201"])

    assert cost("a.c", KERNEL) < cost("a.cpp", KERNEL) < cost("a.hip", KERNEL) < cost("a.hip", KERNEL * 9)
    assert cost("a.cpp", "#include <torch/nn.h>\n") > 2 * cost("a.cpp", "#include <vector>\n")
    assert cost("a.hip", KERNEL, "gfx1100,gfx1151,gfx1201") > 2 * cost("a.hip", KERNEL)
    assert cost("a.hip", KERNEL.replace("\n", "\r\n")) == cost("a.hip", KERNEL)
    assert cost("a.cpp", REGISTRATION * 500) > 10 * cost("a.cpp", "add();\n" * 500)
    assert cost("a.cpp", REGISTRATION * 1000) > 3 * cost("a.cpp", REGISTRATION * 500)


def test_only_a_source_that_is_one_include_stands_for_another(tmp_path):
    wrapper = tmp_path / "Sort.cpp.AVX2.cpp"
    wrapper.write_bytes(b'#include "cpu/Sort.cpp"\r\n')
    assert unwrapped_source(str(wrapper)) == (tmp_path / "cpu/Sort.cpp").as_posix()
    wrapper.write_text('#include "cpu/Sort.h"\nvoid sort() {}\n')
    assert unwrapped_source(str(wrapper)) == str(wrapper)


def test_a_kernel_costs_more_for_more_dtypes_and_for_a_library_algorithm(tmp_path):
    def cost(dispatch, call):
        source = tmp_path / "a.hip"
        source.write_text(f"AT_DISPATCH_{dispatch}(dtype, [&] {{ {call}(data); }});")
        return estimate_cost(Compile("a.obj", str(source), "clang++ -c a.hip"), ["gfx1201"])

    assert cost("FLOATING_TYPES", "gpu_kernel") < cost("ALL_TYPES", "gpu_kernel")
    assert cost("ALL_TYPES", "gpu_kernel") < cost("ALL_TYPES_AND_COMPLEX", "gpu_kernel")
    assert cost("ALL_TYPES", "thrust::make_tuple") < cost("ALL_TYPES", "add<<<1, 1>>>")
    assert cost("ALL_TYPES", "add<<<1, 1>>>") < cost("ALL_TYPES", "thrust::sort")


def test_only_what_a_target_is_made_from_is_needed(tmp_path):
    odd_name = "C:/a b/$c.obj"
    manifest = "build lib\\a.dll: LINK lib\\a.obj\nbuild test.exe: LINK test.obj\n"
    (tmp_path / "build.ninja").write_text(manifest + phony_statement("all", ["lib/a.dll", odd_name]))
    assert needed_for(tmp_path, ["all"]) == {"all", "lib/a.dll", "lib/a.obj", odd_name}


@pytest.mark.parametrize(
    ("flags", "level"),
    [
        ("-DNDEBUG -I/opt/Os -ObjC", None),
        ("/Ob2 /Oi", None),
        ("-O3 -O0", "-O0"),
        ("-O0 -Os", "-Os"),
        ("/O2", "/O2"),
        ("-clang:-O3", "-O3"),
        ("-Xarch_host -O3 -Wl,-O2 -Xoffload-linker -O2", None),
        ("-O0 -Xarch_device -O3", "-O3"),
        ('-O3 "-DFLAGS=-g -O0"', "-O3"),
        ("-O0 @flags.rsp", "-O2"),
    ],
)
def test_the_last_level_that_reaches_the_device_counts(tmp_path, flags, level):
    (tmp_path / "flags.rsp").write_bytes(b"\xef\xbb\xbf-O2\r\n")
    assert device_optimisation(command_words(f"clang++ {flags} -x hip -c a.hip", tmp_path)) == level
