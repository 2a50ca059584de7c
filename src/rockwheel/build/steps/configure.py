"""Runs CMake, and stops a build whose wheel would be refused, so that nobody waits an hour for it."""

from collections.abc import Sequence

from rockwheel.build.backend.session import BackendCall, RunningBackend
from rockwheel.build.steps.stage import Payload
from rockwheel.core.errors import RefusedError
from rockwheel.core.findings import Allowance, Finding, has_errors
from rockwheel.pytorch.features import check_features
from rockwheel.verification.allowances import waive


def configure(
    backend: RunningBackend, call: BackendCall, payload: Payload, allow: Sequence[Allowance]
) -> tuple[dict[str, bool], list[Finding]]:
    """Returns the features as CMake decided them, and the warnings for those that were allowed to drop."""
    from rockwheel.verification.provenance import check_install_rules  # slow, and CMake is running by now

    backend.run_until("configured")
    environment, folder = call.environment.whole, call.layout.cmake
    output = call.layout.log.read_text(encoding="utf-8")
    configured = check_features(payload.recipe.feature, environment, folder, output)
    findings = [waive(each, allow) for each in configured.dropped]
    # A dropped feature takes its install rules with it.
    if not has_errors(findings) and call.backend.has_install_rules and payload.required:
        findings += check_install_rules(folder, payload.required, call.config_settings, environment)
    if has_errors(findings):
        raise RefusedError(findings)
    return configured.features, findings
