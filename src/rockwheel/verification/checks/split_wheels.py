"""Checks that each device wheel is of its host wheel's build, and that the host's extras bring all that a card needs."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from rockwheel.core.findings import Finding, Skipped
from rockwheel.formats.gpu.split_manifest import SplitManifest, content_digest
from rockwheel.formats.wheels.device_wheels import (
    ALL_DEVICES,
    device_project,
    host_project,
    is_device_project,
)
from rockwheel.formats.wheels.wheel import installed_path
from rockwheel.pytorch import aotriton
from rockwheel.verification.distributions.distribution import Distribution
from rockwheel.verification.gpu.split_set import (
    ONE_SPLIT_FIX,
    archives,
    devices_of,
    host_of,
    manifest,
    split_binaries,
)
from rockwheel.verification.wheel_set import Results, WheelSet


def check_device_wheels(wheels: WheelSet) -> Results:
    """Report the first way in which each device wheel fails to fit its host wheel."""
    host = host_of(wheels)
    if host is None:
        yield Skipped(
            "device-wheels", f"give the {host_project(wheels.wheel.project)} wheel of this version too"
        )
        return
    devices = devices_of(wheels, host)
    for device in devices:
        if fault := next(_device_faults(host, device), None):
            message = f"{device.label} {fault}."
            yield Finding("bad-device-wheel", "error", device.label, device.project, message, ONE_SPLIT_FIX)
    if devices and wheels.wheel is host and manifest(host) is None:
        yield Skipped(
            "device-wheels", "another tool split this wheel, and recorded no hashes of the archives"
        )


def check_device_extras(wheels: WheelSet) -> Results:
    """Report each `device-gfxN` extra of a host wheel that is absent, or that leaves out a wheel which its card needs."""
    host = wheels.wheel
    if is_device_project(host.project) or not split_binaries(host):
        return
    for extra, fault in _extra_faults(host, devices_of(wheels, host)):
        message = f"The extra {extra} {fault}."
        yield Finding("bad-metadata", "error", f"{host.dist_info}/METADATA", extra, message, ONE_SPLIT_FIX)


def _device_faults(host: Distribution, device: Distribution) -> Iterator[str]:
    """Yield words that follow the device wheel's name, for each way in which it does not fit the host."""
    target = _target_of(device)
    device_pins = _pins(device)
    if not split_binaries(host):
        yield f"has no use: {host.label} is not split"
    if not device_pins.get(host.project):
        yield f"does not pin {host.project} to one version"
    if device.project not in _pins(host, ALL_DEVICES):
        yield f"is brought by no extra of {host.label}"
    if f"device-{target}" in host.metadata.extras and not archives(device):
        yield f"has no kpack archive for {target}"
    host_sdk = _pins(host).get("rocm")
    if host_sdk and archives(device) and device_pins.get(f"rocm-sdk-device-{target}") != host_sdk:
        yield f"does not require rocm-sdk-device-{target} {host_sdk}, which is the host wheel's SDK"
    recorded = manifest(host)
    if isinstance(recorded, SplitManifest):
        hashes = ((installed_path(member.path), member.sha256) for member in device.members.values())
        if recorded.devices.get(device.project) != content_digest(hashes):
            yield f"does not hold what was split from {host.label}: it is another build's, or was changed"


def _extra_faults(host: Distribution, devices: Sequence[Distribution]) -> Iterator[tuple[str, str]]:
    """Yield the name of an extra, and words that say what is wrong with it."""
    needed_extras = {f"device-{_target_of(device)}" for device in devices if archives(device)}
    for extra in sorted(needed_extras - set(host.metadata.extras)):
        yield extra, "is not offered, though its device wheel is given"
    if not any(map(is_device_project, _pins(host, ALL_DEVICES))):
        return  # the extras of such a wheel bring only the SDK's kernels
    device_by_project = {device.project: device for device in devices}
    image_families = {
        device.project: set(aotriton.image_folders(device.files).values()) for device in devices
    }
    for extra in host.metadata.extras:
        if not extra.startswith("device-gfx"):
            continue
        target = extra.removeprefix("device-")
        card_project = device_project(host.project, target)
        brought = _pins(host, extra)
        if card_project not in brought:
            yield extra, f"does not require {card_project}"
        if card_project in device_by_project:
            brought |= _pins(device_by_project[card_project])
        for project, families in image_families.items():
            if project not in brought and any(aotriton.serves(family, target) for family in families):
                yield extra, f"does not bring {project}, so attention would fail"


def _target_of(device: Distribution) -> str:
    """Return the target, or the family of targets, in a device wheel's name."""
    return device.project.rpartition("-device-")[2]


def _pins(wheel: Distribution, extra: str = "") -> dict[str, str | None]:
    """Map each project that the wheel requires, always or with this extra, to the version that it pins, if any."""
    pins: dict[str, str | None] = {}
    for requirement in wheel.metadata.requires:
        if not requirement.marker or f'extra == "{extra}"' in str(requirement.marker):
            exact = (clause.version for clause in requirement.specifier if clause.operator == "==")
            pins[canonicalize_name(requirement.name)] = next(exact, None)
    return pins
