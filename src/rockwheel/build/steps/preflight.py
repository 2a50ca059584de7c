"""Refuses a job that cannot succeed, before anything is changed."""

import configparser
import tempfile
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.system.state import private_folder
from rockwheel.system.text import read_text

_MADE_BY_US = ".rockwheel-made"


def check_submodules(tree: Path) -> None:
    if not (tree / ".gitmodules").is_file():
        return
    modules = configparser.ConfigParser(strict=False, interpolation=None, allow_no_value=True)
    try:
        modules.read_string("\n".join(line.strip() for line in read_text(tree / ".gitmodules").splitlines()))
    except configparser.Error as error:
        raise UsageError(f"{tree / '.gitmodules'} cannot be read: {error}", "Restore it with git.") from error
    paths = [path.strip('"') for name in modules.sections() if (path := modules[name].get("path"))]
    # git makes a folder for each submodule of the commit. An entry with no folder is a leftover there.
    expected = [path for path in paths if (tree / path).is_dir() or not (tree / ".git").exists()]
    if empty := [path for path in expected if not any(e.name != ".git" for e in (tree / path).glob("*"))]:
        more = f" and {len(empty) - 3} more" if len(empty) > 3 else ""
        raise UsageError(
            f"Submodules of {tree} are empty: {', '.join(empty[:3])}{more}.",
            f'Run `git -C "{tree}" submodule update --init --recursive --depth 1`.',
        )


def check_output_folder(folder: Path) -> None:
    """Now, and not after the build. The folder itself is made only when there is a wheel for it."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        error.filename = str(nearest)
        raise


def claim_work_folder(work: Path) -> None:
    """Everything in it may be deleted later, so it must be ours."""
    mark = work / _MADE_BY_US
    if not mark.exists():
        if work.is_dir() and any(work.iterdir()):
            raise UsageError(f"{work} exists and rockwheel did not make it.", "Choose another --work-dir.")
        work.mkdir(parents=True, exist_ok=True)
        mark.touch()
    private_folder(work)
