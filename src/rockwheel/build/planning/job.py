"""Defines a job: everything that decides one project's wheels, for one Python and one choice of targets."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rockwheel import data
from rockwheel.build.backend.session import BackendCall
from rockwheel.build.extension_wheel import ExtensionSpec
from rockwheel.build.planning.install_target import InstallTarget
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.planning.payload import Payload
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.venv import Requirements
from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.settings import Settings
from rockwheel.core.findings import Allowance
from rockwheel.core.secrets import publishable
from rockwheel.core.shards import Shard
from rockwheel.core.targets import Arch
from rockwheel.formats.wheels.build_record import BuildRecord
from rockwheel.formats.wheels.packing import PACKER
from rockwheel.system.files import size_and_time
from rockwheel.system.pip import Index
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.toolchain.compiler_cache import CompilerCache
from rockwheel.toolchain.discover import Toolchain
from rockwheel.toolchain.sdk import Sdk


@dataclass(frozen=True)
class Rebuild:
    """Holds the record that a job of `rockwheel rebuild` must meet."""

    record: BuildRecord
    anyway: bool
    """If this is true, the job goes on although it lacks some of the recorded inputs."""


@dataclass(frozen=True)
class Goal:
    """Says how far a job goes, and what becomes of its wheel."""

    until: str | None
    """The job stops after this step. None lets it make a wheel."""
    cmake_targets: tuple[str, ...]
    publish: bool
    install: InstallTarget | None
    replace: bool = False
    """This allows the job to overwrite a published wheel that it did not make."""
    shard: Shard | None = None
    """The job compiles only this share of the objects, into the compiler cache."""
    keep_going: bool = False
    """If this is true, a compile error does not stop the compiles that are independent of it."""
    started: float = field(default_factory=time.time, compare=False)
    """The command began at this time. An object that is older was left by an earlier one."""
    rebuild: Rebuild | None = None


@dataclass(frozen=True)
class WheelSpec:
    """Holds what the pack step adds to the backend's choice of files."""

    tag: str
    epoch: int
    """Every member gets this date, in seconds since 1970."""
    pins: tuple[str, ...]
    """These requirements name the exact wheels that the project was built against."""
    targets: tuple[str, ...]
    sdk: Sdk
    split: bool
    compressed: bool
    """A wheel that is only installed is not compressed, since that would waste time."""
    extension: ExtensionSpec | None = None
    """A wheel of --project also gets a label and a loader of the SDK's DLLs."""

    @property
    def packer(self) -> str:
        """Return a name for the way in which the members are stored."""
        return PACKER if self.compressed else "uncompressed"


@dataclass(frozen=True)
class Checks:
    """Holds what the verify step checks the job's wheels against."""

    recipe: Recipe
    toolchain: Toolchain
    targets: tuple[str, ...]
    siblings: tuple[Path, ...]
    """The job's wheel depends on these earlier wheels."""
    index: Index
    allow: tuple[Allowance, ...]
    require: tuple[str, ...]
    imports: bool
    """--no-import-check sets this to False."""

    def static_inputs(self) -> str:
        """Return a digest of what the static checks depend on, besides the wheels."""
        siblings = [(wheel.name, size_and_time(wheel)) for wheel in self.siblings]
        runtime = [snapshot(package) for package in self.toolchain.sdk.runtime_packages]
        return fingerprint([siblings, self.allow, runtime])

    def import_inputs(self) -> str | None:
        """Return a digest of what the import check depends on, or None if it must run every time.

        It must run every time if the recipe has a user's own smoke test, since that may read any file.
        """
        can_run_windows_programs = self.toolchain.launcher is not None
        if not (self.imports and can_run_windows_programs):
            return fingerprint([self.imports])
        bundled = data.bundled("recipes").resolve()
        if not all(smoke.script.resolve().is_relative_to(bundled) for smoke in self.recipe.smoke):
            return None
        return fingerprint([snapshot(bundled), self.index, self.require])


@dataclass(frozen=True)
class Job:
    """Holds the frozen inputs of one build, in a part for each step."""

    project: PatchedProject
    arch: Arch
    toolchain: Toolchain
    version: str | None
    layout: Layout
    payload: Payload
    requirements: Requirements
    call: BackendCall
    compiler_cache: CompilerCache | None
    wheel: WheelSpec
    checks: Checks
    goal: Goal
    output: Path
    foreign_folders: tuple[Path, ...]
    """The work folder, the output folder and the other checkouts are no sources, even inside the tree."""
    settings: Settings
    """The build record takes the user's choices from these."""
    dependency_versions: Mapping[str, str]
    """Each project that this one needs or pins has the version of its wheel here."""

    @property
    def title(self) -> str:
        """Return the name under which the job is shown, such as `torch gfx1201 cp312`."""
        return f"{self.project.recipe.name} {self.arch.label} {self.toolchain.python.abi}"

    def published_facts(self) -> dict[str, Any]:
        """Return the JSON that describes this job in the report that is published beside its wheel."""
        return {
            "project": self.project.recipe.name,
            "source_commit": self.project.commit,
            "targets": self.arch.targets,
            "python": self.toolchain.python.version,
            "backend": self.project.backend.name,
            "sdk_version": self.toolchain.sdk.version,
            "source_date_epoch": self.wheel.epoch,
            "environment": publishable(self.call.environment.cache_key_variables, self.call.environment.safe),
        }
