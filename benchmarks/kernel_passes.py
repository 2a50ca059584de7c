"""Measures what caching each target's code alone saves, on kernels of real PyTorch at -O3.

Usage: python benchmarks/kernel_passes.py WORKSPACE [KERNEL...]

WORKSPACE comes from `python -m real_build`, and a KERNEL is a file's name without its suffix. rockwheel configures
the tree for each choice of targets. Then ninja compiles those kernels through ccache: pass by pass, and as the
baseline with one whole command each. Times are CPU times of ninja's runs.
"""

import argparse
import os
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from measure import machine
from real_tree import OPTIMISED_KERNELS, SETTINGS, build, children_cpu_seconds, list_objects

from rockwheel.build.backend.compiler_launcher import MODULES
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.plan import make_plan
from rockwheel.cli.flags import read_settings
from rockwheel.cli.main import parse_command_line
from rockwheel.system.host import Host
from rockwheel.toolchain.sysroot import with_winsysroot

FOUR_TARGETS = "gfx1030,gfx1100,gfx1151,gfx1201"
FIVE_TARGETS = f"{FOUR_TARGETS},gfx1200"
WHOLE_COMMAND = "def compile_kernel(command, work, run):\n    return run(command)\n"


@dataclass(frozen=True)
class Result:
    """Holds the cost of compiling the kernels once, and the objects without their time stamps."""

    cpu_seconds: float
    cache_misses: int
    objects: list[bytes]


def configure(workspace: Path, work: Path, targets: str) -> Job:
    """Configure the tree, run its code generators, and return the job as rockwheel has planned it."""
    flags = [*OPTIMISED_KERNELS, "--use-ccache", "--cmake-target=ATEN_CUDA_FILES_GEN_TARGET"]
    build(workspace, work, *flags, targets=targets)
    _, arguments = parse_command_line(["build", *SETTINGS, *flags, "--arch", targets, f"--work-dir={work}"])
    settings = read_settings(arguments, Host.here()).settings
    host = with_winsysroot(replace(Host.here(), may_fetch=True), settings.winsysroot)
    return make_plan(settings, host, publish=False).preview()[0]


def compile_kernels(job: Job, objects: list[str], store: Path | None, whole: bool = False) -> Result:
    """Have ninja compile the objects again, through the ccache store in this folder or through no cache."""
    variables = job.call.environment.whole | {"CCACHE_DIR": str(store or job.layout.work / "unused")}
    if store is None:
        del variables["HIP_CLANG_LAUNCHER"]
    files = [job.layout.cmake / name for name in objects]
    for file in files:
        file.unlink(missing_ok=True)
    module = job.layout.work / MODULES / "rockwheel/build/backend/kernel_passes.py"
    pass_by_pass = module.read_text()
    if whole:
        module.write_text(WHOLE_COMMAND)

    subprocess.run(["ccache", "--zero-stats"], env=variables, check=True, capture_output=True)
    cpu_before = children_cpu_seconds()
    subprocess.run(["ninja", "--quiet", *objects], cwd=job.layout.cmake, env=variables, check=True)
    cpu_seconds = children_cpu_seconds() - cpu_before
    module.write_text(pass_by_pass)
    statistics = subprocess.check_output(["ccache", "--print-stats"], env=variables, text=True)
    misses = int(dict(line.split("\t") for line in statistics.splitlines())["cache_miss"])
    return Result(cpu_seconds, misses, [file.read_bytes()[8:] for file in files])


def show(name: str, apart: Result, whole: Result) -> None:
    print(
        f"{name}: {apart.cpu_seconds:.1f} s with {apart.cache_misses} passes run, against "
        f"{whole.cpu_seconds:.1f} s whole: {apart.cpu_seconds / whole.cpu_seconds:.1%}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("kernels", nargs="*", default=["AveragePool2d", "BinaryMulKernel", "FillKernel"])
    arguments = parser.parse_args()
    workspace = arguments.workspace.resolve()
    os.chdir(workspace)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        store, baseline_store = folder / "ccache", folder / "baseline"
        os.environ["CCACHE_DIR"] = str(folder / "generators")
        job = configure(workspace, folder / "a", FOUR_TARGETS)
        wanted = tuple(f"/{kernel}.hip.obj" for kernel in arguments.kernels)
        objects = [name for name in list_objects(folder / "a") if name.endswith(wanted)]
        print(f"{machine()}; {len(objects)} kernel files", flush=True)
        cold = compile_kernels(job, objects, store)
        show("Four targets, cold", cold, compile_kernels(job, objects, baseline_store, whole=True))

        job = configure(workspace, folder / "a", FIVE_TARGETS)
        fifth = compile_kernels(job, objects, store)
        show("A fifth target", fifth, compile_kernels(job, objects, baseline_store, whole=True))

        job = configure(workspace, folder / "b/deeper", "gfx1201")
        served = compile_kernels(job, objects, store)
        uncached = compile_kernels(job, objects, None)
        show("One target in a new folder", served, compile_kernels(job, objects, baseline_store, whole=True))
        show("One target without a cache", uncached, compile_kernels(job, objects, None, whole=True))
    print(
        f"The cache's objects have the bytes of those without a cache: {served.objects == uncached.objects}"
    )


if __name__ == "__main__":
    main()
