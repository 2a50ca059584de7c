"""Everything that decides one wheel, in a part for each step."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.build.backend.session import BackendCall
from rockwheel.build.planning.install_target import InstallTarget
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.steps.pack import WheelSpec
from rockwheel.build.steps.stage import Payload
from rockwheel.build.steps.verify import Checks
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.venv import Requirements
from rockwheel.core.secrets import mask_environment, publishable
from rockwheel.core.targets import Arch
from rockwheel.toolchain.compiler_cache import CompilerCache
from rockwheel.toolchain.discover import Toolchain


@dataclass(frozen=True)
class Goal:
    """How far a job goes, and what becomes of its wheel."""

    until: str | None
    cmake_targets: tuple[str, ...]
    publish: bool
    install: InstallTarget | None


@dataclass(frozen=True)
class Job:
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
    ours: tuple[Path, ...]
    """The work and output folders, which may lie inside the tree."""

    @property
    def title(self) -> str:
        return f"{self.project.recipe.name} {self.arch.label} {self.toolchain.python.abi}"

    def identity(self) -> dict[str, Any]:
        """For the user's own eyes."""
        return {
            "project": self.project.recipe.name,
            "arch": self.arch.label,
            "python": self.toolchain.python.version,
            "passed_variables": mask_environment(self.call.environment.passed),
            "dropped_variables": self.call.environment.dropped,
        }

    def published_facts(self) -> dict[str, Any]:
        return {
            "project": self.project.recipe.name,
            "source_commit": self.project.commit,
            "targets": self.arch.targets,
            "python": self.toolchain.python.version,
            "backend": self.project.backend.name,
            "sdk_version": self.toolchain.sdk.version,
            "source_date_epoch": self.wheel.epoch,
            "environment": publishable(self.call.environment.deciding, ours=self.call.environment.safe),
        }
