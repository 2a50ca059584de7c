"""Decides which wheels a tree's suite is for, and runs it in a wheel's clean environment."""

import hashlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rockwheel.config.recipe_schema import Recipe
from rockwheel.config.recipes import expand, load_recipes
from rockwheel.config.settings import Settings
from rockwheel.config.suite_schema import NO_GPU
from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding
from rockwheel.core.secrets import mask, remember_secrets
from rockwheel.core.shards import Shard, parse_shard
from rockwheel.formats.wheels.wheel import parse_name
from rockwheel.release.import_check import CleanEnvironment, FoundCard
from rockwheel.release.suite.known_failures import KnownFailures
from rockwheel.release.suite.results import Result, count, findings
from rockwheel.release.suite.session import FileRun, Pytest
from rockwheel.release.suite.tree import copy_tests, find_test_files
from rockwheel.release.test_records import SuiteSummary
from rockwheel.system.files import scratch_folder
from rockwheel.system.host import Host

PYTEST = "pytest>=7"
"""Every suite needs this, besides what its recipe lists."""


@dataclass(frozen=True)
class Suite:
    """Says which tests to run for one wheel, and within which limits."""

    wheel: Path
    recipe: Recipe
    tree: Path
    files: tuple[str, ...]
    known_failures: KnownFailures
    shard: Shard
    time_limit: float
    deadline: float


@dataclass(frozen=True)
class SuiteRun:
    """Holds what a suite gave on one card, or on none."""

    results: Sequence[Result]
    findings: Sequence[Finding]
    summary: SuiteSummary


def plan_suites(
    host: Host, settings: Settings, tree: Path, wheels: Mapping[Path, Recipe]
) -> dict[Path, Suite]:
    """Return the suite of each wheel whose tests are in the tree. Raise UsageError if there is no such wheel."""
    if not tree.is_dir():
        raise UsageError(f"{tree} is not a folder.", "Give --suite the top folder of a source tree.")
    deadline = time.monotonic() + (settings.total_time_limit or math.inf)
    shard = parse_shard(settings.shard or "1/1")
    suites, misfits = {}, []
    for wheel, recipe in wheels.items():
        if not recipe.suite_files:
            continue
        _check_variables(recipe)
        known = KnownFailures.read([*recipe.suite_known_failures, *settings.known_failures])
        try:
            files = find_test_files(tree, recipe, wheel)
        except UsageError as misfit:
            misfits.append(misfit)
        else:
            suites[wheel] = Suite(wheel, recipe, tree, files, known, shard, settings.time_limit, deadline)
    if not suites and misfits:
        raise misfits[0]
    if not suites:
        projects = ", ".join(dict.fromkeys(recipe.name for recipe in wheels.values()))
        raise UsageError(
            f"The recipe of {projects} lists no tests.", "Name them as `suite-files` in a --recipe."
        )
    for reason in dict.fromkeys(misfit.message for misfit in misfits):
        host.progress.warn(f"{reason} So a wheel gets only its smoke tests.")
    return suites


def _check_variables(recipe: Recipe) -> None:
    """Refuse an unknown field now, and keep the values that a user's recipe adds out of the output."""
    built_in = load_recipes().get(recipe.name)
    public_variables = _templates(built_in) if built_in else []
    for name, template in _templates(recipe):
        expand(template, {"scratch": ""})
        if (name, template) not in public_variables:
            for text_between_fields in template.split("{scratch}"):
                remember_secrets({name: text_between_fields.replace("{{", "{").replace("}}", "}")})


def _templates(recipe: Recipe) -> list[tuple[str, str]]:
    return [*recipe.suite_environment.items(), *recipe.suite_gpu_environment.items()]


def run_suite(
    suite: Suite, environment: CleanEnvironment, found: FoundCard | None, work_dir: Path
) -> SuiteRun:
    """Run the suite on a card, or else on the CPU, and write what fails into a log in the work folder."""
    host, recipe = environment.host, suite.recipe
    target = found.card.target if found else None
    known = suite.known_failures.applying_to(
        parse_name(suite.wheel).version, environment.python.version, target
    )
    shard_name = f"{suite.shard.number}of{suite.shard.count}"
    log = work_dir / "test" / f"{suite.wheel.stem}.{target or NO_GPU}.{shard_name}.log"
    results = []
    with scratch_folder(environment.venv.folder / "suite") as scratch:
        host.progress.update("copying the tests")
        copy_tests(suite.tree, recipe, suite.files, scratch / "tree", work_dir)
        # If the tests bring no settings, pytest must not go on to find those of the folders above.
        (scratch / "pytest.ini").write_text("[pytest]\n", encoding="utf-8")
        pytest = Pytest(
            host.runner,
            python=[*environment.launcher.prefix, environment.venv.python],
            environment=_variables(recipe, environment, found, scratch),
            root=scratch / "tree",
            scratch=scratch,
            module=recipe.module,
            health_check=recipe.suite_health_check,
            time_limit=suite.time_limit,
            deadline=suite.deadline,
        )
        with log.open("w", encoding="utf-8", errors="backslashreplace") as log_file:
            for result in run_files(host, pytest, suite.files, suite.shard, known):
                results.append(result)
                if result.is_failure or result.details:
                    print(f"== {result.test}\n{result.reason}\n{result.details}\n", file=log_file, flush=True)
    return _summed_up(suite, results, log)


def suite_not_run(suite: Suite, reason: str) -> SuiteRun:
    """Return the run of a suite that could not be started."""
    return _summed_up(suite, [Result(file, "not_run", reason) for file in suite.files], None)


def _summed_up(suite: Suite, results: Sequence[Result], log: Path | None) -> SuiteRun:
    summary = SuiteSummary(
        shard=str(suite.shard),
        files=suite.files,
        counts=count(results),
        failures=tuple(mask(result.test) for result in results if result.is_failure),
    )
    return SuiteRun(results, list(findings(results, suite.recipe.name, log)), summary)


def _variables(
    recipe: Recipe, environment: CleanEnvironment, found: FoundCard | None, scratch: Path
) -> dict[str, str]:
    """Return the bare environment with the recipe's variables, in which only the one card is visible."""
    templates = recipe.suite_environment | (recipe.suite_gpu_environment if found else {})
    variables = dict(environment.launcher.environment)
    variables |= {name: expand(text, {"scratch": scratch.as_posix()}) for name, text in templates.items()}
    if found and found.number is not None:
        variables.pop("CUDA_VISIBLE_DEVICES", None)
        variables["HIP_VISIBLE_DEVICES"] = found.number
    return variables


def run_files(
    host: Host, pytest: Pytest, files: Sequence[str], shard: Shard, known: KnownFailures
) -> Iterator[Result]:
    """Yield the result of each of the shard's tests, judged by the known failures."""
    found_nothing = True
    for file in files:
        selection = _Selection(shard, known)
        results = []
        for result in _run_file(host, pytest, file, selection):
            results.append(result)
            yield result
        counts = count(results)
        host.progress.note(f"  {file}: {counts}")
        if selection.collected or counts.skipped < len(results):
            found_nothing = False
    if found_nothing:
        yield Result(files[0], "not_run", "pytest found no test in any file of the suite.")


def _run_file(host: Host, pytest: Pytest, file: str, selection: "_Selection") -> Iterator[Result]:
    """Yield the results of one file that belong to this shard."""
    host.progress.update(f"collecting {file}")
    skipped_file = selection.known.left_out(file)
    results = [skipped_file] if skipped_file else FileRun(pytest, file, selection.choose).results()
    for done, result in enumerate(results, start=1):
        # A file that cannot be imported costs every shard its tests, while a skipped one counts once.
        if result.outcome != "skipped" or is_in_shard(result.test, selection.shard):
            yield selection.known.judge(result)
        if done <= selection.chosen:
            host.progress.update(f"{file}: {done} of {selection.chosen}", done, selection.chosen)
    yield from selection.left_out


@dataclass
class _Selection:
    """Chooses the tests of one file that this shard runs, and remembers what it saw."""

    shard: Shard
    known: KnownFailures
    collected: int = 0
    chosen: int = 0
    left_out: list[Result] = field(default_factory=list)

    def choose(self, tests: Sequence[str]) -> list[str]:
        """Return the tests to run, and keep the results of the shard's tests that must not be run."""
        to_run = []
        for test in tests:
            if not is_in_shard(test, self.shard):
                continue
            if skipped := self.known.left_out(test):
                self.left_out.append(skipped)
            else:
                to_run.append(test)
        self.collected = len(tests)
        self.chosen = len(to_run)
        return to_run


def is_in_shard(test: str, shard: Shard) -> bool:
    """Place a test by its name alone, so that runners agree even if one of them collects other tests too."""
    digest = hashlib.sha256(test.encode(errors="backslashreplace")).hexdigest()
    return int(digest, 16) % shard.count == shard.number - 1
