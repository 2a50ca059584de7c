"""The requirements and extras that join a host wheel and its device wheels."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rockwheel.formats.wheels.device_wheels import ALL_DEVICES
from rockwheel.formats.wheels.packing import Member
from rockwheel.formats.wheels.wheel import Metadata


@dataclass
class Device:
    """A device wheel in the making."""

    members: list[Member] = field(default_factory=list)
    target: str | None = None
    """None for a family's attention images."""
    families: list[str] = field(default_factory=list)
    """The projects with this target's attention images."""


def _lines(fields: Iterable[tuple[str, str]]) -> bytes:
    return "".join(f"{name}: {value}\n" for name, value in fields).encode()


def host_metadata(fat: Metadata, devices: Mapping[str, Device]) -> bytes:
    extras = {f"device-{it.target}": [name, *it.families] for name, it in devices.items() if it.target}
    fields = [("Requires-Dist", "rocm-bootstrap")]
    for extra, projects in {**extras, ALL_DEVICES: list(devices)}.items():
        fields += [("Provides-Extra", extra)] * (extra not in fat.extras)
        fields += [("Requires-Dist", f'{name} == {fat.version}; extra == "{extra}"') for name in projects]
    headers, body = split_headers(fat.raw)
    return headers + _lines(fields) + body


def split_headers(raw: bytes) -> tuple[bytes, bytes]:
    """The fields, with their last line's end, and the description after them."""
    gap = re.search(rb"\n(?=\r?\n)", raw)
    return (raw[: gap.end()], raw[gap.end() :]) if gap else (raw.rstrip(b"\r\n") + b"\n", b"")


def device_metadata(fat: Metadata, name: str, device: Device, sdk_version: str | None) -> bytes:
    pins = [f"{project} == {fat.version}" for project in (fat.name, *device.families)]
    if device.target and sdk_version:
        pins.append(f"rocm-sdk-device-{device.target} == {sdk_version}")
    what = f"GPU code for {device.target}" if device.target else "Attention kernels for a family of GPUs"
    fields = {"Metadata-Version": "2.4", "Name": name, "Version": fat.version}
    return _lines(
        [*fields.items(), ("Summary", f"{what}, for {fat.name}"), *(("Requires-Dist", it) for it in pins)]
    )


def device_wheel_file(tags: Sequence[str]) -> bytes:
    fields = {"Wheel-Version": "1.0", "Generator": "rockwheel", "Root-Is-Purelib": "false"}
    return _lines([*fields.items(), *(("Tag", tag) for tag in tags)])
