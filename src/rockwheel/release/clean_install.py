"""Installs a wheel and its requirements into a new environment of a Windows Python, for the import check."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from rockwheel.core.errors import HostError
from rockwheel.core.findings import Finding
from rockwheel.core.targets import processor
from rockwheel.system.files import remove, rename_over
from rockwheel.system.host import Host
from rockwheel.system.pip import Index
from rockwheel.system.process import Completed
from rockwheel.system.uv import Uv, windows_flags
from rockwheel.toolchain.python import CROSS_DEFAULT, TargetPython
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION, Needs, find_needs, resolve
from rockwheel.toolchain.sdk import Sdk
from rockwheel.toolchain.virtual_env import Venv


def install_as_a_user_would(
    host: Host,
    venv: Venv,
    python: TargetPython,
    wheel: Path,
    *,
    siblings: Sequence[Path],
    targets: Sequence[str],
    sdk: Sdk | None,
    index: Index,
) -> list[Finding]:
    """Install `wheel[device-T]` for each target T, and return a finding for each requirement that cannot be met.

    A requirement is met by one of `siblings` if possible, and else from an index. The installed ROCm SDK is
    used in place if it has all that the wheel asks for, since it is gigabytes large.
    """
    uv = Uv(host, index)
    needs = needs_for_targets(wheel, python, siblings, targets)
    pins, unresolved = resolve(uv, needs, python.version)

    host.progress.update("installing into a clean environment")
    destination = [f"--prefix={venv.folder}"]
    if host.windows:
        interpreter = python.executable
    else:  # uv cannot run a Windows Python here, so it is told the platform instead.
        interpreter = None
        destination += windows_flags(python.version)
    if pins:
        _check(
            uv.fetch("install", *destination, "--no-deps", "--only-binary=:all:", *pins, python=interpreter),
            f"the dependencies of {wheel.name}",
            "Check the network, pip's settings and the free space, then run again.",
        )
    missing_sdk_parts = [str(part) for part in needs.sdk if not (sdk and sdk.satisfies(part))]
    if missing_sdk_parts:
        # A device package lands in the libraries' folder, so the whole SDK must come from one place.
        # Its first package is published only as source.
        flags = ["--only-binary=:all:", f"--no-binary={SDK_DISTRIBUTION}", "--prerelease=allow"]
        _check(
            uv.fetch("install", *destination, *flags, *map(str, needs.sdk), python=interpreter),
            f"{', '.join(missing_sdk_parts)}, which the installed ROCm SDK does not provide",
            "Name AMD's index with --index-url, or run `rockwheel install-rocm` with that version and --arch.",
        )
    # In uv's shared cache, each build's wheel would stay for good.
    private_cache = f"--cache-dir={venv.folder / '.cache'}"
    for local_wheel in (wheel, *needs.wheels):
        result = uv.install_file(local_wheel, *destination, private_cache, python=interpreter)
        _check(result, local_wheel.name, "Check it with `rockwheel verify`.")

    if not host.windows:
        _move_to_windows_layout(venv)
    if sdk and not missing_sdk_parts:
        venv.inherit_sdk(sdk)
    return [*needs.excluded, *unresolved]


def needs_for_targets(
    wheel: Path, python: TargetPython, siblings: Sequence[Path], targets: Sequence[str]
) -> Needs:
    """Return what the wheel requires with the extra `device-T` of each target T."""
    extras = [f"device-{processor(target)}" for target in targets]
    return find_needs([wheel], python.version, at_hand=siblings, extras=extras)


def add_test_requirements(
    host: Host, venv: Venv, python: TargetPython, needs: Needs, requirements: Sequence[str], index: Index
) -> None:
    """Install a suite's packages beside the wheel, in versions that also meet what the wheel `needs`."""
    uv = Uv(host, index)
    host.progress.update("installing the suite's requirements")
    together = replace(needs, others={**needs.others, **dict.fromkeys(requirements, venv.folder)})
    pins, unresolved = resolve(uv, together, python.version)
    if unmet := [finding.subject for finding in unresolved if finding.subject in requirements]:
        raise HostError(
            f"The suite needs {', '.join(unmet)}, and no index has that for Windows and Python "
            f"{python.version} in a version that suits the wheel.",
            "Name an index that has it with --index-url or --find-links, or change `suite-requirements`.",
        )
    flags = [f"--target={venv.site}", "--no-deps", "--only-binary=:all:", *windows_flags(python.version)]
    _check(
        uv.fetch("install", *flags, *pins, python=python.executable if host.windows else None),
        "the suite's requirements",
        "Check the network, pip's settings and the free space, then run again.",
    )


def check_device_packages(host: Host, sdk: Sdk, targets: Sequence[str], index: Index) -> None:
    """Raise an error now, before a long compile, if the import check could not get the SDK's kernels for a target."""
    processors = list(dict.fromkeys(map(processor, targets)))
    required = [f"{SDK_DISTRIBUTION}-sdk-device-{name}=={sdk.version}" for name in processors]
    missing = [text for text in required if not sdk.satisfies(Requirement(text))]
    if not missing:
        return
    flags = ["--no-deps", "--only-binary=:all:", *windows_flags(CROSS_DEFAULT)]
    if Uv(host, index).fetch("compile", "-", *flags, stdin="\n".join(missing)).code:
        install_rocm = (
            f"rockwheel install-rocm --arch {','.join(processors)} --rocm-sdk-version {sdk.version}"
        )
        raise HostError(
            f"The import check needs {', '.join(missing)}, and neither the installed SDK nor an index has it.",
            f"Run `{install_rocm} --index-url URL` with AMD's index, or give this build that --index-url.",
        )


def _move_to_windows_layout(venv: Venv) -> None:
    """Move the packages from `lib/python3.X/site-packages`, where uv put them, to `Lib/site-packages`."""
    # They go by way of the top folder, because `lib` and `Lib` are one folder on some file systems.
    parked = venv.folder / "site-packages"
    Venv(venv.folder, windows=False).site.rename(parked)
    remove(venv.folder / "lib")
    venv.site.parent.mkdir(exist_ok=True)
    rename_over(parked, venv.site)


def _check(result: Completed, packages: str, fix: str) -> None:
    if result.code:
        raise HostError(f"The import check cannot install {packages}:\n{result.complaint}", fix)
