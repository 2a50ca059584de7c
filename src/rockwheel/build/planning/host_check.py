"""Checks whether this machine is ready to build, for `rockwheel doctor` and at the start of a build."""

import os
from collections.abc import Sequence

from rockwheel.build.planning.plan import Plan
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.toolchain.discover import sdk_pythons
from rockwheel.toolchain.doctor import HostCheck, Status, check_gpu, check_libuv, diagnose
from rockwheel.toolchain.host_facts import measure_host
from rockwheel.toolchain.msvc import msvc_environment
from rockwheel.toolchain.python import TargetPython, find_python
from rockwheel.toolchain.sdk import find_sdk
from rockwheel.toolchain.sysroot import with_winsysroot
from rockwheel.toolchain.wine import INSTALL_WINE, find_launcher


def examine(settings: Settings, host: Host) -> list[HostCheck]:
    """Run every check of `rockwheel doctor`, including those for the tools that a build's plan looks for."""
    pythons = [find_python(host, wanted) for wanted in settings.python or [None]]
    # A Linux machine that names neither an SDK nor a sysroot may be meant only for verifying wheels.
    means_to_build = host.windows or settings.sdk_site or settings.winsysroot
    if_missing: Status = "error" if means_to_build else "warning"

    checks = [check_gpu(), _check_sdk(settings, host, pythons[0], if_missing)]
    build_host = with_winsysroot(host, settings.winsysroot)
    try:
        build_host = build_host.with_variables(msvc_environment(build_host))
        checks.append(HostCheck("developer-prompt", "ok", "x64"))
    except HostError as error:
        checks.append(HostCheck("developer-prompt", if_missing, error.message, error.fix))
    checks.append(_check_wine(host, if_missing if settings.import_check else "warning"))
    checks += diagnose(measure_host(build_host, [python.executable for python in pythons], settings.work_dir))
    checks.append(check_libuv(host.with_variables(settings.env), settings.winsysroot))
    return checks


def examine_for_build(plan: Plan) -> list[HostCheck]:
    """Run the checks that a build still needs. Making its plan has found the SDK and the developer prompt."""
    toolchain = plan.configs[0].toolchain
    host = plan.host.with_variables({**toolchain.environment, "PATH": os.pathsep.join(toolchain.path)})
    pythons = list(dict.fromkeys(config.toolchain.build_python for config in plan.configs))
    checks = diagnose(measure_host(host, pythons, plan.settings.work_dir))
    return [check for check in checks if check.name != "tar" or _unpacks_aotriton_images(plan)]


def _unpacks_aotriton_images(plan: Plan) -> bool:
    return any(job.payload.flash_attention for job in plan.preview())


def refusal(checks: Sequence[HostCheck]) -> HostError | None:
    """Return one error that names every failed check and its fix, or None if none failed."""
    failed = [check for check in checks if check.status == "error"]
    if not failed:
        return None
    return HostError(" ".join(check.message for check in failed), "\n".join(check.fix for check in failed))


def _check_sdk(settings: Settings, host: Host, python: TargetPython, if_missing: Status) -> HostCheck:
    try:
        sdk = find_sdk(host, sdk_pythons(host, python), settings.sdk_site)
    except HostError as error:
        return HostCheck("rocm-sdk", if_missing, error.message, error.fix)
    return HostCheck("rocm-sdk", "ok", f"{sdk.version} in {sdk.site}")


def _check_wine(host: Host, if_missing: Status) -> HostCheck:
    if find_launcher(host):
        return HostCheck("import-check", "ok", "this host can run Windows code")
    message = "Wine is not installed, so a cross build is refused unless it has --no-import-check."
    return HostCheck("import-check", if_missing, message, INSTALL_WINE)
