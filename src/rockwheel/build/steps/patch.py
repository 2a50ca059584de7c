"""Brings the copy of the checkout up to date: synced, patched and hipified."""

from rockwheel.build.job_run import JobRun
from rockwheel.build.recording.describe import note_tree, planned_record
from rockwheel.source.sync_git import mirror_commit


def run_patch(run: JobRun) -> None:
    """Copy what has changed in the checkout. A patch that does not apply stops the job here."""
    project = run.job.project
    run.record = planned_record(run.job, run.host)
    run.outcome.findings = project.patched.findings
    if project.patched.error:
        raise project.patched.error
    run.sync.run()
    note_tree(run)
    mirror_commit(run.host, project.source, run.job.layout.source, project.commit)
