"""Reads the options that make the checks stricter or laxer: `--require CHECK` and `--allow CODE:SUBJECT`."""

from collections.abc import Collection, Iterable
from pathlib import PurePath

from rockwheel.core.errors import HostError, UsageError, did_you_mean
from rockwheel.core.findings import Allowance, Skipped
from rockwheel.core.report import WheelReport

# This maps each check that can be skipped to the advice that makes it run.
CHECKS = {
    "import": "Use `rockwheel build` or `rockwheel test`, on Windows or with Wine, without --no-import-check",
    "gpu": "Use `rockwheel build` or `rockwheel test` on a machine with a GPU of the wheel's targets",
    "smoke-test": "Test on a machine and a build that support every case of the smoke tests",
    "provenance": "Build with scikit-build-core, and give `verify` its --build-dir",
    "symbols": "Give the wheel's dependencies with --with or --with-deps",
    "preloads": "Give the ROCm SDK's `rocm_sdk` folder with --with, or check an environment with --installed",
    "dependencies": "Name an index that has the wheel's dependencies with --index-url",
    "gpu-targets": "Give --arch, and the device wheels of a split wheel",
    "attention-images": "Give --arch, and the device wheels of a split wheel",
    "kernels": "Give a split wheel together with its device wheels, and check only x64 code without SPIR-V",
    "device-wheels": "Give the host wheel and its device wheels together",
    "binaries": "Give only wheels for Windows",
    "dead-imports": "Check an x64 wheel",
    "programs": "Replace the .exe files that are not Windows programs",
}


def parse_allowance(text: str) -> Allowance:
    """Return the allowance that `CODE:SUBJECT` spells."""
    code, _, subject = text.partition(":")
    if not subject.strip():
        raise UsageError(
            f"The allowance '{text}' has no subject.", "Write CODE:SUBJECT, as in missing-dll:foo.dll."
        )
    return Allowance(code.strip().lower(), subject.strip(), "allowed on the command line")


def parse_required(values: Iterable[str]) -> tuple[str, ...]:
    """Return the checks that the values of `--require` name. A value may be a list with commas."""
    words = ",".join(values).lower().split(",")
    checks = [word.strip() for word in words if word.strip()]
    for check in checks:
        if check not in CHECKS:
            raise UsageError(
                f"'{check}' is not a check that can be required.",
                f"{did_you_mean(check, CHECKS)}The checks are: {', '.join(CHECKS)}.",
            )
    return tuple(dict.fromkeys(checks))


def unmet_requirement(required: Collection[str], wheels: Iterable[WheelReport]) -> HostError | None:
    """Return an error for the first required check that was skipped, or None if they all ran."""
    for wheel in wheels:
        if not wheel.ok:  # a refused wheel has failed already
            continue
        for skipped in wheel.skipped:
            for check in _checks_lost_with(skipped):
                if check in required:
                    return HostError(
                        f"The required check `{check}` did not run on {PurePath(wheel.path).name}: "
                        f"{skipped.reason.rstrip('.')}.",
                        f"{CHECKS[skipped.check]}, or leave out --require {check}.",
                    )
    return None


def _checks_lost_with(skipped: Skipped) -> list[str]:
    """Return the skipped check and those that depend on it: the GPU tests run only after the import."""
    return ["import", "gpu"] if skipped.check == "import" else [skipped.check]
