"""`--require CHECK`: a check that must run, and may not be skipped."""

from collections.abc import Collection, Iterable
from pathlib import PurePath

from rockwheel.core.errors import HostError, UsageError, did_you_mean
from rockwheel.core.report import WheelReport

# Each check that can be skipped, and what lets it run.
CHECKS = {
    "import": "Use `rockwheel build` or `rockwheel test`, on Windows or with Wine, without --no-import-check",
    "gpu": "Use `rockwheel build` or `rockwheel test` on a machine with a GPU of the wheel's targets",
    "smoke-test": "Test on a machine and a build that support every case of the smoke tests",
    "provenance": "Build with scikit-build-core, and give `verify` its --build-dir",
    "symbols": "Give the wheel's dependencies with --with or --with-deps",
    "dependencies": "Name an index that has the wheel's dependencies with --index-url",
    "gpu-targets": "Give --arch, and the device wheels of a split wheel",
    "attention-images": "Give --arch, and the device wheels of a split wheel",
    "device-wheels": "Give the host wheel and its device wheels together",
    "binaries": "Give only wheels for Windows",
    "dead-imports": "Check an x64 wheel",
    "programs": "Replace the .exe files that are not Windows programs",
}


def parse_required(names: Iterable[str]) -> tuple[str, ...]:
    """The checks that these words name. A word may be a comma list."""
    checks = [check.strip().lower() for name in names for check in name.split(",") if check.strip()]
    for check in checks:
        if check not in CHECKS:
            raise UsageError(
                f"'{check}' is not a check that can be required.",
                f"{did_you_mean(check, CHECKS)}The checks are: {', '.join(CHECKS)}.",
            )
    return tuple(dict.fromkeys(checks))


def unmet_requirement(required: Collection[str], wheels: Iterable[WheelReport]) -> HostError | None:
    """The error for the first required check that was skipped. A refused wheel has failed already."""
    for wheel in wheels:
        for skipped in wheel.skipped if wheel.ok else ():
            # The GPU tests run after the import, so they go with it.
            for check in (skipped.check, "gpu") if skipped.check == "import" else (skipped.check,):
                if check in required:
                    return HostError(
                        f"The required check `{check}` did not run on {PurePath(wheel.path).name}: "
                        f"{skipped.reason.rstrip('.')}.",
                        f"{CHECKS[skipped.check]}, or leave out --require {check}.",
                    )
    return None
