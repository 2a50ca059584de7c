"""Implements `rockwheel install-rocm`, which installs the ROCm SDK into the Python that runs rockwheel."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host
from rockwheel.toolchain.install_rocm import install_rocm


@dataclass(frozen=True)
class InstalledSdk:
    """Holds what the command's JSON says about the SDK."""

    version: str
    root: Path
    targets: tuple[str, ...]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(
        parser, ("arch", "rocm_sdk_version", "rocm_extras", "pre", "index_url", "find_links", "pip_cache_dir")
    )


def run(arguments: argparse.Namespace, host: Host) -> Report:
    sdk = install_rocm(read_settings(arguments, host).settings, host)
    return Report(details={"sdk": InstalledSdk(sdk.version, sdk.root, sdk.targets)})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    sdk: InstalledSdk = report.details["sdk"]
    terminal.say(f"Installed ROCm {sdk.version} at {sdk.root}")
