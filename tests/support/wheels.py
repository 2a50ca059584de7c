"""Writes wheels, valid or with a chosen fault, and sums up what verify says of them."""

import base64
import hashlib
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from rockwheel.core.findings import Finding
from rockwheel.core.report import WheelReport


def make_wheel(
    folder: Path,
    files: Mapping[str, bytes | str],
    *,
    name: str = "demo",
    version: str = "1.0",
    tag: str = "cp312-cp312-win_amd64",
    requires: Iterable[str] = (),
    extras: Iterable[str] = (),
    fields: Iterable[str] = (),
    algorithm: str = "sha256",
    after_record: Mapping[str, bytes | None] | None = None,
) -> Path:
    """Write a wheel. `after_record` adds, replaces or (with None) drops members once RECORD has been made."""
    info = f"{name}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields]
    fields += [f"Requires-Dist: {requirement}" for requirement in requires]
    fields += [f"Provides-Extra: {extra}" for extra in extras]
    texts = {
        f"{info}/METADATA": "\n".join(fields) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n",
        **files,
    }
    members = {path: text.encode() if isinstance(text, str) else text for path, text in texts.items()}
    rows = [f'"{path}",{algorithm}={_digest(raw, algorithm)},{len(raw)}\n' for path, raw in members.items()]
    members[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in {**members, **(after_record or {})}.items():
            if content is not None:
                entry = zipfile.ZipInfo()
                entry.filename = path  # The constructor would replace a backslash on Windows.
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def write_tree(folder: Path, files: Mapping[str, bytes | str]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def install(site: Path, *wheels: Path) -> Path:
    """Unpack wheels that have no `.data` folder, which is all that installing them does."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    return site


def rocm_init(*preloads: str, version: str = "7.14.0") -> str:
    call = f"rocm_sdk.initialize_process(preload_shortnames={list(preloads)}, check_version={version!r})"
    return f"def initialize():\n    import rocm_sdk\n    {call}\n"


def summary(result: WheelReport | Iterable[Finding]) -> list[str]:
    """Spell each finding as `severity code subject`."""
    findings = result.findings if isinstance(result, WheelReport) else result
    return [f"{finding.severity} {finding.code} {finding.subject}" for finding in findings]


def skipped(report: WheelReport) -> dict[str, str]:
    return {entry.check: entry.reason for entry in report.skipped}


def _digest(content: bytes, algorithm: str) -> str:
    return base64.urlsafe_b64encode(hashlib.new(algorithm, content).digest()).rstrip(b"=").decode()
