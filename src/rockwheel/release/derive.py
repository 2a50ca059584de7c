"""Runs `split` and `promote`, which make wheels from wheels, verify them, and publish all of them or none."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from rockwheel.core.errors import HostError, RefusedError, UsageError
from rockwheel.core.findings import Allowance, Skipped
from rockwheel.core.report import Report, WheelReport
from rockwheel.formats.wheels.wheel import wheels_in
from rockwheel.release.output import Verified, publish_wheels, symbols_folder
from rockwheel.release.relabel import Promotion, find_promotion, relabel_wheel
from rockwheel.release.reports import StoredReport, parse_report, report_or_warning
from rockwheel.release.split import split_wheel
from rockwheel.release.test_inheritance import inherit_records
from rockwheel.release.test_records import write_records
from rockwheel.release.test_verdicts import untested_targets
from rockwheel.release.wheel_sets import group_into_sets, is_device_wheel, set_key, verify_set
from rockwheel.system.files import scratch_folder, sha256
from rockwheel.system.host import Host, cores

_NOT_IMPORTED = Skipped("import", "this wheel was not imported; `rockwheel test` does that")
_ORIGIN_KEYS = {"split": "split_from", "promote": "promoted_from"}


@dataclass(frozen=True)
class _Origin:
    """The wheel that a new one was made from, with the report that the new one inherits."""

    wheel: Path
    report: StoredReport | None


@dataclass(frozen=True)
class Untested:
    """Names a target of a release candidate's wheel that has not passed its tests on a GPU."""

    wheel: str
    target: str
    reason: str


def split(
    host: Host, wheels: Sequence[Path], output: Path, allow: Sequence[Allowance], *, overwrite: bool = False
) -> Report:
    """Split each wheel into a host wheel and device wheels, and publish them in the output folder."""
    for wheel in wheels:
        _check_output_is_elsewhere(wheel, output)
    with _scratch_folder(host, wheels, output) as scratch:
        origins = {}
        for wheel in wheels:
            report = report_or_warning(host.progress, wheel)
            sdk_version = report.build.sdk_version if report else None
            for new_wheel in split_wheel(host, wheel, scratch, sdk_version):
                origins[new_wheel] = _Origin(wheel, report)
        return _verify_and_publish(host, "split", origins, output, allow, overwrite)


def promote(
    host: Host,
    wheels: Sequence[Path],
    output: Path,
    allow: Sequence[Allowance],
    *,
    overwrite: bool = False,
    require_gpu: bool = False,
) -> Report:
    """Relabel the wheels of a release candidate as the release, and publish them in the output folder.

    With `require_gpu`, nothing is published unless every target has passed its tests on a GPU.
    """
    promotion = find_promotion(wheels)
    with _scratch_folder(host, wheels, output) as scratch:
        origins = {}
        for wheel in wheels:
            host.progress.update(wheel.name)
            report = report_or_warning(host.progress, wheel)
            new_wheel = relabel_wheel(wheel, scratch, promotion)
            origins[new_wheel] = _Origin(wheel, _promote_report(report, promotion) if report else None)
        return _verify_and_publish(host, "promote", origins, output, allow, overwrite, require_gpu)


def _promote_report(report: StoredReport, promotion: Promotion) -> StoredReport:
    """Return the report with the release's version wherever it had the candidate's."""
    return parse_report(json.loads(promotion.edit_source(json.dumps(report.document))))


def _check_output_is_elsewhere(wheel: Path, output: Path) -> None:
    """Refuse an output folder in which `index` would find both the fat wheel and its host wheel."""
    folder = wheel.parent.resolve()
    is_visible_subfolder = folder.parent == output.resolve() and not folder.name.startswith(".")
    if folder == output.resolve() or is_visible_subfolder:
        raise UsageError(
            f"The host wheel would replace {wheel} in {output}, or lie beside it under the same name.",
            "Give another folder with --output-dir.",
        )


@contextmanager
def _scratch_folder(host: Host, wheels: Sequence[Path], output: Path) -> Iterator[Path]:
    """Yield a folder for the new wheels. It is on the output's disk, since the temporary one may be small."""
    for name, count in Counter(wheel.name for wheel in wheels).items():
        if count > 1:
            raise UsageError(
                f"Several of the wheels are named {name}, and one folder cannot hold them.",
                "Run the command once for each target's folder, each with its own --output-dir.",
            )
    lock = host.lock(output / ".repacking.lock", f"the output folder {output}")
    with lock, scratch_folder(output / ".repacking") as scratch:
        yield scratch


def _verify_and_publish(
    host: Host,
    command: Literal["split", "promote"],
    origins: Mapping[Path, _Origin],
    output: Path,
    allow: Sequence[Allowance],
    overwrite: bool,
    require_gpu: bool = False,
) -> Report:
    """Verify the new wheels, which are the keys of `origins`, and publish them if every one passes."""
    files = list({*origins, *(origin.wheel for origin in origins.values())})
    with ThreadPoolExecutor(cores()) as pool:
        hashes = dict(zip(files, pool.map(sha256, files), strict=True))
    reports = _verify(host, origins, allow)
    if not all(report.ok for report in reports.values()):
        return Report(wheels=tuple(reports.values()))

    made_from = {wheel: origin.wheel for wheel, origin in origins.items()}
    records = inherit_records(host, made_from, hashes, by_split=command == "split", must_read_all=require_gpu)
    untested: list[Untested] = []
    if command == "promote":
        for wheel, inherited in records.items():
            reasons = untested_targets(_targets_of_set(wheel, reports), inherited)
            untested += [Untested(made_from[wheel].name, *entry) for entry in reasons.items()]
            skipped = [
                Skipped("gpu", f"no GPU has tested {target}: {why}") for target, why in reasons.items()
            ]
            reports[wheel] = replace(reports[wheel], skipped=(*reports[wheel].skipped, *skipped))
    details = {"untested": untested} if command == "promote" else {}
    if require_gpu and untested:
        return Report(error=_refusal_of(untested), wheels=(), details=details)

    verified = []
    for wheel in reports:
        origin = origins[wheel]
        reports[wheel] = _with_provenance(reports[wheel], origin.report)
        document = dict(origin.report.document) if origin.report else {}
        # A promoted wheel was not split from the release candidate's fat wheel, which this key names.
        document.pop("split_from", None)
        document |= Report(wheels=(reports[wheel],)).to_json()
        document[_ORIGIN_KEYS[command]] = {"wheel": origin.wheel.name, "sha256": hashes[origin.wheel]}
        symbol_files = [] if is_device_wheel(wheel) else sorted(symbols_folder(origin.wheel).glob("*.pdb"))
        verified.append(Verified(wheel, hashes[wheel], document, symbol_files))
    try:
        publish_wheels(host, verified, output, command, replace=overwrite)
    except RefusedError as refusal:
        return Report(findings=refusal.findings, wheels=())
    for wheel, inherited in records.items():
        write_records(output / wheel.name, inherited)
    published = (replace(report, path=str(output / report.path)) for report in reports.values())
    return Report(wheels=tuple(published), details=details)


def _targets_of_set(wheel: Path, reports: Mapping[Path, WheelReport]) -> list[str]:
    same_set = (report for other, report in reports.items() if set_key(other) == set_key(wheel))
    return sorted({target for report in same_set for target in report.gpu_targets})


def _refusal_of(untested: Sequence[Untested]) -> HostError:
    lines = [f"  {entry.target} of {entry.wheel}: {entry.reason}" for entry in untested]
    return HostError(
        "\n".join(["The required check `gpu` has not passed for these targets:", *lines]),
        "Run `rockwheel test` on a card of each, and copy the `.tests` folders that it writes beside these "
        "wheels. Or leave out --require gpu.",
    )


def _verify(
    host: Host, origins: Mapping[Path, _Origin], allow: Sequence[Allowance]
) -> dict[Path, WheelReport]:
    """Verify each set of new wheels. What they require is found among them or beside the input wheels."""
    input_folders = {origin.wheel.parent for origin in origins.values()}
    available_wheels = [wheel for folder in input_folders for wheel in wheels_in(folder)] + list(origins)
    reports = {}
    for wheels in group_into_sets(origins):
        host.progress.update(f"verifying {wheels[0].name}")
        inherited = [origins[wheel].report for wheel in wheels]
        try:
            results = verify_set(wheels, [report for report in inherited if report], available_wheels, allow)
        except UsageError as error:
            # The damage is in a file that was copied unread, so the message must name the input.
            message = error.message.replace(str(wheels[0]), str(origins[wheels[0]].wheel))
            raise UsageError(message, error.fix) from error
        for wheel, report in zip(wheels, results, strict=True):
            reports[wheel] = replace(report, path=wheel.name)
    return reports


def _with_provenance(report: WheelReport, inherited: StoredReport | None) -> WheelReport:
    """Add how each binary was shipped, which only the build knew, and note that nothing was imported."""
    shipped_by = {binary.path: binary.shipped_by for binary in inherited.wheel.binaries} if inherited else {}
    binaries = tuple(
        replace(binary, shipped_by=shipped_by.get(binary.path, binary.shipped_by))
        for binary in report.binaries
    )
    return replace(report, binaries=binaries, skipped=(*report.skipped, _NOT_IMPORTED))
