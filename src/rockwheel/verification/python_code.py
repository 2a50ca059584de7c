"""What a distribution's Python files say about loading its binaries. They are read, never run."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from rockwheel.formats.python_source import certain_imports
from rockwheel.formats.wheel import installed_path

_MAX_FILE_BYTES = 1 << 20
_MAX_TOTAL_BYTES = 128 << 20
_MAX_PARSED_BYTES = 8 << 20
_COMMENT = re.compile(rb"(?m)^[ \t]*#.*")
_WORD = re.compile(rb"[a-z_][a-z0-9_]*")
# Calls that put a folder on the search path, or load a DLL by its path.
_LOADERS = (b"add_dll_directory", b"DllDirectory", b"LoadLibrary", b"load_library", b"CDLL", b"WinDLL")
_EVERY_DLL = re.compile(rb"""["'/\\]\*\.dll["']""")


class PythonCode:
    def __init__(self, files: Mapping[str, int], read: Callable[[str], bytes]) -> None:
        self._read, self._texts = read, dict[str, bytes]()
        self._paths: dict[str, str] = {}
        sources = [
            path for path in files if path.endswith((".py", ".pth")) and files[path] <= _MAX_FILE_BYTES
        ]
        room = _MAX_TOTAL_BYTES
        for path in sorted(sources, key=lambda path: path.count("/")):
            if (room := room - files[path]) >= 0:
                self._paths[installed_path(path)] = path
        self._inits = [path for path in self._paths if path.split("/")[1:] == ["__init__.py"]]
        self._found: dict[bytes, bool] = {}

    def adds(self, folder: str) -> bool:
        """Whether a file that loads DLLs, or adds to their search path, names this folder."""
        words = set(_WORD.findall(posixpath.basename(folder).lower().encode()))
        # The first set is nearly always enough, and spares reading every file.
        return any(words <= names for names in self._init_loaders) or any(
            words <= names for names in self._loaders
        )

    @property
    def loads_dlls(self) -> bool:
        return bool(self._init_loaders or self._loaders)

    def loads_whole(self, folder: str) -> bool:
        """Whether importing the package loads every DLL of this folder, as torch does."""
        package = folder.partition("/")[0]
        return package in self._globbing_packages and self.adds(folder)

    def contains(self, pattern: bytes) -> bool:
        if pattern not in self._found:
            self._found[pattern] = any(re.search(pattern, self._text(path)) for path in self._paths)
        return self._found[pattern]

    def imports(self, package: str) -> bool:
        return self.contains(rb"(?:import|from) +%b\b" % re.escape(package.encode()))

    def imports_on_demand(self, extension: str) -> bool:
        """Whether the code names this extension, and yet importing the package does not depend on it."""
        stem = posixpath.basename(extension).partition(".")[0]
        named = stem.lower().rstrip("0123456789").encode() in self._stems
        return named and not self.imports_at_start(extension)

    def imports_at_start(self, extension: str) -> bool:
        folder, name = posixpath.split(extension)
        return posixpath.join(folder, name.partition(".")[0]) in self._imported_at_start

    @cached_property
    def _stems(self) -> set[bytes]:
        words = {word for path in self._paths for word in _WORD.findall(self._text(path).lower())}
        return {word.rstrip(b"0123456789") for word in words}

    @cached_property
    def _globbing_packages(self) -> set[str]:
        return {posixpath.dirname(path) for path in self._inits if _EVERY_DLL.search(self._text(path))}

    @cached_property
    def _init_loaders(self) -> list[set[bytes]]:
        return list(self._words_of_loaders(self._inits))

    @cached_property
    def _loaders(self) -> list[set[bytes]]:
        return list(self._words_of_loaders(list(self._paths)))

    def _words_of_loaders(self, paths: list[str]) -> Iterator[set[bytes]]:
        for path in paths:
            text = self._text(path)
            if any(call in text for call in _LOADERS):
                # A file in a folder can name it as its own.
                yield set(_WORD.findall(text.lower() + b" " + path.lower().encode()))

    @cached_property
    def _imported_at_start(self) -> set[str]:
        pending = [posixpath.dirname(path) for path in self._inits]
        pending += [path.removesuffix(".py") for path in self._paths if "/" not in path]
        seen, room = set[str](), _MAX_PARSED_BYTES
        while pending and room > 0:
            module = pending.pop()
            if module and module not in seen:
                seen.add(module)
                pending.append(posixpath.dirname(module))
                for path in (f"{module}.py", f"{module}/__init__.py"):
                    if path in self._paths:
                        source = self._read(self._paths[path])
                        room -= len(source)
                        pending += certain_imports(source, posixpath.dirname(path))
        return seen

    def _text(self, path: str) -> bytes:
        if path not in self._texts:
            self._texts[path] = _COMMENT.sub(b"", self._read(self._paths[path]))
        return self._texts[path]
