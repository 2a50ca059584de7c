"""Finds the folders to index, and tells rockwheel's own index from another tool's."""

import re
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.formats.wheels.wheel import wheels_in
from rockwheel.release.index.record import RECORD_NAME, IndexRecord
from rockwheel.release.index.simple_pages import PAGE_NAME, is_own_page
from rockwheel.release.replacement import INDEX_FOLDER, index_copy


def folders_to_index(output: Path) -> list[Path]:
    """Return the output folder and those of its subfolders that have wheels or an index."""
    if not output.is_dir():
        raise UsageError(f"{output} is not a folder.", "Give the output folder of a build.")
    for folder in (output, output.parent):
        if folder.name == INDEX_FOLDER and (folder / RECORD_NAME).exists():
            raise UsageError(f"{folder} is an index itself.", f"Give the folder above it, {folder.parent}.")
    folders = [
        folder
        for folder in _with_subfolders(output)
        if any(wheels_in(folder)) or (folder / INDEX_FOLDER / RECORD_NAME).exists()
    ]
    if not folders:
        raise UsageError(f"{output} holds no wheel.", "Give the output folder of a build.")
    return folders


def indexed_folders(output: Path) -> list[Path]:
    """Return those of the output folder and its subfolders that have an index."""
    return [folder for folder in _with_subfolders(output) if (folder / INDEX_FOLDER / RECORD_NAME).exists()]


def _with_subfolders(output: Path) -> list[Path]:
    # A hidden folder holds a run's unfinished work.
    subfolders = sorted(path for path in output.glob("[!.]*") if path.is_dir() and path.name != INDEX_FOLDER)
    return [output, *subfolders]


def check_is_own_index(root: Path) -> None:
    """Refuse a `simple` folder that holds something and has neither our record nor our root page."""
    if not root.exists() or (root / RECORD_NAME).exists():
        return
    if root.is_dir():
        is_empty = not any(root.glob("[!.]*"))
        if is_empty or ((root / PAGE_NAME).is_file() and is_own_page(root / PAGE_NAME)):
            return
    raise foreign_folder_error(root)


def foreign_folder_error(folder: Path) -> UsageError:
    return UsageError(
        f"{folder} exists, but rockwheel did not make it, so the index would overwrite another tool's pages.",
        "Move it away, or put the wheels into another output folder.",
    )


def targets_in_name(folder: Path) -> tuple[str, ...]:
    """Return the GPU targets that a folder such as `gfx1200_gfx1201` is named for, if it is named for any."""
    text = folder.name.replace("_", ",")
    try:
        return data.target_table().parse(text, re.findall(r"\bgfx\d+a?\b", text)).targets
    except UsageError:
        return ()


def foreign_project_folders(folder: Path, record: IndexRecord) -> set[Path]:
    """Return the project folders whose pages someone else has added to the output folder's index."""
    own_folders = {index_copy(folder, Path(name)).parent for name in record.files}
    pages = (folder / INDEX_FOLDER).glob(f"*/{PAGE_NAME}")
    return {page.parent for page in pages if page.parent not in own_folders and not is_own_page(page)}
