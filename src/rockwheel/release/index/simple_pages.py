"""Writes the pages of an index, which follow PEP 503 and PEP 592, and link to PEP 658 metadata."""

import hashlib
from collections.abc import Collection, Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.system.files import write_if_changed

PAGE_NAME = "index.html"
_PAGE_START = (
    "<!DOCTYPE html>\n"
    '<html><head><meta charset="utf-8"><meta name="pypi:repository-version" content="1.0"><title>'
)


def metadata_path(wheel: Path) -> Path:
    return wheel.with_name(f"{wheel.name}.metadata")


def is_own_page(page: Path) -> bool:
    """Return whether rockwheel wrote this page, whatever a checkout has done to its line ends."""
    return page.read_bytes().replace(b"\r\n", b"\n").startswith(_PAGE_START.encode())


def write_pages(
    root: Path, served: Mapping[Path, str], yanked: Mapping[Path, str], foreign_folders: Collection[Path]
) -> None:
    """Write a page for each project, and then the root page.

    `served` has the SHA-256 of each wheel, and `yanked` the reason for each that is yanked.
    A project that has no wheel left gets an empty page. The foreign folders are linked to and left alone.
    """
    links: dict[Path, list[str]] = {page.parent: [] for page in root.glob(f"*/{PAGE_NAME}")}
    for wheel, sha256 in sorted(served.items()):
        links.setdefault(wheel.parent, []).append(_wheel_link(wheel, sha256, yanked.get(wheel)))
    project_links = []
    for folder in sorted(links):
        if folder not in foreign_folders:
            _write_page(folder, links[folder])
        if links[folder] or folder in foreign_folders:
            project_links.append(_link(folder.name, {"href": f"{quote(folder.name)}/"}))
    _write_page(root, project_links)


def _wheel_link(wheel: Path, sha256: str, yank_reason: str | None) -> str:
    """Write the wheel's metadata file, and return the link that gives the hashes of both."""
    metadata = read_metadata(wheel)
    write_if_changed(metadata_path(wheel), metadata.raw)
    metadata_hash = f"sha256={hashlib.sha256(metadata.raw).hexdigest()}"
    attributes = {
        "href": f"{quote(wheel.name)}#sha256={sha256}",
        "data-dist-info-metadata": metadata_hash,  # PEP 714 renamed this, but older pips know no other name.
        "data-core-metadata": metadata_hash,
    }
    for specifier in metadata.fields.get("requires-python", ()):
        attributes["data-requires-python"] = specifier
    if yank_reason is not None:
        attributes["data-yanked"] = yank_reason
    return _link(wheel.name, attributes)


def _link(text: str, attributes: Mapping[str, str]) -> str:
    quoted_attributes = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items())
    return f"<a {quoted_attributes}>{escape(text)}</a><br>"


def _write_page(folder: Path, links: list[str]) -> None:
    lines = [f"{_PAGE_START}{escape(folder.name)}</title></head><body>", *links, "</body></html>\n"]
    # pip takes the encoding from the server and not from the page, and ASCII is right in all of them.
    write_if_changed(folder / PAGE_NAME, "\n".join(lines).encode("ascii", "xmlcharrefreplace"))
