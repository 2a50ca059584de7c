"""Takes the verified wheels of a folder into its index, which keeps copies of its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance, Finding
from rockwheel.formats.wheels.device_wheels import is_device_project
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.index_pages import metadata_path, write_pages
from rockwheel.release.index_record import RECORD_NAME, IndexRecord
from rockwheel.release.output import INDEX_FOLDER, copy_verified, lock_output
from rockwheel.release.reports import public_bytes, read_report, report_or_warning, report_path
from rockwheel.release.retention import retained
from rockwheel.release.wheel_sets import group_into_sets, set_key, verify_set
from rockwheel.system.files import remove, replacing, sha256, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint

Hashes = dict[Path, str]


@dataclass
class Indexed:
    path: Path
    files: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    refused: list[Finding] = field(default_factory=list)
    unreadable: list[UsageError] = field(default_factory=list)


def target_folders(output: Path) -> list[Path]:
    if not output.is_dir():
        raise UsageError(f"{output} is not a folder.", "Give the output folder of a build.")
    for folder in (output, output.parent):
        if folder.name == INDEX_FOLDER and (folder / RECORD_NAME).exists():
            raise UsageError(f"{folder} is an index itself.", f"Give the folder above it, {folder.parent}.")
    # A hidden folder holds a run's unfinished work.
    candidates = (
        output,
        *sorted(path for path in output.glob("[!.]*") if path.is_dir() and path.name != INDEX_FOLDER),
    )
    folders = [
        path for path in candidates if any(wheels_in(path)) or (path / INDEX_FOLDER / RECORD_NAME).exists()
    ]
    if not folders:
        raise UsageError(f"{output} holds no wheel.", "Give the output folder of a build.")
    return folders


def write_index(
    host: Host,
    folder: Path,
    *,
    replace: bool = False,
    keep: int | None = None,
    allow: Sequence[Allowance] = (),
) -> Indexed:
    with lock_output(host, folder):
        return _Update(host, folder, allow).run(replace, keep)


def _folder_targets(folder: Path) -> tuple[str, ...]:
    text = folder.name.replace("_", ",")
    try:
        return data.target_table().parse(text, re.findall(r"\bgfx\d+a?\b", text)).targets
    except UsageError:
        return ()  # the folder is not named for its targets


class _Update:
    def __init__(self, host: Host, folder: Path, allow: Sequence[Allowance]) -> None:
        self._progress, self._folder, self._allow = host.progress, folder, allow
        self._root, self._targets = folder / INDEX_FOLDER, _folder_targets(folder)
        self._record, self._result = IndexRecord.load(self._root), Indexed(self._root)
        self._copies: Hashes = {}
        """The copies that have the bytes which were published."""
        self._failed: set[str] = set()

    def run(self, replace: bool, keep: int | None) -> Indexed:
        record, result = self._record, self._result
        damaged = self._examine_copies()
        sources = list(wheels_in(self._folder))
        for misnamed in sorted(set(self._folder.glob("*.whl")) - set(sources)):
            self._progress.warn(f"{misnamed} does not have the name of a wheel, so it is left out.")
        sources = [wheel for wheel in sources if replace or wheel.name not in record.retired]
        for wheels in group_into_sets(sources):
            self._admit(wheels, sources, replace)
        lost = [copy for copy in damaged if copy not in self._copies]
        result.repaired = [copy.name for copy in damaged if copy.name in result.added]
        result.added = [name for name in result.added if name not in result.repaired]
        result.refused += map(_lost, lost)

        sets = [{copy: self._copies[copy] for copy in copies} for copies in group_into_sets(self._copies)]
        served = {copy: digest for each in sets if self._is_served(each) for copy, digest in each.items()}
        old = served.keys() - retained(served, keep) if keep else set()
        result.retired = sorted(copy.name for copy in old)
        record.retired |= set(result.retired)
        served = {copy: digest for copy, digest in served.items() if copy not in old}
        record.verified = {self._fingerprint(each) for each in sets if each.keys() <= served.keys()}
        record.save(self._root)
        write_pages(self._root, served)
        # Only now, so that no page ever links to a file that is gone.
        self._sweep({copy for copy in self._copies if copy not in old})
        result.files = sorted(copy.name for copy in served)
        return result

    def _copy_of(self, wheel: Path) -> Path:
        return self._root / parse_name(wheel).name / wheel.name

    def _all_copies(self) -> Iterator[Path]:
        for project in sorted(self._root.glob("*/")):
            yield from (copy for copy in wheels_in(project) if copy == self._copy_of(copy))

    def _examine_copies(self) -> list[Path]:
        """Returns the damaged ones. Damage need not change size or time, so each is read."""
        damaged = []
        for copy in self._all_copies():
            self._progress.update(copy.name)
            digest = sha256(copy)
            if self._record.files.setdefault(copy.name, digest) == digest:
                self._copies[copy] = digest
                _serve_report(copy, copy)  # an older rockwheel may have left a secret in it
            else:
                damaged.append(copy)
        return damaged

    def _admit(self, wheels: Sequence[Path], beside: Sequence[Path], replace: bool) -> None:
        """Copies a set in, whole or not at all."""
        record = self._record
        hashes = {wheel: sha256(wheel) for wheel in wheels}
        clashing = [
            wheel for wheel, digest in hashes.items() if record.files.get(wheel.name, digest) != digest
        ]
        own = set(map(self._copy_of, wheels))
        rest = {
            it: digest
            for it, digest in self._copies.items()
            if it not in own and set_key(it) == set_key(wheels[0])
        }
        new_host = wheels[0] in clashing and not is_device_project(parse_name(wheels[0]).name)
        if not self._passes(hashes if new_host else hashes | rest, beside):
            return
        if clashing and not replace:
            self._result.refused += map(_would_replace, clashing)
            return
        record.files |= {wheel.name: digest for wheel, digest in hashes.items()}
        record.retired -= {wheel.name for wheel in wheels}
        if clashing:
            record.save(self._root)  # after a kill, the old copies then count as damaged, and are repaired
        for copy in rest if new_host else ():
            del self._copies[copy]
        for wheel, digest in hashes.items():
            if self._copies.get(copy := self._copy_of(wheel)) != digest:
                if wheel in clashing:
                    remove(report_path(copy))
                with replacing(copy) as scratch:
                    copy_verified(wheel, scratch, digest)
                self._copies[copy] = digest
                self._result.added.append(wheel.name)
            _serve_report(wheel, copy)

    def _is_served(self, copies: Hashes) -> bool:
        if not all(is_device_project(parse_name(copy).name) for copy in copies):
            return self._passes(copies, ())
        pattern = self._root / "*" / f"*-{min(copies).name.partition('-')[2]}"
        self._progress.warn(f"{pattern} has no host wheel, so it is not served. Delete it, or restore that.")
        return False

    def _fingerprint(self, hashes: Mapping[Path, str]) -> str:
        return fingerprint([self._targets, sorted((wheel.name, digest) for wheel, digest in hashes.items())])

    def _passes(self, hashes: Mapping[Path, str], beside: Sequence[Path]) -> bool:
        """Verifies a set, unless these very bytes have been."""
        key = self._fingerprint(hashes)
        if key not in self._record.verified and key not in self._failed:
            (self._record.verified if self._verify(hashes, beside) else self._failed).add(key)
        return key in self._record.verified

    def _verify(self, hashes: Mapping[Path, str], beside: Sequence[Path]) -> bool:
        (wheels,) = group_into_sets(hashes)
        self._progress.update(f"verifying {wheels[0].name}")
        stored = {wheel: report for wheel in wheels if (report := report_or_warning(self._progress, wheel))}
        try:
            reports = verify_set(
                wheels, list(stored.values()), [*beside, *self._copies], self._allow, self._targets
            )
        except UsageError as error:
            self._result.unreadable.append(error)
            return False
        errors = [
            replace(each, message=f"{each.message} The index leaves out {report.path}.")
            for report in reports
            for each in report.findings
            if each.severity == "error"
        ]
        errors += [
            _changed(wheel)
            for wheel, report in stored.items()
            if report.document.get("wheel_sha256", hashes[wheel]) != hashes[wheel]
        ]
        self._result.refused += errors
        return not errors

    def _sweep(self, kept: set[Path]) -> None:
        """Damaged, superseded and retired copies go, and what described a withdrawn one."""
        for copy in set(self._all_copies()) - kept:
            remove(copy)
        described = {path for copy in kept for path in (metadata_path(copy), report_path(copy))}
        for file in {*self._root.glob("*/*.whl.metadata"), *self._root.glob("*/*.report.json")} - described:
            remove(file)


def _serve_report(wheel: Path, copy: Path) -> None:
    if report := read_report(wheel):
        write_if_changed(report_path(copy), public_bytes(report.document))


def _would_replace(wheel: Path) -> Finding:
    return Finding(
        "already-published",
        "error",
        str(wheel),
        wheel.name,
        f"{wheel.name} was published with other bytes, which users may have pinned by hash. It is left as it was.",
        "Give the new wheel another version, or pass --replace.",
    )


def _changed(wheel: Path) -> Finding:
    message = f"{wheel.name} no longer has the hash in its report. The index leaves it out."
    return Finding("damaged-wheel", "error", str(wheel), wheel.name, message, "Build or download it again.")


def _lost(copy: Path) -> Finding:
    message = f"The index's copy of {copy.name} no longer had the published bytes, and is withdrawn."
    fix = f"Put the original into {copy.parents[2]}, and run `rockwheel index` again."
    return Finding("damaged-wheel", "error", str(copy), copy.name, message, fix)
