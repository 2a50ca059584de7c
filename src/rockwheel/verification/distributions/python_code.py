"""What a distribution's Python files say about loading its binaries. They are read, never run."""

import posixpath
import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property

from rockwheel.formats.sources.python_source import certain_imports
from rockwheel.formats.wheels.wheel import installed_path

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
        self._read = read
        self._paths: dict[str, str] = {}
        room = _MAX_TOTAL_BYTES
        sources = (path for path in files if path.endswith((".py", ".pth")))
        # The top files come first: they nearly always have the answer, which spares reading the rest.
        for path in sorted(sources, key=lambda path: (path.count("/"), not path.endswith("/__init__.py"))):
            if files[path] <= _MAX_FILE_BYTES and (room := room - files[path]) >= 0:
                self._paths[installed_path(path)] = path
        self._inits = [path for path in self._paths if path.split("/")[1:] == ["__init__.py"]]
        self._text = cache(lambda path: _COMMENT.sub(b"", read(self._paths[path])))
        self._words_if_loader, self.contains = cache(self._loader_words), cache(self._contains)

    def adds(self, folder: str) -> bool:
        """Whether a file that loads DLLs, or adds to their search path, names this folder."""
        words = set(_WORD.findall(posixpath.basename(folder).lower().encode()))
        return any(names and words <= names for names in map(self._words_if_loader, self._paths))

    @property
    def loads_dlls(self) -> bool:
        return any(map(self._words_if_loader, self._paths))

    def loads_whole(self, folder: str) -> bool:
        """Whether importing the package loads every DLL of this folder, as torch does."""
        init = f"{folder.partition('/')[0]}/__init__.py"
        return init in self._inits and bool(_EVERY_DLL.search(self._text(init))) and self.adds(folder)

    def _contains(self, pattern: bytes) -> bool:
        return any(re.search(pattern, self._text(path)) for path in self._paths)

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

    def _loader_words(self, path: str) -> set[bytes]:
        """With those of its path: a file in a folder can name it as its own."""
        text = self._text(path)
        is_loader = any(call in text for call in _LOADERS)
        return set(_WORD.findall(text.lower() + b" " + path.lower().encode())) if is_loader else set()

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
