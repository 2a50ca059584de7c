"""Splits a fat wheel, which has code for many GPUs, into a host wheel and a device wheel for each GPU."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.config.recipes import load_recipes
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
from rockwheel.formats.wheels.build_record import BUILD_RECORD_NAME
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

_MAX_ARCHIVE_THREADS = 8


def split_wheel(host: Host, wheel: Path, into: Path, sdk_version: str | None = None) -> list[Path]:
    """Write the host wheel and the device wheels into a folder, and return them with the host wheel first.

    They are not verified yet. A wheel that has no GPU code, or whose recipe says that it stays whole, is
    returned as it is.
    """
    project = parse_name(wheel).name
    if is_device_project(project):
        raise _already_split(wheel)
    recipe = load_recipes().get(project)
    if recipe and not recipe.split:
        return [wheel]
    with scratch_folder(into / ".split") as scratch, reading(wheel):
        return _Splitter(host, SourceWheel(wheel), scratch).run(into, sdk_version)


class _Splitter:
    """Splits one wheel, keeping unpacked binaries and unfinished archives in a scratch folder."""

    def __init__(self, host: Host, source: SourceWheel, scratch: Path) -> None:
        self._progress = host.progress
        self._source = source
        self._scratch = scratch
        self._name = parse_name(source.path)
        self._kpack_group = self._name.name.replace("-", "_")

    def run(self, into: Path, sdk_version: str | None) -> list[Path]:
        """Move the GPU code out of the binaries and into archives, then write the wheels."""
        fat_binaries = self._unpack_fat_binaries()
        if not fat_binaries:
            return [self._source.path]
        package = self._common_package(fat_binaries)
        members = self._source.members(self._scratch)
        bundles = {}
        for path, unpacked in fat_binaries.items():
            self._progress.update(f"splitting {path}")
            kernel_name = installed_path(path).removeprefix(f"{package}/")
            bundles[kernel_name], members[path] = self._split_binary(path, kernel_name, unpacked)
        devices = self._make_archives(package, bundles)
        self._move_attention_images(members, devices)
        devices = dict(sorted(devices.items()))

        metadata = self._source.archive.metadata()
        # Unpacking checks the hash of METADATA, so that rewriting it cannot hide damage.
        self._source.unpack(f"{self._source.dist_info}/METADATA")
        self._progress.update("packing")
        wheels = [
            self._write_host_wheel(
                into, members, host_metadata(metadata, devices), _manifest(devices, bundles)
            )
        ]
        sdk_version = _pinned_sdk(metadata) or sdk_version or labelled_sdk(self._name.version)
        if not sdk_version:
            self._progress.warn(
                f"{self._source.path.name} names no ROCm SDK, so its device wheels require none."
            )
        record_path = f"{self._source.dist_info}/{BUILD_RECORD_NAME}"
        build_record = {BUILD_RECORD_NAME: self._source.read(record_path)} if record_path in members else {}
        for project, device in devices.items():
            dist_info_files = {
                **build_record,
                "METADATA": device_metadata(metadata, project, device, sdk_version),
                "WHEEL": device_wheel_file(sorted(map(str, self._name.tags))),
                "top_level.txt": f"{package}\n".encode(),
            }
            wheels.append(self._write_device_wheel(into, project, device, dist_info_files))
        return wheels

    def _unpack_fat_binaries(self) -> dict[str, Path]:
        """Unpack each binary that has GPU code, and return the unpacked files by their paths in the wheel."""
        fat_binaries = {}
        for number, path in enumerate(sorted(self._source.entries)):
            if not path.lower().endswith((".dll", ".pyd", ".exe")):
                continue
            if FAT_SECTION.encode() not in self._source.starts_with(path):
                continue  # The section table is in the first block, so the rest need not be unpacked.
            self._progress.update(f"unpacking {path}")
            unpacked = self._scratch / f"fat{number}"
            with unpacked.open("w+b") as file:
                self._source.unpack(path, file)
                with self._blaming(path):
                    image = Image(file)
            if section_named(image, MARKER_SECTION):
                raise _already_split(self._source.path)
            if section_named(image, FAT_SECTION):
                fat_binaries[path] = unpacked
        return fat_binaries

    def _common_package(self, paths: Collection[str]) -> str:
        """Return the Python package that holds all of these binaries, and that will hold the archives."""
        package = installed_path(min(paths)).partition("/")[0]
        for path in paths:
            if not package.isidentifier() or not installed_path(path).startswith(f"{package}/"):
                with self._blaming(path):
                    raise FormatError("the binaries with GPU code do not all lie in one package")
        return package

    def _split_binary(self, path: str, kernel_name: str, fat_file: Path) -> tuple[list[Bundle], Member]:
        """Return a binary's bundles, and the member that replaces it in the host wheel."""
        search_path = "../" * kernel_name.count("/") + self._archive_path(ANY_TARGET)
        host_file = fat_file.with_suffix(".host")
        with self._blaming(path):
            bundles = device_code.extract_bundles(fat_file)
            with fat_file.open("rb") as source, host_file.open("wb") as target:
                write_split_binary(source, target, Marker(kernel_name, (search_path,)))
        remove(fat_file)
        return bundles, Member.of(path, host_file)

    def _archive_path(self, target: str) -> str:
        """Return the path of a target's archive below the package."""
        return f".kpack/{self._kpack_group}_{target}.kpack"

    def _make_archives(self, package: str, bundles: Mapping[str, list[Bundle]]) -> dict[str, Device]:
        """Write an archive for each processor, and return the device wheels that hold them, by project."""
        bundles_by_key = {}
        for kernel_name, binary_bundles in bundles.items():
            for number, bundle in enumerate(binary_bundles):
                bundles_by_key[Marker(kernel_name, ()).key(number)] = bundle
        self._progress.update("writing the archives")
        with self._blaming(package), ThreadPoolExecutor(min(cores(), _MAX_ARCHIVE_THREADS)) as pool:
            targets = device_code.processors(list(bundles_by_key.values()))
            archives = pool.map(partial(self._make_archive, package, bundles_by_key), targets)
            return {
                device_project(self._name.name, target): Device([archive], target)
                for target, archive in zip(targets, archives, strict=True)
            }

    def _make_archive(self, package: str, bundles_by_key: Mapping[str, Bundle], target: str) -> Member:
        file = self._scratch / f"{target}.kpack"
        contents = device_code.archive_contents(target, bundles_by_key)
        device_code.write_archive(file, self._kpack_group, target, contents)
        return replace(Member.of(f"{package}/{self._archive_path(target)}", file), incompressible=True)

    def _move_attention_images(self, members: dict[str, Member], devices: dict[str, Device]) -> None:
        """Move each folder of images from the host's members into a device wheel, which its targets require."""
        for folder, family in sorted(aotriton.image_folders(members).items()):
            family_project = device_project(self._name.name, family)
            family_device = devices.setdefault(family_project, Device())
            for path in [path for path in members if path.startswith(folder)]:
                family_device.members.append(replace(members.pop(path), name=installed_path(path)))
            for device in devices.values():
                if device.target and device is not family_device and aotriton.serves(family, device.target):
                    device.families.append(family_project)

    def _write_host_wheel(
        self, into: Path, members: dict[str, Member], metadata: bytes, manifest: SplitManifest
    ) -> Path:
        dist_info = self._source.dist_info
        for name, content in (("METADATA", metadata), (MANIFEST_NAME, manifest.to_bytes())):
            members[f"{dist_info}/{name}"] = Member.of(f"{dist_info}/{name}", content)
        wheel = into / self._source.path.name
        self._source.write(wheel, list(members.values()), dist_info)
        return wheel

    def _write_device_wheel(
        self, into: Path, project: str, device: Device, dist_info_files: Mapping[str, bytes]
    ) -> Path:
        _, version, tags = self._source.path.name.split("-", 2)
        stem = f"{project.replace('-', '_')}-{version}"
        dist_info = f"{stem}.dist-info"
        metadata = [Member.of(f"{dist_info}/{name}", content) for name, content in dist_info_files.items()]
        wheel = into / f"{stem}-{tags}"
        self._source.write(wheel, [*device.members, *metadata], dist_info)
        return wheel

    @contextmanager
    def _blaming(self, path: str) -> Iterator[None]:
        """Turn a FormatError in the block into an error for the user that names this part of the wheel."""
        try:
            yield
        except FormatError as error:
            raise UsageError(
                f"Cannot split {path} in {self._source.path.name}: {error}.",
                "Publish this wheel without splitting it, or remove that cause and build it again.",
            ) from error


def _manifest(devices: Mapping[str, Device], bundles: Mapping[str, list[Bundle]]) -> SplitManifest:
    """Record what each device wheel holds, and which targets each wrapper had code for."""
    digests = {}
    for project, device in devices.items():
        digests[project] = content_digest((member.name, member.sha256) for member in device.members)
    targets = {}
    for kernel_name, binary_bundles in bundles.items():
        targets[kernel_name] = [sorted(bundle) for bundle in binary_bundles]
    return SplitManifest(digests, targets)


def _already_split(wheel: Path) -> UsageError:
    return UsageError(f"{wheel.name} is already split.", "Give the wheel from before the split.")


def _pinned_sdk(metadata: Metadata) -> str | None:
    """Return the version to which the wheel pins `rocm`, if it pins one."""
    for requirement in metadata.requires:
        if canonicalize_name(requirement.name) == "rocm":
            for clause in requirement.specifier:
                if clause.operator == "==":
                    return clause.version
    return None
