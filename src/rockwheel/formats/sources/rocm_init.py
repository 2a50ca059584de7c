"""Reads what a `_rocm_init.py` asks of the ROCm SDK, and what the SDK offers, without running either."""

import ast
from dataclasses import dataclass

from rockwheel.formats.sources.python_source import SOURCE_ERRORS, parse_source

FILE_NAME = "_rocm_init.py"
SDK_TABLE_NAME = "_dist_info.py"
"""This file of the `rocm_sdk` package lists the libraries which can be preloaded."""
MAX_BYTES = 64 << 10
_ENTRY_PARAMETERS = ("shortname", "package_name", "so_pattern", "dll_pattern", "posix_relpath", "optional")


@dataclass(frozen=True)
class RocmInit:
    """Describes a package's `_rocm_init.py`, which loads the SDK's DLLs before the package's own."""

    path: str
    preloads: tuple[str, ...] | None = None
    """It loads the libraries with these short names. This is None if the file computes them."""
    version: str | None = None
    """It expects this version of the SDK. A `*` matches any text."""
    fault: str | None = None
    """If the file cannot work, this says why, in words that follow its path in a sentence."""


@dataclass(frozen=True)
class SdkLibrary:
    """Describes a library that the SDK can load by its short name."""

    package: str = ""
    """This part of the SDK ships it: `core` or `libraries`."""
    required_dll: str = ""
    """A DLL must match this pattern. It is empty for a library that is optional or for Linux only."""


def parse_rocm_init(path: str, source: bytes) -> RocmInit:
    """Return what the `_rocm_init.py` with this source preloads, and the version that it expects."""
    try:
        tree = parse_source(source)
    except SOURCE_ERRORS as error:
        return RocmInit(path, fault=f"is not valid Python ({error})")
    preloads = version = None
    defines_initialize = has_call = False
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name="initialize") | ast.alias(name="initialize"):
                defines_initialize = True
            case ast.Call():
                has_call = True
            case ast.keyword(arg="check_version", value=ast.Constant(value=str(text))):
                version = text
            case ast.keyword(arg="preload_shortnames", value=ast.List(elts=items) | ast.Tuple(elts=items)):
                names = tuple(str(item.value) for item in items if isinstance(item, ast.Constant))
                preloads = names if len(names) == len(items) else None
    fault = None if defines_initialize and has_call else "has no initialize() that loads the SDK"
    return RocmInit(path, preloads, version, fault)


def parse_sdk_libraries(source: bytes) -> dict[str, SdkLibrary] | None:
    """Return the libraries that the SDK's `_dist_info.py` lists, by their short names.

    Return None if the file does not spell them all out, so that nobody takes a part for the whole list.
    """
    try:
        tree = parse_source(source)
    except SOURCE_ERRORS:
        return None
    libraries: dict[str, SdkLibrary] = {}
    for node in ast.walk(tree):
        match node:
            case (
                ast.Assign(targets=[ast.Name(id="ALL_LIBRARIES")], value=ast.Dict(keys=keys))
                | ast.AnnAssign(target=ast.Name(id="ALL_LIBRARIES"), value=ast.Dict(keys=keys))
            ):
                libraries |= {str(key.value): SdkLibrary() for key in keys if isinstance(key, ast.Constant)}
            case ast.Call(func=ast.Name(id="LibraryEntry")):
                arguments = _literal_arguments(node)
                if "shortname" not in arguments:
                    return None
                pattern = "" if arguments.get("optional") else arguments.get("dll_pattern", "")
                package = arguments.get("package_name", "")
                libraries[str(arguments["shortname"])] = SdkLibrary(str(package), str(pattern))
    return libraries or None


def _literal_arguments(call: ast.Call) -> dict[str | None, object]:
    """Return the constant arguments of a `LibraryEntry` call, by the names of their parameters."""
    positional = zip(_ENTRY_PARAMETERS, call.args, strict=False)
    named = ((keyword.arg, keyword.value) for keyword in call.keywords)
    return {name: node.value for name, node in (*positional, *named) if isinstance(node, ast.Constant)}
