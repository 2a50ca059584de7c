"""Turns what the backend chose into the wheel."""

import json
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.build.backend import RunningBackend
from rockwheel.build.job import Job
from rockwheel.core.errors import ToolError
from rockwheel.formats.packing import Content, EarlierWheel, Member, measure, write_wheel
from rockwheel.formats.wheel import parse_fields, parse_name
from rockwheel.release.sbom import SBOM_NAME, sbom
from rockwheel.system.files import replacing
from rockwheel.system.host import Host, cores


def pack(job: Job, host: Host, backend: RunningBackend, previous: Path | None) -> Path:
    """The backend's own wheel holds the metadata alone if it listed its files, and everything if not."""
    with ThreadPoolExecutor(1) as pool:  # the backend installs on one core
        reading = pool.submit(EarlierWheel.read, previous) if previous else None
        backend.run_until("listed")
    earlier = reading.result() if reading else None
    host.progress.update("compressing")

    made = list(backend.wheel_dir.glob("*.whl"))
    if len(made) != 1:
        raise ToolError(f"The build backend made {len(made)} wheels, not one.", f"See {job.log}")
    contents: dict[str, Content] = {}
    if backend.listing.exists():
        contents |= json.loads(backend.listing.read_bytes())
    contents |= _unpack(made[0])

    name, version, *build_tag, python, abi, platform = made[0].stem.split("-")
    dist_info = next(
        path.partition("/")[0] for path in contents if re.fullmatch(r"[^/]+\.dist-info/WHEEL", path)
    )
    del contents[f"{dist_info}/RECORD"]
    tag = f"{python}-{abi}-{platform}"
    if platform not in ("win_amd64", "any"):
        # On a cross host, setuptools can only name the interpreter that it runs in.
        tag = job.toolchain.python.tag
        described = contents[f"{dist_info}/WHEEL"]
        assert isinstance(described, Path)
        contents[f"{dist_info}/WHEEL"] = re.sub(
            rb"(?m)^Tag: \S+", b"Tag: " + tag.encode(), described.read_bytes()
        )

    if job.recipe.needs:
        metadata = contents[f"{dist_info}/METADATA"]
        assert isinstance(metadata, Path)
        contents[f"{dist_info}/METADATA"] = _with_pins(job, metadata.read_bytes())

    members = measure(contents, cores())
    members.append(Member.of(f"{dist_info}/{SBOM_NAME}", sbom(name, version, members)))
    wheel = job.folder / f"{'-'.join([name, version, *build_tag, tag])}.whl"
    with replacing(wheel) as scratch:
        write_wheel(scratch, members, dist_info, epoch=job.epoch, threads=cores(), previous=earlier)
    return wheel


def _with_pins(job: Job, metadata: bytes) -> bytes:
    """A binary fits only the torch that it was built against, and newer setup.py files no longer say so."""
    needed = {canonicalize_name(name) for name in job.recipe.needs}
    stated = parse_fields(metadata).get("requires-dist", ())
    pins = [f"{each.name}=={each.version}" for each in map(parse_name, job.siblings) if each.name in needed]
    first, end, rest = metadata.partition(b"\n")
    return (
        first + end + "".join(f"Requires-Dist: {pin}\n" for pin in pins if pin not in stated).encode() + rest
    )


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
