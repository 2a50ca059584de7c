"""Turns settings, recipes and the host into jobs. Nothing reads the process environment after this."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from rockwheel import data
from rockwheel.build.environment import compose_environment
from rockwheel.build.inputs import earlier_wheel, fetch_downloads, image_folders, prebuilt_aotriton
from rockwheel.build.job import Environment, Job, Staging, aotriton_folder, cmake_folder
from rockwheel.build.matrix import excludes
from rockwheel.build.venv import build_venv
from rockwheel.config.projects import Project, choose_projects
from rockwheel.config.recipe_schema import StagedFile
from rockwheel.config.recipes import expand
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError, did_you_mean
from rockwheel.core.findings import Allowance
from rockwheel.core.targets import Arch
from rockwheel.core.versions import TAGGED_WITH_COMMIT, build_version, sdk_suffix
from rockwheel.formats.zip_writer import EARLIEST
from rockwheel.system.host import Host, cores
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.compiler_cache import CompilerCache, find_compiler_cache
from rockwheel.toolchain.discover import Toolchain, discover, discover_sdk
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.resources import default_jobs
from rockwheel.toolchain.sdk import Sdk, sdk_environment

_CHOSEN_LABEL = Allowance("bad-metadata", "version-label", "--version-suffix chose the label")


@dataclass(frozen=True)
class BuiltWheel:
    """A wheel that a later job builds on."""

    version: str
    wheel: Path

    @classmethod
    def of(cls, wheel: Path) -> "BuiltWheel":
        return cls(str(parse_wheel_filename(wheel.name)[1]), wheel)


@dataclass(frozen=True)
class BuildConfig:
    """One Python and one choice of targets. Its projects build in order."""

    toolchain: Toolchain
    arch: Arch
    output: Path
    earlier: Mapping[str, BuiltWheel]
    """Wheels that the projects need and this run does not build."""


@dataclass(frozen=True)
class Plan:
    settings: Settings
    host: Host
    projects: tuple[Project, ...]
    rows: tuple[BuildConfig, ...]
    unavailable: Mapping[str, HostError]
    """Pythons that were asked for and that this host lacks. The others still build."""
    compilers: int
    compiler_cache: CompilerCache | None
    aotriton: Path | None
    downloads: Mapping[str, Mapping[str, Path]]

    def job(self, row: BuildConfig, project: Project, made: Mapping[str, BuiltWheel]) -> Job:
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
            "build": str(cmake_folder(recipe, project.backend, project.source, work)),
            "aotriton": str(aotriton_folder(work)) if flash and self.aotriton else "",
            "sep": os.sep,
            **{name: str(folder) for name, folder in self.downloads[recipe.name].items()},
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
            image_folders=image_folders(project, self.aotriton, row.arch) if flash else (),
            patches=project.patches,
            staged=tuple(
                self._staging(file, fields) for file in recipe.stage if flash or not file.flash_attention
            ),
            environment=self._environment(row, project, work, fields, epoch),
            downloads=tuple(self.downloads[recipe.name].values()),
            aotriton=self.aotriton if flash else None,
            compiler_cache=self.compiler_cache if recipe.rocm else None,
            siblings=tuple(made[name].wheel for name in made if name in self._below(recipe.name)),
            index=settings.index,
            allow=(*settings.allowances, *[_CHOSEN_LABEL] * bool(settings.version_suffix)),
            import_check=settings.import_check,
            threads=cores(),
            work=work,
            output=row.output,
            ours=(settings.work_dir, settings.output_dir, *others),
        )

    def preview(self) -> list[Job]:
        """Every job, with placeholders for the wheels that earlier ones would make."""
        jobs = []
        for row in self.rows:
            made = dict(row.earlier)
            for project in self.projects:
                jobs.append(job := self.job(row, project, made))
                name = job.recipe.name
                made[name] = BuiltWheel(job.version or f"<version of {name}>", job.folder / f"{name}-*.whl")
        return jobs

    def _below(self, name: str) -> set[str]:
        """The projects that this one needs or pins, directly or not."""
        recipes = (project.recipe for project in self.projects if project.recipe.name == name)
        direct = {each for recipe in recipes for each in (*recipe.needs, *recipe.pins)}
        return direct.union(*map(self._below, direct))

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
        self, row: BuildConfig, project: Project, work: Path, fields: Mapping[str, str], epoch: int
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
                **(self.compiler_cache.environment if self.compiler_cache else {}),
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
        for project in projects:
            places = (*project.recipe.per_target, *(file.path for file in project.recipe.stage))
            if any(path.resolve().is_relative_to((project.source / place).resolve()) for place in places):
                raise UsageError(
                    f"--dll {name} names {path}, which builds overwrite and remove.",
                    "Copy it out of the source tree, and name the copy.",
                )


def _rows(
    settings: Settings, host: Host, unbuilt: list[str]
) -> tuple[list[BuildConfig], dict[str, HostError]]:
    pythons, unavailable = [], {}
    for wanted in settings.python or [None]:
        try:
            pythons.append(find_python(host, wanted))
        except HostError as error:
            unavailable[wanted or ""] = error
    if not pythons:
        raise next(iter(unavailable.values()))
    rows = []
    for python in dict.fromkeys(pythons):
        sdk = discover_sdk(host, python, settings.sdk_site)
        arches = _arches(settings, sdk)
        toolchain = discover(host, python, sdk)
        rows += [BuildConfig(toolchain, arch, output, {}) for arch, output in arches.items()]

    def excluded(row: BuildConfig) -> bool:
        python, sdk = row.toolchain.python, row.toolchain.sdk
        return any(excludes(rule, (None, row.arch, python.version), sdk.targets) for rule in settings.exclude)

    def with_earlier_wheels(row: BuildConfig) -> BuildConfig:
        wheels = {name: earlier_wheel(name, row.toolchain.python.tag, row.output) for name in unbuilt}
        return replace(row, earlier={name: BuiltWheel.of(wheel) for name, wheel in wheels.items()})

    # Whoever asks for nothing but excluded jobs means to build them.
    kept = [row for row in rows if not excluded(row)] or rows
    return list(map(with_earlier_wheels, kept)), unavailable


def make_plan(settings: Settings, host: Host) -> Plan:
    projects = choose_projects(settings, host)
    _check_named_dlls(settings, projects)
    cache = next((name for name in ("ccache", "sccache") if getattr(settings, f"use_{name}")), None)
    unbuilt = {name for each in projects for name in each.recipe.needs} - {
        each.recipe.name for each in projects
    }
    rows, unavailable = _rows(settings, host, sorted(unbuilt))
    return Plan(
        settings,
        host,
        tuple(projects),
        tuple(rows),
        unavailable,
        compilers=settings.jobs or default_jobs(),
        compiler_cache=find_compiler_cache(host, cache) if cache else None,
        aotriton=prebuilt_aotriton(settings, host),
        downloads={project.recipe.name: fetch_downloads(host, project) for project in projects},
    )
