"""Refuses a job that cannot succeed, before anything is changed."""

import re
import tempfile
from pathlib import Path

from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.job import Checks
from rockwheel.build.steps.verify import TURNED_OFF
from rockwheel.core.check_options import unmet_requirement
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.report import WheelReport
from rockwheel.release.clean_install import check_device_packages
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder
from rockwheel.system.text import read_text
from rockwheel.toolchain.wine import INSTALL_WINE

_OWNERSHIP_MARKER = ".rockwheel-made"
_SUBMODULE_PATH = re.compile(r'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE | re.IGNORECASE)
_SUBMODULES_SHOWN = 3
# CMake splits lists at `;`, except between square brackets, and reads brackets in file(GLOB) as a pattern.
_SPECIAL_TO_CMAKE = "[];"


def run_preflight(run: JobRun) -> None:
    """Refuse a job that cannot succeed, and claim its work folder."""
    job = run.job
    _check_work_folder_path(job.layout.work)
    if not job.goal.until:
        _check_import_can_run(job.checks, job.title, run.host)
    extension = job.project.extension
    if not (extension and extension.sdist):  # An sdist leaves out the submodules that its build does not use.
        _check_submodules(job.project.source)
    if job.goal.publish:
        _check_writable(job.output)
    if job.goal.install:
        _check_writable(job.goal.install.site)
    _claim_work_folder(job.layout.work)


def _check_work_folder_path(work: Path) -> None:
    """Refuse a work folder whose path CMake would misread. The checkout's path never reaches CMake."""
    found = [f"`{character}`" for character in _SPECIAL_TO_CMAKE if character in str(work.absolute())]
    if found:
        raise UsageError(
            f"The path of the work folder {work} contains {' and '.join(found)}, which CMake cannot handle.",
            "Give --work-dir a folder whose whole path has no square bracket and no semicolon. "
            "The checkout and the output folder can stay where they are.",
        )


def _check_import_can_run(checks: Checks, title: str, host: Host) -> None:
    """Refuse a build that would compile for an hour and then be unable to run its import check."""
    if not checks.imports:
        error = unmet_requirement(checks.require, [WheelReport(title, skipped=(TURNED_OFF,))])
        if error:
            raise error
    elif checks.toolchain.launcher is None:
        raise HostError(
            "Wine is not installed, so this cross build could not import its wheel before publishing it.",
            f"{INSTALL_WINE} To publish a wheel that was never imported, pass --no-import-check.",
        )
    elif checks.recipe.rocm:
        check_device_packages(host, checks.toolchain.sdk, checks.targets, checks.index)


def _check_submodules(tree: Path) -> None:
    """Refuse a checkout whose submodules have not been fetched."""
    if not (tree / ".gitmodules").is_file():
        return
    submodules = _SUBMODULE_PATH.findall(read_text(tree / ".gitmodules"))
    if (tree / ".git").exists():
        # git makes a folder for each submodule of the commit, so an entry with no folder is a leftover.
        submodules = [path for path in submodules if (tree / path).is_dir()]
    empty = [path for path in submodules if _has_no_files(tree / path)]
    if not empty:
        return
    names = ", ".join(empty[:_SUBMODULES_SHOWN])
    if len(empty) > _SUBMODULES_SHOWN:
        names += f" and {len(empty) - _SUBMODULES_SHOWN} more"
    raise UsageError(
        f"Submodules of {tree} are empty: {names}.",
        f'Run `git -C "{tree}" submodule update --init --recursive --depth 1`.',
    )


def _has_no_files(submodule: Path) -> bool:
    return all(entry.name == ".git" for entry in submodule.glob("*"))


def _check_writable(folder: Path) -> None:
    """Raise OSError if the folder could not be written. It is made only when there is a wheel for it."""
    nearest_existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest_existing).close()
    except OSError as error:
        error.filename = str(nearest_existing)
        raise


def _claim_work_folder(work: Path) -> None:
    """Mark a new or empty folder as rockwheel's. Refuse any other, since a build may delete what it holds."""
    marker = work / _OWNERSHIP_MARKER
    if not marker.exists():
        if work.is_dir() and any(work.iterdir()):
            raise UsageError(f"{work} exists and rockwheel did not make it.", "Choose another --work-dir.")
        work.mkdir(parents=True, exist_ok=True)
        marker.touch()
    private_folder(work)
