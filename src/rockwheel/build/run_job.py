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
from rockwheel.build.job import Job
from rockwheel.build.steps.pack import pack
from rockwheel.build.steps.preflight import check_output_folder, check_submodules, claim_work_folder
from rockwheel.build.steps.stage import claim_outputs, stage, stage_aotriton
from rockwheel.build.steps.verify import is_final, proof_key, prove, stop_without_install_rules
from rockwheel.build.venv import prepare_build_venv
from rockwheel.core.errors import RefusedError, RockwheelError
from rockwheel.core.findings import Finding
from rockwheel.core.report import PatchResult, Report, StepResult, StepStatus, WheelReport
from rockwheel.core.secrets import mask_environment
from rockwheel.pytorch.hipify import hipify_if_stale
from rockwheel.release.output import outranked, publish
from rockwheel.source.lint_fix import lint_warnings
from rockwheel.source.patch_set import apply_patches, lock_tree
from rockwheel.system.faults import blame_full_disk, explain_os_error
from rockwheel.system.files import remove
from rockwheel.system.host import Host
from rockwheel.toolchain.llvm import compiler_version
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION, gather_dependencies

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
    facts: dict[str, Any] = field(default_factory=dict)
    """Of the build that made the wheel: its compiler, and the compiler cache's hits."""

    @property
    def status(self) -> str:
        if self.steps and self.steps[-1].name == "publish" and self.steps[-1].status == "done":
            return "reused" if any(s.name == "pack" and s.status == "reused" for s in self.steps) else "built"
        return "failed" if self.error else "refused"


class JobRun:
    def __init__(self, outcome: Outcome, host: Host) -> None:
        self._outcome, self._job, self._host = outcome, outcome.job, host
        self._held = ExitStack()

    def run(self, *, clean: bool) -> None:
        try:
            with self._held:
                with self._step("preflight"):
                    check_submodules(self._job.source)
                    check_output_folder(self._job.output)
                    self._held.enter_context(lock_tree(self._host, self._job.source))
                    claim_work_folder(self._job)
                    if clean:
                        reuse.remove_build_folders(self._job)
                        remove(self._job.work / "wheels")
                        claim_work_folder(self._job)
                wheel, report = self._proved_wheel(self._patch())
                if report.ok:
                    self._publish(wheel, report)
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

    def _patch(self) -> reuse.Inputs:
        job = self._job
        with self._step("patch"):
            patched = apply_patches(self._host, job.source, job.patches, lasting=False)
            self._outcome.patches = patched.results
            if patched.error:
                raise patched.error
            if job.recipe.hipify:
                hipify_if_stale(self._host, job.source, job.recipe.hipify)
            inputs = reuse.survey(job)
            if job.recipe.lint:
                self._outcome.findings += lint_warnings(
                    self._host, job.source, job.work / "lint.json", inputs.tree
                )
        return inputs

    def _proved_wheel(self, inputs: reuse.Inputs) -> tuple[Path, WheelReport]:
        job, outcome = self._job, self._outcome
        kept = reuse.load_result(job, inputs)
        proved = bool(kept and kept[1].get("proof") == proof_key(job))
        # Checking again reads the install manifest, which must still be this wheel's.
        if kept and (proved or reuse.build_folder_made(job, kept[1])):
            wheel, record = kept
            for name in _BUILD_STEPS:
                self._record(name, "reused")
        else:
            proved = False
            wheel, record = self._build(inputs)
        outcome.facts = record["facts"]

        if proved:
            outcome.wheel = WheelReport.from_json(record["report"])
            self._record("verify", "reused")
        else:
            with self._step("verify"):
                report = outcome.wheel = prove(job, self._host, wheel)
                record["sound"] = not any(finding.code == "record-mismatch" for finding in report.findings)
                record["proof"] = proof_key(job) if is_final(job, report) else None
                reuse.save_result(job, record | {"report": report.to_json()})
        return wheel, outcome.wheel

    def _build(self, inputs: reuse.Inputs) -> tuple[Path, dict[str, Any]]:
        job, host = self._job, self._host
        with self._step("stage"):
            inputs = reuse.prepare_build_folder(job, inputs)
            stage_aotriton(job)
            stage(job)
            venv = prepare_build_venv(job, host, self._dependencies_of_siblings())
        with self._step("configure"):
            cache = job.compiler_cache
            counts = cache.counts(host) if cache else Counter()
            backend = self._held.enter_context(start_backend(job, host, venv.python))
            backend.run_until("configured")
            stop_without_install_rules(job)
        with self._step("compile"):
            backend.run_until("compiled")
            stage(job)
        with self._step("pack"):
            wheel = pack(job, host, backend, reuse.previous_wheel(job))
            backend.release()  # it deletes its copies while we verify
            claim_outputs(job)
            record = reuse.close_build_folder(job, inputs, wheel)
            record["facts"] = {
                "compiler": compiler_version(host, job.toolchain.llvm) if job.recipe.rocm else None
            }
            record["facts"]["compiler_cache"] = cache.since(host, counts) if cache else None
            reuse.save_result(job, record)
        return wheel, record

    def _dependencies_of_siblings(self) -> list[Path]:
        job = self._job
        if not job.recipe.needs:
            return []
        version = job.toolchain.python.version
        return gather_dependencies(self._host, job.siblings, version, job.index, provided=[SDK_DISTRIBUTION])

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
