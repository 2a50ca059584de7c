"""Writes the metadata that ties a host wheel to its device wheels through requirements and extras."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rockwheel.formats.wheels.device_wheels import ALL_DEVICES
from rockwheel.formats.wheels.packing import Member
from rockwheel.formats.wheels.wheel import Metadata


@dataclass
class Device:
    """The contents of a device wheel that is yet to be written."""

    members: list[Member] = field(default_factory=list)
    target: str | None = None
    """This is None for a wheel that has only the attention images of a family of GPUs."""
    families: list[str] = field(default_factory=list)
    """These other device projects hold this target's attention images."""


def host_metadata(fat: Metadata, devices: Mapping[str, Device]) -> bytes:
    """Return the fat wheel's METADATA with an extra for each target, which brings that target's wheels."""
    projects_by_extra = {}
    for project, device in devices.items():
        if device.target:
            projects_by_extra[f"device-{device.target}"] = [project, *device.families]
    projects_by_extra[ALL_DEVICES] = list(devices)
    fields = [("Requires-Dist", "rocm-bootstrap")]
    for extra, projects in projects_by_extra.items():
        if extra not in fat.extras:
            fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{name} == {fat.version}; extra == "{extra}"') for name in projects]
    headers, description = split_headers(fat.raw)
    return headers + _format_fields(fields) + description


def split_headers(metadata: bytes) -> tuple[bytes, bytes]:
    """Split METADATA into its fields, which end in a line break, and the blank line and description after them."""
    end_of_fields = re.search(rb"\n(?=\r?\n)", metadata)
    if end_of_fields:
        return metadata[: end_of_fields.end()], metadata[end_of_fields.end() :]
    return metadata.rstrip(b"\r\n") + b"\n", b""


def device_metadata(fat: Metadata, project: str, device: Device, sdk_version: str | None) -> bytes:
    """Return a device wheel's METADATA, which pins its host, its attention images and the SDK's kernels."""
    pins = [f"{required} == {fat.version}" for required in (fat.name, *device.families)]
    if device.target and sdk_version:
        pins.append(f"rocm-sdk-device-{device.target} == {sdk_version}")
    contents = f"GPU code for {device.target}" if device.target else "Attention kernels for a family of GPUs"
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project),
        ("Version", fat.version),
        ("Summary", f"{contents}, for {fat.name}"),
    ]
    return _format_fields(fields + [("Requires-Dist", pin) for pin in pins])


def device_wheel_file(tags: Sequence[str]) -> bytes:
    """Return the content of a device wheel's WHEEL file."""
    fields = [("Wheel-Version", "1.0"), ("Generator", "rockwheel"), ("Root-Is-Purelib", "false")]
    return _format_fields(fields + [("Tag", tag) for tag in tags])


def _format_fields(fields: Iterable[tuple[str, str]]) -> bytes:
    return "".join(f"{name}: {value}\n" for name, value in fields).encode()
