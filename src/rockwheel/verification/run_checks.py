"""Runs every static check on one wheel."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rockwheel.core.errors import UsageError
from rockwheel.core.findings import Finding, Skipped
from rockwheel.core.report import ShippedBy, ShippedFile, WheelReport
from rockwheel.verification.allowances import waive
from rockwheel.verification.checks import (
    attention_images,
    contents,
    dead_imports,
    debug_runtime,
    dlls,
    duplicates,
    gpu_targets,
    machine,
    metadata,
    openmp,
    paths,
    python_version,
    readable,
    record,
    symbols,
    zip_headers,
)
from rockwheel.verification.evidence import Evidence, Results
from rockwheel.verification.expectations import Expectations
from rockwheel.verification.gpu_code import all_targets
from rockwheel.verification.import_graph import resolve_imports
from rockwheel.verification.inventory import Member, take_inventory
from rockwheel.verification.links import links
from rockwheel.verification.siblings import open_sibling

__all__ = ["Expectations", "check_wheel", "gather", "judge"]

CHECKS: tuple[Callable[[Evidence], Results], ...] = (
    readable.check,
    machine.check,
    python_version.check,
    debug_runtime.check,
    dlls.check,
    symbols.check,
    dead_imports.check,
    duplicates.check,
    openmp.check,
    contents.check,
    gpu_targets.check,
    attention_images.check,
    metadata.check,
    record.check,
    paths.check,
    zip_headers.check,
)
_NOTHING = Expectations()


def check_wheel(path: Path, expect: Expectations = _NOTHING) -> WheelReport:
    """Raises UsageError for a file that cannot be read as a wheel for Windows."""
    return judge(gather(path, expect))


def gather(path: Path, expect: Expectations = _NOTHING) -> Evidence:
    """Read the wheel and resolve its imports."""
    beside = (other for other in expect.siblings if other.resolve() != path.resolve())
    siblings = tuple(map(open_sibling, beside))
    inventory = take_inventory(path, expect.memo)
    platforms = sorted({tag.platform for tag in inventory.name.tags})
    if not inventory.machines and "any" not in platforms:
        message = f"{path.name} is a wheel for {platforms[0]}, and these checks know only Windows."
        raise UsageError(message, "Give a win_amd64, win_arm64 or win32 wheel.")
    return Evidence(inventory, siblings, resolve_imports(inventory, siblings), expect)


def judge(evidence: Evidence) -> WheelReport:
    results = [result for check in CHECKS for result in check(evidence)]
    binaries, required, verdicts = _trace(evidence)
    results += verdicts
    findings: dict[tuple[str, str, str], Finding] = {}
    for finding in sorted((it for it in results if isinstance(it, Finding)), key=_errors_first):
        key = (finding.code, finding.file, finding.subject)
        findings.setdefault(key, waive(finding, evidence.expect.allow))
    return WheelReport(
        path=str(evidence.inventory.path),
        gpu_targets=all_targets(evidence),
        skipped=tuple(result for result in results if isinstance(result, Skipped)),
        findings=tuple(sorted(findings.values(), key=_errors_first)),
        binaries=binaries,
        required=required,
        links=links(evidence.graph, findings.values()),
    )


def _errors_first(finding: Finding) -> bool:
    return finding.severity != "error"


def _trace(
    evidence: Evidence,
) -> tuple[tuple[ShippedFile, ...], tuple[ShippedFile, ...], Sequence[Finding | Skipped]]:
    """How the binaries and the required files were shipped, and what is wrong with that."""
    inventory, expect = evidence.inventory, evidence.expect
    build = None
    verdicts: list[Finding | Skipped] = []
    if expect.build_dir is None:
        verdicts.append(Skipped("provenance", "no build folder given"))
    else:
        # It brings in pydantic and scikit-build-core, which a plain verify should not wait for.
        from rockwheel.verification.provenance import Provenance

        build = Provenance(expect.build_dir, expect.config_settings, expect.build_env)

    def shipped_by(member: Member) -> ShippedBy:
        return build.shipped_by(member.installed) if build else ShippedBy()

    required = []
    for path in contents.required_paths(evidence):
        if members := inventory.under(path):
            # A folder is as good as the worst of its files.
            way = min(map(shipped_by, members), key=lambda way: way.kind == "install-rule")
            required.append(ShippedFile(path, "" if path.endswith("/") else members[0].sha256, way))
            if build and way.kind != "install-rule":
                verdicts.append(build.refusal(path, way))
    binaries = (binary.member for binary in inventory.binaries)
    return (
        tuple(ShippedFile(it.path, it.sha256, shipped_by(it)) for it in binaries),
        tuple(required),
        verdicts,
    )
