"""The version and the requirements, from the variables that later PyTorch reads."""

import os
from collections.abc import Mapping

_REQUIREMENTS = [
    "filelock",
    "fsspec",
    "jinja2",
    "networkx",
    "setuptools",
    "sympy==1.13.1",
    "typing-extensions",
]


def dynamic_metadata(settings: Mapping[str, object], project: Mapping[str, object]) -> dict[str, object]:
    extra = os.environ.get("PYTORCH_EXTRA_INSTALL_REQUIREMENTS", "").split("|")
    return {
        "version": os.environ["PYTORCH_BUILD_VERSION"],
        "dependencies": [*_REQUIREMENTS, *filter(None, extra)],
    }
