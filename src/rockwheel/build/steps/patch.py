"""Brings the copy of the checkout up to date: synced, patched and hipified."""

from collections.abc import Iterable
from pathlib import Path

from rockwheel.build.planning.patched_project import PatchedProject
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import State
from rockwheel.pytorch.hip_sync import HipSync
from rockwheel.source.sync_git import inside, mirror_commit
from rockwheel.system.host import Host


def patch(
    project: PatchedProject,
    layout: Layout,
    state: State,
    host: Host,
    *,
    ours: Iterable[Path],
    staged: list[str],
) -> HipSync:
    """Our own folders and the files that we stage are not copied."""
    if project.patched.error:
        raise project.patched.error
    sync = HipSync(
        host,
        checkout=project.source,
        copy=layout.source,
        patched=project.patched.files,
        executables=project.patched.executables,
        excluded=[*inside(project.source, ours), *project.recipe.per_target, *staged],
        rule=project.recipe.hipify,
        record=state.source,
        save=lambda: state.save(layout.work),
    )
    sync.run()
    mirror_commit(host, project.source, layout.source, project.commit)
    return sync
