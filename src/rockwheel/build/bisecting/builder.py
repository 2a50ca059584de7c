"""Builds a commit, and only as far as it takes to see one failure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from rockwheel.build.bisecting.journal import Failure
from rockwheel.build.bisecting.objects import Objects, last_failed_output, remove_generated_header
from rockwheel.build.bisecting.symptoms import IMPORT, PLAN, RUN, STEPS, Symptom, conflicts_of, symptoms_of
from rockwheel.build.bisecting.user_command import UserCommand
from rockwheel.build.job_run import JobRun
from rockwheel.build.nightly.python_support import unsupported_python
from rockwheel.build.planning.configs import BuildConfig, BuiltWheel
from rockwheel.build.planning.job import Job
from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.planning.plan import Plan
from rockwheel.build.run_job import run_job
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.release.import_check import CHECKS
from rockwheel.source.history import History

_UNKNOWN_TARGET = "ninja: error: unknown target"


@dataclass(frozen=True)
class _Attempt:
    """Holds what one build of a commit gave."""

    symptoms: Sequence[Symptom]
    run: JobRun | None = None
    """This is the last job that ran."""

    def objects(self) -> Objects:
        """Return what that job could build. It must have got past its configure step."""
        assert self.run
        return Objects.of(self.run)


@dataclass
class Builder:
    """Builds the commit that the clone has checked out. Each method takes that commit's plan."""

    history: History
    project: str
    """This project's tree is the clone."""
    checkout: Path
    command: UserCommand | None
    clean: bool
    _started_projects: set[str] = field(default_factory=set)

    def find_failure(self, plan: Plan, changed_files: Sequence[str]) -> Failure | None:
        """Return how the bad commit fails, or None if it does not. `changed_files` differ from the good commit's."""
        for config in self._likeliest_first(plan):
            for attempt in self._ever_larger_attempts(plan, config, changed_files):
                if not attempt.symptoms:
                    continue
                error = attempt.run.outcome.error if attempt.run else None
                if isinstance(error, UsageError):  # No commit is to blame for that.
                    raise error
                symptom = attempt.symptoms[0]
                source = attempt.objects().sources.get(symptom.output) if symptom.output else None
                return Failure(symptom, config.arch.label, config.toolchain.python.version, source)
        return None

    def look_for(self, failure: Failure, plan: Plan, earlier_names: Mapping[str, str]) -> Sequence[Symptom]:
        """Build what could fail as the bad commit does, and return all that does fail."""
        sought = failure.symptom
        config = _config_of(failure, plan)
        if sought.missing_header:  # Another commit's copy of it would hide the error.
            remove_generated_header(self._job(plan, config).layout, sought.missing_header)
        if (sought.project, sought.step) == (self.project, PLAN):
            return _known_without_building(self._job(plan, config))
        if sought.project == self.project and self._tree(plan).can_stop:
            if STEPS.index(sought.step) <= STEPS.index("configure"):
                return self._build(_stopping(plan, "configure"), config).symptoms
            if sought.output:
                return self._make_output(failure, plan, config, earlier_names).symptoms
        if sought.step not in (IMPORT, RUN):
            plan = replace(plan, settings=without_import_check(plan.settings))
        return self._build(plan, config, sought.project).symptoms

    def _likeliest_first(self, plan: Plan) -> list[BuildConfig]:
        """Return the configurations to try, starting with those whose last build of the checkout has failed."""
        supported = [config for config in plan.configs if not unsupported_python(self._job(plan, config))]
        return sorted(
            supported or plan.configs, key=lambda config: not self._last_failed_output(plan, config)
        )

    def _ever_larger_attempts(
        self, plan: Plan, config: BuildConfig, changed_files: Sequence[str]
    ) -> Iterator[_Attempt]:
        """Build what is likeliest to fail, and only then everything. ninja's own order would take half a build."""
        if self._tree(plan).can_stop and not (plan.goal.until or self.command):
            configured = self._build(_stopping(plan, "configure"), config)
            yield configured
            objects = configured.objects()
            hint = self._last_failed_output(plan, config)
            if hint and hint in objects.outputs:
                yield self._build(_stopping(plan, "compile", [hint]), config)
            suspects = objects.made_from(self.history.git, changed_files)
            if suspects:
                yield self._build(_stopping(plan, "compile", suspects), config)
        last_project = plan.projects[-1].recipe.name if self.command else None
        attempt = self._build(plan, config, last_project)
        for symptom in attempt.symptoms:
            if symptom.summary.startswith(_UNKNOWN_TARGET):
                raise UsageError(
                    f"The bad commit has no such --cmake-target: {symptom.summary}",
                    "Give the file that ninja names after FAILED, or leave the flag out.",
                )
        yield attempt

    def _make_output(
        self, failure: Failure, plan: Plan, config: BuildConfig, earlier_names: Mapping[str, str]
    ) -> _Attempt:
        """Make only the file that has failed. If this commit has no such file, make what stands in its place."""
        sought = failure.symptom
        assert sought.output
        attempt = self._build(_stopping(plan, "compile", [sought.output]), config)
        if not any(symptom.summary.startswith(_UNKNOWN_TARGET) for symptom in attempt.symptoms):
            return attempt
        if not failure.source:
            return self._build(_stopping(plan, "compile"), config)
        # The source may have had another name or target, and a faulty header may have had other users.
        files = [earlier_names.get(name, name) for name in (failure.source, sought.file) if name]
        substitutes = attempt.objects().made_from(self.history.git, files)
        return self._build(_stopping(plan, "compile", substitutes), config) if substitutes else _Attempt(())

    def _build(self, plan: Plan, config: BuildConfig, last_project: str | None = None) -> _Attempt:
        """Build a project with those that it needs, or else all, up to the first failure. Then run the command."""
        wanted = {self.project} if plan.goal.until else _with_dependencies(plan, last_project)
        built = dict(config.earlier)
        run = None
        wheels: list[Path] = []
        for name, error in plan.failed_companions.items():
            if name in wanted:
                return _Attempt([Symptom.of_text(name, PLAN, error.message)])
        for project in plan.projects:
            name = project.recipe.name
            if name not in wanted:
                continue
            job = plan.job(config, project, built)
            symptoms = _known_without_building(job)
            if not symptoms:
                run, wheels = self._run(plan, job)
                symptoms = symptoms_of(run)
            if symptoms and not project.optional:
                return _Attempt(symptoms, run)
            if wheels and not symptoms:
                built[name] = BuiltWheel.of(*wheels)
        if self.command and run:
            return _Attempt(self.command.try_on(plan.host, run.job, wheels), run)
        return _Attempt((), run)

    def _run(self, plan: Plan, job: Job) -> tuple[JobRun, list[Path]]:
        name, targets = job.project.recipe.name, job.goal.cmake_targets
        run = JobRun(job, plan.host, clean=self.clean and name not in self._started_projects)
        self._started_projects.add(name)
        title = job.title
        if targets:
            title += f": {targets[0]}" if len(targets) == 1 else f": {len(targets)} targets"
        plan.host.progress.begin_job(title)
        try:
            return run, run_job(run)
        finally:
            plan.host.progress.end_job()

    def _tree(self, plan: Plan) -> PatchedProject:
        return next(project for project in plan.projects if project.recipe.name == self.project)

    def _job(self, plan: Plan, config: BuildConfig) -> Job:
        """Return the job of the project in the clone, without the wheels that it may pin."""
        return plan.job(config, self._tree(plan), config.earlier)

    def _last_failed_output(self, plan: Plan, config: BuildConfig) -> str | None:
        """Return what ninja failed to make when the user last built their checkout with this work folder."""
        users_project = replace(self._tree(plan), source=self.checkout)
        return last_failed_output(plan.job(config, users_project, config.earlier).layout)


def without_import_check(settings: Settings) -> Settings:
    """Return the settings with which a wheel gets only the static checks."""
    required = tuple(check for check in settings.require if check not in CHECKS)
    return settings.model_copy(update={"import_check": False, "require": required})


def _config_of(failure: Failure, plan: Plan) -> BuildConfig:
    """Return the plan's configuration for the targets and the Python that have failed."""
    for config in plan.configs:
        if (config.arch.label, config.toolchain.python.version) == (failure.arch, failure.python):
            return config
    raise HostError(
        f"The search began with Python {failure.python} for {failure.arch}, which can no longer be built.",
        "Install that Python again, and run the same command.",
    )


def _stopping(plan: Plan, until: str, targets: Sequence[str] = ()) -> Plan:
    """Return a plan that stops after this step, and compiles only these targets if any are given."""
    return replace(plan, goal=replace(plan.goal, until=until, cmake_targets=tuple(targets)))


def _with_dependencies(plan: Plan, name: str | None) -> set[str]:
    """Return a project's name with the names of all that it needs or pins. None stands for every project."""
    if name is None:
        return {*(project.recipe.name for project in plan.projects), *plan.failed_companions}
    return {name, *plan.dependencies(name)}


def _known_without_building(job: Job) -> list[Symptom]:
    """Return the failures that a job's plan already shows."""
    error = unsupported_python(job)
    if error:
        return [Symptom.of_text(job.project.recipe.name, PLAN, error.message)]
    return conflicts_of(job.project)
