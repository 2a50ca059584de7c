"""Turns settings, recipes and the host into jobs. Nothing reads the process environment after this."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rockwheel import data
from rockwheel.core.errors import UsageError, did_you_mean
from rockwheel.core.targets import Arch
from rockwheel.core.versions import TAGGED_WITH_COMMIT, build_version, sdk_suffix
from rockwheel.formats.zip_writer import EARLIEST
from rockwheel.pipeline.projects import Project, choose_projects
from rockwheel.pipeline.settings import Settings
from rockwheel.recipe.load import expand
from rockwheel.recipe.model import StagedFile
from rockwheel.steps.environment import compose_environment
from rockwheel.steps.job import Environment, Job, Staging
from rockwheel.steps.venv import build_venv
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.discover import Toolchain, discover, discover_sdk
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.resources import default_jobs
from rockwheel.toolchain.sdk import Sdk, sdk_environment


@dataclass(frozen=True)
class Made:
    """A wheel that a later job builds on."""

    version: str
    wheel: Path


@dataclass(frozen=True)
class Row:
    """One Python and one choice of targets. Its projects build in order."""

    toolchain: Toolchain
    arch: Arch
    output: Path


@dataclass(frozen=True)
class Plan:
    settings: Settings
    host: Host
    projects: tuple[Project, ...]
    rows: tuple[Row, ...]
    compilers: int

    def job(self, row: Row, project: Project, made: Mapping[str, Made]) -> Job:
        """`made` holds the row's earlier wheels, whose exact versions this one pins."""
        settings, recipe, toolchain = self.settings, project.recipe, row.toolchain
        work = settings.work_dir / f"{recipe.name}-{toolchain.python.abi}-{fingerprint(project.source)[:4]}"
        flash = bool(recipe.images) and _flash_attention(settings, row.arch)
        version = self._version(project, toolchain.sdk)
        epoch = next(
            each for each in (settings.source_date_epoch, project.commit_time, EARLIEST) if each is not None
        )
        fields = {
            "version": version or "",
            "build_number": str(settings.pytorch_build_number),
            "sdk_version": toolchain.sdk.version,
            "flash_attention": "ON" if flash else "OFF",
            "pins": "".join(f"|{name}=={made[name].version}" for name in recipe.pins if name in made),
            **{f"{name}_version": made[name].version for name in recipe.needs if name in made},
            "redist": toolchain.environment.get("VCTOOLSREDISTDIR", ""),
            "libuv": self.host.variable("libuv_ROOT"),
            "build": str(work / "build"),
            "aotriton": "",
        }
        others = [other.source for other in self.projects]
        return Job(
            recipe=recipe,
            source=project.source,
            backend=project.backend,
            arch=row.arch,
            toolchain=toolchain,
            commit=project.commit,
            version=version,
            epoch=epoch,
            flash_attention=flash,
            patches=project.patches,
            staged=tuple(
                self._staging(file, fields) for file in recipe.stage if flash or not file.flash_attention
            ),
            environment=self._environment(row, project, work, fields, epoch),
            inputs=(),
            siblings=tuple(each.wheel for each in made.values()) if recipe.needs or recipe.pins else (),
            index=settings.index,
            allow=settings.allowances,
            import_check=settings.import_check,
            threads=os.cpu_count() or 1,
            work=work,
            output=row.output,
            ours=(settings.work_dir, settings.output_dir, *others),
        )

    def _version(self, project: Project, sdk: Sdk) -> str | None:
        if project.base_version is None:
            return None
        commit = project.commit if self.settings.release_type in TAGGED_WITH_COMMIT else None
        return build_version(
            project.base_version, self.settings.version_suffix or sdk_suffix(sdk.version), commit
        )

    def _staging(self, file: StagedFile, fields: Mapping[str, str]) -> Staging:
        named = {name.lower(): path for name, path in self.settings.dll.items()}.get(file.name.lower())
        if named:
            return Staging(file.model_copy(update={"optional": False}), (glob.escape(str(named)),), None)
        # A source that needs a folder which this job lacks does not apply.
        usable = [
            text
            for text in file.sources
            if all(value or f"{{{key}}}" not in text for key, value in fields.items())
        ]
        literal = {key: glob.escape(value.rstrip("\\/")) for key, value in fields.items()}
        content = None if file.content is None else expand(file.content, fields)
        return Staging(file, tuple(expand(text, literal) for text in usable), content)

    def _environment(
        self, row: Row, project: Project, work: Path, fields: Mapping[str, str], epoch: int
    ) -> Environment:
        toolchain, recipe = row.toolchain, project.recipe
        path = [str(build_venv(work, self.host).scripts), *toolchain.path]
        composed = {"PYTHONUTF8": "1", "SOURCE_DATE_EPOCH": str(epoch), **toolchain.environment}
        if recipe.rocm:
            path.insert(0, str(toolchain.sdk.bin))
            compiler = str(toolchain.llvm.tool("clang-cl"))
            composed |= sdk_environment(toolchain.sdk) | {
                "CC": compiler,
                "CXX": compiler,
                "HIP_CLANG_PATH": toolchain.llvm.bin.as_posix(),
                "PYTORCH_ROCM_ARCH": ";".join(row.arch.targets),
                "CMAKE_GENERATOR": "Ninja",
            }
        composed |= {
            "PATH": os.pathsep.join(dict.fromkeys(filter(None, path))),
            "_LINK_": "/Brepro",  # a hash in place of the linker's time stamp
            **{name: expand(text, fields) for name, text in recipe.environment.items()},
            **self.settings.env,
        }
        defaults = {name: expand(text, fields) for name, text in recipe.default_environment.items()}
        neutral = dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(self.compilers))
        return compose_environment(
            self.host.environment, composed, defaults, recipe.pass_environment, neutral
        )


def _flash_attention(settings: Settings, arch: Arch) -> bool:
    table = data.target_table()
    supported = any(table.images(target) for target in arch.targets)
    if settings.enable_pytorch_flash_attention and not supported:
        raise UsageError(
            f"aotriton supports none of {', '.join(arch.targets)}.", "Drop --enable-pytorch-flash-attention."
        )
    return supported and settings.enable_pytorch_flash_attention is not False


def _arches(settings: Settings, sdk: Sdk) -> dict[Arch, Path]:
    """Each wheel's targets, with its output folder."""
    table = data.target_table()
    if settings.arch:
        arches = [table.parse(text, sdk.targets) for text in settings.arch]
        return {arch: settings.output_dir / arch.folder for arch in arches}
    if text := settings.pytorch_rocm_arch or ",".join(sdk.targets):
        return {table.parse(text, sdk.targets): settings.output_dir}
    raise UsageError("No GPU target is given, and the SDK lists none.", "Name one, as in --arch gfx1201.")


def _check_named_dlls(settings: Settings, projects: list[Project]) -> None:
    known = [file.name for project in projects for file in project.recipe.stage if file.content is None]
    for name, path in settings.dll.items():
        if name.lower() not in map(str.lower, known):
            raise UsageError(
                f"No recipe stages a file named {name}.",
                f"{did_you_mean(name, known)}They stage {', '.join(known)}.",
            )
        if not path.is_file():
            raise UsageError(f"--dll {name} names {path}, which is not a file.", "Check the path.")


def make_plan(settings: Settings, host: Host) -> Plan:
    projects = choose_projects(settings, host)
    _check_named_dlls(settings, projects)
    rows = []
    for python in dict.fromkeys(find_python(host, wanted) for wanted in settings.python or [None]):
        sdk = discover_sdk(host, python, settings.sdk_site)
        arches = _arches(settings, sdk)
        toolchain = discover(host, python, sdk)
        rows += [Row(toolchain, arch, output) for arch, output in arches.items()]
    return Plan(settings, host, tuple(projects), tuple(rows), settings.jobs or default_jobs())
