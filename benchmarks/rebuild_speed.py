"""Times `rockwheel build` against `python -m build --no-isolation`, after several kinds of change.

Both build the sample, filled out with the files of a real torch wheel so that packing has its real size.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from measure import ROCKWHEEL, Cost, machine, measure, median

LARGEST_DLL = "payload/torch/lib/torch_cpu.dll"
INSTALLED_BY_CMAKE = ("torch/include/", "torch/lib/", "torch/bin/", "torch/share/")
ROCKWHEEL_TREE, PLAIN_TREE = "for-rockwheel", "for-plain-build"
PIP_INSTALL = [
    sys.executable,
    "-m",
    "pip",
    "install",
    "--force-reinstall",
    "--upgrade",
    "--no-deps",
    "--no-index",
]
PIP_INSTALL += ["--platform=win_amd64", "--python-version=3.12"]


def make_tree(tree: Path, wheel: Path) -> None:
    """Write the sample with the wheel's files. As in PyTorch, CMake installs some and the backend copies the rest."""
    subprocess.run([*ROCKWHEEL, "sample", tree], check=True, capture_output=True)
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if ".dist-info/" not in name:
                archive.extract(
                    name, tree / ("payload" if name.startswith(INSTALLED_BY_CMAKE) else "torch/payload")
                )
    with (tree / "CMakeLists.txt").open("a") as file:
        file.write("install(DIRECTORY payload DESTINATION .)\n")


def make_environment(folder: Path) -> None:
    """Write just enough of a Windows virtual environment for --install, which never runs its Python."""
    (folder / "Scripts").mkdir(parents=True)
    (folder / "Scripts/python.exe").touch()
    (folder / "pyvenv.cfg").write_text("version = 3.12\n")


def read_into_page_cache(*folders: Path) -> None:
    """Read every file, since a virtual machine may drop cached files while the other tool has its turn."""
    for folder in folders:
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass


def edit_source(tree: Path) -> None:
    with (tree / "aten/src/ATen/native/ReduceOps.cpp").open("a") as file:
        file.write(f"__declspec(dllexport) void edit{time.time_ns()}() {{}}\n")


def edit_source_and_largest_dll(tree: Path) -> None:
    """Change a C++ file and the largest DLL, as a C++ edit does in real PyTorch."""
    edit_source(tree)
    with (tree / LARGEST_DLL).open("ab") as file:
        file.write(b"x")


def delete_build_output(tree: Path) -> None:
    folders = ("../rockwheel-work", "../out") if tree.name == ROCKWHEEL_TREE else ("build", "dist")
    for folder in folders:
        shutil.rmtree(tree / folder)


SCENARIOS: dict[str, Callable[[Path], None]] = {
    "no-change": lambda tree: None,
    "cpp-file": edit_source,
    "largest-dll": edit_source_and_largest_dll,
    "install": edit_source_and_largest_dll,
    "clean": delete_build_output,
}
"""Each scenario changes a tree before it is built again."""


class Comparison:
    """Keeps one tree for each tool in a folder, and builds them in turn."""

    def __init__(self, wheel: Path, folder: Path) -> None:
        self.folder = folder
        self.rockwheel_tree = folder / ROCKWHEEL_TREE
        self.plain_tree = folder / PLAIN_TREE
        self.rockwheel_build = [
            *ROCKWHEEL,
            "build",
            "--sample",
            str(self.rockwheel_tree),
            "--arch",
            "gfx1201",
        ]
        # The sample and the real wheel have DLLs of the same names.
        self.rockwheel_build += ["--no-import-check", "--allow", "duplicate-dll:*"]
        if not self.rockwheel_tree.exists():
            make_tree(self.rockwheel_tree, wheel)
            make_environment(folder / "env")

        dry_run = subprocess.check_output([*self.rockwheel_build, "--dry-run", "--json"], cwd=folder)
        (plan,) = json.loads(dry_run)["plan"]
        # The plain build gets the same tools, but nothing from rockwheel's work folder, such as its launcher.
        self.plain_environment = {
            name: text for name, text in plan["environment"].items() if "LAUNCHER" not in name
        }
        self.plain_environment["PATH"] = plan["environment"]["PATH"].replace(plan["work_dir"], "absent")
        self.plain_build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
        for name, text in plan["config_settings"].items():
            if plan["work_dir"] not in text:
                self.plain_build.append(f"-C{name}={text}")
        if not self.plain_tree.exists():
            self.run_rockwheel(install=False)
            shutil.copytree(plan["copy"], self.plain_tree)  # That copy is patched, hipified and staged.
            self.run_plain(install=True)

    def run_rockwheel(self, *, install: bool) -> Cost:
        install_flags = ["--install", "env"] if install else []
        return measure([*self.rockwheel_build, *install_flags], cwd=self.folder)

    def run_plain(self, *, install: bool) -> Cost:
        """Build with the backend alone, and with `install` also have pip install the wheel."""
        build = measure(self.plain_build, cwd=self.plain_tree, env=self.plain_environment)
        if not install:
            return build
        pip = measure([*PIP_INSTALL, "--target", self.folder / "site", *self.plain_tree.glob("dist/*.whl")])
        return Cost(build.seconds + pip.seconds, max(build.megabytes, pip.megabytes))

    def compare_times(self, scenario: str, rounds: int) -> None:
        """Make a scenario's change and build, for each tool in turn, and print the medians and each round."""
        change, install = SCENARIOS[scenario], scenario == "install"
        plain_costs, rockwheel_costs = [], []
        self.run_rockwheel(install=install)
        for _ in range(rounds):
            change(self.plain_tree)
            read_into_page_cache(self.plain_tree)
            plain_costs.append(self.run_plain(install=install))
            change(self.rockwheel_tree)
            read_into_page_cache(self.rockwheel_tree, self.folder / "rockwheel-work", self.folder / "out")
            rockwheel_costs.append(self.run_rockwheel(install=install))
        plain, rockwheel = median(plain_costs), median(rockwheel_costs)
        print(
            f"{scenario:12} plain {plain.seconds:5.1f} s   rockwheel {rockwheel.seconds:5.2f} s "
            f"{rockwheel.megabytes:4.0f} MB {plain.seconds / rockwheel.seconds:5.2f} x"
        )
        by_round = [
            f"{plain_cost.seconds:.1f}/{rockwheel_cost.seconds:.2f}"
            for plain_cost, rockwheel_cost in zip(plain_costs, rockwheel_costs, strict=True)
        ]
        print(f"{'':12} by round:", *by_round, flush=True)

    def compare_sizes(self) -> None:
        """Print the size of the wheel's content, and how much larger rockwheel's wheel is than the backend's."""
        plain_wheel = next(self.plain_tree.glob("dist/*.whl"))
        rockwheel_wheel = next(self.folder.glob("out/*/*.whl"))
        with zipfile.ZipFile(rockwheel_wheel) as archive:
            sizes = [entry.file_size for entry in archive.infolist()]
        growth = rockwheel_wheel.stat().st_size / plain_wheel.stat().st_size - 1
        print(f"{len(sizes):,} files, {sum(sizes) / 1e6:.0f} MB; rockwheel's wheel is {growth:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="a real torch wheel")
    parser.add_argument("--only", nargs="*", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--folder", type=Path, help="keep the trees here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(arguments.wheel, (arguments.folder or Path(scratch)).resolve())
        print(f"{machine()}; medians of {arguments.rounds} alternating rounds")
        for scenario in arguments.only:
            comparison.compare_times(scenario, arguments.rounds)
        comparison.compare_sizes()


if __name__ == "__main__":
    main()
