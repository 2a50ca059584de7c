"""Installs wheels into a new environment of a Windows Python, as a user would get them."""

from collections.abc import Sequence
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
from rockwheel.toolchain.requirements import SDK_DISTRIBUTION, find_needs, resolve
from rockwheel.toolchain.sdk import Sdk
from rockwheel.toolchain.virtual_env import Venv


def fill(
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
    """Install `wheel[device-T]` for each target. The result names the requirements that cannot be met."""
    uv = Uv(host, index)
    extras = [f"device-{processor(target)}" for target in targets]
    needs = find_needs([wheel], python.version, at_hand=siblings, extras=extras)
    pins, findings = resolve(uv, needs, python.version)

    host.progress.update("installing into a clean environment")
    interpreter = python.executable if host.windows else None
    where = [f"--prefix={venv.folder}", *([] if host.windows else windows_flags(python.version))]
    advice = "Check the network, pip's settings and the free space, then run again."
    if pins:
        done = uv.fetch("install", *where, "--no-deps", "--only-binary=:all:", *pins, python=interpreter)
        _check(done, f"the dependencies of {wheel.name}", advice)
    lacking = [each for each in needs.sdk if not (sdk and sdk.satisfies(each))]
    if lacking:
        # A device package lands in the libraries' folder, so the SDK comes whole from one place.
        # Its first package is published only as source.
        builds = ["--only-binary=:all:", f"--no-binary={SDK_DISTRIBUTION}", "--prerelease=allow"]
        _check(
            uv.fetch("install", *where, *builds, *map(str, needs.sdk), python=interpreter),
            f"{', '.join(map(str, lacking))}, which the installed ROCm SDK does not provide",
            "Name AMD's index with --index-url, or run `rockwheel install-rocm` with that version and --arch.",
        )
    # A cache of its own: each build's wheel would stay in the shared one for good.
    for each in (wheel, *needs.wheels):
        done = uv.install_file(each, *where, f"--cache-dir={venv.folder / '.cache'}", python=interpreter)
        _check(done, each.name, "Check it with `rockwheel verify`.")

    if not host.windows:  # uv used this machine's layout
        (site := Venv(venv.folder, windows=False).site).rename(moved := venv.folder / site.name)
        remove(venv.folder / "lib")
        venv.site.parent.mkdir(exist_ok=True)
        rename_over(moved, venv.site)
    if sdk and not lacking:
        venv.inherit_sdk(sdk)
    return [*needs.excluded, *findings]


def check_device_packages(host: Host, sdk: Sdk, targets: Sequence[str], index: Index) -> None:
    """Before a compile: whether the import check will get the SDK's kernels for these targets."""
    wanted = [Requirement(f"{SDK_DISTRIBUTION}-sdk-device-{processor(it)}=={sdk.version}") for it in targets]
    if lacking := [str(each) for each in wanted if not sdk.satisfies(each)]:
        flags = ["--no-deps", "--only-binary=:all:", *windows_flags(CROSS_DEFAULT)]
        if Uv(host, index).fetch("compile", "-", *flags, stdin="\n".join(lacking)).code:
            arch = ",".join(dict.fromkeys(map(processor, targets)))
            raise HostError(
                f"The import check needs {', '.join(lacking)}, and neither the installed SDK nor an index has it.",
                f"Run `rockwheel install-rocm --arch {arch} --rocm-sdk-version {sdk.version} --index-url URL` "
                "with AMD's index, or give this build that --index-url.",
            )


def _check(done: Completed, what: str, fix: str) -> None:
    if done.code:
        raise HostError(f"The import check cannot install {what}:\n{done.complaint}", fix)
