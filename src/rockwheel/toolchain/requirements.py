"""Resolves what a Windows wheel depends on, from any OS."""

import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding
from rockwheel.formats.wheels.wheel import PLATFORM_MACHINES, parse_name, read_metadata, windows_markers
from rockwheel.system.host import Host
from rockwheel.system.pip import Index, download_wheel
from rockwheel.system.process import Completed
from rockwheel.system.uv import Uv, is_unsatisfiable, windows_flags

SDK_DISTRIBUTION = "rocm"


@dataclass(frozen=True)
class Needs:
    """What some wheels require, followed through the wheels at hand."""

    wheels: tuple[Path, ...]
    """Those at hand that are required."""
    sdk: tuple[Requirement, ...]
    others: Mapping[str, Path]
    """Each requirement that an index must meet, and the wheel that has it."""
    excluded: tuple[Finding, ...]
    """Requirements that a wheel at hand does not meet."""
    at_hand: tuple[str, ...]
    """The names of all the wheels, which no index may replace."""


def find_needs(
    wheels: Sequence[Path],
    python_version: str,
    *,
    at_hand: Sequence[Path] = (),
    extras: Sequence[str] = (),
    platform: str = "win_amd64",
) -> Needs:
    """`extras` are asked of every wheel. Of several at hand, the newest that fits is taken, or the last given."""
    markers = windows_markers(python_version, PLATFORM_MACHINES.get(platform, "x64"))
    metadata = {wheel: read_metadata(wheel) for wheel in (*at_hand, *wheels)}
    local: dict[str, list[Path]] = {}
    for wheel in sorted(metadata, key=lambda wheel: parse_name(wheel).version):
        local.setdefault(parse_name(wheel).name, []).append(wheel)
    chosen: dict[str, Path] = {parse_name(wheel).name: wheel for wheel in wheels}
    sdk, others, excluded = [], {}, {}
    reached = [(wheel, extra) for extra in ("", *extras) for wheel in wheels]
    for wheel, extra in reached:  # grows as it is read
        for wanted in metadata[wheel].requires:
            if wanted.marker and not wanted.marker.evaluate({**markers, "extra": extra}):
                continue
            # A URL is dropped: a wheel must not make us fetch from where it likes.
            name, with_extras = canonicalize_name(wanted.name), ",".join(sorted(wanted.extras))
            text = f"{wanted.name}{f'[{with_extras}]' if with_extras else ''}{wanted.specifier}"
            if name in local:
                fitting = [
                    it for it in local[name] if wanted.specifier.contains(parse_name(it).version, True)
                ]
                found = chosen.setdefault(name, (fitting or local[name])[-1])
                if found not in fitting:
                    fix = "Give wheels of one build together."
                    excluded[text] = _bad_requirement(wheel, text, f"which excludes {found.name}.", fix)
                reached += [(found, it) for it in ("", *extras, *wanted.extras) if (found, it) not in reached]
            elif name == SDK_DISTRIBUTION or name.startswith(f"{SDK_DISTRIBUTION}-sdk-"):
                sdk.append(Requirement(text))
            else:
                others[text] = wheel
    required = dict.fromkeys(wheel for wheel, _ in reached if wheel not in wheels)
    return Needs(tuple(required), tuple(dict.fromkeys(sdk)), others, tuple(excluded.values()), tuple(local))


def resolve(
    uv: Uv, needs: Needs, python_version: str, platform: str = "win_amd64"
) -> tuple[list[str], list[Finding]]:
    """Exact versions of all that can be had, and a finding for each requirement that cannot. No code runs."""
    if not needs.others:
        return [], []
    uv.host.progress.update("resolving the dependencies")
    with tempfile.TemporaryDirectory() as scratch:
        (excludes := Path(scratch, "excludes.txt")).write_text("\n".join(needs.at_hand), encoding="utf-8")
        flags = ["--no-header", "--no-annotate", "--only-binary=:all:", f"--excludes={excludes.as_uri()}"]

        def attempt(requirements: Iterable[str]) -> Completed:
            target = windows_flags(python_version, platform)
            done = uv.fetch("compile", "-", *flags, *target, stdin="\n".join(requirements))
            if done.code and not is_unsatisfiable(done):
                raise HostError(
                    f"The package index cannot be reached or read:\n{done.complaint}",
                    "Check the network, --index-url and pip's settings (`pip config list`), then run again.",
                )
            return done

        if not (done := attempt(needs.others)).code:
            return done.text.split(), []
        # uv names no culprit that a program could read, so the requirements are added one by one.
        met: list[str] = []
        pins, findings = [], []
        for text, wheel in needs.others.items():
            if (done := attempt([*met, text])).code:
                reason = "".join(re.findall(r"Because .*", done.complaint)[:1])
                fault = f"which no wheel for {platform} and Python {python_version} can meet. {reason}"
                fix = (
                    "Name an index that has it with --index-url or --find-links, or correct the requirement."
                )
                findings.append(_bad_requirement(wheel, text, fault, fix))
            else:
                met, pins = [*met, text], done.text.split()
        return pins, findings


def download_dependencies(
    host: Host,
    wheel: Path,
    python_version: str,
    index: Index,
    *,
    at_hand: Sequence[Path] = (),
    platform: str = "win_amd64",
) -> tuple[list[Path], list[Finding]]:
    """The wheels that this one needs, and a finding for each requirement that has none."""
    needs = find_needs([wheel], python_version, at_hand=at_hand, platform=platform)
    pins, findings = resolve(Uv(host, index), needs, python_version, platform)
    fetched = [download_wheel(host, pin, python_version, platform, index) for pin in pins]
    return [*needs.wheels, *fetched], findings


def _bad_requirement(wheel: Path, requirement: str, fault: str, fix: str) -> Finding:
    return Finding(
        "bad-requirement",
        "error",
        "METADATA",
        requirement,
        f"{wheel.name} requires {requirement}, {fault}",
        fix,
    )
