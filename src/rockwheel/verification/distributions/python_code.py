"""Works out from a distribution's Python files how it loads its binaries. The files are read, never run.

Every path here is an installed path. A module is a path without its suffix, such as `torch/nn`.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property

from rockwheel.formats.sources.python_source import ImportedName, certain_imports
from rockwheel.formats.wheels.wheel import installed_path

_MAX_FILE_BYTES = 1 << 20
_MAX_TOTAL_BYTES = 128 << 20
_MAX_PARSED_BYTES = 8 << 20
_COMMENT_LINE = re.compile(rb"(?m)^[ \t]*#.*")
_WORD = re.compile(rb"[a-z_][a-z0-9_]*")
# These calls put a folder on the DLL search path, or load a DLL by its path.
_DLL_CALLS = (b"add_dll_directory", b"DllDirectory", b"LoadLibrary", b"load_library", b"CDLL", b"WinDLL")
# These load a Python module from a file of any name.
_MODULE_LOADERS = (b"spec_from_file_location", b"ExtensionFileLoader", b"load_dynamic")
_EVERY_DLL = re.compile(rb"""["'/\\]\*\.dll["']""")
_SETS_PATH = re.compile(rb"""environ\[["']path["']\] *\+?=[^=]""", re.IGNORECASE)
_LOADS_A_DLL = re.compile(rb"LoadLibrary|load_library|CDLL|WinDLL")


class PythonCode:
    """Answers questions about the Python files of one distribution. A file is read once, when it is needed."""

    def __init__(self, files: Mapping[str, int], read: Callable[[str], bytes]) -> None:
        self._read = read
        self._members = _source_files(files)
        self.text = cache(self._text_without_comments)
        self.contains = cache(self._contains)
        self.imports_of = cache(self._certain_imports)
        self._loader_words = cache(self._words_if_it_loads_dlls)

    def has(self, path: str) -> bool:
        """Return whether this is a Python file of the distribution, and small enough to be read."""
        return path in self._members

    @cached_property
    def entry_files(self) -> list[str]:
        """Return the files that users import first: each top-level module, and each top-level `__init__.py`."""
        sources = (path for path in self._members if path.endswith(".py"))
        return [path for path in sources if path.split("/")[1:] in ([], ["__init__.py"])]

    def imports(self, package: str) -> bool:
        """Return whether any file imports this top-level package, under whatever condition."""
        return self.contains(rb"(?:import|from) +%b\b" % re.escape(package.encode()))

    def imports_at_start(self, extension: str) -> bool:
        """Return whether importing the package always imports this extension by its module's name."""
        return module_of(extension) in self._modules_at_start

    def imports_on_demand(self, extension: str) -> bool:
        """Return whether the code names this extension, though importing the package does not depend on it."""
        # Code may add a version to the name, as in `_ffmpeg7`.
        stem = posixpath.basename(module_of(extension)).lower().rstrip("0123456789")
        return stem.encode() in self._words_without_numbers and not self.imports_at_start(extension)

    @cached_property
    def files_at_start(self) -> list[str]:
        """Return the Python files that always run when the distribution's packages are imported."""
        return [path for module in sorted(self._modules_at_start) for path in self._files_of(module)]

    @property
    def loads_dlls(self) -> bool:
        """Return whether any file loads a DLL or changes the DLL search path."""
        return any(map(self._loader_words, self._members))

    def adds(self, folder: str) -> bool:
        """Return whether a file that loads DLLs, or that adds to their search path, names this folder."""
        return any(self._files_adding(folder))

    def puts_on_path(self, folder: str) -> bool:
        """Return whether a file that changes the PATH variable names this folder."""
        setters = (path for path in self._members if _SETS_PATH.search(self.text(path)))
        return any(_folder_words(folder) <= self._words(path) for path in setters)

    def preloads(self, dll: str) -> bool:
        """Return whether a file that loads DLLs has a string that names this one, with or without its suffix."""
        stem = re.escape(posixpath.basename(module_of(dll)).encode())
        name = re.compile(rb"""["'/\\]%b["'.*]""" % stem, re.IGNORECASE)
        return any(_LOADS_A_DLL.search(text) and name.search(text) for text in map(self.text, self._members))

    def adds_too_late(self, folder: str, extension: str) -> str | None:
        """Return the file that adds this folder to the search path only after it has imported the extension.

        Return None unless that is certain: the file must run first, and no other file may add the folder.
        """
        adders = self._files_adding(folder)
        adder = next(adders, None)
        if adder is None or adder not in self.entry_files:
            return None
        text = self.text(adder)
        first_call = min(text.index(call) for call in _DLL_CALLS if call in text)
        line = text.count(b"\n", 0, first_call) + 1
        earlier_imports = [name.path for name in self.imports_of(adder) if name.line < line]
        running = module_of(adder).removesuffix("/__init__")
        if module_of(extension) in self._reachable(earlier_imports, running) and not any(adders):
            return adder
        return None

    def loads_whole(self, folder: str) -> bool:
        """Return whether importing the package loads every DLL of this folder, as torch does."""
        init = f"{folder.partition('/')[0]}/__init__.py"
        return self.has(init) and bool(_EVERY_DLL.search(self.text(init))) and self.adds(folder)

    def loads_by_path(self, binary: str) -> bool:
        """Return whether the code seems to open this binary as a file, so that Python's rules for names do not apply."""
        folder, name = posixpath.split(binary)
        stem = name.partition(".")[0]
        whole_name = re.compile(rb"""["'/\\]%b["']""" % re.escape(name.encode()), re.IGNORECASE)
        start_of_name = re.compile(rb"""["'/\\]%b(?:[.*]["'*{%%]|\{)""" % re.escape(stem.encode()))
        has_a_hint = False
        for path in self._members:
            text = self.text(path)
            loads_modules = any(call in text for call in _MODULE_LOADERS)
            if not loads_modules and not self._loader_words(path):
                continue
            if whole_name.search(text):
                return True
            if start_of_name.search(text) or (loads_modules and posixpath.dirname(path) == folder):
                has_a_hint = True
        # A plain import of the module outweighs a hint.
        return has_a_hint and not self.imports_at_start(binary)

    def _text_without_comments(self, path: str) -> bytes:
        """Read a file with its comment lines blanked, which keeps the numbers of the other lines."""
        return _COMMENT_LINE.sub(b"", self._read(self._members[path]))

    def _contains(self, pattern: bytes) -> bool:
        return any(re.search(pattern, self.text(path)) for path in self._members)

    def _certain_imports(self, path: str) -> list[ImportedName]:
        return certain_imports(self._read(self._members[path]), posixpath.dirname(path))

    def _words(self, path: str) -> set[bytes]:
        """Return a file's words in lower case. Those of its path count too, since `__file__` names its folder."""
        return set(_WORD.findall(self.text(path).lower() + b" " + path.lower().encode()))

    def _words_if_it_loads_dlls(self, path: str) -> set[bytes]:
        """Return the words of a file that loads DLLs or adds to their search path, and nothing for any other."""
        return self._words(path) if any(call in self.text(path) for call in _DLL_CALLS) else set()

    def _files_adding(self, folder: str) -> Iterator[str]:
        """Yield the files that load DLLs and have every word of the folder's name."""
        folder_words = _folder_words(folder)
        for path in self._members:
            file_words = self._loader_words(path)
            if file_words and folder_words <= file_words:
                yield path

    @cached_property
    def _words_without_numbers(self) -> set[bytes]:
        """Return every word of the code in lower case, without the digits at its end."""
        words = {word for path in self._members for word in _WORD.findall(self.text(path).lower())}
        return {word.rstrip(b"0123456789") for word in words}

    @cached_property
    def _modules_at_start(self) -> set[str]:
        return self._reachable(module_of(path).removesuffix("/__init__") for path in self.entry_files)

    def _reachable(self, modules: Iterable[str], running: str = "") -> set[str]:
        """Return these modules and all that they certainly import. The module that is `running` is not entered."""
        pending = list(modules)
        reached = {running, ""}
        bytes_left = _MAX_PARSED_BYTES
        while pending and bytes_left > 0:
            module = pending.pop()
            if module in reached:
                continue
            reached.add(module)
            pending.append(posixpath.dirname(module))  # Python imports a module's package first
            for path in self._files_of(module):
                bytes_left -= len(self.text(path))
                pending += [name.path for name in self.imports_of(path)]
        return reached

    def _files_of(self, module: str) -> list[str]:
        return [path for path in (f"{module}.py", f"{module}/__init__.py") if self.has(path)]


def module_of(path: str) -> str:
    """Return the module that a file provides, such as `torch/_C` for `torch/_C.cp312-win_amd64.pyd`."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def _folder_words(folder: str) -> set[bytes]:
    """Return the words of a folder's own name, such as `numpy` and `libs` for `numpy.libs`."""
    return set(_WORD.findall(posixpath.basename(folder).lower().encode()))


def _source_files(files: Mapping[str, int]) -> dict[str, str]:
    """Map the installed path of each Python file to its path in the distribution, within the limits on size.

    The top files come first. They nearly always have the answer, which spares reading the rest.
    """
    sources = [path for path in files if path.endswith((".py", ".pth")) and files[path] <= _MAX_FILE_BYTES]
    sources.sort(key=lambda path: (path.count("/"), not path.endswith("/__init__.py")))
    members = {}
    total_bytes = 0
    for path in sources:
        total_bytes += files[path]
        if total_bytes > _MAX_TOTAL_BYTES:
            break
        members[installed_path(path)] = path
    return members
