"""Makes a command's flags from the settings, and reads the settings back from the parsed flags."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from rockwheel.cli.console import set_verbose
from rockwheel.cli.therock import SCRIPT_DEFAULTS
from rockwheel.config.merge import Configured, configure, flag_of
from rockwheel.config.settings import Settings, about
from rockwheel.system.host import SETTINGS_FILE, Host


def add_settings(
    parser: argparse.ArgumentParser, names: Iterable[str], headings: Mapping[str, str] | None = None
) -> None:
    """Add `--config` and a flag for each named setting.

    `headings` maps a setting to the title of the group that it starts in the help.
    """
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help=f"settings file (default: ./{SETTINGS_FILE})"
    )
    add_argument = parser.add_argument
    for name in names:
        if headings and name in headings:
            add_argument = parser.add_argument_group(headings[name]).add_argument
        if name != "verbose":  # Every command has --verbose already.
            _add_flag(add_argument, name)


def _add_flag(add_argument: Callable[..., Any], name: str) -> None:
    """Add the kind of flag that a setting's type calls for: a switch, a choice, a repeated or a single value."""
    described = about(name)
    if not described:
        return
    flag, value_type = flag_of(name), Settings.model_fields[name].annotation
    if value_type is bool or bool in get_args(value_type):
        add_argument(flag, action=argparse.BooleanOptionalAction, help=described.help)
    elif get_origin(value_type) is Literal:
        add_argument(flag, choices=get_args(value_type), help=described.help)
    elif name == "project":  # A shell's pattern, such as `sdists/*.tar.gz`, gives several at once.
        add_argument(flag, action="extend", nargs="+", metavar=described.metavar, help=described.help)
    else:
        action = "append" if get_origin(value_type) in (tuple, dict) else "store"
        add_argument(flag, action=action, metavar=described.metavar, help=described.help)


def read_settings(arguments: argparse.Namespace, host: Host) -> Configured:
    """Merge the parsed flags with the variables and the settings file, and apply the `verbose` setting."""
    flags = {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}
    defaults = SCRIPT_DEFAULTS if arguments.script_dir else None
    configured = configure(host, flags, arguments.config, defaults)
    set_verbose(configured.settings.verbose)
    return configured
