"""Refuses a job that cannot succeed, before anything is changed."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from rockwheel.build.steps.verify import TURNED_OFF, Checks
from rockwheel.build.work_folder.cmake_folder import clear
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import FILE, State
from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Skipped
from rockwheel.core.progress import Progress
from rockwheel.core.report import WheelReport
from rockwheel.core.required_checks import unmet_requirement
from rockwheel.release.clean_install import check_device_packages
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder
from rockwheel.system.text import read_text

_MADE_BY_US = ".rockwheel-made"
_SUBMODULE = re.compile(r'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE | re.IGNORECASE)


def preflight(checkout: Path, destinations: Iterable[Path], work: Path) -> None:
    _check_submodules(checkout)
    for folder in destinations:
        _check_folder(folder)
    _claim_work_folder(work)


def open_state(layout: Layout, progress: Progress, *, clean: bool) -> State:
    """Without a record, nothing in the work folder can be trusted."""
    state = None if clean else State.load(layout.work)
    if state is None:
        if layout.source.exists() and not clean:
            progress.warn(f"{layout.work / FILE} is missing or damaged, so everything is compiled again.")
        for path in (layout.work / FILE, layout.source, layout.wheels.parent):
            remove(path)
        clear(layout.cmake)
    layout.wheels.mkdir(parents=True, exist_ok=True)
    return state or State()


def check_import_can_run(checks: Checks, title: str, host: Host) -> None:
    if checks.imports and checks.toolchain.launcher:
        if checks.recipe.rocm:
            check_device_packages(host, checks.toolchain.sdk, checks.targets, checks.index)
    else:
        skipped = Skipped(TURNED_OFF.check, "Wine is not installed") if checks.imports else TURNED_OFF
        if unmet := unmet_requirement(checks.require, [WheelReport(title, skipped=(skipped,))]):
            raise unmet


def _check_submodules(tree: Path) -> None:
    if not (tree / ".gitmodules").is_file():
        return
    paths = _SUBMODULE.findall(read_text(tree / ".gitmodules"))
    # git makes a folder for each submodule of the commit. An entry with no folder is a leftover there.
    expected = [path for path in paths if (tree / path).is_dir() or not (tree / ".git").exists()]
    if empty := [path for path in expected if not any(e.name != ".git" for e in (tree / path).glob("*"))]:
        more = f" and {len(empty) - 3} more" if len(empty) > 3 else ""
        raise UsageError(
            f"Submodules of {tree} are empty: {', '.join(empty[:3])}{more}.",
            f'Run `git -C "{tree}" submodule update --init --recursive --depth 1`.',
        )


def _check_folder(folder: Path) -> None:
    """That it can be written. The folder itself is made only when there is a wheel for it."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        error.filename = str(nearest)
        raise


def _claim_work_folder(work: Path) -> None:
    """Everything in it may be deleted later, so it must be ours."""
    mark = work / _MADE_BY_US
    if not mark.exists():
        if work.is_dir() and any(work.iterdir()):
            raise UsageError(f"{work} exists and rockwheel did not make it.", "Choose another --work-dir.")
        work.mkdir(parents=True, exist_ok=True)
        mark.touch()
    private_folder(work)
