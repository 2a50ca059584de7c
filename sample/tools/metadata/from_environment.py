"""Gives scikit-build-core the version and the dependencies."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    version = os.environ.get("PYTORCH_BUILD_VERSION") or Path("version.txt").read_text().strip()
    if (number := int(os.environ.get("PYTORCH_BUILD_NUMBER", "1"))) > 1:
        version += f".post{number}"
    extra = os.environ.get("PYTORCH_EXTRA_INSTALL_REQUIREMENTS", "")
    return {"version": version, "dependencies": [part for part in extra.split("|") if part]}
