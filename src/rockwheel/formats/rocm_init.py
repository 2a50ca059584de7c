"""What a `_rocm_init.py` asks of the SDK, read without running it."""

import ast
from dataclasses import dataclass

FILE_NAME = "_rocm_init.py"


@dataclass(frozen=True)
class RocmInit:
    path: str
    preloads: tuple[str, ...] | None = None
    """None where the file does not spell them out."""
    version: str | None = None
    fault: str | None = None


def parse_rocm_init(path: str, source: bytes) -> RocmInit:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return RocmInit(path, fault=f"is not valid Python ({error})")
    preloads = version = None
    for node in ast.walk(tree):
        match node:
            case ast.keyword(arg="check_version", value=ast.Constant(value=str(text))):
                version = text
            case ast.keyword(arg="preload_shortnames", value=ast.List(elts=items) | ast.Tuple(elts=items)):
                names = tuple(str(item.value) for item in items if isinstance(item, ast.Constant))
                preloads = names if len(names) == len(items) else None
    return RocmInit(path, preloads, version)
