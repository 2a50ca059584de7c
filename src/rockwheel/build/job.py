"""Everything that decides one wheel."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel.build.install_target import InstallTarget
from rockwheel.config.projects import Backend
from rockwheel.config.recipe_schema import Recipe, StagedFile
from rockwheel.core.findings import Allowance
from rockwheel.core.targets import Arch
from rockwheel.formats.packing import PACKER
from rockwheel.pytorch.features import probe_definitions
from rockwheel.source.patches.engine import PatchOutcome
from rockwheel.system.pip import Index
from rockwheel.toolchain.compiler_cache import CompilerCache
from rockwheel.toolchain.discover import Toolchain


@dataclass(frozen=True)
class Staging:
    """A file of the recipe, with its fields filled for one job."""

    file: StagedFile
    sources: tuple[str, ...]
    content: str | None


@dataclass(frozen=True)
class Goal:
    """How far a job goes, and what becomes of its wheel."""

    until: str | None
    cmake_targets: tuple[str, ...]
    require: tuple[str, ...]
    split: bool
    publish: bool
    install: InstallTarget | None


@dataclass(frozen=True)
class Environment:
    composed: Mapping[str, str]
    """Set by rockwheel."""
    passed: Mapping[str, str]
    """The caller's variables that can change the wheel."""
    dropped: tuple[str, ...]
    """The caller's variables that would have changed it."""
    neutral: Mapping[str, str]
    """Those that cannot: proxies, compiler caches, the job count."""
    safe: tuple[str, ...]
    """Those whose values a published report may show."""

    @property
    def deciding(self) -> dict[str, str]:
        return {**self.passed, **self.composed}

    @property
    def whole(self) -> dict[str, str]:
        return {**self.neutral, **self.deciding}


SOURCE = "src"
"""The copy of the checkout, in the work folder. Short, since PyTorch's paths come close to Windows' limit."""
LAUNCHER = "launch.py"


def cmake_folder(recipe: Recipe, backend: Backend, work: Path) -> Path:
    """An old setup.py insists on a folder in its tree."""
    in_tree = recipe.setuptools_cmake_dir
    return work / SOURCE / in_tree if in_tree and not backend.has_install_rules else work / "build"


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    checkout: Path
    backend: Backend
    arch: Arch
    toolchain: Toolchain
    commit: str | None
    version: str | None
    epoch: int
    flash_attention: bool
    image_folders: tuple[str, ...]
    patched: PatchOutcome
    staged: tuple[Staging, ...]
    environment: Environment
    downloads: tuple[Path, ...]
    aotriton: Path | None
    """A prebuilt one, with the images of every family."""
    compiler_cache: CompilerCache | None
    siblings: tuple[Path, ...]
    """Wheels of this run that this one depends on."""
    index: Index
    allow: tuple[Allowance, ...]
    import_check: bool
    goal: Goal
    work: Path
    """Shared by all targets and Pythons of a checkout, so that they share objects."""
    output: Path
    ours: tuple[Path, ...]
    """The work and output folders, which may lie inside the tree."""

    @property
    def title(self) -> str:
        return f"{self.recipe.name} {self.arch.label} {self.toolchain.python.abi}"

    @property
    def source(self) -> Path:
        return self.work / SOURCE

    @property
    def cmake_dir(self) -> Path:
        return cmake_folder(self.recipe, self.backend, self.work)

    @property
    def folder(self) -> Path:
        """Holds this job's wheels and log. A project without ROCm makes one wheel for all targets."""
        targets = self.arch.folder if self.recipe.rocm else "any"
        return (
            self.work
            / "wheels"
            / f"{targets}-{self.toolchain.python.abi}{'' if self.goal.publish else '-install'}"
        )

    @property
    def symbols(self) -> Path:
        return self.folder / "symbols"

    @property
    def packer(self) -> str:
        """A wheel that is only installed is not worth compressing."""
        return PACKER if self.goal.publish else "uncompressed"

    @property
    def log(self) -> Path:
        return self.folder / "build.log"

    @property
    def config_settings(self) -> dict[str, str]:
        if not self.backend.has_install_rules:
            return {}
        probe = probe_definitions(self.recipe.feature, self.work)
        return {
            "build-dir": self.cmake_dir.as_posix(),
            "install.strip": "false",  # a DLL has nothing to strip, and llvm-strip writes the time into it
            "wheel.tags": self.toolchain.python.tag,
            **{f"cmake.define.{name}": value for name, value in probe.items()},
        }

    @property
    def staged_paths(self) -> list[str]:
        return [each.file.path for each in self.staged if each.sources or each.content is not None]

    @property
    def required(self) -> tuple[str, ...]:
        """Wheel paths that must ship; a folder ends in a slash."""
        files = [staging.file.path for staging in self.staged if not staging.file.optional]
        images = [f"{self.recipe.images}/{name}/" for name in self.image_folders if self.recipe.images]
        return (*files, *images)

    @property
    def required_checks(self) -> tuple[str, ...]:
        """Those of --require that apply to this project."""
        pointless = () if self.recipe.gpu_code else ("gpu-targets", "attention-images")
        return tuple(name for name in self.goal.require if name not in pointless)

    @property
    def forbidden(self) -> tuple[str, ...]:
        """Wheel paths that could only be left over from another target."""
        if self.flash_attention:
            return ()
        files = [file.path for file in self.recipe.stage if file.flash_attention]
        return (*files, f"{self.recipe.images}/") if self.recipe.images else tuple(files)
