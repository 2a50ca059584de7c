"""Checks that the distributions of a set accept each other's versions, and that an environment is complete."""

from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rockwheel.core.findings import Finding, Severity
from rockwheel.core.targets import processor
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.distributions.markers import dependencies
from rockwheel.verification.distributions.on_disk import InstalledDistribution, UnlistedPackage
from rockwheel.verification.wheel_set import Results, UserFix, WheelSet

_ByProject = Mapping[str, Distribution]


def check_installation(wheels: WheelSet) -> Results:
    """Report a distribution that is installed twice, for another system, or without readable metadata."""
    wheel = wheels.wheel
    if isinstance(wheel, UnlistedPackage):
        message = f"No RECORD lists the files of {wheel.label}, so a lost or changed one goes unseen."
        fix = UserFix("If it does not import, delete its folder and install it again.")
        yield Finding("record-mismatch", "warning", wheel.label, wheel.label, message, fix)
    if not isinstance(wheel, InstalledDistribution):
        return
    if wheel.damage:
        fix = UserFix(f"Delete that folder. {wheels.reinstall_fix()}")
        yield Finding(
            "bad-metadata", "error", wheel.dist_info, "dist-info", f"{wheel.dist_info} {wheel.damage}.", fix
        )
    if wheel.foreign_platform:
        message = f"{wheel.label} is built for {wheel.foreign_platform}, not for Windows."
        yield Finding(
            "wrong-machine", "error", wheel.dist_info, wheel.project, message, wheels.reinstall_fix()
        )
    twins = [other for other in wheels.together if other.project == wheel.project and other.record]
    if wheel.record and twins:
        message = f"{wheel.label} and {twins[0].label} are both installed, so their files are mixed."
        uninstall = wheels.pip_fix(f"uninstall {wheel.project}", "until none is left")
        fix = UserFix(f"{uninstall} Then install it again.")
        yield Finding("bad-requirement", "error", wheel.dist_info, wheel.project, message, fix)


def check_versions_agree(wheels: WheelSet) -> Results:
    """Report each requirement that excludes the version of a distribution which is there."""
    wheel, present = wheels.wheel, _present(wheels)
    for dependency in dependencies(wheel, python=_python(wheels)):
        other = present.get(dependency.project)
        # An extra that was not chosen binds nothing, but a device wheel is only there because of its extra.
        is_binding = dependency.extra is None or dependency.extra.startswith("device-")
        if other and is_binding and _excludes(dependency.requirement, other):
            required = _spelled(dependency.requirement)
            message = f"{wheel.label} requires {required}, which excludes {other.label}."
            fix = _how_to_reconcile(wheels, required, other)
            yield Finding(
                "bad-requirement", _severity(wheels), _metadata_path(wheels), required, message, fix
            )


def check_requirements_are_installed(wheels: WheelSet) -> Results:
    """Report each requirement that an environment lacks, and then any device package that it lacks."""
    if not wheels.environment:
        return
    wheel, present, python = wheels.wheel, _present(wheels), _python(wheels)
    lacking_by_requirement = {}
    for dependency in dependencies(wheel, python=python):
        other = present.get(dependency.project)
        if dependency.extra or (other and _excludes(dependency.requirement, other)):
            continue
        if unmet := next(_unmet(dependency.requirement, present, python), None):
            lacking_by_requirement[_spelled(dependency.requirement)] = _spelled(unmet)

    device_findings = list(_absent_device_packages(wheels, present)) if wheel.libraries else []
    # One command installs all of them. The command for a device package does so too.
    quoted = " ".join(f'"{required}"' for required in lacking_by_requirement)
    fix = device_findings[0].fix if device_findings else wheels.pip_fix(f"install {quoted}")
    for required, lacking in lacking_by_requirement.items():
        indirectly = f", which needs {lacking}" if lacking != required else ""
        message = f"{wheel.label} requires {required}{indirectly}, which is not installed."
        file, cause = _metadata_path(wheels), f"needed by {wheel.label}"
        yield Finding("bad-requirement", _severity(wheels), file, lacking, message, fix, cause=cause)
    yield from device_findings


def _present(wheels: WheelSet) -> _ByProject:
    return {other.project: other for other in wheels.others if other.kind != "folder"}


def _python(wheels: WheelSet) -> str | None:
    return wheels.environment.python if wheels.environment else None


def _metadata_path(wheels: WheelSet) -> str:
    return f"{wheels.wheel.dist_info}/METADATA"


def _severity(wheels: WheelSet) -> Severity:
    """Return a warning for installed Python code, which often runs with a version that it excludes. Binaries do not."""
    is_native = wheels.wheel.libraries or wheels.wheel.machines
    return "warning" if wheels.environment and not is_native else "error"


def _how_to_reconcile(wheels: WheelSet, required: str, other: Distribution) -> str:
    """Return the fix for a requirement that excludes `other`. A version that other binaries need is kept."""
    if not wheels.environment:
        return f"Build it against that {other.project}, or give the one that it was built for."
    if any(neighbour.libraries and _is_content_with(neighbour, other) for neighbour in wheels.others):
        return wheels.pip_fix(
            f'install --upgrade {wheels.wheel.project} "{other.project}=={other.name.version}"'
        )
    return wheels.pip_fix(f'install "{required}"')


def _is_content_with(requirer: Distribution, other: Distribution) -> bool:
    """Return whether the requirer always needs the other's project, and accepts the version that is there."""
    return any(
        dependency.project == other.project and not _excludes(dependency.requirement, other)
        for dependency in dependencies(requirer)
        if not dependency.extra
    )


def _absent_device_packages(wheels: WheelSet, present: _ByProject) -> Iterator[Finding]:
    """Report a distribution with `device-gfxN` extras that lacks the packages for the wanted cards, or for any."""
    unmet_by_target: dict[str, list[Requirement]] = {}
    for requirement, extra in dependencies(wheels.wheel):
        if extra and extra.startswith("device-gfx"):
            unmet_by_target.setdefault(extra.removeprefix("device-"), []).extend(_unmet(requirement, present))
    targets = [target for target in map(processor, wheels.expect.targets) if target in unmet_by_target]
    if not targets and unmet_by_target and all(unmet_by_target.values()):
        # No card can work. If one has some of its packages, that is probably the user's card.
        partly_installed = [target for target in unmet_by_target if _has_a_package_for(target, present)]
        targets = [min(partly_installed or unmet_by_target)]

    label, file = wheels.wheel.label, _metadata_path(wheels)
    for target in targets:
        unmet = unmet_by_target[target]
        if not unmet:
            continue
        if wheels.expect.targets or _has_a_package_for(target, present):
            subject, fix = f"device-{target}", wheels.device_fix(target)
            message = f"{label} has no kernels for {target} without {_spelled(unmet[0])}."
        else:
            subject, fix = "device-gfxN", wheels.device_fix()
            message = f"{label} has no kernels for any card: no device package is installed."
        yield Finding("bad-requirement", "error", file, subject, message, fix or "", cause="device package")


def _has_a_package_for(target: str, present: _ByProject) -> bool:
    return any(project.endswith(f"device-{target}") for project in present)


def _unmet(requirement: Requirement, present: _ByProject, python: str | None = None) -> Iterator[Requirement]:
    """Yield the requirement if it is absent, and whatever its extras bring that is absent or of a wrong version."""
    pending = [requirement]
    followed: set[tuple[str, str]] = set()
    for current in pending:  # the list grows as extras are followed
        project = canonicalize_name(current.name)
        installed = present.get(project)
        if installed is None or (current is not requirement and _excludes(current, installed)):
            yield current
            continue
        extras: set[str] = {canonicalize_name(extra) for extra in current.extras}
        extras = {extra for extra in extras if (project, extra) not in followed}
        if not extras:
            continue
        if not installed.libraries:
            # A package with extras and no binaries, such as rocm, only stands for others. Its plain needs count too.
            extras.add("")
        followed.update((project, extra) for extra in extras)
        for needed, extra in dependencies(installed, python=python):
            if canonicalize_name(extra or "") in extras:
                pending.append(needed)


def _excludes(requirement: Requirement, other: Distribution) -> bool:
    return not requirement.specifier.contains(other.name.version, prereleases=True)


def _spelled(requirement: Requirement) -> str:
    """Return the requirement as pip takes it, without its marker."""
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}{requirement.specifier}"
