"""One job, from preflight to publish."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rockwheel.build import reuse
from rockwheel.build.backend import start_backend
from rockwheel.build.cmake_folder import DEVICE, HOST, note_files_read
from rockwheel.build.job import Job
from rockwheel.build.state import State, WheelRecord
from rockwheel.build.steps.compile import compile_targets
from rockwheel.build.steps.configure import configure
from rockwheel.build.steps.pack import pack
from rockwheel.build.steps.patch import patch
from rockwheel.build.steps.preflight import check_output_folder, check_submodules, claim_work_folder
from rockwheel.build.steps.stage import configuration, per_target_owner, stage, stage_files
from rockwheel.build.steps.verify import is_final, verification_inputs, verify
from rockwheel.build.user_paths import UserPaths
from rockwheel.config.settings import Settings
from rockwheel.core.errors import RefusedError, RockwheelError
from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult, Report, StepResult, StepStatus, WheelReport
from rockwheel.core.secrets import mask_environment
from rockwheel.formats.packing import PACKER
from rockwheel.release.output import outranked, publish
from rockwheel.source.sync import Sync
from rockwheel.system.faults import blame_full_disk, explain_os_error
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.system.snapshot import fingerprint, signature
from rockwheel.toolchain.llvm import compiler_version

_BUILD_STEPS = ("stage", "configure", "compile", "pack")


@dataclass
class Outcome:
    """What a job has done so far; whole even if the job is cut short."""

    job: Job
    steps: list[StepResult] = field(default_factory=list)
    patches: tuple[PatchResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    wheel: WheelReport | None = None
    error: RockwheelError | None = None
    stopped: bool = False
    """By --until or --cmake-target."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Of the build that made the wheel: its compiler, and the compiler cache's hits."""

    @property
    def status(self) -> str:
        if self.steps and self.steps[-1].name == "publish" and self.steps[-1].status == "done":
            return "reused" if any(s.name == "pack" and s.status == "reused" for s in self.steps) else "built"
        return "failed" if self.error else "stopped" if self.stopped else "refused"


class JobRun:
    def __init__(self, outcome: Outcome, host: Host, settings: Settings) -> None:
        self._outcome, self._job, self._host = outcome, outcome.job, host
        self._targets = settings.cmake_target
        self._until = settings.until or ("compile" if self._targets else None)
        self._held = ExitStack()

    def run(self, *, clean: bool) -> None:
        try:
            with self._held:
                self._run(clean)
        except RefusedError as refusal:
            self._outcome.findings += refusal.findings
        except RockwheelError as error:
            self._outcome.error = blame_full_disk(error, self._job.work)
        except OSError as error:
            self._outcome.error = explain_os_error(error)

    @contextmanager
    def _step(self, name: str) -> Iterator[None]:
        self._host.progress.begin_step(name)
        started = time.monotonic()
        status: StepStatus = "failed"
        try:
            yield
            status = "failed" if self._outcome.wheel and not self._outcome.wheel.ok else "done"
        finally:
            self._record(name, status, time.monotonic() - started)

    def _record(self, name: str, status: StepStatus, seconds: float = 0) -> None:
        self._outcome.steps.append(StepResult(name, status, round(seconds, 2), self._job.title))
        self._host.progress.end_step(name, status, seconds)

    def _run(self, clean: bool) -> None:
        job, host, outcome = self._job, self._host, self._outcome
        with self._step("preflight"):
            check_submodules(job.checkout)
            check_output_folder(job.output)
            claim_work_folder(job.work)
            self._held.enter_context(host.lock(job.work / "lock", f"the work folder {job.work}"))
            if not (state := None if clean else State.load(job.work)):
                if job.source.exists() and not clean:
                    host.progress.warn(
                        f"The record in {job.work} is damaged, so everything is compiled again."
                    )
                for name in ("state.json", job.source.name, "build", "wheels"):
                    remove(job.work / name)
                state = State()
            job.folder.mkdir(parents=True, exist_ok=True)
        with self._step("patch"):
            outcome.patches, outcome.findings = job.patched.results, job.patched.findings
            sync = patch(job, host, state)
            inputs = fingerprint([reuse.settings_digest(job), state.source.digest()])
        record = reuse.current_record(job.folder, state, inputs)
        verified = bool(record and record.verified_with == verification_inputs(job))
        # Checking again reads the install manifest, which must still be this wheel's.
        if record and not self._until and (verified or record.ended == state.cmake.ended):
            for name in _BUILD_STEPS:
                self._record(name, "reused")
        elif record := self._build(state, sync):
            verified = False
        else:
            outcome.stopped = True
            return
        outcome.facts = record.facts
        wheel = job.folder / next(iter(record.files))
        if verified:
            outcome.wheel = WheelReport.from_json(record.reports[0])
            self._record("verify", "reused")
        else:
            with self._step("verify"):
                outcome.wheel = verify(job, host, wheel)
                record.verified_with = verification_inputs(job) if is_final(job, outcome.wheel) else ""
                record.reports = [outcome.wheel.to_json()]
                state.save(job.work)
        if outcome.wheel.ok:
            self._publish(wheel, outcome.wheel)

    def _build(self, state: State, sync: Sync) -> WheelRecord | None:
        job, host, cache = self._job, self._host, self._job.compiler_cache
        paths = UserPaths(job.checkout, job.source, state.source.hip_copies)
        with self._step("stage"):
            started = time.time_ns()
            python = stage(job, sync, state.cmake, host)
            settings = reuse.settings_digest(job)
            stage_files(job.staged, job.source)
            paths.write_debug_maps(job.work, list(state.source.inputs))
            state.save(job.work)
        try:
            with self._step("configure"):
                counts = cache.counts(host) if cache else Counter()
                identity = cache.identity(state.cmake.tools[HOST], state.cmake.tools[DEVICE]) if cache else {}
                environment = identity | job.environment.whole
                backend = self._held.enter_context(start_backend(job, host, python, paths, environment))
                features, allowed = configure(job, backend)
                self._outcome.findings += tuple(allowed)
                self._outcome.facts = {"features": features}
                paths.write_database(job.cmake_dir, job.work)
                state.cmake.configuration = configuration(job, state.source)
                sync.accept_build_output()
                state.save(job.work)
            if self._until == "configure":
                return None
            with self._step("compile"):
                compile_targets(backend, job.cmake_dir, self._targets, stop=bool(self._until))
                self._outcome.facts |= {
                    "compiler": compiler_version(host, job.toolchain.llvm) if job.recipe.rocm else None,
                    "compiler_cache": cache.since(host, counts) if cache else None,
                }
                if self._until:
                    return None
                staged = stage_files(job.staged, job.source)
            with self._step("pack"):
                wheel = pack(job, host, backend, reuse.previous_wheel(job.folder, state))
                backend.release()  # it deletes its copies while we verify
                state.cmake.per_target_owner = per_target_owner(job)
                for stale in set(job.folder.glob("*.whl")) - {wheel}:
                    remove(stale)
        finally:
            sync.accept_build_output()
            note_files_read(job.cmake_dir, job.work, state.cmake, started)
            state.save(job.work)
        record = state.wheels[job.folder.name] = WheelRecord(
            inputs=fingerprint([settings, state.source.digest()]),
            outside=state.cmake.outside,
            files={wheel.name: signature(wheel)},
            packer=PACKER,
            ended=state.cmake.ended,
            facts=self._outcome.facts,
            staged=staged,
            features=features,
        )
        return record

    def _publish(self, wheel: Path, report: WheelReport) -> None:
        job, outcome = self._job, self._outcome
        with self._step("publish"):
            report = replace(report, findings=(*report.findings, *outranked(wheel, job.output)))
            build = {
                "project": job.recipe.name,
                "source_commit": job.commit,
                "targets": job.arch.targets,
                "python": job.toolchain.python.version,
                "backend": job.backend.name,
                "sdk_version": job.toolchain.sdk.version,
                "source_date_epoch": job.epoch,
                "environment": mask_environment(job.environment.deciding),
                **outcome.facts,
            }
            beside = replace(report, path=wheel.name)
            stored = Report(
                patches=outcome.patches, findings=outcome.findings, wheels=(beside,), details={"build": build}
            )
            publish(self._host, wheel, job.output, stored.to_json())
            outcome.wheel = replace(report, path=str(job.output / wheel.name))
