"""Defines what one run did to an index, and words the errors that only an index can have."""

from dataclasses import dataclass, field
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.release.hotfix import Repin
from rockwheel.release.wheel_sets import set_key


@dataclass
class IndexResult:
    """What one run did to one index. The lists of strings hold file names."""

    path: Path
    files: list[str] = field(default_factory=list)
    """The index serves these wheels now."""
    installable: list[Path] = field(default_factory=list)
    """Install commands may name these main wheels, which are in the order of publishing."""
    added: list[str] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    yanked: list[str] = field(default_factory=list)
    """These served wheels are yanked, by this run or by an earlier one."""
    refused: list[Finding] = field(default_factory=list)
    unreadable: list[UsageError] = field(default_factory=list)


def already_published(wheel: Path) -> Finding:
    message = (
        f"{wheel.name} was published with other bytes, which users may have pinned by hash. "
        "The index keeps those bytes."
    )
    fix = "Give the new wheel another version, or pass --replace."
    return Finding("already-published", "error", str(wheel), wheel.name, message, fix)


def differs_from_report(wheel: Path) -> Finding:
    message = f"{wheel.name} no longer has the hash in its report. The index leaves it out."
    return Finding("damaged-wheel", "error", str(wheel), wheel.name, message, "Build or download it again.")


def withdrawn(copy: Path) -> Finding:
    message = f"The index's copy of {copy.name} no longer had the published bytes, and is withdrawn."
    fix = f"Put the original into {copy.parents[2]}, and run `rockwheel index` again."
    return Finding("damaged-wheel", "error", str(copy), copy.name, message, fix)


def breaks_companion(repin: Repin) -> Finding:
    hotfix = repin.hotfixes[0]
    message = (
        f"{repin.companion.name} pins an earlier build, and could not be published again for the hotfix "
        f"{hotfix.name}. Users could not install the two together, so a new hotfix is not served."
    )
    fix = (
        f"Build {set_key(repin.companion).project} against the hotfix, with the same --pytorch-build-number, "
        "and run `rockwheel index` again."
    )
    return Finding("hotfix-breaks-companion", "error", str(hotfix), repin.companion.name, message, fix)
