"""Refuses a job that cannot succeed, before anything is changed."""

import configparser
import tempfile
from pathlib import Path

from rockwheel.build.cmake_folder import clear
from rockwheel.build.job import Job
from rockwheel.build.state import FILE, State
from rockwheel.build.steps.verify import TURNED_OFF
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


def preflight(job: Job, host: Host) -> None:
    check_submodules(job.checkout)
    if job.goal.publish:
        check_folder(job.output)
    if job.goal.install:
        check_folder(job.goal.install.site)
    if not job.goal.until:
        _check_import_check(job, host)
    claim_work_folder(job.work)


def open_state(job: Job, progress: Progress, *, clean: bool) -> State:
    """Without a record, nothing in the work folder can be trusted."""
    state = None if clean else State.load(job.work)
    if state is None:
        if job.source.exists() and not clean:
            progress.warn(f"{job.work / FILE} is missing or damaged, so everything is compiled again.")
        for path in (job.work / FILE, job.source, job.folder.parent):
            remove(path)
        clear(job.cmake_dir)
    job.folder.mkdir(parents=True, exist_ok=True)
    return state or State()


def _check_import_check(job: Job, host: Host) -> None:
    if job.import_check and job.toolchain.launcher:
        if job.recipe.rocm:
            check_device_packages(host, job.toolchain.sdk, job.arch.targets, job.index)
    else:
        skipped = Skipped(TURNED_OFF.check, "Wine is not installed") if job.import_check else TURNED_OFF
        if unmet := unmet_requirement(job.goal.require, [WheelReport(job.title, skipped=(skipped,))]):
            raise unmet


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


def check_folder(folder: Path) -> None:
    """That it can be written. The folder itself is made only when there is a wheel for it."""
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
