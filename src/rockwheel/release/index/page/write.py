"""Puts the page into an output folder and its subfolders, and never over a file of the user's."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from rockwheel.release.index.folders import indexed_folders
from rockwheel.release.index.page.render import render_page
from rockwheel.release.output import lock_output
from rockwheel.system.files import write_if_changed
from rockwheel.system.host import Host

_PAGE_NAMES = ("index.html", "install.html")
_SEAL = re.compile(rb"<!-- rockwheel rewrites this page unless it is edited\. sha256:\w+ -->\n\Z")


def write_install_pages(host: Host, output: Path, folders: Sequence[Path]) -> dict[Path, Path | None]:
    """Write a page beside each folder's index, and one in `output` for all. Return each folder's page."""
    page_folders = list(dict.fromkeys([output, *folders]))
    # An earlier run on the folder above has left a page, which must not go on offering a yanked version.
    if _own_pages(output.parent) and output in indexed_folders(output.parent):
        page_folders.append(output.parent)
    return {folder: _write_page(host, folder) for folder in page_folders}


def _write_page(host: Host, folder: Path) -> Path | None:
    """Write the page for a folder's index and those of its subfolders. Return None if no name is free."""
    with lock_output(host, folder):
        usual, spare = (folder / name for name in _PAGE_NAMES)
        free_paths = [page for page in (usual, spare) if not os.path.lexists(page)]
        pages = _own_pages(folder) or free_paths[:1]
        if not pages:
            host.progress.warn(
                f"{usual} and {spare.name} are not as rockwheel wrote them, so they are left alone, and there "
                "is no new page for installing. Move one of them away to get it."
            )
            return None
        if pages == free_paths == [spare]:
            host.progress.warn(
                f"{usual} is not as rockwheel wrote it, so it is left alone, and the page is {spare.name}."
            )
        content = render_page(folder, indexed_folders(folder)).encode("utf-8", "xmlcharrefreplace")
        for page in pages:
            write_if_changed(page, _sealed(content))
        return pages[0]


def _sealed(content: bytes) -> bytes:
    """Append the hash by which a later run knows that the page is rockwheel's, and that nobody has edited it."""
    content = _with_plain_line_ends(content)
    digest = hashlib.sha256(content).hexdigest()
    return content + f"<!-- rockwheel rewrites this page unless it is edited. sha256:{digest} -->\n".encode()


def _own_pages(folder: Path) -> list[Path]:
    """Return the folder's pages that are as rockwheel wrote them, whatever a checkout did to their line ends."""
    pages = []
    for page in (folder / name for name in _PAGE_NAMES):
        if page.is_file() and not page.is_symlink() and os.access(page, os.R_OK):
            content = _with_plain_line_ends(page.read_bytes())
            if _sealed(_SEAL.sub(b"", content)) == content:
                pages.append(page)
    return pages


def _with_plain_line_ends(content: bytes) -> bytes:
    return re.sub(rb"\r+\n", b"\n", content)
