"""Installs the ROCm SDK into the caller's Python environment, which nothing else in rockwheel touches."""

import logging
import re
import sys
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
from rockwheel.toolchain.gpus import native_targets, without_native
from rockwheel.toolchain.sdk import Sdk, find_sdk

_LOGGER = logging.getLogger(__name__)


def _device_extras(settings: Settings) -> list[str]:
    """For the targets, or else this machine's card. pip passes over the extras that an older SDK lacks."""
    text = without_native(",".join(settings.arch) or settings.pytorch_rocm_arch or ",".join(native_targets()))
    # The SDK to come may know a target that our table lacks.
    targets = data.target_table().parse(text, re.findall(r"gfx\d{4}\b", text)).targets if text else ()
    return [f"device-{processor(target)}" for target in targets]


def install_command(settings: Settings) -> list[str]:
    version = settings.rocm_sdk_version or ""
    wanted = ["libraries", "devel", *(settings.rocm_extras or "").split(","), *_device_extras(settings)]
    extras = ",".join(dict.fromkeys(filter(None, map(str.strip, wanted))))
    requirement = f"rocm[{extras}]{'==' * version[:1].isdigit()}{version}"
    try:
        Requirement(requirement)
    except InvalidRequirement:
        raise UsageError(
            f"{requirement} is not a valid requirement.", "Check --rocm-sdk-version and --rocm-extras."
        ) from None
    flags = ["--force-reinstall", *["--pre"] * settings.pre, *settings.index.flags]
    return [sys.executable, "-m", "pip", "install", *flags, requirement]


def install_rocm(settings: Settings, host: Host) -> Sdk:
    command = install_command(settings)
    # `rocm` is an sdist that picks a GPU family when built, so a cached wheel of it may be for another.
    pip(host, "cache", "remove", "rocm", *settings.index.cache_flags)
    host.progress.note(f"Installing {command[-1]} into {sys.prefix}")
    lines = []
    with host.lock(host.cache / "sdk.lock", "the ROCm SDK"), host.runner.start(command) as process:
        assert process.stdin and process.stdout
        process.stdin.close()  # pip must not wait for a password
        for raw in process.stdout:
            lines.append(decode(raw).strip())
            _LOGGER.debug("%s", lines[-1])
            host.progress.update(lines[-1])
        if process.wait():
            said = [line for line in lines if line.lower().startswith("error")] or lines[-5:]
            place = settings.index_url or settings.find_links or "its own index"
            raise HostError(
                "\n".join([f"pip could not install {command[-1]} from {mask(place)}:", *said]),
                "Name AMD's index with --index-url or --find-links, and check the version and the extras.",
            )
    try:
        return find_sdk(host, [Path(sys.executable)])
    except HostError as error:  # its own advice is to run this command
        raise HostError(
            f"pip installed {command[-1]}, but that gave no working SDK. {error.message}",
            "Check that the index is AMD's, or choose another --rocm-sdk-version.",
        ) from error
