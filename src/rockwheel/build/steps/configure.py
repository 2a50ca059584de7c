"""Runs CMake, and stops a build whose wheel would be refused, so that nobody waits an hour for it."""

from rockwheel.build.backend import RunningBackend
from rockwheel.build.job import Job
from rockwheel.core.errors import RefusedError
from rockwheel.core.findings import Finding, has_errors
from rockwheel.pytorch.features import check_features
from rockwheel.verification.allowances import waive


def configure(job: Job, backend: RunningBackend) -> tuple[dict[str, bool], list[Finding]]:
    """Returns the features as CMake decided them, and the warnings for those that were allowed to drop."""
    from rockwheel.verification.provenance import check_install_rules  # slow, and CMake is running by now

    backend.run_until("configured")
    environment = job.environment.whole
    output = job.log.read_text(encoding="utf-8")
    configured = check_features(job.recipe.feature, environment, job.cmake_dir, output)
    findings = [waive(each, job.allow) for each in configured.dropped]
    # A dropped feature takes its install rules with it.
    if not has_errors(findings) and job.backend.has_install_rules and job.required:
        findings += check_install_rules(job.cmake_dir, job.required, job.config_settings, environment)
    if has_errors(findings):
        raise RefusedError(findings)
    return configured.features, findings
