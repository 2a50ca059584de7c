"""Brings the copy of the checkout up to date: synced, patched and hipified."""

from rockwheel.build.job import Job
from rockwheel.build.state import State
from rockwheel.pytorch.hip_sync import HipSync
from rockwheel.source.sync_git import inside, mirror_commit
from rockwheel.system.host import Host


def patch(job: Job, host: Host, state: State) -> HipSync:
    if job.patched.error:
        raise job.patched.error
    sync = HipSync(
        host,
        checkout=job.checkout,
        copy=job.source,
        patched=job.patched.files,
        executables=job.patched.executables,
        excluded=[*inside(job.checkout, job.ours), *job.recipe.per_target, *job.staged_paths],
        rule=job.recipe.hipify,
        record=state.source,
        save=lambda: state.save(job.work),
    )
    sync.run()
    mirror_commit(host, job.checkout, job.source, job.commit)
    return sync
