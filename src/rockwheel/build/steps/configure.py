"""Lets CMake configure, and stops a build that is bound to fail, so that nobody waits an hour for it."""

from rockwheel.build.backend.session import RunningBackend
from rockwheel.build.job_run import JobRun
from rockwheel.build.kernel_flags import check_kernel_optimisation
from rockwheel.build.planning.cmake_arguments import check_arrival
from rockwheel.build.planning.job import Job
from rockwheel.core.errors import RefusedError
from rockwheel.core.findings import has_errors
from rockwheel.pytorch.cmake_probe import read_variables
from rockwheel.pytorch.features import check_features
from rockwheel.verification.allowances import waive


def run_configure(run: JobRun, backend: RunningBackend) -> None:
    """Wait for CMake, then check its settings and features, the kernels' flags and the install rules."""
    # This import is slow, and CMake is running by now.
    from rockwheel.verification.provenance import check_install_rules

    job, call = run.job, run.job.call
    environment, cmake_folder = call.environment.whole, job.layout.cmake
    backend.run_until("configured")

    cmake_variables = read_variables(cmake_folder) if _runs_probe(job) else {}
    check_arrival(job.project.recipe, call.environment.cache_key_variables, cmake_variables)
    cmake_output = job.layout.log.read_text(encoding="utf-8")
    feature_check = check_features(job.project.recipe.feature, environment, cmake_variables, cmake_output)
    findings = [waive(finding, job.checks.allow) for finding in feature_check.dropped]
    findings += [waive(finding, job.checks.allow) for finding in check_kernel_optimisation(run)]
    # A dropped feature takes its install rules with it, and their absence would only repeat that error.
    if call.backend.has_install_rules and job.payload.required and not has_errors(findings):
        findings += check_install_rules(cmake_folder, job.payload.required, call.config_settings, environment)
    if has_errors(findings):
        raise RefusedError(findings)

    run.outcome.facts.features = feature_check.features
    run.outcome.findings += tuple(findings)
    run.allowed_findings = findings
    run.user_paths.write_database(cmake_folder, job.layout.work, environment.get("INCLUDE", ""))


def _runs_probe(job: Job) -> bool:
    """Return whether the job's CMake must have run the probe. scikit-build-core can also build without CMake."""
    if job.project.recipe.feature:
        return True
    return job.call.backend.has_install_rules and (job.layout.cmake / "CMakeCache.txt").exists()
