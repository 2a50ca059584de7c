"""Builds each part of the cache once, and again when its inputs change."""

import filecmp
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

HERE = Path(__file__).resolve().parent


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))[:500]} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="latin-1")


def copy(source: Path, destination: Path) -> None:
    """A file or a folder, with links resolved."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, dirs_exist_ok=True, ignore_dangling_symlinks=False)
    else:
        shutil.copy(source, destination)


def files_in(*paths: Path) -> list[Path]:
    found = (each for path in paths for each in (path, *path.rglob("*")))
    return sorted(each for each in found if each.is_file() and "__pycache__" not in each.parts)


def assemble(folder: Path, inputs: Iterable[Path], fill: Callable[[Path], None]) -> Path:
    """Have `fill` make the folder's content. A file that comes out the same keeps its time stamp."""
    key = hashlib.sha256(b"".join(path.read_bytes() for path in files_in(*inputs))).hexdigest()
    stamp, scratch = stamp_of(folder), folder.with_name(f".{folder.name}.new")
    if folder.exists() and stamp.exists() and stamp.read_text() == key:
        return folder
    print(f"Assembling {folder}", file=sys.stderr)
    stamp.unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    fill(scratch)
    for old in files_in(folder):
        if not (scratch / old.relative_to(folder)).exists():
            old.unlink()
    for new in files_in(scratch):
        old = folder / new.relative_to(scratch)
        if not (old.exists() and filecmp.cmp(old, new, shallow=False)):
            copy(new, old)
    shutil.rmtree(scratch)
    stamp.write_text(key)
    return folder


def stamp_of(folder: Path) -> Path:
    """Changes whenever the folder is assembled from other inputs."""
    return folder.with_name(f".{folder.name}.stamp")
