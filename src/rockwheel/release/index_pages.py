"""The pages of an index: PEP 503, with PEP 658 metadata."""

import hashlib
from collections.abc import Mapping
from html import escape
from pathlib import Path
from urllib.parse import quote

from rockwheel.formats.wheels.wheel import parse_fields, read_metadata
from rockwheel.system.files import write_if_changed


def metadata_path(wheel: Path) -> Path:
    return wheel.with_name(f"{wheel.name}.metadata")


def write_pages(root: Path, served: Mapping[Path, str]) -> None:
    """`served` has each wheel's SHA-256. A project without wheels gets an empty page."""
    links: dict[Path, list[str]] = {path: [] for path in sorted(root.iterdir()) if path.is_dir()}
    for wheel, digest in sorted(served.items()):
        links[wheel.parent].append(_wheel_link(wheel, digest))
    for project, rows in links.items():
        _write_page(project, rows)
    _write_page(root, [_link(f"{quote(path.name)}/", path.name, {}) for path, rows in links.items() if rows])


def _wheel_link(wheel: Path, digest: str) -> str:
    metadata = read_metadata(wheel).raw
    write_if_changed(metadata_path(wheel), metadata)
    # PEP 714 renamed the attribute; older pips know only the first name.
    names = ("data-dist-info-metadata", "data-core-metadata")
    attributes = dict.fromkeys(names, f"sha256={hashlib.sha256(metadata).hexdigest()}")
    for python in parse_fields(metadata).get("requires-python", ()):
        attributes["data-requires-python"] = python
    return _link(f"{quote(wheel.name)}#sha256={digest}", wheel.name, attributes)


def _link(url: str, text: str, attributes: dict[str, str]) -> str:
    written = " ".join(f'{name}="{escape(value)}"' for name, value in {"href": url, **attributes}.items())
    return f"<a {written}>{escape(text)}</a><br>"


def _write_page(folder: Path, links: list[str]) -> None:
    head = '<meta charset="utf-8"><meta name="pypi:repository-version" content="1.0">'
    lines = ["<!DOCTYPE html>", f"<html><head>{head}<title>{escape(folder.name)}</title></head><body>"]
    write_if_changed(folder / "index.html", "\n".join([*lines, *links, "</body></html>\n"]).encode())
