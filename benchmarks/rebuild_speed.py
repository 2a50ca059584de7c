"""`rockwheel build` against `python -m build --no-isolation`, on the sample filled out with a real wheel's files."""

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

LARGEST = "payload/torch/lib/torch_cpu.dll"
TAG = "cp312-cp312-win_amd64"
PIP = [sys.executable, "-m", "pip", "install", "--force-reinstall", "--upgrade", "--no-deps", "--no-index"]
PIP += ["--platform=win_amd64", "--python-version=3.12"]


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


def edit_source(tree: Path) -> None:
    with (tree / "aten/src/ATen/native/ReduceOps.cpp").open("a") as file:
        file.write(f"__declspec(dllexport) void edit{time.time_ns()}() {{}}\n")


def edit_largest(tree: Path) -> None:
    """As a C++ edit does in PyTorch."""
    edit_source(tree)
    with (tree / LARGEST).open("ab") as file:
        file.write(b"x")


def forget(tree: Path) -> None:
    for name in ("../rockwheel-work", "../out") if tree.name == "ours" else ("build", "dist"):
        shutil.rmtree(tree / name)


SCENARIOS: dict[str, Callable[[Path], None]] = {
    "no-change": lambda tree: None,
    "cpp-file": edit_source,
    "largest-dll": edit_largest,
    "install": edit_largest,
    "clean": forget,
}


class Rig:
    def __init__(self, wheel: Path, folder: Path) -> None:
        self.folder, self.ours, self.plain = folder, folder / "ours", folder / "plain"
        # The sample and the real files have DLLs of the same names.
        self.build = [
            *ROCKWHEEL,
            "build",
            "--sample",
            str(self.ours),
            "--arch",
            "gfx1201",
            "--no-import-check",
        ]
        self.build += ["--allow", "duplicate-dll:*"]
        if not self.ours.exists():
            make_tree(self.ours, wheel)
            (folder / "env/Scripts").mkdir(parents=True)
            (folder / "env/Scripts/python.exe").touch()
            (folder / "env/pyvenv.cfg").write_text("version = 3.12\n")
        (plan,) = json.loads(subprocess.check_output([*self.build, "--dry-run", "--json"], cwd=folder))[
            "plan"
        ]
        # The plain build gets the same tools, without our compiler launcher.
        self.environment = {
            name: text for name, text in plan["environment"].items() if "LAUNCHER" not in name
        }
        self.environment["PATH"] = self.environment["PATH"].replace(plan["work_dir"], "absent")
        if not self.plain.exists():
            self.run_ours(install=False)
            shutil.copytree(plan["copy"], self.plain)  # patched, hipified and staged
            self.run_plain(install=True)

    def run_ours(self, *, install: bool) -> Cost:
        return measure([*self.build, *["--install", "env"] * install], cwd=self.folder)

    def run_plain(self, *, install: bool) -> Cost:
        backend = [sys.executable, "-m", "build", "-wn", f"-Cwheel.tags={TAG}", "-Cinstall.strip=false"]
        built = measure(backend, cwd=self.plain, env=self.environment)
        if not install:
            return built
        pip = measure([*PIP, "--target", self.folder / "site", *self.plain.glob("dist/*.whl")])
        return Cost(built.seconds + pip.seconds, max(built.megabytes, pip.megabytes))

    def compare(self, scenario: str, rounds: int) -> None:
        theirs, mine, install = [], [], scenario == "install"
        self.run_ours(install=install)
        for _ in range(rounds):
            SCENARIOS[scenario](self.plain)
            warm(self.plain)
            theirs.append(self.run_plain(install=install))
            SCENARIOS[scenario](self.ours)
            warm(self.ours, self.folder / "rockwheel-work", self.folder / "out")
            mine.append(self.run_ours(install=install))
        slow, fast = median(theirs).seconds, median(mine)
        ours = f"ours {fast.seconds:5.2f} s {fast.megabytes:4.0f} MB"
        print(f"{scenario:12} plain {slow:5.1f} s   {ours} {slow / fast.seconds:5.2f} x", flush=True)
        pairs = zip(theirs, mine, strict=True)
        print(f"{'':12} by round:", *(f"{a.seconds:.1f}/{b.seconds:.2f}" for a, b in pairs), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="a real torch wheel")
    parser.add_argument("--only", nargs="*", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--folder", type=Path, help="keep the trees here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig(arguments.wheel, (arguments.folder or Path(scratch)).resolve())
        print(f"{machine()}; medians of {arguments.rounds} alternating rounds")
        for scenario in arguments.only:
            rig.compare(scenario, arguments.rounds)
        theirs, ours = next(rig.plain.glob("dist/*.whl")), next(rig.folder.glob("out/*/*.whl"))
        entries = zipfile.ZipFile(ours).infolist()
        megabytes, growth = (
            sum(each.file_size for each in entries) / 1e6,
            ours.stat().st_size / theirs.stat().st_size - 1,
        )
        print(f"{len(entries):,} files, {megabytes:.0f} MB; our wheel is {growth:+.1%}")


if __name__ == "__main__":
    main()
