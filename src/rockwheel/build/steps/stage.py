"""Puts the recipe's files into the copy of the tree, and clears what another target left there."""

import glob
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.backend import compiler_launcher
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import CMakeRecord
from rockwheel.config.recipe_schema import Recipe, StagedFile
from rockwheel.core.errors import HostError, RefusedError
from rockwheel.core.findings import Finding
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import machine_of
from rockwheel.pytorch import features, flash_attention
from rockwheel.system.files import remove, write_if_changed
from rockwheel.system.snapshot import fingerprint, snapshot

_MACHINE = "x64"


@dataclass(frozen=True)
class Staging:
    """A file of the recipe, with its fields filled for one job."""

    file: StagedFile
    sources: tuple[str, ...]
    content: str | None


@dataclass(frozen=True)
class Payload:
    """What one choice of targets needs in the tree besides the sources."""

    recipe: Recipe
    targets: tuple[str, ...]
    files: tuple[Staging, ...]
    flash_attention: bool
    image_folders: tuple[str, ...]
    aotriton: Path | None
    """A prebuilt one, with the images of every family."""

    @property
    def staged_paths(self) -> list[str]:
        return [each.file.path for each in self.files if each.sources or each.content is not None]

    @property
    def required(self) -> tuple[str, ...]:
        """Wheel paths that must ship; a folder ends in a slash."""
        files = [each.file.path for each in self.files if not each.file.optional]
        return (*files, *(f"{self.recipe.images}/{name}/" for name in self.image_folders))

    @property
    def forbidden(self) -> tuple[str, ...]:
        """Wheel paths that could only be left over from another target."""
        if self.flash_attention:
            return ()
        files = [file.path for file in self.recipe.stage if file.flash_attention]
        return (*files, f"{self.recipe.images}/") if self.recipe.images else tuple(files)

    def owner(self, tree: Path, variables: Mapping[str, str]) -> str:
        """Names the build that made the tree's per-target files, and the state it left them in."""
        listed = (*self.recipe.per_target, *filter(None, [self.recipe.images_list]))
        steering = flash_attention.steering_variables(variables)
        return fingerprint([self.targets, self.files, [snapshot(tree / path) for path in listed], steering])


def clear_leftovers(
    payload: Payload, layout: Layout, variables: Mapping[str, str], record: CMakeRecord
) -> None:
    """Remove per-target files unless a job like this left them, with the stamps that would stop their return."""
    if record.per_target_owner != payload.owner(layout.source, variables):
        for pattern in payload.recipe.stamps:
            for stamp in list(layout.cmake.glob(pattern)):
                remove(stamp)
        for path in (*payload.recipe.per_target, *record.staged):
            remove(layout.source / path)
    record.staged, record.per_target_owner = payload.staged_paths, ""


def stage_tools(payload: Payload, layout: Layout) -> None:
    """What the build reads from the work folder, beside the tree."""
    flash_attention.stage_prebuilt(payload.aotriton, payload.image_folders, layout.work)
    features.write_probe(payload.recipe.feature, layout.work)
    write_if_changed(layout.launcher, Path(compiler_launcher.__file__).read_bytes())


def candidates(staging: Staging) -> list[Path]:
    """The files that the source patterns name, best first. PATH is never searched."""
    return [Path(hit) for pattern in staging.sources for hit in sorted(glob.glob(pattern, recursive=True))]  # noqa: PTH207


def choose_source(staging: Staging) -> Path | None:
    """The first candidate that is built for our machine; a redist folder holds several machines' builds."""
    found = candidates(staging)
    if not found or not staging.file.path.lower().endswith((".dll", ".pyd")):
        return next(iter(found), None)
    faults = []
    for path in found:
        try:
            machine = machine_of(path)
        except FormatError as error:
            faults.append(("bad-binary", f"{path} is not a DLL: {error}"))
            continue
        if machine == _MACHINE:
            return path
        faults.append(("wrong-machine", f"{path} is built for {machine}, not {_MACHINE}."))
    code, message = faults[0]
    name = staging.file.name
    fix = f"Name the {_MACHINE} build with --dll {name}=PATH."
    raise RefusedError([Finding(code, "error", staging.file.path, name, message, fix)])


def stage_files(staged: Sequence[Staging], tree: Path) -> dict[str, str]:
    """Stage each file whose source exists by now. Returns their SHA-256 by their paths."""
    hashes = {}
    for staging in staged:
        file = staging.file
        if staging.content is not None:
            content = staging.content.encode()
        elif source := choose_source(staging):
            content = source.read_bytes()
        elif file.when == "before-configure" and (staging.sources or not file.optional):
            raise HostError(
                f"{file.name} was not found at {' or '.join(staging.sources) or 'any known place'}.",
                f"Install what provides it, or name the file with --dll {file.name}=PATH.",
            )
        else:
            continue
        write_if_changed(tree / file.path, content)
        hashes[file.path] = hashlib.sha256(content).hexdigest()
    return hashes
