"""Python source, parsed and never run."""

import ast
import warnings
from collections.abc import Iterator

SOURCE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


def parse_source(source: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # another project's escape sequences are not our user's concern
        return ast.parse(source)


def certain_imports(source: bytes, package: str) -> Iterator[str]:
    """The modules whose failure would fail this one's import, as paths without a suffix."""
    try:
        statements = parse_source(source).body
    except SOURCE_ERRORS:  # it may be for a newer Python than ours
        return
    for node in statements:
        match node:
            case ast.Try(body=body, handlers=handlers):
                if all(isinstance(handler.body[-1], ast.Raise) for handler in handlers):
                    statements += body
            case ast.With(body=body):
                statements += body
            case ast.Import(names=names):
                yield from (alias.name.replace(".", "/") for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                parents = package.split("/")
                parts = parents[: len(parents) + 1 - level] if level else []
                parts += module.split(".") if module else []
                yield from ("/".join([*parts, alias.name]) for alias in names)
