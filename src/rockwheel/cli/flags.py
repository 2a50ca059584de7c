"""Makes flags from the settings, and settings from the flags."""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, get_args, get_origin

from rockwheel.cli.console import set_verbose
from rockwheel.config.merge import Configured, configure, flag_of
from rockwheel.config.settings import Settings, about
from rockwheel.system.host import SETTINGS_FILE, Host


def add_settings(
    parser: argparse.ArgumentParser, names: Iterable[str], headings: Mapping[str, str] | None = None
) -> None:
    """`headings` has a title for each setting that starts a group in the help."""
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help=f"settings file (default: ./{SETTINGS_FILE})")
    for name in names:
        if headings and name in headings:
            add = parser.add_argument_group(headings[name]).add_argument
        described, kind = about(name), Settings.model_fields[name].annotation
        if not described or name == "verbose":  # every command has --verbose
            continue
        flag, text = flag_of(name), described.help
        if kind is bool or bool in get_args(kind):
            add(flag, action=argparse.BooleanOptionalAction, help=text)
        elif get_origin(kind) is Literal:
            add(flag, choices=get_args(kind), help=text)
        else:
            action = "append" if get_origin(kind) in (tuple, dict) else "store"
            add(flag, action=action, metavar=described.metavar, help=text)


def read_settings(arguments: argparse.Namespace, host: Host) -> Configured:
    flags = {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}
    configured = configure(host, flags, arguments.config)
    set_verbose(configured.settings.verbose)
    return configured
