"""From what the user asked for to a plan that is run or described."""

from dataclasses import replace
from pathlib import Path

from rockwheel.build.planning.dry_run import describe_plan
from rockwheel.build.planning.plan import make_plan
from rockwheel.build.run_plan import run_plan
from rockwheel.config.merge import Configured
from rockwheel.config.projects import choose_projects
from rockwheel.core.progress import Progress
from rockwheel.core.report import Report
from rockwheel.sample.settings import use_sample
from rockwheel.system.host import Host
from rockwheel.toolchain.install_rocm import install_rocm
from rockwheel.toolchain.sysroot import with_winsysroot


def build(
    host: Host, configured: Configured, *, sample: str | None, default_root: Path | None, dry_run: bool
) -> Report:
    """`sample` is the folder of the user's copy, or empty for the bundled one."""
    settings, host = configured.settings, replace(host, may_fetch=not dry_run)
    host = with_winsysroot(host, settings.winsysroot)
    if sample is not None:
        settings, host = use_sample(configured, host, Path(sample).resolve() if sample else None)
    elif not settings.root_checkout_dir:
        settings = settings.model_copy(update={"root_checkout_dir": default_root})
    if settings.install_rocm and not dry_run:
        # Wrong usage should not cost a download.
        choose_projects(settings, replace(host, progress=Progress()))
        devices = "" if settings.arch or settings.pytorch_rocm_arch else "device-all"  # then all are built
        extras = ",".join(filter(None, [settings.rocm_extras, devices]))
        install_rocm(settings.model_copy(update={"rocm_extras": extras}), host)
    # A developer who installs wants no wheel, unless they say where to put it.
    plan = make_plan(settings, host, publish=not settings.install or "output_dir" in configured.origins)
    return describe_plan(plan, configured.described()) if dry_run else run_plan(plan)
