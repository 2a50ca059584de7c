"""Reads what an extension's own files say about it. None of its code is run."""

import ast
import configparser
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from rockwheel.formats.sources.python_source import SOURCE_ERRORS, constants, parse_source
from rockwheel.formats.wheels.wheel import parse_fields
from rockwheel.system.files import bytes_or_empty
from rockwheel.system.text import read_text, read_toml

BUILD_FILES = ("pyproject.toml", "setup.py")
"""A folder is a Python project if it has one of these."""

_CMAKE_FILES = ("CMakeLists.txt", "*/CMakeLists.txt", "cmake/*.cmake")
_VERSION_FROM_GIT = re.compile(rb"setuptools[-_]scm|hatch-vcs")
_FINDS_TORCH = re.compile(rb"^[^#\n]*\bfind_package\s*\(\s*Torch\b", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class ProjectFiles:
    """Holds what a tree says about its name and its build."""

    name: str | None
    """This is None if only the project's code can work out its name."""
    declares_build_requirements: bool
    build_uses: frozenset[str]
    """The build requires or imports the projects with these normalised names."""
    dependencies: frozenset[str]
    """The installed project requires these."""
    has_cmake: bool
    uses_build_extension: bool
    takes_version_from_git: bool


def read_project_files(tree: Path) -> ProjectFiles:
    """Read a tree's pyproject.toml, PKG-INFO, setup.cfg, setup.py and CMake files, where it has them."""
    pyproject = read_toml(tree / "pyproject.toml") if (tree / "pyproject.toml").is_file() else {}
    sdist_fields = parse_fields(bytes_or_empty(tree / "PKG-INFO"))
    names = [
        _entry(pyproject, "project", "name"),
        *sdist_fields.get("name", ()),
        _entry(pyproject, "tool", "poetry", "name"),
        _name_in_setup_script(bytes_or_empty(tree / "setup.py")),
        _name_in_setup_settings(tree / "setup.cfg"),
    ]
    build_requirements = _entry(pyproject, "build-system", "requires")
    setup_imports = _imports_of_setup(tree)
    build_uses = _project_names(build_requirements)
    build_uses |= {canonicalize_name(name.partition(".")[0]) for name in setup_imports}
    cmake_files = [file for pattern in _CMAKE_FILES for file in tree.glob(pattern)]
    # A setup.py that leaves torch out is not overruled by the CMake files of a C++ library beside it.
    may_run_cmake = not (tree / "setup.py").is_file() or b"cmake" in bytes_or_empty(tree / "setup.py").lower()
    if may_run_cmake and any(_FINDS_TORCH.search(bytes_or_empty(file)) for file in cmake_files):
        build_uses.add("torch")
    dependencies = _project_names(_entry(pyproject, "project", "dependencies"))
    dependencies |= _project_names(sdist_fields.get("requires-dist"))
    return ProjectFiles(
        name=next((name.strip() for name in names if isinstance(name, str) and name.strip()), None),
        declares_build_requirements=build_requirements is not None,
        build_uses=frozenset(build_uses),
        dependencies=frozenset(dependencies),
        has_cmake=bool(cmake_files),
        uses_build_extension="torch.utils.cpp_extension" in setup_imports,
        takes_version_from_git=any(
            _VERSION_FROM_GIT.search(bytes_or_empty(tree / name)) for name in BUILD_FILES
        ),
    )


def _imports_of_setup(tree: Path) -> set[str]:
    """Return the dotted names that setup.py imports, itself or through the tree's own modules."""
    names: set[str] = set()
    scripts = [tree / "setup.py"]
    while scripts:
        new_names = _imported_names(bytes_or_empty(scripts.pop())) - names
        names |= new_names
        for name in new_names:
            module = tree.joinpath(*name.split("."))
            scripts += [module.with_name(f"{module.name}.py"), module / "__init__.py"]
    return names


def _imported_names(source: bytes) -> set[str]:
    """Return the dotted names that a script imports anywhere. One that is not valid Python imports none."""
    names: set[str] = set()
    with suppress(*SOURCE_ERRORS):
        for node in ast.walk(parse_source(source)):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
                names |= {f"{node.module}.{alias.name}" for alias in node.names if alias.name != "*"}
    return names


def _entry(table: Any, *keys: str) -> Any:
    """Return the value under these nested keys, or None if a table on the way is missing."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _project_names(requirements: Any) -> set[str]:
    """Return the names in a list of requirements, without those that only an extra brings."""
    names: set[str] = set()
    for text in requirements if isinstance(requirements, list | tuple) else ():
        with suppress(InvalidRequirement):  # The backend will report it.
            requirement = Requirement(str(text))
            if "extra" not in str(requirement.marker):
                names.add(canonicalize_name(requirement.name))
    return names


def _name_in_setup_script(source: bytes) -> object:
    """Return the `name` that a setup.py gives to `setup`, as a text or as a constant of the script."""
    with suppress(*SOURCE_ERRORS):
        for node in ast.walk(parse_source(source)):
            if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup":
                for keyword in node.keywords:
                    match keyword:
                        case ast.keyword(arg="name", value=ast.Constant(value=name)):
                            return name
                        case ast.keyword(arg="name", value=ast.Name(id=constant)):
                            return constants(source).get(constant)
    return None


def _name_in_setup_settings(file: Path) -> str | None:
    settings = configparser.ConfigParser(interpolation=None)
    with suppress(configparser.Error):  # The backend will report it.
        settings.read_string(read_text(file) if file.is_file() else "")
    return settings.get("metadata", "name", fallback=None)
