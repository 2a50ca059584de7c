"""Checks the host: alone, or at the start of a build."""

import os
from collections.abc import Sequence

from rockwheel.build.planning.plan import Plan
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError
from rockwheel.system.host import Host
from rockwheel.toolchain.discover import sdk_pythons
from rockwheel.toolchain.doctor import HostCheck, Status, diagnose
from rockwheel.toolchain.host_facts import measure_host
from rockwheel.toolchain.msvc import msvc_environment
from rockwheel.toolchain.python import find_python
from rockwheel.toolchain.sdk import find_sdk
from rockwheel.toolchain.sysroot import with_winsysroot
from rockwheel.toolchain.wine import find_launcher


def examine(settings: Settings, host: Host) -> list[HostCheck]:
    pythons = [find_python(host, wanted) for wanted in settings.python or [None]]
    # Off Windows only the sample can be built, and it brings its own SDK and C runtime.
    lacking: Status = "error" if host.windows else "skipped"
    checks = []
    try:
        sdk = find_sdk(host, sdk_pythons(host, pythons[0]), settings.sdk_site)
        checks.append(HostCheck("rocm-sdk", "ok", f"{sdk.version} in {sdk.site}"))
    except HostError as error:
        checks.append(HostCheck("rocm-sdk", lacking, error.message, error.fix))
    try:
        host = with_winsysroot(host, settings.winsysroot)
        host = host.with_variables(msvc_environment(host))
        checks.append(HostCheck("developer-prompt", "ok", "x64"))
    except HostError as error:
        checks.append(HostCheck("developer-prompt", lacking, error.message, error.fix))
    if find_launcher(host):
        checks.append(HostCheck("import-check", "ok", "this host can run Windows code"))
    else:
        message = "Without Wine, builds skip the import check."
        checks.append(HostCheck("import-check", "warning", message, "apt-get install wine wine64"))
    return checks + diagnose(measure_host(host, [each.executable for each in pythons], settings.work_dir))


def examine_for_build(plan: Plan) -> list[HostCheck]:
    """Making the plan has already found the SDK and the developer prompt."""
    toolchain = plan.configs[0].toolchain
    host = plan.host.with_variables({**toolchain.environment, "PATH": os.pathsep.join(toolchain.path)})
    pythons = list(dict.fromkeys(config.toolchain.build_python for config in plan.configs))
    return diagnose(measure_host(host, pythons, plan.settings.work_dir))


def refusal(checks: Sequence[HostCheck]) -> HostError | None:
    errors = [check for check in checks if check.status == "error"]
    if not errors:
        return None
    return HostError(" ".join(check.message for check in errors), "\n".join(check.fix for check in errors))
