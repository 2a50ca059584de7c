"""Refuses, before anything is compiled, a setup.py that only a Windows Python can run."""

import ast
from collections.abc import Collection
from pathlib import Path

from rockwheel.core.errors import HostError

_ASKS_THE_HOST = {"sys.platform", "os.name", "platform.system", "sysconfig.get_platform"}


def check_cross_build(name: str, script: Path, text: bytes, needed_modules: Collection[str]) -> None:
    """`needed_modules` are those of the Windows wheels that the project is built against."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return  # the backend says it better
    imported = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    asked = _ASKS_THE_HOST & {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)}
    compiles = any(isinstance(node, ast.keyword) and node.arg == "ext_modules" for node in nodes)
    if loaded := {module.partition(".")[0] for module in imported}.intersection(needed_modules):
        reason = f"imports {min(loaded)}, and this machine's Python cannot load a Windows build of it"
    elif compiles and asked:
        reason = f"chooses what to compile by {min(asked)}, which names this machine and not Windows"
    else:
        return
    raise HostError(
        f"{name} cannot be cross-built: {script} {reason}.",
        "Build it on Windows, or leave it out of this run. PyTorch itself cross-builds from 2.14 on.",
    )
