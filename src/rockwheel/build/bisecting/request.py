"""Carries out `rockwheel bisect`: it sets up a clone and the settings that build it, and reports the search."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rockwheel.build.bisecting.builder import Builder, without_import_check
from rockwheel.build.bisecting.journal import Journal, Trial
from rockwheel.build.bisecting.search import Search
from rockwheel.build.bisecting.user_command import UserCommand
from rockwheel.build.request import complete_settings
from rockwheel.config.merge import Configured, flag_of
from rockwheel.config.projects import Project, choose_projects
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, InterruptedByUserError, RockwheelError, ToolError, UsageError
from rockwheel.core.report import Report
from rockwheel.source.history import History
from rockwheel.source.patches.picks import parse_pick, parse_pull_request
from rockwheel.source.sync_git import git_status
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint
from rockwheel.system.state import private_folder

_OTHER_GOALS = {"install": None, "shard": None}


@dataclass(frozen=True)
class Question:
    """Holds what the user asks of `bisect`, besides the settings of a build."""

    good: str
    bad: str
    run: str | None = None
    run_needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    """Says what a search has found. The field names are the keys of the JSON's `bisect`."""

    good: str
    bad: str
    first_bad: str | None
    subject: str | None
    """This is the first line of that commit's message."""
    candidates: Sequence[str]
    """If skipped commits hide the first bad one, it is one of these."""
    step: str | None
    """The bad commit fails in this step, with the error in `message`."""
    message: str | None
    trials: Sequence[Trial]


def bisect(
    host: Host, configured: Configured, question: Question, *, sample: str | None, default_root: Path | None
) -> Report:
    """Find the first commit that fails as the bad one does. `sample` and `default_root` are as for `build`."""
    _refuse_contradictions(configured, question)
    settings, host = complete_settings(
        host, configured, sample=sample, default_root=default_root, dry_run=False
    )
    projects = choose_projects(settings, host)
    project = _project_to_search(projects)
    folder = settings.work_dir / f"bisect-{fingerprint(project.source)[:4]}"
    command = (
        None if question.run is None else UserCommand(question.run, question.run_needs, folder / "run.log")
    )
    if command and "import_check" not in configured.origins:
        settings = without_import_check(settings)  # The command may be meant to show that the import fails.

    with host.lock(private_folder(folder) / "lock", f"the bisect folder {folder}"):
        history = History.open(host, project.source, folder / "tree")
        status = git_status(host, project.source, [settings.work_dir, settings.output_dir])
        if status and status.edited:
            host.progress.warn(f"{project.source} has uncommitted changes. Only its commits are built.")
        bad = history.resolve(question.bad)
        good = history.resolve(question.good, near=[bad])
        settings = _settings_for_clone(settings, projects, history, bad)
        builder = Builder(history, project.recipe.name, project.source, command, settings.clean)
        return _report(Search(history, builder, settings, good, bad, folder / "journal.json", Journal("")))


def _refuse_contradictions(configured: Configured, question: Question) -> None:
    """Refuse the flags that a search cannot honour. A settings file may have some of them for `build`."""
    settings = configured.settings
    for name in _OTHER_GOALS:
        if name in configured.flagged:
            raise UsageError(f"{flag_of(name)} does not apply to bisect, which keeps no wheel.", "Drop it.")
    if question.run is not None and (settings.until or settings.cmake_target):
        raise UsageError(
            "--until and --cmake-target make no wheel for --run to test.", "Drop one or the other."
        )
    if question.run_needs and question.run is None:
        raise UsageError("--run-needs names packages for a command, and none is given.", "Add --run COMMAND.")


def _project_to_search(projects: Sequence[Project]) -> Project:
    """Return the main project, or else the only one."""
    candidates = [project for project in projects if project.recipe.main] or projects
    if len(candidates) != 1:
        raise UsageError(
            "Without PyTorch's tree, it is not clear whose commits to search.",
            "Give the tree of one project.",
        )
    (project,) = candidates
    if not project.commit:
        raise UsageError(
            f"{project.source} is not the top of a git checkout, so it has no commits to search.",
            "Install git, and give the folder of a clone. `rockwheel checkout` makes one.",
        )
    if not (project.recipe.tree_setting or project.extension):
        raise UsageError(
            f"bisect cannot move the tree that the recipe of {project.recipe.name} names.",
            "Give that tree with --project.",
        )
    return project


def _settings_for_clone(
    settings: Settings, projects: Sequence[Project], history: History, bad: str
) -> Settings:
    """Return the settings with each of the checkout's trees in the clone, and with nothing that varies by commit."""
    checkout, clone = history.checkout.folder, history.git.folder
    changes: dict[str, Any] = {**_OTHER_GOALS, "keep_going": False}
    for project in projects:
        # The checkout may hold another project's clone, which its commits do not have.
        is_in_checkout = project.source.is_relative_to(checkout) and not project.commit
        if project.recipe.tree_setting and (project.source == checkout or is_in_checkout):
            changes[project.recipe.tree_setting] = clone / project.source.relative_to(checkout)
    changes["project"] = tuple(clone if path == checkout else path for path in settings.project)
    changes["cherry_pick"] = tuple(_with_local_pick_fetched(history, text) for text in settings.cherry_pick)

    # A commit's date or hash in the build's variables would have CMake start afresh for each commit.
    if settings.source_date_epoch is None:
        changes["source_date_epoch"] = history.commit_time(bad)
    if settings.release_type in ("dev", "dev-bkc"):
        changes["release_type"] = "nightly"
    return settings.model_copy(update=changes)


def _with_local_pick_fetched(history: History, text: str) -> str:
    """Bring a cherry-pick of the checkout's own into the clone, and return how it is spelled there."""
    remote, ref = parse_pick(text)
    commit = None if remote or parse_pull_request(ref) else history.checkout.commit(ref)
    if not (commit and history.fetch(commit)):
        return text
    history.deepen([commit], lambda: history.git.commit(f"{commit}^") is not None)
    return text if commit.startswith(ref) else commit


def _report(search: Search) -> Report:
    """Run the search. Whatever ends it, the report has the commits that were tried."""
    commits: list[str] = []
    error: RockwheelError | None = None
    try:
        commits = search.run()
    except KeyboardInterrupt:
        error = InterruptedByUserError(
            "Interrupted.", "Run the same command, without --clean, to go on from here."
        )
    except RockwheelError as failure:
        error = failure
    # A search that has ended is not resumed, since the user may repeat it after a change that we cannot see.
    if search.journal.inputs and not isinstance(error, HostError | InterruptedByUserError):
        remove(search.journal_file)

    if len(commits) > 1:
        error = ToolError(
            f"The first bad commit is one of {len(commits)}, since those before the last fail in another way.",
            "Get past the other failure with --cherry-pick, --skip-patch or --allow, and search again.",
        )
    first_bad = commits[0] if len(commits) == 1 else None
    sought = search.journal.failure.symptom if search.journal.failure else None
    answer = Answer(
        good=search.good,
        bad=search.bad,
        first_bad=first_bad,
        subject=search.history.subject(first_bad) if first_bad else None,
        candidates=() if first_bad else commits,
        step=sought.step if sought else None,
        message=sought.summary if sought else None,
        trials=list(search.journal.trials.values()),
    )
    return Report(error=error, details={"bisect": answer})
