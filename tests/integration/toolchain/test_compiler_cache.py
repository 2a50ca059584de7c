"""Where a cache cannot take a kernel, the kernel is still compiled. Real caches, and real clang."""

import os
import shutil
import sys
from dataclasses import replace

import pytest

from rockwheel.build.backend import compiler_launcher
from rockwheel.core.errors import HostError
from rockwheel.core.progress import Progress
from rockwheel.toolchain.compiler_cache import find_compiler_cache
from rockwheel.toolchain.llvm import find_llvm, hip_clang_folder
from support.wheels import write_tree

KERNEL = ["-nogpulib", "-nogpuinc", "--offload-arch=gfx1201", "-o", "k.obj", "-x", "hip", "-c", "k.hip"]
PASSES = 2  # The cache sees the device pass and the host pass.
SOURCES = {"k.hip": "__attribute__((device)) int one() { return 1; }\n", "h.cpp": "int two() { return 2; }\n"}


class Warnings(Progress, list):
    warn = list.append


def script(path, text):
    write_tree(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


@pytest.fixture
def hip_clang(host):
    return hip_clang_folder(host, find_llvm(host)) / "clang++.exe"


@pytest.fixture
def compile_with(tmp_path):
    work = write_tree(tmp_path / "work", SOURCES)
    launcher = shutil.copy(compiler_launcher.__file__, work)

    def run(host, cache, *command):
        """The exit code, and how many compiles the cache saw."""
        before, env = cache.counts(host), {**host.environment, **cache.environment(work)}
        done = host.runner.capture([sys.executable, launcher, *command], cwd=work, env=env)
        use = cache.use_since(host, before)
        return done.code, use.hits + use.misses

    return run


@pytest.mark.parametrize(("version", "cached"), [("4.11.2", 0), ("4.11.3", PASSES)])
def test_an_old_ccache_gets_host_code_alone(
    host, ccache, llvm, hip_clang, compile_with, tmp_path, version, cached
):
    real = host.with_variables(ccache).which("ccache")
    says = f'[ "$1" = --version ] && echo "ccache version {version}" && exit\nexec "{real}" "$@"'
    path = f"{script(tmp_path / 'bin/ccache', says).parent}{os.pathsep}{ccache['PATH']}"
    host = replace(host, progress=Warnings()).with_variables(ccache | {"PATH": path})
    cache = find_compiler_cache(host, "ccache")
    assert ["HIP files are compiled without it" in text for text in host.progress] == [True] * (not cached)
    assert compile_with(host, cache, hip_clang, *KERNEL) == (0, cached)
    assert (tmp_path / "work/k.obj").is_file()
    assert compile_with(host, cache, llvm / "clang-cl", "/Foh.obj", "/c", "h.cpp") == (0, 1)


def test_a_kernel_is_compiled_without_an_sccache_that_does_not_know_its_compiler(
    host, sccache, hip_clang, compile_with, tmp_path
):
    host = host.with_variables(sccache)
    cache = find_compiler_cache(host, "sccache")
    assert compile_with(host, cache, hip_clang, *KERNEL) == (0, PASSES)
    (tmp_path / "work/k.obj").unlink()

    # sccache tells compilers apart by having them preprocess a file.
    refuses = f'case " $* " in *" -E "*) exit 1;; esac\nexec "{hip_clang}" "$@"'
    unknown = script(tmp_path / "bin/clang++.exe", refuses)
    assert host.runner.capture([cache.program, unknown, *KERNEL], cwd=tmp_path / "work").code == 2
    assert compile_with(host, cache, unknown, *KERNEL) == (0, 0)
    assert (tmp_path / "work/k.obj").is_file()

    write_tree(tmp_path / "work", {"k.hip": "not HIP"})
    assert [compile_with(host, cache, each, *KERNEL)[0] for each in (hip_clang, unknown)] == [1, 1]


def test_a_cache_that_is_not_installed_is_refused_with_its_command(host, tmp_path):
    with pytest.raises(HostError, match="sccache is not on PATH") as raised:
        find_compiler_cache(host.with_variables({"PATH": str(tmp_path)}), "sccache")
    assert "install sccache" in raised.value.fix


@pytest.mark.parametrize("name", ["ccache", "sccache"])
@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["-openmp"], 0),
        (["/openmp"], 0),
        (["-openmp:experimental"], 0),
        (["/openmp", "/openmp-"], 1),
        ([], 1),
    ],
)
def test_openmp_is_on_or_off_as_it_is_without_a_cache(
    request, host, llvm, compile_with, tmp_path, name, flags, code
):
    host = host.with_variables(request.getfixturevalue(name))
    write_tree(tmp_path / "work", {"o.cpp": "int version = _OPENMP;\n"})
    command = [llvm / "clang-cl", *flags, "/Foo.obj", "/c", "o.cpp"]
    assert host.runner.capture(command, cwd=tmp_path / "work").code == code
    done, cached = compile_with(host, find_compiler_cache(host, name), *command)
    assert done == code
    assert code or cached == 1
