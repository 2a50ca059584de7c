"""Makes an extension's wheel say what it fits, and find the ROCm SDK's DLLs when it is imported.

Both are done to the backend's finished files, so they work for every backend and change none of the project's.
"""

import io
import json
import posixpath
import re
import tokenize
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rockwheel import data
from rockwheel.core.versions import with_suffix
from rockwheel.formats.errors import FormatError
from rockwheel.formats.pe.image import Image
from rockwheel.formats.pe.linkage import read_linkage
from rockwheel.formats.sources.rocm_init import FILE_NAME
from rockwheel.formats.wheels.modules import EntryModule, entry_modules, top_module
from rockwheel.formats.wheels.packing import Content
from rockwheel.verification.loading.known_dlls import matches

# HIP loads the first of these by its name, so no import table shows it.
_ALWAYS_PRELOADED = ("amd_comgr", "amdhip64")
_LOADER = '''\
"""Loads the ROCm DLLs before the package's own. Written by rockwheel."""


def initialize():
{imports}    import rocm_sdk

    rocm_sdk.initialize_process(
        preload_shortnames={preloads},
        check_version="{sdk_version}",
    )
'''
# Python prefers a package to a .pyd file of the same name.
_PACKAGE_FOR_A_BINARY = '''\
"""Loads the ROCm DLLs, and then gives its place to the binary beside its folder. Written by rockwheel."""

import importlib.util
import pathlib
import sys

from . import _rocm_init

_rocm_init.initialize()
_spec = importlib.util.spec_from_file_location(__name__, pathlib.Path(__file__).parents[1] / "{file_name}")
sys.modules[__name__] = _module = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_module)
'''
_NOT_CODE = (tokenize.ENCODING, tokenize.COMMENT, tokenize.NL)


@dataclass(frozen=True)
class ExtensionSpec:
    """Holds what a wheel of --project gets besides the backend's files."""

    version_suffix: str
    """This takes the place of the version's own local label, as in `+torch2.14.rocm7.14.0.stable`."""
    sdk_version: str
    sdk_libraries: tuple[str, ...] | None
    """The SDK knows these short names. This is None if it does not list them."""
    preloads: tuple[str, ...]
    """The recipe asks for these libraries, besides those that the binaries import."""
    imports_torch: bool
    module: str
    """This is the recipe's module, or empty if the wheel's files decide."""


def fit_extension(
    spec: ExtensionSpec, project: str, version: str, contents: Mapping[str, Content]
) -> tuple[str, dict[str, Content]]:
    """Return the wheel's new version, and its files with that version and with the loader of the SDK's DLLs."""
    new_version = with_suffix(version, spec.version_suffix)
    fitted: dict[str, Content] = {}
    for path, content in {**contents, **_loader_files(spec, project, contents)}.items():
        new_path = re.sub(r"^([^/-]+)-[^/]+(?=\.(?:dist-info|data)/)", rf"\1-{new_version}", path)
        if re.fullmatch(r"[^/]+\.dist-info/METADATA", path):
            field = f"Version: {new_version}".encode()
            fitted[new_path] = re.sub(rb"(?im)^Version:[^\r\n]*", field, _read(content), count=1)
        else:
            fitted[new_path] = content
    return new_version, fitted


def _loader_files(spec: ExtensionSpec, project: str, contents: Mapping[str, Content]) -> dict[str, bytes]:
    """Return the new and changed files by which each package, and the main module, loads the SDK's DLLs."""
    loader = _LOADER.format(
        # torch puts its own DLLs on the search path, and knows in which order the SDK's must load.
        imports="    import torch\n" if spec.imports_torch else "",
        preloads=json.dumps(_preloads(spec, contents)),
        sdk_version=spec.sdk_version,
    ).encode()
    main_module = spec.module or top_module(project, contents)
    files = {}
    for module in entry_modules(contents):
        if module.is_package or module.name == main_module:
            loader_path, caller_path, caller = _place_loader(module, contents)
            if loader_path not in contents:  # Otherwise the project loads the SDK itself.
                files[loader_path] = loader
                files[caller_path] = caller
    return files


def _place_loader(module: EntryModule, contents: Mapping[str, Content]) -> tuple[str, str, bytes]:
    """Return the path of a module's loader, and the path and the content of the file that calls it."""
    folder, file_name = posixpath.split(module.file)
    namespace, _, stem = module.name.rpartition(".")
    if file_name.endswith(".pyd"):
        package = posixpath.join(folder, stem)
        caller = _PACKAGE_FOR_A_BINARY.format(file_name=file_name).encode()
        return f"{package}/{FILE_NAME}", f"{package}/__init__.py", caller
    loader_file = FILE_NAME if module.is_package else f"_{stem}{FILE_NAME}"
    loader = loader_file.removesuffix(".py")
    statement = f"from . import {loader}" if module.is_package or namespace else f"import {loader}"
    call = f"{statement}; {loader}.initialize()  # Added by rockwheel."
    return (
        posixpath.join(folder, loader_file),
        module.file,
        with_first_line(_read(contents[module.file]), call),
    )


def with_first_line(source: bytes, code: str) -> bytes:
    """Return a module with a line of code before its own, but after its docstring and `__future__` imports."""
    byte_order_mark = BOM_UTF8 if source.startswith(BOM_UTF8) else b""
    lines = source.removeprefix(byte_order_mark).splitlines(keepends=True)
    line_end = b"\r\n" if b"\r\n" in source else b"\n"
    if lines and not lines[-1].endswith((b"\n", b"\r")):
        lines[-1] += line_end
    position = len(lines)
    # The source is not parsed, since it may be for a newer Python than the one that runs rockwheel.
    with suppress(SyntaxError, tokenize.TokenError):  # The import check will report that.
        for statement in _statements(source):
            is_docstring = all(token.type == tokenize.STRING or token.string in "()" for token in statement)
            if not is_docstring and [token.string for token in statement[:2]] != ["from", "__future__"]:
                position = statement[0].start[0] - 1
                break
    lines.insert(position, code.encode() + line_end)
    return byte_order_mark + b"".join(lines)


def _statements(source: bytes) -> Iterator[list[tokenize.TokenInfo]]:
    """Yield the tokens of each logical line of a module."""
    statement: list[tokenize.TokenInfo] = []
    for token in tokenize.tokenize(io.BytesIO(source).readline):
        if token.type == tokenize.NEWLINE:
            yield statement
            statement = []
        elif token.type not in _NOT_CODE:
            statement.append(token)


def _preloads(spec: ExtensionSpec, contents: Mapping[str, Content]) -> list[str]:
    """Return the short names of the SDK's libraries that bring the DLLs which the wheel's binaries import."""
    known = data.load("dependencies")
    dlls_by_name = {**known["rocm-core"]["preloads"], **known["rocm-libraries"]["preloads"]}
    available = [name for name in dlls_by_name if spec.sdk_libraries is None or name in spec.sdk_libraries]
    wanted = list(_ALWAYS_PRELOADED)
    for dll in sorted(_imported_dlls(contents)):
        providers = [name for name in available if matches(dll, dlls_by_name[name])]
        if providers:
            wanted.append(providers[0])
    in_loading_order = [name for name in available if name in wanted]
    return list(dict.fromkeys([*in_loading_order, *spec.preloads]))


def _imported_dlls(contents: Mapping[str, Content]) -> set[str]:
    dlls: set[str] = set()
    for path, content in contents.items():
        if path.lower().endswith((".dll", ".pyd")) and not isinstance(content, bytes):
            with Path(content).open("rb") as file, suppress(FormatError):  # The checks will report that.
                dlls |= {wanted.dll for wanted in read_linkage(Image(file)).imports}
    return dlls


def _read(content: Content) -> bytes:
    return content if isinstance(content, bytes) else Path(content).read_bytes()
