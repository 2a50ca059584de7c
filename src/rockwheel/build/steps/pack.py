"""Lets the backend install and choose its files, and packs them into the job's wheels."""

import json
import mmap
import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rockwheel.build.backend.driver import LISTED, LISTING
from rockwheel.build.backend.session import RunningBackend
from rockwheel.build.extension_wheel import fit_extension
from rockwheel.build.job_run import JobRun
from rockwheel.build.planning.job import Job
from rockwheel.build.recording.describe import complete_record
from rockwheel.build.work_folder import reuse
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import PackedWheel
from rockwheel.core.errors import ToolError
from rockwheel.formats.cmake.ninja import read_outputs
from rockwheel.formats.wheels.build_record import BUILD_RECORD_NAME
from rockwheel.formats.wheels.packing import Content, EarlierWheel, Member, measure, store_wheel, write_wheel
from rockwheel.formats.wheels.wheel import parse_fields
from rockwheel.pytorch.device_packages import with_device_packages
from rockwheel.release.sbom import SBOM_NAME, sbom
from rockwheel.system.files import remove, replacing, sha256
from rockwheel.system.host import cores
from rockwheel.system.snapshot import content_digest

_WORK_FOLDER_IN_WHEEL = b"/rockwheel-work"


@dataclass(frozen=True)
class _BackendOutput:
    """Holds what the backend chose for the wheel. Both mappings give a file by its name in the wheel."""

    wheel_name: str
    packed_files: dict[str, Path]
    """These come from the backend's own wheel, which holds only metadata if the backend listed its files."""
    listed_files: dict[str, str]


def run_pack(run: JobRun, backend: RunningBackend) -> dict[str, PackedWheel]:
    """Make the whole wheel and any wheels that it is split into. Return them by their paths in the job's folder."""
    job, layout = run.job, run.job.layout
    if job.project.backend.has_install_rules:  # setuptools may only now compile, into the tree.
        run.sync.expect_install()
    with ThreadPoolExecutor(1) as pool:  # The backend installs on one core, so another is free.
        earlier_wheel = pool.submit(_read_earlier_wheel, run)
        backend.run_until(LISTED)
    output = _read_backend_output(layout)
    run.packed_sources = _sources_outside_work_folder(job, output.listed_files.values())

    run.host.progress.update("compressing" if job.wheel.compressed else "packing")
    whole_wheel = _write_whole_wheel(run, output, earlier_wheel.result())
    for stale in (*layout.wheels.glob("*.whl"), layout.wheels / "split"):
        if stale != whole_wheel:
            remove(stale)
    _copy_debug_symbols(layout.cmake, layout.symbols)
    backend.release()  # The backend deletes its staging folder while the job goes on.

    wheels = [whole_wheel]
    if job.wheel.split:
        from rockwheel.release.split import split_wheel  # Other builds need not wait for its imports.

        parts = split_wheel(run.host, whole_wheel, layout.wheels / "split", sdk_version=job.wheel.sdk.version)
        wheels += [part for part in parts if part != whole_wheel]
    return {
        wheel.relative_to(layout.wheels).as_posix(): PackedWheel(
            digest=content_digest(wheel), sha256=sha256(wheel) if job.wheel.compressed else ""
        )
        for wheel in wheels
    }


def _read_earlier_wheel(run: JobRun) -> EarlierWheel | None:
    """Return an undamaged wheel of an earlier build whose compressed members this build can copy, if there is one."""
    job = run.job
    if not job.wheel.compressed:
        return None
    previous = reuse.previous_wheel(job.layout.wheels, job.wheel.packer, run.state)
    if previous is None:
        return None
    wheel, recorded_digest = previous
    return EarlierWheel.read(wheel) if content_digest(wheel) == recorded_digest else None


def _read_backend_output(layout: Layout) -> _BackendOutput:
    """Unpack the backend's one wheel, and read the list of any files that it named instead of packing."""
    wheels = list(layout.scratch.glob("*.whl"))
    if len(wheels) != 1:
        raise ToolError(
            f"The build backend made {len(wheels)} wheels, and rockwheel expects one.",
            f"Read what the backend did in {layout.log}",
        )
    listing = layout.scratch / LISTING
    listed_files = json.loads(listing.read_bytes()) if listing.exists() else {}
    return _BackendOutput(wheels[0].name, _unpack_beside(wheels[0]), listed_files)


def _unpack_beside(wheel: Path) -> dict[str, Path]:
    """Unpack a wheel into numbered files, so that no member's name can be too long or unsafe."""
    files = {}
    with zipfile.ZipFile(wheel) as archive:
        for number, entry in enumerate(archive.infolist()):
            if not entry.is_dir():
                files[entry.filename] = wheel.with_name(str(number))
                with archive.open(entry) as source, files[entry.filename].open("wb") as copy:
                    shutil.copyfileobj(source, copy)
    return files


def _sources_outside_work_folder(job: Job, listed_files: Iterable[str]) -> list[str]:
    """Return the outside paths that the wheel's files were copied from, so that a change there makes a new wheel.

    ninja does not know of them. A path may be a folder, or an optional file that does not exist yet.
    """
    if not job.project.backend.has_install_rules:
        return []
    from rockwheel.verification.provenance import Provenance

    call = job.call
    copied_from = Provenance(job.layout.cmake, call.config_settings, call.environment.whole).sources()
    # Paths stay strings and each folder is resolved once, because there are tens of thousands of files.
    real_folder = cache(os.path.realpath)
    work_folder = (os.path.join(job.layout.work, ""), os.path.join(real_folder(job.layout.work), ""))  # noqa: PTH118
    sources = set()
    for path in {*listed_files, *map(os.path.normpath, copied_from)}:
        folder, name = os.path.split(path)
        is_link = os.path.islink(path)  # noqa: PTH114
        real_path = os.path.realpath(path) if is_link else os.path.join(real_folder(folder), name)  # noqa: PTH118
        # An outside link is watched under both names, since it may be pointed at another file.
        sources |= {
            spelling for spelling in (path, real_path) if not f"{spelling}{os.sep}".startswith(work_folder)
        }
    return sorted(source.replace(os.sep, "/") for source in sources)


def _write_whole_wheel(run: JobRun, output: _BackendOutput, earlier_wheel: EarlierWheel | None) -> Path:
    """Write the backend's files into the job's wheel, with our tag, requirements, build record and SBOM."""
    spec, layout = run.job.wheel, run.job.layout
    name, version, *build_tag, python, abi, platform = output.wheel_name.removesuffix(".whl").split("-")
    wheel_file = next(path for path in output.packed_files if re.fullmatch(r"[^/]+\.dist-info/WHEEL", path))
    dist_info = wheel_file.partition("/")[0]
    contents: dict[str, Content] = {**output.listed_files, **output.packed_files}
    del contents[f"{dist_info}/RECORD"]
    contents |= _cmake_files_without_work_folder(contents, layout.work)

    tag = f"{python}-{abi}-{platform}"
    if platform not in ("win_amd64", "any"):
        # On a cross host, setuptools can only name the interpreter that it runs in.
        tag = spec.tag
        wheel_fields = output.packed_files[wheel_file].read_bytes()
        contents[wheel_file] = re.sub(rb"(?m)^Tag: \S+", b"Tag: " + tag.encode(), wheel_fields)
    metadata = _with_pins(output.packed_files[f"{dist_info}/METADATA"].read_bytes(), spec.pins)
    contents[f"{dist_info}/METADATA"] = with_device_packages(metadata, spec.targets, spec.sdk.device_targets)

    if spec.extension:
        version, contents = fit_extension(spec.extension, name, version, contents)
        dist_info = f"{dist_info.partition('-')[0]}-{version}.dist-info"

    members = measure(contents, cores())
    record = complete_record(run, version, members)
    members.append(Member.of(f"{dist_info}/{BUILD_RECORD_NAME}", record.to_bytes()))
    members.append(Member.of(f"{dist_info}/{SBOM_NAME}", sbom(name, version, members, record)))
    wheel = layout.wheels / f"{'-'.join([name, version, *build_tag, tag])}.whl"
    with replacing(wheel) as partial:
        if spec.compressed:
            write_wheel(
                partial, members, dist_info, epoch=spec.epoch, threads=cores(), previous=earlier_wheel
            )
        else:
            store_wheel(partial, members, dist_info, epoch=spec.epoch)
    return wheel


def _cmake_files_without_work_folder(contents: Mapping[str, Content], work: Path) -> dict[str, bytes]:
    """Return the CMake scripts that name the work folder, with a fixed path in its place.

    PyTorch's ATenConfig.cmake names its install prefix. No user has that folder, and it would make the wheel's
    bytes depend on where it was built.
    """
    folder = work.as_posix().encode() + b"/"
    scripts = {}
    for name, content in contents.items():
        if name.endswith(".cmake") and not isinstance(content, bytes):
            script = Path(content).read_bytes()
            if folder in script:
                scripts[name] = script.replace(folder, _WORK_FOLDER_IN_WHEEL + b"/")
    return scripts


def _with_pins(metadata: bytes, pins: Iterable[str]) -> bytes:
    """Add each pin that METADATA lacks as a requirement, after its first line.

    A companion's binaries fit only the torch that they were built against, and newer setup.py files do not say so.
    """
    stated = parse_fields(metadata).get("requires-dist", ())
    lines = "".join(f"\nRequires-Dist: {pin}" for pin in pins if pin not in stated)
    return metadata.replace(b"\n", f"{lines}\n".encode(), 1)


def _copy_debug_symbols(cmake_dir: Path, folder: Path) -> None:
    """Copy the .pdb file of each binary into `folder`, since the next target's build overwrites them."""
    remove(folder)
    for output in read_outputs(cmake_dir):
        if not output.endswith((".dll", ".pyd", ".exe")):
            continue
        binary = cmake_dir / output
        symbols = binary.with_name(binary.name.partition(".")[0] + ".pdb")
        # A binary names its own .pdb file. One that it does not name is left from an earlier build.
        if binary.is_file() and symbols.is_file() and _contains(binary, symbols.name.encode()):
            folder.mkdir(exist_ok=True)
            shutil.copy2(symbols, folder)


def _contains(file: Path, text: bytes) -> bool:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0
