"""No requirement excludes a distribution of the set, and in an environment each one is installed."""

from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.core.findings import Finding, Severity
from rockwheel.core.targets import processor
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import requirements
from rockwheel.verification.wheel_set import Results, WheelSet


def check(wheels: WheelSet) -> Results:
    wheel, environment = wheels.wheel, wheels.environment
    file, python = f"{wheel.dist_info}/METADATA", environment.python if environment else None
    present = {other.name.name: other for other in wheels.others if other.kind != "folder"}
    is_native = bool(wheel.libraries or wheel.machines)
    # Python code often runs with a version that it excludes; binaries do not.
    severity: Severity = "error" if is_native or not environment else "warning"
    absent = {}
    for requirement, extra in requirements(wheel, python=python):
        other, text = present.get(canonicalize_name(requirement.name)), _spelled(requirement)
        if other and _excludes(requirement, other):
            # An extra that was not chosen binds nothing, but a device wheel is there for its extra alone.
            if extra is None or extra.startswith("device-"):
                message = f"{wheel.label} requires {text}, which excludes {other.label}."
                yield Finding(
                    "bad-requirement", severity, file, text, message, _reconcile(wheels, text, other)
                )
        elif environment and extra is None and (unmet := next(_unmet(requirement, present, python), None)):
            absent[text] = _spelled(unmet)
    devices = list(_device_packages(wheels, file, present)) if environment and wheel.libraries else []
    # One command installs all of them, and the one for a device package does so too.
    fix = devices[0].fix if devices else wheels.pip_fix(" ".join(["install", *(f'"{it}"' for it in absent)]))
    for text, lacking in absent.items():
        through = f", which needs {lacking}" if lacking != text else ""
        message = f"{wheel.label} requires {text}{through}, which is not installed."
        yield Finding(
            "bad-requirement", severity, file, lacking, message, fix, cause=f"needed by {wheel.label}"
        )
    yield from devices


def _reconcile(wheels: WheelSet, required: str, other: Distribution) -> str:
    name = other.name.name
    if not wheels.environment:
        return f"Build it against that {name}, or give the one that it was built for."
    needs = (it for each in wheels.others if each.libraries for it, extra in requirements(each) if not extra)
    # A version that suits other binaries stays, or the fix would break them.
    if any(canonicalize_name(it.name) == name and not _excludes(it, other) for it in needs):
        return wheels.pip_fix(f'install --upgrade {wheels.wheel.name.name} "{name}=={other.name.version}"')
    return wheels.pip_fix(f'install "{required}"')


def _device_packages(wheels: WheelSet, file: str, present: dict[str, Distribution]) -> Iterator[Finding]:
    """A wheel that offers `device-gfxN` extras cannot use a card without one of them."""
    absent: dict[str, list[Requirement]] = {}
    for requirement, extra in requirements(wheels.wheel):
        if extra and extra.startswith("device-gfx"):
            absent.setdefault(extra.removeprefix("device-"), []).extend(_unmet(requirement, present, None))
    cards = [target for target in map(processor, wheels.expect.targets) if target in absent]
    if absent and all(absent.values()) and not cards:
        cards = [min(absent, key=lambda target: (not _has_part(target, present), target))]
    for card in filter(absent.get, cards):
        known = card if wheels.expect.targets or _has_part(card, present) else None
        why = (
            f"{card} without {_spelled(absent[card][0])}"
            if known
            else "any card: no device package is installed"
        )
        subject, message = f"device-{known or 'gfxN'}", f"{wheels.wheel.label} has no kernels for {why}."
        fix = wheels.device_fix(known) or ""
        yield Finding("bad-requirement", "error", file, subject, message, fix, cause="device package")


def _has_part(target: str, present: dict[str, Distribution]) -> bool:
    return any(name.endswith(f"device-{target}") for name in present)


def _unmet(
    requirement: Requirement, present: dict[str, Distribution], python: str | None
) -> Iterator[Requirement]:
    """It, or what its extras bring, if that is absent or of another version."""
    pending, seen = [requirement], set[tuple[Distribution, str]]()
    for each in pending:
        other = present.get(canonicalize_name(each.name))
        if other is None or (each is not requirement and _excludes(each, other)):
            yield each
        elif extras := {(other, str(canonicalize_name(extra))) for extra in each.extras} - seen:
            # A package with extras and no binaries, such as rocm, only stands for others.
            extras |= set() if other.libraries else {(other, "")}
            seen |= extras
            needs = requirements(other, python=python)
            pending += [it for it, extra in needs if (other, canonicalize_name(extra or "")) in extras]


def _excludes(requirement: Requirement, other: Distribution) -> bool:
    return not requirement.specifier.contains(other.name.version, prereleases=True)


def _spelled(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{requirement.specifier}"
