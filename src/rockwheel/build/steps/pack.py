"""Turns what the backend chose into the wheels."""

import json
import mmap
import re
import shutil
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.backend.driver import LISTING
from rockwheel.build.backend.session import RunningBackend
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import PackedWheel
from rockwheel.core.errors import ToolError
from rockwheel.formats.cmake.ninja import read_graph
from rockwheel.formats.wheels.packing import (
    PACKER,
    Content,
    EarlierWheel,
    Member,
    Sums,
    measure,
    measure_ahead,
    store_wheel,
    write_wheel,
)
from rockwheel.formats.wheels.wheel import parse_fields
from rockwheel.pytorch.device_packages import with_device_packages
from rockwheel.release.sbom import SBOM_NAME, sbom
from rockwheel.system.files import remove, replacing, sha256
from rockwheel.system.host import Host, cores
from rockwheel.system.snapshot import content_digest
from rockwheel.toolchain.sdk import Sdk


@dataclass(frozen=True)
class WheelSpec:
    """What we add to the backend's choice of files."""

    tag: str
    epoch: int
    pins: tuple[str, ...]
    targets: tuple[str, ...]
    sdk: Sdk
    split: bool
    compressed: bool
    """A wheel that is only installed is not worth it."""

    @property
    def packer(self) -> str:
        return PACKER if self.compressed else f"uncompressed, dated {self.epoch}"


def pack(
    backend: RunningBackend,
    spec: WheelSpec,
    layout: Layout,
    host: Host,
    previous: tuple[Path, str] | None,
    sums: Sums,
    changed: Iterable[str],
) -> dict[str, PackedWheel]:
    """By their paths in the job's folder: the whole wheel, then any that it is split into.

    `changed` are files of the build that are known to go into it anew.
    """
    with ThreadPoolExecutor(1) as pool:  # the backend installs on one core
        pool.submit(measure_ahead, changed, sums)
        reading = pool.submit(_read_earlier, *previous) if previous else None
        backend.run_until("listed")
    host.progress.update("compressing")
    wheel = _write(spec, layout, reading.result() if reading else None, sums)
    for stale in {*layout.wheels.glob("*.whl"), layout.wheels / "split"} - {wheel}:
        remove(stale)
    _keep_symbols(layout.cmake, layout.symbols)
    wheels = [wheel]
    if spec.split:
        from rockwheel.release.split import split_wheel  # other builds need not wait for its imports

        wheels += split_wheel(host, wheel, layout.wheels / "split", sdk_version=spec.sdk.version)
    return {
        path.relative_to(layout.wheels).as_posix(): PackedWheel(
            content_digest(path), sha256(path) if spec.compressed else ""
        )
        for path in dict.fromkeys(wheels)
    }


def _read_earlier(wheel: Path, digest: str) -> EarlierWheel | None:
    return EarlierWheel.read(wheel) if content_digest(wheel) == digest else None


def _write(spec: WheelSpec, layout: Layout, earlier: EarlierWheel | None, sums: Sums) -> Path:
    """The backend's own wheel holds the metadata alone if it listed its files, and everything if not."""
    made = list(layout.scratch.glob("*.whl"))
    if len(made) != 1:
        raise ToolError(f"The build backend made {len(made)} wheels, not one.", f"See {layout.log}")
    listing, own = layout.scratch / LISTING, _unpack(made[0])
    contents: dict[str, Content] = (json.loads(listing.read_bytes()) if listing.exists() else {}) | own

    name, version, *build_tag, python, abi, platform = made[0].stem.split("-")
    dist_info = next(path.partition("/")[0] for path in own if re.fullmatch(r"[^/]+\.dist-info/WHEEL", path))
    del contents[f"{dist_info}/RECORD"]
    tag = f"{python}-{abi}-{platform}"
    if platform not in ("win_amd64", "any"):
        # On a cross host, setuptools can only name the interpreter that it runs in.
        tag, described = spec.tag, own[f"{dist_info}/WHEEL"].read_bytes()
        contents[f"{dist_info}/WHEEL"] = re.sub(rb"(?m)^Tag: \S+", b"Tag: " + tag.encode(), described)
    metadata = _with_pins(own[f"{dist_info}/METADATA"].read_bytes(), spec.pins)
    contents[f"{dist_info}/METADATA"] = with_device_packages(metadata, spec.targets, spec.sdk.device_targets)

    members = measure(contents, cores(), sums)
    members.append(Member.of(f"{dist_info}/{SBOM_NAME}", sbom(name, version, members)))
    wheel = layout.wheels / f"{'-'.join([name, version, *build_tag, tag])}.whl"
    if spec.compressed:
        with replacing(wheel) as scratch:
            write_wheel(scratch, members, dist_info, epoch=spec.epoch, threads=cores(), previous=earlier)
    else:
        store_wheel(wheel, members, dist_info, epoch=spec.epoch, previous=earlier)
    return wheel


def _with_pins(metadata: bytes, pins: Iterable[str]) -> bytes:
    """A binary fits only the torch that it was built against, and newer setup.py files no longer say so."""
    stated = parse_fields(metadata).get("requires-dist", ())
    lines = "".join(f"\nRequires-Dist: {pin}" for pin in pins if pin not in stated)
    return metadata.replace(b"\n", f"{lines}\n".encode(), 1)


def _keep_symbols(cmake_dir: Path, folder: Path) -> None:
    """Copies, since the next target's build overwrites them."""
    remove(folder)
    for name in read_graph(cmake_dir).outputs():
        if name.endswith((".dll", ".pyd", ".exe")) and (binary := cmake_dir / name).is_file():
            symbols = binary.with_name(binary.name.partition(".")[0] + ".pdb")
            # One that an earlier build left belongs to another binary, and this one does not name it.
            if symbols.is_file() and _holds(binary, symbols.name.encode()):
                folder.mkdir(exist_ok=True)
                shutil.copy2(symbols, folder)


def _holds(file: Path, text: bytes) -> bool:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


def _unpack(wheel: Path) -> dict[str, Path]:
    """Into numbered files, so that no member's name can be too long or unsafe."""
    files = {}
    with zipfile.ZipFile(wheel) as archive:
        for number, entry in enumerate(archive.infolist()):
            if not entry.is_dir():
                files[entry.filename] = wheel.with_name(str(number))
                with archive.open(entry) as source, files[entry.filename].open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    return files
