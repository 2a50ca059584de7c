"""Turns settings, recipes and the host into jobs. Nothing reads the process environment after this."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename

from rockwheel import data
from rockwheel.build.environment import compose_environment
from rockwheel.build.inputs import earlier_wheel, fetch_downloads
from rockwheel.build.job import LAUNCHER, Environment, Job, Staging, cmake_folder
from rockwheel.build.matrix import excludes
from rockwheel.build.patched_project import PatchedProject, read_patched
from rockwheel.build.venv import build_venv
from rockwheel.config.projects import choose_projects
from rockwheel.config.recipe_schema import StagedFile
from rockwheel.config.recipes import expand
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError, did_you_mean
from rockwheel.core.findings import Allowance
from rockwheel.core.targets import Arch
from rockwheel.core.versions import TAGGED_WITH_COMMIT, build_version, sdk_suffix
from rockwheel.formats.zip_writer import EARLIEST
from rockwheel.pytorch import features, flash_attention
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.compiler_cache import CompilerCache, find_compiler_cache
from rockwheel.toolchain.discover import Toolchain, discover, discover_sdk
from rockwheel.toolchain.libuv import find_libuv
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
    projects: tuple[PatchedProject, ...]
    rows: tuple[BuildConfig, ...]
    unavailable: Mapping[str, HostError]
    """Pythons that were asked for and that this host lacks. The others still build."""
    compilers: int
    compiler_cache: CompilerCache | None
    aotriton: Path | None
    downloads: Mapping[str, Mapping[str, Path]]

    def job(self, row: BuildConfig, project: PatchedProject, made: Mapping[str, BuiltWheel]) -> Job:
        """`made` holds the row's earlier wheels, whose exact versions this one pins."""
        settings, recipe, toolchain = self.settings, project.recipe, row.toolchain
        # CMake and hipify resolve links. On Windows that would undo the `subst` that keeps paths short.
        top = settings.work_dir if self.host.windows else settings.work_dir.resolve()
        work = top / f"{recipe.name}-{fingerprint(project.source)[:4]}"
        targets = row.arch.targets
        flash = flash_attention.is_enabled(recipe, targets, settings.enable_pytorch_flash_attention)
        version = self._version(project, toolchain.sdk)
        epoch = next(
            each for each in (settings.source_date_epoch, project.commit_time, EARLIEST) if each is not None
        )
        asked = {**self.host.environment, **recipe.environment, **settings.env}
        distributed = "USE_DISTRIBUTED" in features.wanted_features(recipe.feature, asked)
        fields = {
            "version": version or "",
            "build_number": str(settings.pytorch_build_number),
            "sdk_version": toolchain.sdk.version,
            "flash_attention": "ON" if flash else "OFF",
            "pins": "".join(f"|{name}=={made[name].version}" for name in recipe.pins if name in made),
            **{f"{name}_version": made[name].version for name in recipe.needs if name in made},
            "redist": toolchain.environment.get("VCTOOLSREDISTDIR", ""),
            "libuv": find_libuv(self.host, settings.winsysroot).as_posix() if distributed else "",
            "build": str(cmake_folder(recipe, project.backend, work)),
            "aotriton": flash_attention.staged_prefix(work) if flash and self.aotriton else "",
            "sep": os.sep,
            **{name: str(folder) for name, folder in self.downloads[recipe.name].items()},
        }
        others = [other.source for other in self.projects]
        return Job(
            recipe=recipe,
            checkout=project.source,
            backend=project.backend,
            arch=row.arch,
            toolchain=toolchain,
            commit=project.commit,
            version=version,
            epoch=epoch,
            flash_attention=flash,
            image_folders=flash_attention.choose_images(recipe, project.source, self.aotriton, targets)
            if flash
            else (),
            patched=project.patched,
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

    def _version(self, project: PatchedProject, sdk: Sdk) -> str | None:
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
        self, row: BuildConfig, project: PatchedProject, work: Path, fields: Mapping[str, str], epoch: int
    ) -> Environment:
        toolchain, recipe = row.toolchain, project.recipe
        venv = build_venv(work, self.host)
        # aotriton unpacks with an option that Git Bash's tar rejects, so Windows' own comes first.
        system = [str(Path(self.host.variable("SystemRoot"), "System32"))] if self.host.windows else []
        path = [str(venv.scripts), *system, *toolchain.path]
        neutral = dict.fromkeys(("MAX_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL"), str(self.compilers))
        composed = {"PYTHONUTF8": "1", "SOURCE_DATE_EPOCH": str(epoch), **toolchain.environment}
        if recipe.rocm:
            path.insert(0, str(toolchain.sdk.bin))
            compiler = str(toolchain.llvm.tool("clang-cl"))
            launcher = f"{venv.python.as_posix()};-I;-S;{(work / LAUNCHER).as_posix()}"
            composed |= sdk_environment(toolchain.sdk) | {
                "CC": compiler,
                "CXX": compiler,
                "PYTORCH_ROCM_ARCH": ";".join(row.arch.targets),
                "CMAKE_GENERATOR": "Ninja",
                "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
                **{f"CMAKE_{language}_COMPILER_LAUNCHER": launcher for language in ("C", "CXX", "HIP")},
            }
            neutral |= self.compiler_cache.environment(work) if self.compiler_cache else {}
        if not project.backend.has_install_rules:  # setup.py forwards CMAKE_* variables
            composed |= features.probe_definitions(recipe.feature, work)
        composed |= {
            "PATH": os.pathsep.join(dict.fromkeys(filter(None, path))),
            "_LINK_": "/Brepro",  # a hash in place of the linker's time stamp
            **{name: expand(text, fields) for name, text in recipe.environment.items()},
            **self.settings.env,
        }
        defaults = {name: expand(text, fields) for name, text in recipe.default_environment.items()}
        return compose_environment(
            self.host.environment, composed, defaults, recipe.pass_environment, neutral
        )


def _arches(settings: Settings, sdk: Sdk) -> dict[Arch, Path]:
    """Each wheel's targets, with its output folder."""
    table = data.target_table()
    if settings.arch:
        arches = [table.parse(text, sdk.targets) for text in settings.arch]
        return {arch: settings.output_dir / arch.folder for arch in arches}
    if text := settings.pytorch_rocm_arch or ",".join(sdk.targets):
        return {table.parse(text, sdk.targets): settings.output_dir}
    raise UsageError("No GPU target is given, and the SDK lists none.", "Name one, as in --arch gfx1201.")


def _check_named_dlls(settings: Settings, projects: list[PatchedProject]) -> None:
    known = [file.name for project in projects for file in project.recipe.stage if file.content is None]
    for name, path in settings.dll.items():
        if name.lower() not in map(str.lower, known):
            raise UsageError(
                f"No recipe stages a file named {name}.",
                f"{did_you_mean(name, known)}They stage {', '.join(known)}.",
            )
        if not path.is_file():
            raise UsageError(f"--dll {name} names {path}, which is not a file.", "Check the path.")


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
    projects = [read_patched(host, project) for project in choose_projects(settings, host)]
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
        aotriton=flash_attention.find_prebuilt(host, settings),
        downloads={project.recipe.name: fetch_downloads(host, project) for project in projects},
    )
