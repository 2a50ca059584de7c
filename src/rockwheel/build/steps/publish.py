"""The publish step puts a job's verified wheels into the output folder, with their reports and symbols."""

from dataclasses import asdict, replace

from rockwheel.build.job_run import JobRun
from rockwheel.build.work_folder.state import WheelRecord
from rockwheel.core.report import Report
from rockwheel.release.output import Verified, publish_wheels, symbols_folder, warn_of_higher_versions
from rockwheel.release.wheel_sets import is_device_wheel


def run_publish(run: JobRun, record: WheelRecord) -> None:
    """Publish the wheels, and point the job's outcome at the published files.

    Each wheel's report is the job's report without the other wheels.
    """
    job, outcome = run.job, run.outcome
    job_report = Report(
        patches=job.project.patched.results,
        findings=outcome.findings,
        details={"build": job.published_facts() | asdict(record.facts) | {"record": run.record}},
    )
    verified_wheels = []
    published_reports = []
    for name, checked in zip(record.result, outcome.wheels, strict=True):
        wheel = job.layout.wheels / name
        findings = (*checked.findings, *warn_of_higher_versions(wheel, job.output))
        wheel_report = replace(checked, path=wheel.name, findings=findings)
        verified_wheels.append(
            Verified(
                wheel=wheel,
                sha256=record.wheels[name].sha256,
                report=replace(job_report, wheels=(wheel_report,)).to_json(),
                symbol_files=[] if is_device_wheel(wheel) else sorted(job.layout.symbols.glob("*.pdb")),
                quick_digest=record.wheels[name].digest,
            )
        )
        published_reports.append(replace(wheel_report, path=str(job.output / wheel.name)))
    main_wheel, *_ = publish_wheels(run.host, verified_wheels, job.output, "build", replace=job.goal.replace)
    outcome.wheels = tuple(published_reports)
    if outcome.symbols:
        outcome.symbols = symbols_folder(main_wheel)
