"""Installs the ROCm SDK into the caller's Python environment, which nothing else in rockwheel changes."""

import logging
import re
import sys
from collections import deque
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from rockwheel import data
from rockwheel.config.settings import Settings
from rockwheel.core.errors import HostError, UsageError
from rockwheel.core.secrets import mask
from rockwheel.core.targets import processor
from rockwheel.system.host import Host
from rockwheel.system.pip import pip
from rockwheel.system.process import decode
from rockwheel.toolchain.gpus import expand_native, native_targets
from rockwheel.toolchain.sdk import Sdk, find_sdk

_LOGGER = logging.getLogger(__name__)
_LINES_QUOTED = 12


def install_rocm(settings: Settings, host: Host) -> Sdk:
    """Install the SDK with pip, and return it once it has been seen to work."""
    command = install_command(settings)
    requirement = command[-1]
    # `rocm` is an sdist that picks a GPU family when it is built, so a cached wheel may be for another.
    pip(host, "cache", "remove", "rocm", *settings.index.cache_flags)
    host.progress.note(f"Installing {requirement} into {sys.prefix}")
    with host.lock(host.cache / "sdk.lock", "the ROCm SDK"):
        exit_code, last_lines = _run_with_progress(host, command)
    if exit_code:
        index = settings.index_url or settings.find_links or "its own index"
        raise HostError(
            f"pip could not install {requirement} from {mask(index)}:\n{last_lines}",
            "Name AMD's index with --index-url or --find-links, and check the version and the extras.",
        )
    try:
        return find_sdk(host, [Path(sys.executable)])
    except HostError as error:  # That error's own advice is to run this command.
        raise HostError(
            f"pip installed {requirement}, but that gave no working SDK. {error.message}",
            "Check that the index is AMD's, or choose another --rocm-sdk-version.",
        ) from error


def install_command(settings: Settings) -> list[str]:
    """Return the pip command that installs the SDK. Its last word is the requirement."""
    flags = ["--force-reinstall"]
    if settings.pre:
        flags.append("--pre")
    return [sys.executable, "-m", "pip", "install", *flags, *settings.index.flags, _requirement(settings)]


def _requirement(settings: Settings) -> str:
    """Return a requirement such as `rocm[libraries,devel,device-gfx1201]==7.14.0`."""
    users_extras = (settings.rocm_extras or "").replace(",", " ").split()
    # pip passes over the device extras that an older SDK lacks.
    device_extras = [f"device-{processor(target)}" for target in _targets(settings)]
    extras = dict.fromkeys(["libraries", "devel", *users_extras, *device_extras])
    specifier = settings.rocm_sdk_version or ""
    if specifier[:1].isdigit():
        specifier = f"=={specifier}"
    requirement = f"rocm[{','.join(extras)}]{specifier}"
    try:
        Requirement(requirement)
    except InvalidRequirement:
        raise UsageError(
            f"{requirement} is not a valid requirement.", "Check --rocm-sdk-version and --rocm-extras."
        ) from None
    return requirement


def _targets(settings: Settings) -> tuple[str, ...]:
    """Return the targets that the settings name, or else those of this machine's cards."""
    text = ",".join(settings.arch) or settings.pytorch_rocm_arch or ",".join(native_targets())
    if not text:
        return ()
    text = expand_native(text)
    # The SDK that is about to be installed may know a target that rockwheel's table lacks.
    return data.target_table().parse(text, also_known=re.findall(r"gfx\d{4}\b", text)).targets


def _run_with_progress(host: Host, command: list[str]) -> tuple[int, str]:
    """Run pip, show each line of its output as progress, and return its exit code and last lines."""
    last_lines: deque[str] = deque(maxlen=_LINES_QUOTED)
    with host.runner.start(command) as process:
        assert process.stdin and process.stdout
        process.stdin.close()  # pip must not wait for a password.
        for raw_line in process.stdout:
            line = mask(decode(raw_line).strip())
            _LOGGER.debug("%s", line)
            host.progress.update(line)
            last_lines.append(line)
        return process.wait(), "\n".join(last_lines)
