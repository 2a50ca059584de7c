"""The launcher gives ninja every header of a compile, with real clang and real compiler caches."""

import os
import shutil
import subprocess
import sys

import pytest

from rockwheel.build.backend import compiler_launcher
from rockwheel.toolchain.compiler_cache import find_compiler_cache
from rockwheel.toolchain.llvm import find_llvm, hip_clang_folder
from support.wheels import write_tree

KERNEL = """#ifdef __gfx1201__
#include <value.h>
extern "C" __attribute__((device, used)) void NAME() {}
#endif
__attribute__((device)) int makes_the_host_pass_embed_the_code;
"""
HOST_CODE = '#include <value.h>\nextern "C" void NAME() {}\n'


@pytest.mark.parametrize("cache", [None, "ccache", "sccache"])
@pytest.mark.parametrize("source", ["k.hip", "h.cpp"])
def test_an_object_follows_the_header_that_its_compile_would_read(
    request, host, llvm, tmp_path, source, cache
):
    work = write_tree(tmp_path / "work", {"k.hip": KERNEL, "h.cpp": HOST_CODE, "early/other.h": ""})
    launcher = shutil.copy(compiler_launcher.__file__, work)
    variables = dict(os.environ)
    if cache:
        host = host.with_variables(request.getfixturevalue(cache))
        compiler_cache = find_compiler_cache(host, cache)
        compiler_cache.counts(host)  # This starts sccache's server.
        variables = {**host.environment, **compiler_cache.environment(work)}
    if source == "k.hip":
        command = [hip_clang_folder(host, find_llvm(host)) / "clang++.exe", "-nogpulib", "-nogpuinc"]
        command += ["--offload-arch=gfx1100", "--offload-arch=gfx1201", "-Iearly", "-Ilate one"]
        command += ["-MD", "-MT", "o.obj", "-MF", "o.d", "-o", "o.obj", "-x", "hip", "-c", source]
    else:
        command = [llvm / "clang-cl", "-Iearly", "-Ilate one", "-clang:-MD", "-clang:-MTo.obj"]
        command += ["-clang:-MFo.d", "/Foo.obj", "/c", source]

    def compile_with(header, name):
        write_tree(work, {header: f"#define NAME {name}\n"})
        os.utime(work / header, (0, 0))  # The caches' direct mode would pass over a fresh file.
        subprocess.run([sys.executable, launcher, *command], cwd=work, env=variables, check=True)
        assert name.encode() in (work / "o.obj").read_bytes()
        assert header.replace(" ", "\\ ") in (work / "o.d").read_text()
        (work / "o.d").unlink()

    compile_with("late one/value.h", "first_name")
    compile_with("late one/value.h", "first_name")
    compile_with("late one/value.h", "second_name")
    compile_with("early/value.h", "second_name")
    compile_with("early/value.h", "third_name")
    if cache:
        assert compiler_cache.counts(host).hits >= 1


def test_a_compile_without_a_host_pass_lists_its_headers_too(host, tmp_path):
    work = write_tree(tmp_path, {"k.hip": KERNEL, "value.h": "#define NAME name\n"})
    command = [hip_clang_folder(host, find_llvm(host)) / "clang++.exe", "-nogpulib", "-nogpuinc", "-I."]
    command += ["--offload-arch=gfx1201", "--cuda-device-only", "-S"]
    command += ["-MD", "-MT", "o.obj", "-MF", "o.d", "-o", "o.obj", "-x", "hip", "-c", "k.hip"]
    subprocess.run(
        [sys.executable, shutil.copy(compiler_launcher.__file__, work), *command], cwd=work, check=True
    )
    output, _, headers = (work / "o.d").read_text().partition(":")
    assert output == "o.obj" and "value.h" in headers


def test_windows_programs_get_their_arguments_and_give_their_exit_code(windows_python, tmp_path):
    launcher = shutil.copy(compiler_launcher.__file__, tmp_path)
    arguments = ["", "a b", '-DTEXT="a b"', 'x\\"y', "C:\\a b\\", "tab\there", "\u00e9\u4e2d", "%PATH%^&"]
    check = f"import sys; sys.exit(7 if sys.argv[1:] == {arguments!a} else 1)"
    python = f"Z:{windows_python.executable}"
    command = [*windows_python.launcher.prefix, python, "-I", "-S", "-X", "importtime", launcher]
    command += [python, "-c", check, *arguments]
    done = windows_python.host.runner.capture(command, env=windows_python.launcher.environment, timeout=120)
    assert done.code == 7
    assert b"| os" in done.stderr
    assert b"subprocess" not in done.stderr
