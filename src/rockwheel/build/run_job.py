"""One job, step by step."""

import time
from contextlib import ExitStack
from pathlib import Path

from rockwheel.build.backend.session import ninja_folders, start_backend
from rockwheel.build.outcome import Outcome
from rockwheel.build.steps.compile import Meter, compile_targets
from rockwheel.build.steps.configure import configure
from rockwheel.build.steps.pack import pack
from rockwheel.build.steps.patch import patch
from rockwheel.build.steps.preflight import check_import_can_run, open_state, preflight
from rockwheel.build.steps.publish import publish
from rockwheel.build.steps.stage import clear_leftovers, stage_files, stage_tools
from rockwheel.build.steps.verify import load_checks, verify
from rockwheel.build.work_folder import reuse
from rockwheel.build.work_folder.cmake_folder import DEVICE, HOST, Tools, discard_outdated, note_files_read
from rockwheel.build.work_folder.install_tree import kept_install_tree
from rockwheel.build.work_folder.state import State, WheelRecord
from rockwheel.build.work_folder.user_paths import DATABASE, UserPaths
from rockwheel.build.work_folder.venv import prepare_build_venv
from rockwheel.core.errors import RefusedError, RockwheelError
from rockwheel.core.report import Report
from rockwheel.core.required_checks import unmet_requirement
from rockwheel.source.sync import Sync
from rockwheel.source.sync_git import has_uncommitted_changes
from rockwheel.system.faults import blame_full_disk, explain_os_error
from rockwheel.system.host import Host
from rockwheel.toolchain.libuv import provide_libuv
from rockwheel.toolchain.llvm import compiler_version


def run_job(outcome: Outcome, host: Host, *, clean: bool) -> list[Path]:
    """Fills in the outcome. Returns the verified wheels as they lie in the work folder."""
    try:
        with ExitStack() as held:
            return _run(outcome, host, held, clean)
    except RefusedError as refusal:
        outcome.status, outcome.findings = "refused", outcome.findings + refusal.findings
    except RockwheelError as error:
        outcome.status, outcome.error = "failed", blame_full_disk(error, outcome.job.layout.work)
    except OSError as error:
        outcome.status, outcome.error = "failed", explain_os_error(error)
    return []


def _run(outcome: Outcome, host: Host, held: ExitStack, clean: bool) -> list[Path]:
    job = outcome.job
    goal, layout, patched = job.goal, job.layout, job.project.patched
    with outcome.step("preflight"):
        if not goal.until:
            check_import_can_run(job.checks, job.title, host)
        destinations = [job.output] * goal.publish + ([goal.install.site] if goal.install else [])
        preflight(job.project.source, destinations, layout.work)
        held.enter_context(host.lock(layout.work / "lock", f"the work folder {layout.work}"))
        state = open_state(layout, host.progress, clean=clean)
    with outcome.step("patch"):
        outcome.findings = patched.findings
        sync = patch(job.project, layout, state, host, ours=job.ours, staged=job.payload.staged_paths)
        kept = None if goal.until else reuse.current_record(job, state)
    if kept:
        outcome.reused("stage", "configure", "compile", "pack")
    if not (record := kept or _build(outcome, host, held, state, sync)):
        outcome.status = "stopped"
        if (layout.work / DATABASE).exists():
            outcome.facts["compile_commands"] = str(layout.work / DATABASE)
        return []

    outcome.facts, outcome.findings = dict(record.facts), (*patched.findings, *record.findings)
    if job.checks.have_passed(record):
        outcome.wheels = tuple(record.final.reports)
        outcome.reused("verify")
    else:
        with outcome.step("verify"):
            try:
                outcome.wheels = verify(job.checks, record, job.call, job.payload, host)
            finally:
                state.save(layout.work)
    if not outcome.verified:
        outcome.status = "refused"
        return []
    if unmet := unmet_requirement(job.checks.require, outcome.wheels):
        raise unmet

    wheels = [layout.wheels / name for name in record.result]
    if goal.publish:
        with outcome.step("publish"):
            details = {"build": job.published_facts() | record.facts}
            report = Report(None, None, patched.results, outcome.findings, outcome.wheels, details)
            outcome.wheels = publish(record, report, layout, job.output, host)
    if goal.install:
        from rockwheel.build.steps.install import install  # other builds need not wait for its imports

        with outcome.step("install"):
            outcome.facts["installed"] = install(wheels, goal.install, job.checks.index, host)
    if layout.symbols.exists():
        beside = job.output / f"{wheels[0].stem}.symbols"
        outcome.facts["symbols"] = str(beside if goal.publish else layout.symbols)
    outcome.status = "reused" if kept else "built"
    return wheels


def _build(outcome: Outcome, host: Host, held: ExitStack, state: State, sync: Sync) -> WheelRecord | None:
    """None where the user asked to stop before there is a wheel."""
    job = outcome.job
    goal, layout, project, payload, cache = job.goal, job.layout, job.project, job.payload, job.compiler_cache
    variables = job.call.environment.deciding
    with outcome.step("stage"):
        tools, configuration = Tools.of(job.toolchain, variables), reuse.configuration_digest(job, state)
        discard_outdated(layout.cmake, state.cmake, tools, configuration, host.progress.warn)
        clear_leftovers(payload, layout, variables, state.cmake)
        sync.repair()
        stage_tools(payload, layout)
        prepare_build_venv(job.requirements, job.toolchain, job.call, host)
        provide_libuv(host, job.call.environment.whole)
        inputs = reuse.inputs_digest(job, state)
        stage_files(payload.files, layout.source)
        paths = UserPaths(project.source, layout.source, state.source.hip_copies)
        paths.write_debug_maps(layout.work, state.source.inputs)
        state.save(layout.work)
        changes = has_uncommitted_changes(host, project.source, job.ours) if project.commit else None
        compiler = compiler_version(host, job.toolchain.llvm) if project.recipe.rocm else None
        outcome.facts = {"uncommitted_changes": changes, "compiler": compiler}
    started = time.time_ns()
    try:
        with outcome.step("configure"):
            meter = Meter(layout.cmake, cache, host)
            identity = cache.identity(state.cmake.tools[HOST], state.cmake.tools[DEVICE]) if cache else {}
            backend = held.enter_context(start_backend(job.call, host, paths, identity))
            if not goal.until:
                load_checks(layout)
            features, allowed = configure(backend, job.call, payload, job.checks.allow)
            outcome.facts["features"] = features
            outcome.findings += tuple(allowed)
            paths.write_database(layout.cmake, layout.work, variables.get("INCLUDE", ""))
            state.cmake.configuration = reuse.configuration_digest(job, state)
            sync.accept_build_output()
            state.save(layout.work)
        if goal.until == "configure":
            return None
        for finding in project.patched.findings:
            if finding.subject != "lint":  # that one only counts the warnings
                host.progress.warn(f"{finding.file}: {finding.message}")
        with outcome.step("compile"):
            compile_targets(backend, layout.cmake, goal.cmake_targets, stop=bool(goal.until))
            outcome.facts |= meter.facts()
            if goal.until:
                return None
            staged = stage_files(payload.files, layout.source)
        with outcome.step("pack"):
            if project.backend.has_install_rules:  # setuptools may only now compile, into the tree
                sync.expect_install()
            # A wheel for others always comes from an install into an empty folder.
            tree = kept_install_tree(layout.cmake, layout.wheels / "tree", layout.scratch)
            previous = reuse.previous_wheel(layout.wheels, job.wheel.packer, state)
            with ExitStack() as kept:
                changed = [] if goal.publish else kept.enter_context(tree)
                packed = pack(backend, job.wheel, layout, host, previous, state.sums, changed)
            backend.release()  # it deletes its copies while we verify
            state.cmake.per_target_owner = payload.owner(layout.source, variables)
    finally:
        sync.accept_build_output()
        note_files_read(ninja_folders(layout), layout.work, state.cmake, started)
        state.save(layout.work)
    record = state.jobs[layout.wheels.name] = WheelRecord(
        inputs,
        state.cmake.outside,
        packed,
        job.wheel.packer,
        state.cmake.ended,
        outcome.facts,
        staged,
        allowed,
    )
    return record
