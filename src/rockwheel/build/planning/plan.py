"""Turns settings, recipes and the host into jobs. Nothing reads the process environment after this."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.build.backend.session import BackendCall
from rockwheel.build.planning.configs import BuildConfig, BuiltWheel, choose_configs
from rockwheel.build.planning.install_target import find_install_target
from rockwheel.build.planning.job import Checks, Goal, Job, WheelSpec
from rockwheel.build.planning.patched_project import PatchedProject, read_patched
from rockwheel.build.planning.recipe_values import RecipeValues
from rockwheel.build.work_folder.layout import SOURCE, Layout
from rockwheel.build.work_folder.venv import Requirements
from rockwheel.config.projects import choose_projects, left_out_on_failure
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError, did_you_mean
from rockwheel.core.findings import Allowance
from rockwheel.formats.wheels.zip_writer import EARLIEST
from rockwheel.pytorch import flash_attention
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.compiler_cache import CompilerCache, find_compiler_cache
from rockwheel.toolchain.host_facts import default_jobs
from rockwheel.toolchain.sdk import Sdk

_CHOSEN_LABEL = Allowance("bad-metadata", "version-label", "--version-suffix chose the label")


@dataclass(frozen=True)
class Plan:
    settings: Settings
    host: Host
    projects: tuple[PatchedProject, ...]
    configs: tuple[BuildConfig, ...]
    unavailable: Mapping[str, HostError]
    """Pythons that were asked for and that this host lacks. The others still build."""
    goal: Goal
    compilers: int
    compiler_cache: CompilerCache | None
    aotriton: Path | None

    def job(self, config: BuildConfig, project: PatchedProject, built: Mapping[str, BuiltWheel]) -> Job:
        """`built` holds the config's earlier wheels, whose exact versions this one pins."""
        settings, recipe, toolchain = self.settings, project.recipe, config.toolchain
        layout, targets = self._layout(config, project), config.arch.targets
        version = self._version(project, toolchain.sdk)
        epoch = next(
            each for each in (settings.source_date_epoch, project.commit_time, EARLIEST) if each is not None
        )
        values = RecipeValues(settings, self.host, project, config, layout, version, built, self.aotriton)
        environment = values.environment(epoch, self.compilers, self.compiler_cache)
        siblings = tuple(
            it for name in built if name in self._below(recipe.name) for it in built[name].wheels
        )
        pins = tuple(f"{canonicalize_name(it)}=={built[it].version}" for it in built if it in recipe.needs)
        allow = (*settings.allowances, *[_CHOSEN_LABEL] * bool(settings.version_suffix))
        pointless = () if recipe.gpu_code else ("gpu-targets", "attention-images")
        return Job(
            project=project,
            arch=config.arch,
            toolchain=toolchain,
            version=version,
            layout=layout,
            payload=values.payload(),
            requirements=Requirements(
                recipe, project.backend.requires, siblings if recipe.needs else (), settings.index, allow
            ),
            call=BackendCall(project.backend, layout, values.config_settings(environment), environment),
            compiler_cache=self.compiler_cache if recipe.rocm else None,
            wheel=WheelSpec(
                toolchain.python.tag,
                epoch,
                pins,
                targets,
                toolchain.sdk,
                split=settings.split and recipe.rocm,
                compressed=self.goal.publish,
            ),
            checks=Checks(
                recipe,
                toolchain,
                targets,
                siblings,
                settings.index,
                allow,
                require=tuple(name for name in settings.require if name not in pointless),
                imports=settings.import_check,
            ),
            goal=self.goal,
            output=config.output,
            foreign_folders=(
                settings.work_dir,
                settings.output_dir,
                *(other.source for other in self.projects),
            ),
        )

    def preview(self) -> list[Job]:
        """Every job, with placeholders for the wheels that earlier ones would make."""
        jobs = []
        for config in self.configs:
            built = dict(config.earlier)
            for project in self.projects:
                jobs.append(job := self.job(config, project, built))
                name = project.recipe.name
                built[name] = BuiltWheel(
                    job.version or f"<version of {name}>", (job.layout.wheels / f"{name}-*.whl",)
                )
        return jobs

    def _layout(self, config: BuildConfig, project: PatchedProject) -> Layout:
        # CMake and hipify resolve links. On Windows that would undo the `subst` that keeps paths short.
        top = self.settings.work_dir if self.host.windows else self.settings.work_dir.resolve()
        work = top / f"{project.recipe.name}-{fingerprint(project.source)[:4]}"
        # An old setup.py insists on a CMake folder in its tree.
        in_tree = None if project.backend.has_install_rules else project.recipe.setuptools_cmake_dir
        targets = config.arch.folder if project.recipe.rocm else "any"  # one wheel serves all
        name = f"{targets}-{config.toolchain.python.abi}{'' if self.goal.publish else '-install'}"
        return Layout(work, work / SOURCE / in_tree if in_tree else work / "build", work / "wheels" / name)

    def _below(self, name: str) -> set[str]:
        """The projects that this one needs or pins, directly or not."""
        recipes = (project.recipe for project in self.projects if project.recipe.name == name)
        direct = {each for recipe in recipes for each in (*recipe.needs, *recipe.pins)}
        return direct.union(*map(self._below, direct))

    def _version(self, project: PatchedProject, sdk: Sdk) -> str | None:
        if project.base_version is None:
            return None
        return project.wheel_version(project.base_version, sdk.version, self.settings)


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


def make_plan(settings: Settings, host: Host, *, publish: bool) -> Plan:
    chosen, projects = choose_projects(settings, host), []
    modules = {each.recipe.name: each.recipe.module for each in chosen}
    for project in chosen:
        with left_out_on_failure(project.recipe.name, project.optional, host.progress):
            projects.append(read_patched(host, project, modules))
    _check_named_dlls(settings, projects)
    goal = _goal(settings, projects, publish)
    unbuilt = {name for each in projects for name in each.recipe.needs} - modules.keys()
    configs, unavailable = choose_configs(settings, host, sorted(unbuilt), goal.install)
    cache = next((name for name in ("ccache", "sccache") if getattr(settings, f"use_{name}")), None)
    return Plan(
        settings,
        host,
        tuple(projects),
        tuple(configs),
        unavailable,
        goal,
        compilers=settings.jobs or default_jobs(),
        compiler_cache=find_compiler_cache(host, cache) if cache else None,
        aotriton=flash_attention.find_prebuilt(host, settings),
    )


def _goal(settings: Settings, projects: list[PatchedProject], publish: bool) -> Goal:
    until = settings.until or ("compile" if settings.cmake_target else None)
    if until == "configure" and settings.cmake_target:
        raise UsageError("--until configure compiles no --cmake-target.", "Give one of them.")
    if until and settings.install:
        raise UsageError("--until and --cmake-target make no wheel to install.", "Drop them, or --install.")
    if until and not any(each.can_stop for each in projects):
        raise UsageError(
            f"--until and --cmake-target stop a CMake build, and {projects[0].recipe.name} has none that rockwheel keeps.",
            "Drop them.",
        )
    install = find_install_target(settings.install) if settings.install else None
    return Goal(until, settings.cmake_target, publish, install, settings.replace)
