"""Reads the text files that people write, however their editor saved them."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from rockwheel.core.errors import UsageError, did_you_mean

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


_QUOTE_PATHS = "Write a Windows path in single quotes, as in 'C:\\src', or with forward slashes."
_PLAIN_WORDS = {"missing": "this key is missing", "tuple_type": 'write a list, as in ["a", "b"]'}


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16, with or without a BOM; line ends come back as LF."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    try:
        return raw.decode(json.detect_encoding(raw)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line} is not UTF-8 text.", "Save the file as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        fix = _QUOTE_PATHS if "\\" in text else 'Write each line as name = "text", or name = ["a", "b"].'
        raise UsageError(f"{path} is not valid TOML: {error}.", fix) from error


class Strict(BaseModel):
    """A table that people write. Keys forgive letter case and `_` for `-`; unknown keys are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        fields = {
            canonical_key(info.alias or name): info.alias or name for name, info in cls.model_fields.items()
        }
        known: dict[str, Any] = {}
        for key, value in table.items():
            name = fields.get(canonical_key(key))
            if name is None:
                raise ValueError(f"unknown key '{key}'. {did_you_mean(key, fields)}".rstrip(". "))
            if name in known:
                raise ValueError(f"'{key}' is given twice")
            known[name] = value
        return known


def canonical_key(key: str) -> str:
    return key.strip().lower().replace("_", "-")


def absolute(path: Path) -> Path:
    """Links and substituted drives stay as given: CI uses them to keep paths short and alike for its cache."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _local_path(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    if not value.strip():
        raise ValueError("the path is empty")
    if min(value.strip()) < " ":
        raise ValueError(f"a backslash in {value!r} was read as an escape. {_QUOTE_PATHS}".rstrip("."))
    return absolute(Path(info.context or ".", os.path.expanduser(value.strip().replace("\\", "/"))))  # noqa: PTH111


LocalPath = Annotated[Path, BeforeValidator(_local_path)]
"""A path with either kind of slash. In a file, it is relative to that file's folder."""


def inside_the_tree(file: str) -> str:
    path = PureWindowsPath(file.strip())
    if path.anchor or not path.as_posix().strip("./*") or {"..", ".git"} & set(map(str.lower, path.parts)):
        raise ValueError(f"'{file}' must be a relative path inside the tree")
    return file.strip().replace("\\", "/").removeprefix("./")


TreePath = Annotated[str, AfterValidator(inside_the_tree)]

Model = TypeVar("Model", bound=BaseModel)


def read_model(path: Path, model: type[Model]) -> Model:
    return validate(read_toml(path), model, path)


def validate(table: Mapping[str, Any], model: type[Model], path: Path) -> Model:
    """Check a table that came from the file `path`."""
    try:
        return model.model_validate(table, context=path.parent)
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}", f"Correct that key in {path.name}.") from error


def explain(error: ValidationError) -> str:
    """Each fault with the key that has it."""
    faults = []
    for fault in error.errors():
        key = ".".join(str(part).replace("_", "-") for part in fault["loc"])
        said = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        faults.append(f"{key + ': ' if key else ''}{_PLAIN_WORDS.get(fault['type'], said)}")
    return "; ".join(faults)
