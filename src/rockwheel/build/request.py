"""Carries out `rockwheel build`: it completes the settings, makes the plan, and runs or describes it."""

from dataclasses import replace
from pathlib import Path

from rockwheel.build.planning.dry_run import describe_plan
from rockwheel.build.planning.plan import make_plan
from rockwheel.build.run_plan import run_plan
from rockwheel.config.merge import Configured
from rockwheel.config.projects import choose_projects
from rockwheel.config.settings import Settings
from rockwheel.core.progress import Progress
from rockwheel.core.report import Report
from rockwheel.sample.settings import use_sample
from rockwheel.system.host import Host
from rockwheel.toolchain.install_rocm import install_rocm
from rockwheel.toolchain.sysroot import with_winsysroot


def build(
    host: Host, configured: Configured, *, sample: str | None, default_root: Path | None, dry_run: bool
) -> Report:
    """Build the wheels that the settings ask for, or with `dry_run` only describe their jobs.

    `sample` is the folder of the user's copy of the sample, an empty string for the bundled sample, or None
    for a real build. `default_root` is searched for checkouts if --root-checkout-dir is not given.
    """
    settings, host = complete_settings(
        host, configured, sample=sample, default_root=default_root, dry_run=dry_run
    )

    # A developer who installs wants no wheel file, unless they say where to put it.
    publish = not settings.install or "output_dir" in configured.origins
    plan = make_plan(settings, host, publish=publish)
    if dry_run:
        return describe_plan(plan, configured.described())
    return run_plan(plan)


def complete_settings(
    host: Host, configured: Configured, *, sample: str | None, default_root: Path | None, dry_run: bool
) -> tuple[Settings, Host]:
    """Return the settings and the host to plan with, and install the SDK if asked. The arguments are `build`'s."""
    settings = configured.settings
    host = with_winsysroot(replace(host, may_fetch=not dry_run), settings.winsysroot)
    if sample is not None:
        settings, host = use_sample(configured, host, Path(sample).resolve() if sample else None)
    elif not (settings.root_checkout_dir or settings.project):
        settings = settings.model_copy(update={"root_checkout_dir": default_root})
    if settings.install_rocm and not dry_run:
        _install_sdk(settings, host)
    return settings, host


def _install_sdk(settings: Settings, host: Host) -> None:
    """Install the ROCm SDK for --install-rocm, once the choice of projects is known to be valid."""
    choose_projects(settings, replace(host, progress=Progress()))  # The plan will show its warnings.
    extras = [settings.rocm_extras] if settings.rocm_extras else []
    if not (settings.arch or settings.pytorch_rocm_arch):
        extras.append("device-all")  # With no target named, all are built.
    install_rocm(settings.model_copy(update={"rocm_extras": ",".join(extras)}), host)
