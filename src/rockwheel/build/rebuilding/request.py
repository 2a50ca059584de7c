"""Carries out `rockwheel rebuild`: it plans the recorded build, runs it, and compares the bytes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel.build.rebuilding.planner import RebuildPlanner
from rockwheel.build.rebuilding.settings import refuse_other_goals
from rockwheel.build.rebuilding.wheels import counterpart, differing_files, is_split
from rockwheel.build.recording.missing import MissingInput, MissingInputsError
from rockwheel.build.run_plan import run_plan
from rockwheel.config.merge import Configured
from rockwheel.config.settings import Settings
from rockwheel.core.errors import UsageError
from rockwheel.core.report import Report
from rockwheel.formats.wheels.build_record import BuildRecord, read_build_record
from rockwheel.formats.wheels.record_changes import RecordChange, record_changes
from rockwheel.formats.wheels.wheel import parse_name, wheels_in
from rockwheel.release.output import Verified, publish_wheels, symbols_folder
from rockwheel.release.reports import read_report
from rockwheel.release.wheel_sets import set_key
from rockwheel.system.files import sha256
from rockwheel.system.host import Host
from rockwheel.system.state import private_folder

_FOLDER = ".rebuild"


@dataclass(frozen=True)
class Comparison:
    """Says how a rebuild ended. The field names are the keys of the JSON's `rebuild`."""

    wheel: Path
    record: BuildRecord
    identical: bool | None = None
    """This is None if no wheel was made."""
    new_wheel: Path | None = None
    files: Sequence[str] = ()
    """These members differ between the two wheels."""
    changes: Sequence[RecordChange] = ()
    """These inputs differ between the two records."""
    missing: Sequence[MissingInput] = ()


@dataclass(frozen=True)
class RebuildReport(Report):
    """Holds the build's report, with the comparison as `details["rebuild"]`."""

    @classmethod
    def of(cls, report: Report, comparison: Comparison) -> "RebuildReport":
        details = {**report.details, "rebuild": comparison}
        return cls(report.error, report.steps, report.patches, report.findings, report.wheels, details)

    @property
    def exit_code(self) -> int:
        """Return 0 for the same bytes and 1 for others. Without a new wheel, return the build's own code."""
        identical = self.details["rebuild"].identical
        if identical is None:
            return super().exit_code
        return 0 if identical else 1


def rebuild(
    host: Host, configured: Configured, wheel: Path, *, sample: str | None, anyway: bool, dry_run: bool
) -> RebuildReport:
    """Build a wheel again from its record, and compare the two. With `dry_run`, only read the record.

    `sample` is what --sample gave, as for `build`. With `anyway`, the build goes on with the inputs that there are.
    """
    record = _read_record(wheel)
    refuse_other_goals(configured)
    if dry_run:
        return RebuildReport.of(Report(), Comparison(wheel, record))
    folder = private_folder(configured.settings.work_dir / _FOLDER)
    planner = RebuildPlanner(configured, wheel, record, folder, anyway)
    with host.lock(folder / "lock", f"the rebuild's folder {folder}"):
        try:
            report = run_plan(planner.plan(host, sample))
        except MissingInputsError as error:
            report = Report(error=error)
        if isinstance(report.error, MissingInputsError):
            return RebuildReport.of(report, Comparison(wheel, record, missing=report.error.missing))
        if not _has_wheel_to_compare(report, wheel):
            return RebuildReport.of(report, Comparison(wheel, record))
        if not report.ok:
            host.progress.warn("The checks refuse the new wheel. The given one may have needed --allow too.")
        elif "output_dir" in configured.flagged:
            report = _publish(host, report, configured.settings, wheel)
        return RebuildReport.of(report, _compare(wheel, record, report, planner.output))


def _read_record(wheel: Path) -> BuildRecord:
    """Return the wheel's record, and refuse a file that has none or is not named as a wheel."""
    record = read_build_record(wheel)
    parse_name(wheel)
    if record is None:
        raise UsageError(
            f"{wheel.name} has no build record, so nothing says what it was built from.",
            "Another tool or an earlier rockwheel built it. If a .report.json lies beside it, give the commit "
            "and the settings in that to `rockwheel build`.",
        )
    return record


def _has_wheel_to_compare(report: Report, original: Path) -> bool:
    """Return whether the build made the original's counterpart. One that the checks refuse will do."""
    if report.error or not report.wheels:
        return False
    was_refused_before_the_split = not report.ok and len(report.wheels) == 1 and is_split(original)
    return not was_refused_before_the_split


def _compare(original: Path, record: BuildRecord, report: Report, scratch: Path) -> Comparison:
    """Compare the original with the one of the build's wheels that stands for it."""
    built_wheels = [Path(wheel.path) for wheel in report.wheels or ()]
    new_wheel = counterpart(original, record, built_wheels, scratch)
    new_record = read_build_record(new_wheel)
    assert new_record
    return Comparison(
        wheel=original,
        record=record,
        identical=sha256(original) == sha256(new_wheel),
        new_wheel=new_wheel,
        files=differing_files(original, new_wheel),
        changes=record_changes(record, new_record),
    )


def _publish(host: Host, report: Report, settings: Settings, original: Path) -> Report:
    """Copy the new wheels into --output-dir, and return the report with their new paths.

    Wheels of the same version stay unless --replace is given, and the original always does.
    """
    assert report.wheels
    built_wheels = [Path(wheel.path) for wheel in report.wheels]
    same_set = [
        wheel for wheel in wheels_in(settings.output_dir) if set_key(wheel) == set_key(built_wheels[0])
    ]
    holds_original = any(wheel.samefile(original) for wheel in same_set)
    if holds_original or (same_set and not settings.replace):
        host.progress.warn(f"{settings.output_dir} already has {same_set[0].name}, so it is left as it is.")
        return report

    verified_wheels = []
    for wheel in built_wheels:
        stored_report = read_report(wheel)
        assert stored_report and stored_report.sha256
        symbol_files = sorted(symbols_folder(wheel).glob("*.pdb"))
        verified_wheels.append(Verified(wheel, stored_report.sha256, stored_report.document, symbol_files))
    paths = publish_wheels(host, verified_wheels, settings.output_dir, "build", replace=settings.replace)
    published = [replace(wheel, path=str(path)) for wheel, path in zip(report.wheels, paths, strict=True)]
    return replace(report, wheels=tuple(published))
