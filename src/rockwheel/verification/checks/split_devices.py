"""Each device wheel is of the host's build, and the host's extras bring all that a card needs."""

from collections.abc import Iterator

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
from rockwheel.verification.gpu.split_set import archives, devices_of, host_of, manifest, split_binaries
from rockwheel.verification.wheel_set import Results, WheelSet

_FIX = "Take the host wheel and its device wheels from one run of `rockwheel split`."


def check(wheels: WheelSet) -> Results:
    host, own = host_of(wheels), wheels.wheel
    if host is None:
        yield Skipped("device-wheels", f"give the {host_project(own.name.name)} wheel of this version too")
        return
    devices = devices_of(wheels, host)
    for device in devices:
        if fault := next(_faults(host, device), None):
            name = device.name.name
            yield Finding("bad-device-wheel", "error", device.label, name, f"{device.label} {fault}.", _FIX)
    if devices and own is host and manifest(host) is None:
        yield Skipped(
            "device-wheels", "another tool split this wheel, and recorded no hashes of the archives"
        )
    if own is host and split_binaries(host):
        for extra, fault in _extra_faults(host, devices):
            message = f"The extra {extra} {fault}."
            yield Finding("bad-metadata", "error", f"{host.dist_info}/METADATA", extra, message, _FIX)


def _brought(holder: Distribution, extra: str = "") -> dict[str, str | None]:
    """Each requirement's name, with the version that it pins."""
    return {
        canonicalize_name(it.name): next((pin.version for pin in it.specifier if pin.operator == "=="), None)
        for it in holder.metadata.requires
        if not it.marker or f'extra == "{extra}"' in str(it.marker)
    }


def _faults(host: Distribution, device: Distribution) -> Iterator[str]:
    name, recorded, pins = device.name.name, manifest(host), _brought(device)
    target = name.rpartition("-device-")[2]
    if not split_binaries(host):
        yield f"has no use: {host.label} is not split"
    if not pins.get(host.name.name):
        yield f"does not pin {host.name.name} to one version"
    if name not in _brought(host, ALL_DEVICES):
        yield f"is brought by no extra of {host.label}"
    if f"device-{target}" in host.metadata.extras and not archives(device):
        yield f"has no kpack archive for {target}"
    sdk, kernels = _brought(host).get("rocm"), pins.get(f"rocm-sdk-device-{target}")
    if sdk and archives(device) and kernels != sdk:
        yield f"does not require rocm-sdk-device-{target} {sdk}, which is the host wheel's SDK"
    if isinstance(recorded, SplitManifest):
        digest = content_digest((installed_path(it.path), it.sha256) for it in device.members.values())
        if recorded.devices.get(name) != digest:
            yield f"does not hold what was split from {host.label}: it is another build's, or was changed"


def _extra_faults(host: Distribution, devices: list[Distribution]) -> Iterator[tuple[str, str]]:
    present = {device.name.name: device for device in devices}
    families = {name: set(aotriton.image_folders(device.files).values()) for name, device in present.items()}
    offered = [name for name in _brought(host, ALL_DEVICES) if is_device_project(name)]
    with_code = {f"device-{name.rpartition('-device-')[2]}" for name, it in present.items() if archives(it)}
    for extra in sorted(with_code - set(host.metadata.extras)):
        yield extra, "is not offered, though its device wheel is given"
    for extra in host.metadata.extras if offered else ():
        if not extra.startswith("device-gfx"):
            continue
        target, brought = extra.removeprefix("device-"), _brought(host, extra)
        if (name := device_project(host.name.name, target)) not in brought:
            yield extra, f"does not require {name}"
        brought |= _brought(present[name]) if name in present else {}
        for holder, held in families.items():
            if holder not in brought and any(aotriton.serves(family, target) for family in held):
                yield extra, f"does not bring {holder}, so attention would fail"
