"""Answers `python -m rocm_sdk version`, `targets` and `path --root|--bin|--cmake`, as the real SDK does."""

import argparse

from . import package_folder
from ._dist_info import TARGETS, __version__

parser = argparse.ArgumentParser(prog="rocm-sdk")
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("version")
commands.add_parser("targets")
which = commands.add_parser("path").add_mutually_exclusive_group(required=True)
for flag, folder in {"--root": ".", "--bin": "bin", "--cmake": "lib/cmake"}.items():
    which.add_argument(flag, dest="folder", action="store_const", const=folder)
arguments = parser.parse_args()

if arguments.command == "path":
    print(package_folder("devel") / arguments.folder)
else:
    print(__version__ if arguments.command == "version" else ";".join(TARGETS))
