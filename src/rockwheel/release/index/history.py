"""Describes each build that an index serves: where it came from, what changed, and how its tests ended."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timezone
from pathlib import Path

from packaging.tags import Tag
from packaging.version import Version

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.core.progress import Progress
from rockwheel.core.targets import processor
from rockwheel.core.versions import is_stamped, labelled_sdk
from rockwheel.formats.errors import FormatError
from rockwheel.formats.wheels.build_record import BuildRecord, read_build_record
from rockwheel.formats.wheels.record_changes import record_changes
from rockwheel.formats.wheels.wheel import read_metadata
from rockwheel.release.hotfix import exact_pins
from rockwheel.release.index.builds import Build, CardResult, Change
from rockwheel.release.index.install_commands import device_projects
from rockwheel.release.index.record import IndexRecord
from rockwheel.release.reports import StoredReport, read_report
from rockwheel.release.test_records import read_records
from rockwheel.release.test_verdicts import verdicts
from rockwheel.release.wheel_sets import set_key, verify_set
from rockwheel.verification.gpu.code import runs_on

_COMMIT_IN_LABEL = re.compile(r"\bgit([0-9a-f]{7,})\b")
# These differ every night, and the version shows that already.
_ROUTINE_CHANGES = ("setting source-date-epoch", "setting version-suffix")


def known_build(record: IndexRecord, name: str) -> Build:
    """Return the record's description of a main wheel, or else what the wheel's name tells."""
    return record.builds.get(name) or _build_from_version(set_key(Path(name)).version)


def update_history(
    progress: Progress, record: IndexRecord, served: Mapping[Path, str], added: Collection[str]
) -> None:
    """Describe each served set that is new to the record, and refresh the test results of all of them.

    `served` has the SHA-256 of each of the index's copies, and `added` names those that this run made.
    """
    copies = {copy.name: copy for copy in served}
    hashes = {copy.name: digest for copy, digest in served.items()}
    last_names: dict[tuple[str, frozenset[Tag]], str] = {}
    for name in record.order:
        project, _, tags = set_key(Path(name))
        if name in copies:
            if known_build(record, name).sha256 != hashes[name]:
                record.builds[name] = _read_build(progress, copies[name], hashes[name], is_new=name in added)
                _compare(record, record.builds[name], last_names.get((project, tags)))
            record.builds[name].tests = _test_results(copies[name], hashes)
        last_names[project, tags] = name
    for name in record.builds.keys() - copies.keys() - set(last_names.values()):
        record.builds[name].build_record = None


def _build_from_version(version: Version) -> Build:
    label = version.local or ""
    commit = _COMMIT_IN_LABEL.search(label)
    return Build(day=_stamped_day(label), commit=commit[1] if commit else None, sdk=labelled_sdk(version))


def _stamped_day(label: str) -> date | None:
    """Return the day of the time with which a night's label starts."""
    if is_stamped(label):
        with suppress(ValueError):
            return datetime.strptime(label[:8], "%Y%m%d").date()
    return None


def _read_build(progress: Progress, wheel: Path, sha256: str, *, is_new: bool) -> Build:
    """Describe a main wheel by its build record, or else by its report, or else by its name."""
    build = _build_from_version(set_key(wheel).version)
    build.sha256 = sha256
    if is_new and build.day is None:
        build.day = datetime.now(timezone.utc).date()
    build.pins = {project: str(version) for project, version in exact_pins(wheel).items()}
    report = read_report(wheel)
    build.targets = _targets(wheel, report)
    if report:
        build.commit = report.build.source_commit or build.commit
        build.sdk = report.build.sdk_version or build.sdk
    try:
        build_record = read_build_record(wheel)
    except UsageError as error:
        progress.warn(f"{error.message} The index's page will say less about that wheel.")
        return build
    if build_record:
        build.repository = build_record.source.repository
        build.commit = build_record.source.commit
        build.has_uncommitted_changes = bool(build_record.source.uncommitted_files)
        build.sdk = build_record.sdk
        build.build_record = build_record.to_json()
    return build


def _targets(wheel: Path, report: StoredReport | None) -> tuple[str, ...]:
    """Return the processors that a set serves. There are none if it has no GPU code."""
    split_targets = device_projects(read_metadata(wheel))
    if split_targets:
        return tuple(sorted(split_targets))
    if report is None:
        return _processors(verify_set([wheel], (), (), ())[0].gpu_targets)
    if not report.wheel.gpu_targets:
        return ()
    # A few source files are compiled for targets that nobody asked for, which does not make the wheel serve them.
    return _processors(report.build.targets or report.wheel.gpu_targets)


def _processors(targets: Iterable[str]) -> tuple[str, ...]:
    """Return the processors that run the code of these targets. A generic target's runs on several."""
    processors = set()
    for target in targets:
        known = [name for name in data.target_table().targets if runs_on(target, name)]
        processors.update(known or [processor(target)])
    return tuple(sorted(processors))


def _compare(record: IndexRecord, build: Build, previous_name: str | None) -> None:
    """Give the build its changes since the main wheel of that name, as far as the two are known."""
    if previous_name is None:
        return
    previous = known_build(record, previous_name)
    build.previous_version = str(set_key(Path(previous_name)).version)
    try:
        old, new = BuildRecord.from_json(previous.build_record), BuildRecord.from_json(build.build_record)
    except FormatError:  # One of the two has no record.
        build.changes = _changes_without_records(previous, build)
        return
    build.changes = tuple(
        Change(subject=change.subject, old=change.old, new=change.new)
        for change in record_changes(old, new)
        if change.subject not in _ROUTINE_CHANGES
    )
    build.knows_all_changes = True


def _changes_without_records(old: Build, new: Build) -> tuple[Change, ...]:
    changes = []
    # A version names only the start of a commit's hash.
    if (
        old.commit
        and new.commit
        and not (old.commit.startswith(new.commit) or new.commit.startswith(old.commit))
    ):
        changes.append(Change(subject="commit", old=old.commit, new=new.commit))
    if old.sdk and new.sdk and old.sdk != new.sdk:
        changes.append(Change(subject="SDK", old=old.sdk, new=new.sdk))
    if old.targets and new.targets and old.targets != new.targets:
        changes.append(Change(subject="targets", old=", ".join(old.targets), new=", ".join(new.targets)))
    return tuple(changes)


def _test_results(wheel: Path, sha256_by_name: Mapping[str, str]) -> tuple[CardResult, ...]:
    return tuple(
        CardResult(
            target=verdict.card.target if verdict.card else None,
            card=verdict.card.name if verdict.card else "",
            status=verdict.status,
            suite_counts=str(verdict.counts) if verdict.counts else None,
        )
        for verdict in verdicts(read_records(wheel, sha256_by_name).records)
    )
