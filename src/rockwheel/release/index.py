"""A static PEP 503 index, with PEP 658 metadata, for one folder of wheels."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.core.targets import processor
from rockwheel.formats.wheel import parse_fields, parse_name, read_metadata, wheels_in
from rockwheel.release.output import lock_output
from rockwheel.release.reports import read_report, report_path
from rockwheel.system.files import remove, replacing, sha256, write_if_changed
from rockwheel.system.host import Host

FOLDER = "simple"
FORMAT = 1


@dataclass(frozen=True)
class Indexed:
    path: Path
    added: tuple[str, ...]
    files: tuple[str, ...]
    refused: tuple[Finding, ...]


def target_folders(output: Path) -> list[Path]:
    if not output.is_dir():
        raise UsageError(f"{output} is not a folder.", "Give the output folder of a build.")
    for folder in (output, output.parent):
        if _ledger_path(folder.parent).parent == folder and _ledger_path(folder.parent).exists():
            raise UsageError(f"{folder} is an index itself.", f"Give the folder above it, {folder.parent}.")
    candidates = (output, *sorted(path for path in output.iterdir() if path.is_dir()))
    folders = [path for path in candidates if any(wheels_in(path)) or _ledger_path(path).exists()]
    if not folders:
        raise UsageError(f"{output} holds no wheel.", "Give the output folder of a build.")
    return folders


def _ledger_path(folder: Path) -> Path:
    return folder / FOLDER / "published.json"


def _read_ledger(path: Path) -> dict[str, str]:
    """The hash of every file name that was ever published, withdrawn ones too."""
    if not path.exists():
        return {}
    try:
        ledger = json.loads(path.read_bytes())
        if ledger["format"] == FORMAT:
            return dict(ledger["files"])
    except (ValueError, KeyError, TypeError):
        pass
    raise UsageError(
        f"{path} is damaged, or comes from a newer rockwheel.",
        "Upgrade rockwheel, or delete the file to rebuild it from the wheels in the index.",
    )


def write_index(host: Host, folder: Path, *, replace: bool) -> Indexed:
    """The index keeps its own copies, so that a later build cannot change what a URL serves."""
    root = folder / FOLDER
    added, refused = [], []
    with lock_output(host, folder):
        ledger = _read_ledger(_ledger_path(folder))
        unsure = root / ".replacing"  # a run that was killed while replacing leaves the ledger in doubt
        for copy in root.glob("*/*.whl"):
            if copy.name not in ledger or unsure.exists():
                ledger[copy.name] = sha256(copy)
        for wheel in wheels_in(folder):
            host.progress.update(wheel.name)
            read_metadata(wheel)  # refuses a damaged file before anything of it is published
            copy, digest = root / parse_name(wheel).name / wheel.name, sha256(wheel)
            clashes = ledger.get(wheel.name, digest) != digest
            if misfiled := _misfiled(wheel):
                refused.append(misfiled)
            elif clashes and not replace:
                refused.append(_would_replace(wheel))
            elif clashes or not copy.exists():
                if clashes:
                    unsure.touch()
                _copy(wheel, copy)
                ledger[wheel.name] = digest
                added.append(wheel.name)
        write_if_changed(
            _ledger_path(folder), json.dumps({"format": FORMAT, "files": ledger}, indent=1).encode()
        )
        files = _write_pages(root, ledger)
        unsure.unlink(missing_ok=True)
    return Indexed(root, tuple(added), files, tuple(refused))


def _copy(wheel: Path, copy: Path) -> None:
    remove(report_path(copy))
    with replacing(copy) as scratch:
        shutil.copyfile(wheel, scratch)
    if read_report(wheel):
        write_if_changed(report_path(copy), report_path(wheel).read_bytes())


def _misfiled(wheel: Path) -> Finding | None:
    """Wheels of different targets share one file name, so only the report can tell."""
    built = report.targets if (report := read_report(wheel)) else ()
    try:
        wanted = data.target_table().parse(wheel.parent.name.replace("_", ",")).targets
    except UsageError:
        return None  # the folder is not named for its targets
    for target in wanted if built else ():
        if target not in map(processor, built):
            message = f"{wheel.name} is in the folder of {target}, but was built for {', '.join(built)}."
            fix = "Move it, with its report, to its own target's folder. It is not published here."
            return Finding("missing-gpu-target", "error", str(wheel), target, message, fix)
    return None


def _would_replace(wheel: Path) -> Finding:
    return Finding(
        "already-published",
        "error",
        str(wheel),
        wheel.name,
        f"{wheel.name} was published with other bytes, which users may have pinned by hash. It is left as it was.",
        "Give the new wheel another version, or pass --replace.",
    )


def _write_pages(root: Path, ledger: dict[str, str]) -> tuple[str, ...]:
    projects = {path: list(wheels_in(path)) for path in sorted(root.iterdir()) if path.is_dir()}
    for project, wheels in projects.items():
        kept = {name for wheel in wheels for name in (f"{wheel.name}.metadata", report_path(wheel).name)}
        for file in (*project.glob("*.whl.metadata"), *project.glob("*.report.json")):
            if file.name not in kept:  # of a withdrawn wheel
                remove(file)
        _write_page(project, [_wheel_link(wheel, ledger[wheel.name]) for wheel in wheels])
    _write_page(
        root, [_link(f"{quote(path.name)}/", path.name, {}) for path, wheels in projects.items() if wheels]
    )
    return tuple(wheel.name for wheels in projects.values() for wheel in wheels)


def _wheel_link(wheel: Path, digest: str) -> str:
    metadata = read_metadata(wheel).raw
    write_if_changed(wheel.with_name(f"{wheel.name}.metadata"), metadata)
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
