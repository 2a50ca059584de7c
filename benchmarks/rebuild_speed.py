"""`rockwheel build` against `python -m build --no-isolation`, on the sample filled out with a real wheel's files.

usage: python benchmarks/rebuild_speed.py TORCH_WHEEL
"""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from measure import ROCKWHEEL, machine, measure, median

ROUNDS = 3
LARGEST = "payload/torch/lib/torch_cpu.dll"


def make_tree(tree: Path, wheel: Path) -> None:
    """As in PyTorch, CMake installs the headers and libraries, and the backend copies the rest."""
    subprocess.run([*ROCKWHEEL, "sample", tree], check=True, capture_output=True)
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if ".dist-info/" not in name:
                installed = name.startswith(("torch/include/", "torch/lib/", "torch/bin/", "torch/share/"))
                archive.extract(name, tree / ("payload" if installed else "torch/payload"))
    with (tree / "CMakeLists.txt").open("a") as file:
        file.write("install(DIRECTORY payload DESTINATION .)\n")


def warm(*folders: Path) -> None:
    """A virtual machine may drop cached files while the other tool has its turn."""
    for folder in folders:
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass


def main(wheel: Path, folder: Path) -> None:
    ours, plain = folder / "ours", folder / "plain"
    make_tree(ours, wheel)
    # The sample and the real files each have a torch_cpu.dll.
    build = [*ROCKWHEEL, "build", "--sample", str(ours), "--arch", "gfx1201", "--no-import-check"]
    build += ["--allow", "duplicate-dll:torch_cpu.dll"]
    measure(build, cwd=folder)
    shutil.copytree(ours, plain)  # patched, hipified and staged, as the plain build needs it
    (plan,) = json.loads(subprocess.check_output([*build, "--dry-run", "--json"], cwd=folder))["plan"]
    backend = [sys.executable, "-m", "build", "--wheel", "--no-isolation", f"-Cwheel.tags={plan['tag']}"]
    measure(backend, cwd=plain, env=plan["environment"])

    def edit_source(tree: Path, number: int) -> None:
        with (tree / "aten/src/ATen/native/ReduceOps.cpp").open("a") as file:
            file.write(f"__declspec(dllexport) int edit{number}() {{ return {number}; }}\n")

    def edit_largest(tree: Path, number: int) -> None:
        with (tree / LARGEST).open("ab") as file:
            file.write(bytes([number]))

    def forget(tree: Path, number: int) -> None:
        for kept in (
            (folder / "rockwheel-work", folder / "out") if tree == ours else (plain / "build", plain / "dist")
        ):
            shutil.rmtree(kept)

    scenarios: dict[str, Callable[[Path, int], None]] = {
        "no change": lambda tree, number: None,
        "one C++ file changed": edit_source,
        "the largest DLL changed": edit_largest,
        "clean build": forget,
    }
    print(f"{machine()}; medians of {ROUNDS} alternating rounds")
    for name, change in scenarios.items():
        theirs, mine = [], []
        for number in range(ROUNDS):
            change(plain, number)
            warm(plain)
            theirs.append(measure(backend, cwd=plain, env=plan["environment"]))
            change(ours, number)
            warm(ours, folder / "rockwheel-work")
            mine.append(measure(build, cwd=folder))
        slow, fast = median(theirs), median(mine)
        ratio = slow.seconds / fast.seconds
        print(
            f"{name:25} plain {slow.seconds:5.1f} s   ours {fast.seconds:5.2f} s {fast.megabytes:4.0f} MB {ratio:5.2f} x",
            flush=True,
        )

    theirs_wheel, our_wheel = next(plain.glob("dist/*.whl")), next(folder.glob("out/*/*.whl"))
    entries = zipfile.ZipFile(our_wheel).infolist()
    growth = our_wheel.stat().st_size / theirs_wheel.stat().st_size - 1
    print(
        f"{len(entries):,} files, {sum(each.file_size for each in entries) / 1e6:.0f} MB; our wheel is {growth:+.1%}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__), Path(scratch))
