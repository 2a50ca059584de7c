"""Refuses a cross build whose setup.py only a Windows Python can run, before anything is compiled."""

import ast
from collections.abc import Collection
from pathlib import Path

from rockwheel.core.errors import HostError

_PLATFORM_QUERIES = {"sys.platform", "os.name", "platform.system", "sysconfig.get_platform"}


def check_cross_build(name: str, script: Path, text: bytes, needed_modules: Collection[str]) -> None:
    """Raise HostError if the setup.py with this text cannot make a Windows wheel on this machine's Python.

    `needed_modules` names the modules of the Windows wheels that the project is built against.
    """
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return  # The build backend will report this, in better words.
    windows_imports = _imported_modules(tree).intersection(needed_modules)
    platform_queries = _platform_queries(tree)
    if windows_imports:
        reason = (
            f"imports {min(windows_imports)}, and this machine's Python cannot load a Windows build of it"
        )
    elif platform_queries and _declares_extensions(tree):
        reason = (
            f"chooses what to compile by {min(platform_queries)}, which names this machine and not Windows"
        )
    else:
        return
    raise HostError(
        f"{name} cannot be cross-built: {script} {reason}.",
        "Build it on Windows, or leave it out of this run. PyTorch itself cross-builds from 2.14 on.",
    )


def _imported_modules(tree: ast.Module) -> set[str]:
    """Return the top-level modules that the script imports anywhere."""
    dotted_names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            dotted_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            dotted_names.append(node.module)
    return {name.partition(".")[0] for name in dotted_names}


def _platform_queries(tree: ast.Module) -> set[str]:
    """Return the expressions, such as `sys.platform`, by which the script asks which system it runs on."""
    attributes = {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    return attributes & _PLATFORM_QUERIES


def _declares_extensions(tree: ast.Module) -> bool:
    return any(isinstance(node, ast.keyword) and node.arg == "ext_modules" for node in ast.walk(tree))
