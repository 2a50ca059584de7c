import argparse

from rockwheel.cli.console import Terminal
from rockwheel.cli.flags import add_settings, read_settings
from rockwheel.core.report import Report
from rockwheel.system.host import Host
from rockwheel.toolchain.install_rocm import install_rocm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(
        parser, ("arch", "rocm_sdk_version", "rocm_extras", "pre", "index_url", "find_links", "pip_cache_dir")
    )


def run(arguments: argparse.Namespace, host: Host) -> Report:
    sdk = install_rocm(read_settings(arguments, host).settings, host)
    return Report(details={"sdk": {"version": sdk.version, "root": str(sdk.root), "targets": sdk.targets}})


def show(report: Report, arguments: argparse.Namespace, terminal: Terminal) -> None:
    terminal.say("Installed ROCm {version} at {root}".format_map(report.details["sdk"]))
