"""Runs the static checks, then the import check, and remembers what passed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rockwheel import data
from rockwheel.build.backend.session import BackendCall
from rockwheel.build.steps.stage import Payload
from rockwheel.build.work_folder.layout import Layout
from rockwheel.build.work_folder.state import Checked, WheelRecord
from rockwheel.config.recipe_schema import Recipe
from rockwheel.core.findings import Allowance, Finding, Skipped
from rockwheel.core.report import WheelReport
from rockwheel.release.import_check import CHECK, check_import
from rockwheel.system.files import size_and_time
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.snapshot import fingerprint, snapshot
from rockwheel.toolchain.discover import Toolchain
from rockwheel.verification.allowances import waive

TURNED_OFF = Skipped(CHECK, "turned off by --no-import-check")


@dataclass(frozen=True)
class Checks:
    recipe: Recipe
    toolchain: Toolchain
    targets: tuple[str, ...]
    siblings: tuple[Path, ...]
    """Wheels of this run that this one depends on."""
    index: Index
    allow: tuple[Allowance, ...]
    require: tuple[str, ...]
    imports: bool
    dead_import_fix: str

    def static_inputs(self) -> str:
        """What the static checks depend on, besides the wheels."""
        siblings = [(wheel.name, size_and_time(wheel)) for wheel in self.siblings]
        return fingerprint([siblings, self.allow, list(map(snapshot, self.toolchain.sdk.runtime_packages))])

    def import_inputs(self) -> str | None:
        """None for a user's smoke test: nobody knows what it reads, so it runs every time."""
        if not (self.imports and self.toolchain.launcher):
            return fingerprint([self.imports])
        ours = data.bundled("recipes").resolve()
        if not all(smoke.script.resolve().is_relative_to(ours) for smoke in self.recipe.smoke):
            return None
        return fingerprint([snapshot(ours), self.index, self.require])

    def have_passed(self, record: WheelRecord) -> bool:
        """Whether checking again could tell nothing new."""
        return (record.static.inputs, record.final.inputs) == (self.static_inputs(), self.import_inputs())


def load_checks(layout: Layout) -> None:
    """Ahead of their use, at a time when we only wait for CMake."""
    from rockwheel.verification import content_cache, run_checks

    run_checks.every_check()
    content_cache.load(layout.verify_cache)


def verify(
    checks: Checks, record: WheelRecord, call: BackendCall, payload: Payload, host: Host
) -> tuple[WheelReport, ...]:
    record.final = Checked()
    if record.static.inputs != (inputs := checks.static_inputs()):
        reports = _check_statically(checks, record, call, payload)
        if not all(report.ok for report in reports):
            return _with_results(reports, [Skipped(CHECK, "the wheel was already refused")])
        record.static = Checked(inputs, reports)

    wheel, *devices = (call.layout.wheels / name for name in record.result)
    before = checks.import_inputs()
    results: Sequence[Finding | Skipped] = [TURNED_OFF]
    if checks.imports:
        results = check_import(
            host,
            wheel,
            checks.recipe,
            python=checks.toolchain.python,
            folder=call.layout.work / "clean",
            log=call.layout.log,
            index=checks.index,
            targets=checks.targets,
            siblings=(*devices, *checks.siblings),
            sdk=checks.toolchain.sdk,
            features=record.facts["features"],
        )
    waived = [waive(each, checks.allow) if isinstance(each, Finding) else each for each in results]
    final = _with_results(record.static.reports, waived)
    # A required check that could not run may be able to next time.
    if before and final[0].ok and not any(each.check in checks.require for each in final[0].skipped):
        record.final = Checked(before, list(final))
    return final


def _with_results(
    reports: Sequence[WheelReport], results: Sequence[Finding | Skipped]
) -> tuple[WheelReport, ...]:
    main, *others = reports
    findings = (*main.findings, *(each for each in results if isinstance(each, Finding)))
    skipped = (*main.skipped, *(each for each in results if isinstance(each, Skipped)))
    return (replace(main, findings=findings, skipped=skipped), *others)


def _check_statically(
    checks: Checks, record: WheelRecord, call: BackendCall, payload: Payload
) -> list[WheelReport]:
    from rockwheel.verification.run_checks import Expectations, check_wheel, check_wheels

    packed, *split = (call.layout.wheels / name for name in record.wheels)
    general = Expectations(
        targets=checks.targets if checks.recipe.gpu_code else (),
        siblings=(*checks.siblings, *checks.toolchain.sdk.runtime_packages),
        allow=checks.allow,
    )
    report = check_wheel(
        packed,
        replace(
            general,
            build_dir=call.layout.cmake if call.backend.has_install_rules else None,
            config_settings=call.config_settings,
            build_env=call.environment.whole,
            required=payload.required,
            forbidden=payload.forbidden,
            staged=record.staged,
            cache=call.layout.verify_cache,
            explain_dead_imports=lambda: checks.dead_import_fix,
        ),
    )
    why = Skipped(
        "provenance", f"{call.backend.name} packs whole folders, so there are no install rules to check"
    )
    report = replace(report, skipped=tuple(why if it.check == why.check else it for it in report.skipped))
    if not (split and report.ok):
        return [report]

    def traced(part: WheelReport) -> WheelReport:
        """How each file was shipped is known from the wheel that was split."""
        skipped = (*(it for it in part.skipped if it.check != why.check), *[why] * (why in report.skipped))
        ways = {binary.path: binary.shipped_by for binary in report.binaries}
        binaries = tuple(replace(it, shipped_by=ways.get(it.path, it.shipped_by)) for it in part.binaries)
        return replace(part, skipped=skipped, binaries=binaries)

    main, *devices = map(traced, check_wheels(split, general))
    return [replace(main, required=report.required), *devices]


def headers_to_add(lint: Iterable[Finding], checkout: Path) -> str:
    """The binary no longer knows which function it lost; the source does."""
    advice = [f"{each.subject}: {each.fix}" for each in lint if each.subject != "lint"]
    return " ".join([*advice, f'`rockwheel lint --fix "{checkout}"` does that.']) if advice else ""
