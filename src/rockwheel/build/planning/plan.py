"""Turns settings, recipes and the host into jobs. Nothing reads the process environment after this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from rockwheel.build.backend.session import BackendCall
from rockwheel.build.extension_wheel import ExtensionSpec
from rockwheel.build.planning.configs import BuildConfig, BuiltWheel, choose_configs
from rockwheel.build.planning.install_target import find_install_target
from rockwheel.build.planning.job import Checks, Goal, Job, WheelSpec
from rockwheel.build.planning.patched_project import PatchedProject, read_patched
from rockwheel.build.planning.recipe_values import RecipeValues
from rockwheel.build.work_folder.layout import SOURCE, Layout
from rockwheel.build.work_folder.venv import Requirements
from rockwheel.config.projects import Project, choose_projects, left_out
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RockwheelError, UsageError, did_you_mean
from rockwheel.core.findings import Allowance
from rockwheel.core.shards import Shard, parse_shard
from rockwheel.formats.wheels.zip_writer import EARLIEST
from rockwheel.pytorch import flash_attention
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.toolchain.compiler_cache import CompilerCache, find_compiler_cache
from rockwheel.toolchain.host_facts import default_jobs
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION

_CHOSEN_LABEL = Allowance("bad-metadata", "version-label", "--version-suffix chose the label")
_CHECKS_OF_GPU_CODE = ("gpu-targets", "attention-images")


@dataclass(frozen=True)
class Plan:
    """Holds what one run builds: each of its projects, for each of its configurations."""

    settings: Settings
    host: Host
    projects: tuple[PatchedProject, ...]
    """The projects are in build order."""
    failed_companions: Mapping[str, RockwheelError]
    """These projects were asked for and could not be planned. The others still build."""
    configs: tuple[BuildConfig, ...]
    missing_pythons: Mapping[str, RockwheelError]
    """These Pythons were asked for, and they or their SDK or torch are missing. The others still build."""
    goal: Goal
    parallel_compiles: int
    compiler_cache: CompilerCache | None
    prebuilt_aotriton: Path | None

    def job(self, config: BuildConfig, project: PatchedProject, built: Mapping[str, BuiltWheel]) -> Job:
        """Return the job for one project. `built` holds the earlier wheels, whose exact versions it pins."""
        settings, recipe, toolchain = self.settings, project.recipe, config.toolchain
        layout = self._layout(config, project)
        version = None
        if project.base_version is not None:
            version = project.wheel_version(project.base_version, toolchain.sdk.version, settings)
        values = RecipeValues(
            settings, self.host, project, config, layout, version, built, self.prebuilt_aotriton
        )
        wheel = self._wheel_spec(config, project, built, values.extension_spec())
        checks = self._checks(config, project, built)
        environment = values.environment(wheel.epoch, self.parallel_compiles, self.compiler_cache)
        wheels_to_build_against = checks.siblings if recipe.needs else ()
        foreign_folders = [settings.work_dir, settings.output_dir, config.output]
        foreign_folders += [other.source for other in self.projects]
        if project.extension:  # Developers keep their virtual environments in the project's folder.
            foreign_folders += [file.parent for file in sorted(project.source.glob("*/pyvenv.cfg"))]
        return Job(
            project=project,
            arch=config.arch,
            toolchain=toolchain,
            version=version,
            layout=layout,
            payload=values.payload(),
            requirements=Requirements(
                recipe, project.backend.requires, wheels_to_build_against, settings.index, checks.allow
            ),
            call=BackendCall(project.backend, layout, values.config_settings(environment), environment),
            compiler_cache=self.compiler_cache if recipe.rocm else None,
            wheel=wheel,
            checks=checks,
            goal=self.goal,
            output=config.output,
            foreign_folders=tuple(foreign_folders),
            settings=settings,
            dependency_versions={
                name: built[name].version for name in (*recipe.needs, *recipe.pins) if name in built
            },
        )

    def preview(self) -> list[Job]:
        """Return every job, with placeholders for the wheels that earlier jobs would make."""
        jobs = []
        for config in self.configs:
            built = dict(config.earlier)
            for project in self.projects:
                job = self.job(config, project, built)
                jobs.append(job)
                name = project.recipe.name
                placeholder = job.layout.wheels / f"{name}-*.whl"
                built[name] = BuiltWheel(job.version or f"<version of {name}>", (placeholder,))
        return jobs

    def dependencies(self, name: str) -> set[str]:
        """Return the names of the projects that a project needs or pins, directly or through others."""
        dependencies = set()
        for project in self.projects:
            if project.recipe.name == name:
                for dependency in (*project.recipe.needs, *project.recipe.pins):
                    dependencies |= {dependency, *self.dependencies(dependency)}
        return dependencies

    def _wheel_spec(
        self,
        config: BuildConfig,
        project: PatchedProject,
        built: Mapping[str, BuiltWheel],
        extension: ExtensionSpec | None,
    ) -> WheelSpec:
        """Decide the wheel's tag, date and pins, and whether it is split and compressed."""
        epoch = self.settings.source_date_epoch
        if epoch is None:
            epoch = EARLIEST if project.commit_time is None else project.commit_time
        needed = [name for name in built if name in project.recipe.needs]
        pins = [f"{canonicalize_name(name)}=={built[name].version}" for name in needed]
        if extension:
            pins.append(f"{SDK_DISTRIBUTION}[libraries]=={extension.sdk_version}")
        return WheelSpec(
            tag=config.toolchain.python.tag,
            epoch=epoch,
            pins=tuple(pins),
            targets=config.arch.targets,
            sdk=config.toolchain.sdk,
            split=self.settings.split and project.recipe.rocm and project.recipe.split,
            compressed=self.goal.publish,
            extension=extension,
        )

    def _checks(
        self, config: BuildConfig, project: PatchedProject, built: Mapping[str, BuiltWheel]
    ) -> Checks:
        """Decide which checks the project's wheels must pass, and beside which earlier wheels."""
        settings, recipe = self.settings, project.recipe
        dependencies = self.dependencies(recipe.name)
        siblings = [wheel for name in built if name in dependencies for wheel in built[name].wheels]
        allowances = list(settings.allowances)
        if settings.version_suffix:
            allowances.append(_CHOSEN_LABEL)
        required = [name for name in settings.require if recipe.gpu_code or name not in _CHECKS_OF_GPU_CODE]
        return Checks(
            recipe=recipe,
            toolchain=config.toolchain,
            targets=config.arch.targets,
            siblings=tuple(siblings),
            index=settings.index,
            allow=tuple(allowances),
            require=tuple(required),
            imports=settings.import_check,
        )

    def _layout(self, config: BuildConfig, project: PatchedProject) -> Layout:
        """Choose the job's folders inside the work folder."""
        recipe = project.recipe
        # CMake and hipify resolve links, so this must too. On Windows that would undo a `subst` drive.
        work_dir = self.settings.work_dir if self.host.windows else self.settings.work_dir.resolve()
        work = work_dir / f"{recipe.name}-{fingerprint(project.source)[:4]}"

        cmake = work / "build"
        if recipe.setuptools_cmake_dir and not project.backend.has_install_rules:
            cmake = work / SOURCE / recipe.setuptools_cmake_dir  # An old setup.py insists on its own tree.

        targets = config.arch.folder if recipe.rocm else "any"  # Without ROCm, one wheel serves all targets.
        return Layout(work, cmake, f"{targets}-{config.toolchain.python.abi}", installs=not self.goal.publish)


def make_plan(settings: Settings, host: Host, *, publish: bool) -> Plan:
    """Find the trees, Pythons and tools that the settings ask for, and refuse wrong usage."""
    chosen = choose_projects(settings, host)
    projects, failed_companions = _read_projects(chosen, host, settings)
    _check_named_dlls(settings, chosen)
    goal = _choose_goal(settings, projects, publish)
    needed = {name for project in projects for name in project.recipe.needs}
    built_elsewhere = needed - {project.recipe.name for project in chosen}
    configs, missing_pythons = choose_configs(settings, host, sorted(built_elsewhere), goal.install)
    compiler_cache = None
    if settings.use_ccache or settings.use_sccache:
        compiler_cache = find_compiler_cache(host, "ccache" if settings.use_ccache else "sccache")
    return Plan(
        settings=settings,
        host=host,
        projects=tuple(projects),
        failed_companions=failed_companions,
        configs=tuple(configs),
        missing_pythons=missing_pythons,
        goal=goal,
        parallel_compiles=settings.jobs or default_jobs(),
        compiler_cache=compiler_cache,
        prebuilt_aotriton=flash_attention.find_prebuilt(host, settings),
    )


def _read_projects(
    chosen: Sequence[Project], host: Host, settings: Settings
) -> tuple[list[PatchedProject], dict[str, RockwheelError]]:
    """Return the projects that can be built, and the error of each companion that cannot.

    An error ends the run only if it is the main project's, or if other projects depend on the failed one.
    """
    modules = {project.recipe.name: project.recipe.module for project in chosen}
    dependencies = {name for project in chosen for name in (*project.recipe.needs, *project.recipe.pins)}
    is_dry_run = not host.may_fetch
    projects = []
    failed_companions = {}
    for project in chosen:
        name = project.recipe.name
        try:
            projects.append(read_patched(host, project, modules, settings))
        except RockwheelError as error:
            if project.optional:
                host.progress.warn(left_out(name, error.message))
            elif project.recipe.main or name in dependencies or is_dry_run:
                raise
            else:
                failed_companions[name] = error
    if failed_companions and not projects:
        raise next(iter(failed_companions.values()))
    for name, failure in failed_companions.items():
        host.progress.warn(f"The other wheels are built without {name}, which failed: {failure.message}")
    return projects, failed_companions


def _check_named_dlls(settings: Settings, projects: Sequence[Project]) -> None:
    """Refuse a --dll that no recipe would stage, or whose file is missing."""
    staged = [file.name for project in projects for file in project.recipe.stage if file.content is None]
    for name, path in settings.dll.items():
        if name.lower() not in map(str.lower, staged):
            raise UsageError(
                f"No recipe stages a file named {name}.",
                f"{did_you_mean(name, staged)}They stage {', '.join(staged)}.",
            )
        if not path.is_file():
            raise UsageError(f"--dll {name} names {path}, which is not a file.", "Check the path.")


def _choose_goal(settings: Settings, projects: Sequence[PatchedProject], publish: bool) -> Goal:
    """Decide how far the jobs go, and refuse flags that contradict each other."""
    shard = _choose_shard(settings)
    until = settings.until or ("compile" if settings.cmake_target or shard else None)
    if until == "configure" and settings.cmake_target:
        raise UsageError(
            "--until configure stops before the compile, so it builds no --cmake-target.", "Give one of them."
        )
    if until and settings.install:
        raise UsageError(
            "--until and --cmake-target make no wheel to install.", "Drop those flags, or drop --install."
        )
    if until and not any(project.can_stop for project in projects):
        raise UsageError(
            f"--until, --cmake-target and --shard stop a CMake build, and {projects[0].recipe.name} has "
            "none that rockwheel keeps.",
            "Drop those flags.",
        )
    install = find_install_target(settings.install) if settings.install else None
    return Goal(until, settings.cmake_target, publish, install, settings.replace, shard, settings.keep_going)


def _choose_shard(settings: Settings) -> Shard | None:
    """Return the shard that --shard names, and refuse the flags with which its work would be lost."""
    if not settings.shard:
        return None
    if not (settings.use_ccache or settings.use_sccache):
        raise UsageError(
            "--shard leaves its objects in a compiler cache, and none is turned on.",
            "Add --use-ccache or --use-sccache.",
        )
    if settings.until == "configure" or settings.install:
        raise UsageError(
            "--shard compiles its share and makes no wheel, so it fits neither --until configure nor --install.",
            "Give those flags to a build without --shard.",
        )
    return parse_shard(settings.shard)
