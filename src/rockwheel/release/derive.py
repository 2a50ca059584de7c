"""`split` and `promote`: make wheels from wheels, verify them, and publish all or none."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Allowance, Skipped
from rockwheel.core.report import Report, WheelReport
from rockwheel.formats.wheels.wheel import wheels_in
from rockwheel.release.output import Verified, publish_wheels
from rockwheel.release.promote import find_promotion, promote_wheel
from rockwheel.release.reports import StoredReport, read_report, report_or_warning
from rockwheel.release.split import split_wheel
from rockwheel.release.wheel_sets import group_into_sets, verify_set
from rockwheel.system.files import scratch_folder, sha256
from rockwheel.system.host import Host, cores

Origins = dict[Path, Path]
"""The wheel that each new one was made from."""

_NO_IMPORT = Skipped("import", "this wheel was not imported; `rockwheel test` does that")


def split(host: Host, wheels: Sequence[Path], output: Path, allow: Sequence[Allowance]) -> Report:
    for wheel in wheels:
        # `index` also reads a folder's subfolders, but for hidden ones.
        folder = wheel.parent.resolve()
        if output.resolve() in (folder, folder if folder.name.startswith(".") else folder.parent):
            message = (
                f"The host wheel would replace {wheel} in {output}, or lie beside it under the same name."
            )
            raise UsageError(message, "Give another folder with --output-dir.")
    with _scratch(host, wheels, output) as scratch:
        origins: Origins = {}
        for wheel in wheels:
            stored = read_report(wheel)
            made = split_wheel(host, wheel, scratch, stored.build.sdk_version if stored else None)
            origins |= dict.fromkeys(made, wheel)
        return _release(host, origins, output, allow, "split_from", str)


def promote(host: Host, wheels: Sequence[Path], output: Path, allow: Sequence[Allowance]) -> Report:
    promotion = find_promotion(wheels)
    with _scratch(host, wheels, output) as scratch:
        origins: Origins = {}
        for wheel in wheels:
            host.progress.update(wheel.name)
            origins[promote_wheel(wheel, scratch, promotion)] = wheel
        return _release(host, origins, output, allow, "promoted_from", promotion)


@contextmanager
def _scratch(host: Host, wheels: Sequence[Path], output: Path) -> Iterator[Path]:
    """On the output's disk, since the temporary folder may be small."""
    names = [wheel.name for wheel in wheels]
    if twice := [name for name in names if names.count(name) > 1]:
        message = f"Several of the wheels are named {twice[0]}, and one folder cannot hold them."
        raise UsageError(
            message, "Run the command once for each target's folder, each with its own --output-dir."
        )
    lock = host.lock(output / ".repacking.lock", f"the output folder {output}")
    with lock, scratch_folder(output / ".repacking") as scratch:
        yield scratch


def _release(
    host: Host,
    origins: Origins,
    output: Path,
    allow: Sequence[Allowance],
    key: str,
    reword: Callable[[str], str],
) -> Report:
    earlier = {origin: report_or_warning(host.progress, origin, reword) for origin in set(origins.values())}
    with ThreadPoolExecutor(cores()) as pool:
        files = list({*origins, *earlier})
        hashes = dict(zip(files, pool.map(sha256, files), strict=True))
    beside = [*(wheel for folder in {it.parent for it in earlier} for wheel in wheels_in(folder)), *origins]
    reports: dict[Path, WheelReport] = {}
    for wheels in group_into_sets(origins):
        host.progress.update(f"verifying {wheels[0].name}")
        stored = [it for wheel in wheels if (it := earlier[origins[wheel]])]
        try:
            reports |= zip(wheels, verify_set(wheels, stored, beside, allow), strict=True)
        except UsageError as error:  # damage in a member that was copied unread
            raise UsageError(
                error.message.replace(str(wheels[0]), str(origins[wheels[0]])), error.fix
            ) from error
    if not all(report.ok for report in reports.values()):
        return Report(wheels=tuple(replace(report, path=wheel.name) for wheel, report in reports.items()))

    verified = []
    for wheel, report in reports.items():
        old = earlier[origin := origins[wheel]]
        reports[wheel] = report = _with_history(replace(report, path=wheel.name), old)
        document = {
            name: part for name, part in (old.document if old else {}).items() if name != "split_from"
        }
        document |= Report(wheels=(report,)).to_json()
        document[key] = {"wheel": origin.name, "sha256": hashes[origin]}
        verified.append(Verified(wheel, hashes[wheel], document))
    published = publish_wheels(host, verified, output)
    return Report(
        wheels=tuple(
            replace(it, path=str(path)) for it, path in zip(reports.values(), published, strict=True)
        )
    )


def _with_history(report: WheelReport, old: StoredReport | None) -> WheelReport:
    """Only the build knew how each file was shipped."""
    ways = {file.path: file.shipped_by for file in old.wheel.binaries} if old else {}
    binaries = tuple(replace(it, shipped_by=ways.get(it.path, it.shipped_by)) for it in report.binaries)
    return replace(report, binaries=binaries, skipped=(*report.skipped, _NO_IMPORT))
