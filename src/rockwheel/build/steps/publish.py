"""Puts the verified wheels into the output folder, each with its report, and their debug symbols beside them."""

import shutil
from dataclasses import replace
from pathlib import Path

from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import WheelRecord
from rockwheel.core.report import Report, WheelReport
from rockwheel.release.output import Verified, outranked, publish_wheels
from rockwheel.system.files import remove, size_and_time
from rockwheel.system.host import Host


def publish(
    record: WheelRecord, report: Report, layout: Layout, output: Path, host: Host
) -> tuple[WheelReport, ...]:
    """Each wheel gets the job's report, less the other wheels. Returns theirs, with the published paths."""
    verified, published = [], []
    for name, checked in zip(record.result, report.wheels or (), strict=True):
        wheel, packed = layout.wheels / name, record.wheels[name]
        own = replace(checked, path=wheel.name, findings=(*checked.findings, *outranked(wheel, output)))
        verified.append(
            Verified(wheel, packed.sha256, replace(report, wheels=(own,)).to_json(), packed.digest)
        )
        published.append(replace(own, path=str(output / wheel.name)))
    main, *_ = publish_wheels(host, verified, output)
    _copy_symbols(layout.symbols, main.with_suffix(".symbols"))
    return tuple(published)


def _copy_symbols(ours: Path, theirs: Path) -> None:
    def files(folder: Path) -> dict[str, object]:
        return {path.name: size_and_time(path) for path in folder.glob("*.pdb")}

    if files(ours) != files(theirs):
        remove(theirs)
        if files(ours):
            shutil.copytree(ours, theirs)
