"""What a `_rocm_init.py` asks of the SDK, read without running it."""

import ast
from dataclasses import dataclass

from rockwheel.formats.sources.python_source import SOURCE_ERRORS, parse_source

FILE_NAME = "_rocm_init.py"
MAX_BYTES = 64 << 10


@dataclass(frozen=True)
class RocmInit:
    path: str
    preloads: tuple[str, ...] | None = None
    """None where the file does not spell them out."""
    version: str | None = None
    fault: str | None = None


def parse_rocm_init(path: str, source: bytes) -> RocmInit:
    try:
        tree = parse_source(source)
    except SOURCE_ERRORS as error:
        return RocmInit(path, fault=f"is not valid Python ({error})")
    preloads = version = None
    defined = calls = False
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name="initialize") | ast.alias(name="initialize"):
                defined = True
            case ast.Call():
                calls = True
            case ast.keyword(arg="check_version", value=ast.Constant(value=str(text))):
                version = text
            case ast.keyword(arg="preload_shortnames", value=ast.List(elts=items) | ast.Tuple(elts=items)):
                names = tuple(str(item.value) for item in items if isinstance(item, ast.Constant))
                preloads = names if len(names) == len(items) else None
    fault = None if defined and calls else "has no initialize() that loads the SDK"
    return RocmInit(path, preloads, version, fault)
