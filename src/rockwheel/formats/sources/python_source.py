"""Parses Python source to learn what it imports. The source is never run."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

SOURCE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


@dataclass(frozen=True)
class ImportedName:
    """This describes one name of an import statement. Modules are paths without a suffix, as in `torch/nn`."""

    module: str
    name: str | None
    """`from module import name` sets this. The name may be a submodule, an attribute or `*`."""
    line: int

    @property
    def path(self) -> str:
        """Return the path that the imported name has if it is a module."""
        return f"{self.module}/{self.name}" if self.name else self.module


def parse_source(source: bytes) -> ast.Module:
    """Return the syntax tree of the source. Raise one of SOURCE_ERRORS if it cannot be parsed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # another project's escape sequences are not our user's concern
        return ast.parse(source)


def certain_imports(source: bytes, package: str) -> list[ImportedName]:
    """Return the imports that always run when this module is imported, and whose failure it cannot survive.

    `package` is the folder of the module, from which relative imports start.
    """
    try:
        tree = parse_source(source)
    except SOURCE_ERRORS:  # it may be written for a newer Python than this one
        return []
    return list(_imports_in(tree.body, package))


def constants(source: bytes) -> dict[str, object]:
    """Return the top-level names that are assigned a literal, such as `hip = None`, with their values."""
    try:
        tree = parse_source(source)
    except SOURCE_ERRORS:
        return {}
    values: dict[str, object] = {}
    for statement in tree.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=value))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=value))
            ):
                values[name] = value
    return values


def _imports_in(statements: list[ast.stmt], package: str) -> Iterator[ImportedName]:
    """Yield the imports among these statements whose failure would reach the importer of the module."""
    for statement in statements:
        match statement:
            case ast.Try(body=body, handlers=handlers):
                if all(isinstance(handler.body[-1], ast.Raise) for handler in handlers):
                    yield from _imports_in(body, package)
            case ast.With(items=items, body=body):
                if not any(map(_may_swallow_errors, items)):
                    yield from _imports_in(body, package)
            case ast.Import(names=aliases):
                for alias in aliases:
                    yield ImportedName(alias.name.replace(".", "/"), None, statement.lineno)
            case ast.ImportFrom(names=aliases):
                module = _source_module(statement, package)
                for alias in aliases:
                    yield ImportedName(module, alias.name, statement.lineno)


def _may_swallow_errors(item: ast.withitem) -> bool:
    """Return whether a `with` item looks like `suppress(ImportError)` or a project's own guard for imports."""
    match item.context_expr:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return any(word in name.lower() for word in ("suppress", "optional", "import"))
    return False


def _source_module(statement: ast.ImportFrom, package: str) -> str:
    """Return the path of the module after `from`. Each leading dot beyond the first climbs one folder."""
    parts = []
    if statement.level:
        folders = package.split("/")
        parts = folders[: len(folders) + 1 - statement.level]
    if statement.module:
        parts += statement.module.split(".")
    return "/".join(parts)
