"""Splits a fat wheel into a host wheel and device wheels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.core.errors import UsageError
from rockwheel.core.versions import labelled_sdk
from rockwheel.formats.errors import FormatError
from rockwheel.formats.gpu.kpack_binary import (
    ANY_TARGET,
    FAT_SECTION,
    MARKER_SECTION,
    Marker,
    section_named,
    write_split_binary,
)
from rockwheel.formats.gpu.split_manifest import MANIFEST_NAME, SplitManifest, content_digest
from rockwheel.formats.pe.image import Image
from rockwheel.formats.wheels.device_wheels import device_project, is_device_project
from rockwheel.formats.wheels.packing import Member
from rockwheel.formats.wheels.wheel import Metadata, installed_path, parse_name, reading
from rockwheel.pytorch import aotriton
from rockwheel.release import device_code
from rockwheel.release.device_code import Bundle
from rockwheel.release.repack import SourceWheel
from rockwheel.release.split_metadata import Device, device_metadata, device_wheel_file, host_metadata
from rockwheel.system.files import remove, scratch_folder
from rockwheel.system.host import Host, cores

_STAYS_WHOLE = ("torchaudio",)  # AMD publishes no device wheels for it


def split_wheel(host: Host, wheel: Path, into: Path, sdk_version: str | None = None) -> list[Path]:
    """The host wheel, then the device wheels, not yet verified; or `wheel` alone if it has nothing to split."""
    with scratch_folder(into / ".split") as scratch, reading(wheel):
        return _Split(host, SourceWheel(wheel), scratch).run(into, sdk_version)


class _Split:
    def __init__(self, host: Host, source: SourceWheel, scratch: Path) -> None:
        self._progress, self._source, self._scratch = host.progress, source, scratch
        self._name = parse_name(source.path)
        self._group = self._name.name.replace("-", "_")

    def run(self, into: Path, sdk_version: str | None) -> list[Path]:
        source = self._source
        if is_device_project(self._name.name):
            raise self._already_split()
        fat = {} if self._name.name in _STAYS_WHOLE else dict(self._fat_binaries())
        if not fat:
            return [source.path]
        package = installed_path(min(fat)).partition("/")[0]
        if stray := [
            path
            for path in fat
            if not (package.isidentifier() and installed_path(path).startswith(f"{package}/"))
        ]:
            with self._splitting(stray[0]):
                raise FormatError("the binaries with GPU code do not all lie in one package")
        members = source.members(self._scratch)
        bundles: dict[str, list[Bundle]] = {}
        for path, file in fat.items():
            self._progress.update(f"splitting {path}")
            kernel_name = installed_path(path).removeprefix(f"{package}/")
            bundles[kernel_name], members[path] = self._split_binary(path, kernel_name, file)
        devices = self._devices(package, bundles, members)

        metadata = source.archive.metadata()
        source.unpack(f"{source.dist_info}/METADATA")
        manifest = SplitManifest(
            {
                name: content_digest((it.name, it.sha256) for it in each.members)
                for name, each in devices.items()
            },
            {name: [sorted(bundle) for bundle in rows] for name, rows in bundles.items()},
        )
        for name, text in {
            "METADATA": host_metadata(metadata, devices),
            MANIFEST_NAME: manifest.to_bytes(),
        }.items():
            members[f"{source.dist_info}/{name}"] = Member.of(f"{source.dist_info}/{name}", text)
        self._progress.update("packing")
        source.write(into / source.path.name, list(members.values()), source.dist_info)

        sdk_version = _pinned_sdk(metadata) or sdk_version or labelled_sdk(self._name.version)
        if not sdk_version:
            self._progress.warn(f"{source.path.name} names no ROCm SDK, so its device wheels require none.")
        written = [into / source.path.name]
        for name, device in devices.items():
            files = {
                "METADATA": device_metadata(metadata, name, device, sdk_version),
                "WHEEL": device_wheel_file(sorted(map(str, self._name.tags))),
                "top_level.txt": f"{package}\n".encode(),
            }
            written.append(self._write_device_wheel(into, name, device, files))
        return written

    def _fat_binaries(self) -> Iterator[tuple[str, Path]]:
        """Each one's path in the wheel, and an unpacked copy."""
        for number, path in enumerate(sorted(self._source.entries)):
            if not path.lower().endswith((".dll", ".pyd", ".exe")):
                continue
            if FAT_SECTION.encode() not in self._source.starts_with(path):
                continue
            self._progress.update(f"unpacking {path}")
            with (unpacked := self._scratch / f"fat{number}").open("w+b") as file:
                self._source.unpack(path, file)
                with self._splitting(path):
                    image = Image(file)
            if section_named(image, MARKER_SECTION):
                raise self._already_split()
            if section_named(image, FAT_SECTION):
                yield path, unpacked

    def _split_binary(self, path: str, kernel_name: str, fat: Path) -> tuple[list[Bundle], Member]:
        search_path = "../" * kernel_name.count("/") + self._archive_name(ANY_TARGET)
        with self._splitting(path):
            bundles = device_code.extract_bundles(fat)
            with fat.open("rb") as file, (thin := fat.with_suffix(".host")).open("wb") as out:
                write_split_binary(file, out, Marker(kernel_name, (search_path,)))
        remove(fat)
        return bundles, Member.of(path, thin)

    def _archive_name(self, target: str) -> str:
        return f".kpack/{self._group}_{target}.kpack"

    def _devices(
        self, package: str, bundles: Mapping[str, list[Bundle]], members: dict[str, Member]
    ) -> dict[str, Device]:
        """By project. The attention images move to them, out of `members`."""
        keyed = {
            Marker(name, ()).key(number): it
            for name, rows in bundles.items()
            for number, it in enumerate(rows)
        }

        def archive(target: str) -> Member:
            file = self._scratch / f"{target}.kpack"
            device_code.write_archive(file, self._group, target, device_code.archive_contents(target, keyed))
            member = Member.of(f"{package}/{self._archive_name(target)}", file)
            return replace(member, incompressible=True)

        self._progress.update("writing the archives")
        devices: dict[str, Device] = defaultdict(Device)
        with self._splitting(package), ThreadPoolExecutor(min(cores(), 8)) as pool:
            targets = device_code.processors(list(keyed.values()))
            for target, member in zip(targets, pool.map(archive, targets), strict=True):
                devices[device_project(self._name.name, target)] = Device([member], target)
        for folder, family in sorted(aotriton.image_folders(members).items()):
            holder = device_project(self._name.name, family)
            devices[holder].members += [
                replace(members.pop(path), name=installed_path(path))
                for path in list(members)
                if path.startswith(folder)
            ]
            for name, device in devices.items():
                if device.target and name != holder and aotriton.serves(family, device.target):
                    device.families.append(holder)
        return dict(sorted(devices.items()))

    def _write_device_wheel(self, into: Path, name: str, device: Device, files: Mapping[str, bytes]) -> Path:
        _, version, rest = self._source.path.name.split("-", 2)
        stem = f"{name.replace('-', '_')}-{version}"
        described = [Member.of(f"{stem}.dist-info/{file}", text) for file, text in files.items()]
        self._source.write(
            wheel := into / f"{stem}-{rest}", [*device.members, *described], f"{stem}.dist-info"
        )
        return wheel

    @contextmanager
    def _splitting(self, what: str) -> Iterator[None]:
        try:
            yield
        except FormatError as error:
            raise UsageError(
                f"Cannot split {what} in {self._source.path.name}: {error}.",
                "Publish this wheel without splitting it, or build it again without that.",
            ) from error

    def _already_split(self) -> UsageError:
        return UsageError(
            f"{self._source.path.name} is already split.", "Give the wheel from before the split."
        )


def _pinned_sdk(metadata: Metadata) -> str | None:
    sdks = (each for each in metadata.requires if canonicalize_name(each.name) == "rocm")
    return next((it.version for each in sdks for it in each.specifier if it.operator == "=="), None)
