"""Reads the text files that people write, however their editor saved them."""

import json
import sys
from pathlib import Path
from typing import Any

from rockwheel.core.errors import UsageError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16, with or without a BOM; line ends come back as LF."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    try:
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line} is not UTF-8 text.", "Save the file as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        fix = "Mend that line."
        if "\\" in text:
            fix += " Write a Windows path in single quotes, as in 'C:\\src', or with forward slashes."
        raise UsageError(f"{path} is not valid TOML: {error}.", fix) from error
