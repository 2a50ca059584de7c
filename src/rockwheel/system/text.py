"""Reads the text files that people write, and checks a TOML file against its model."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeVar

import webencodings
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

Model = TypeVar("Model", bound=BaseModel)

_QUOTE_PATHS = "Write a Windows path in single quotes, as in 'C:\\src', or with forward slashes."
# Each pattern finds a mistake in a line that TOML refused. Most come from copying out of a web page or a chat.
_COMMON_MISTAKES = {
    r"^```": "Remove the ``` lines, which belong to the page that the text was copied from.",
    r"\xa0": "That line has a no-break space, as text from a web page may. Type it again.",
    r"[\u2018\u2019\u201c\u201d]": "That line has curly quotes. Replace them with straight ones.",
    r"\\": _QUOTE_PATHS,
}
# These replace pydantic's messages for the commonest kinds of fault.
_PLAIN_MESSAGES = {
    "missing": "this key is missing",
    "string_too_short": "the text is empty",
    "tuple_type": 'write a list, as in ["a", "b"]',
}


def read_text(path: Path) -> str:
    """Read a file in UTF-8, or in UTF-16 with a byte order mark, and return its text with LF line ends."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error
    text: str
    try:
        text, _ = webencodings.decode(raw, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line} is not UTF-8 text.", "Save the file as UTF-8.") from error
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text: it holds NUL characters.", "Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or raise UsageError with the likeliest fix."""
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", _likeliest_fix(text, error)) from error


def _likeliest_fix(text: str, error: Exception) -> str:
    """Return the fix for the line that TOML refused. The line is not quoted, since it may hold a secret."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text
    for mistake, fix in _COMMON_MISTAKES.items():
        if re.search(mistake, line):
            return fix
    return 'Write each line as name = "text", or name = ["a", "b"].'


def read_model(path: Path, model: type[Model]) -> Model:
    """Read a TOML file as an instance of `model`."""
    return validate(read_toml(path), model, path)


def validate(table: Mapping[str, Any], model: type[Model], path: Path) -> Model:
    """Turn a table from the file `path` into an instance of `model`, or raise UsageError naming the key."""
    try:
        return model.model_validate(table, context=path.parent)
    except ValidationError as error:
        raise UsageError(f"{path}: {explain(error)}.", f"Correct that key in {path.name}.") from error


def explain(error: ValidationError) -> str:
    """Describe each of a table's faults as `key: problem`. A value is never quoted, since it may be a secret."""
    descriptions = []
    for fault in error.errors():
        key = ".".join(str(part).replace("_", "-") for part in fault["loc"])
        problem = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        problem = _PLAIN_MESSAGES.get(fault["type"], problem)
        if fault["type"] == "literal_error" and isinstance(fault["input"], str) and fault["input"].isdigit():
            problem += ", without quotes"
        descriptions.append(f"{key}: {problem}" if key else problem)
    return "; ".join(descriptions)


def canonical_key(key: str) -> str:
    """Return a key in lower case, with `-` for `_`."""
    return key.strip().lower().replace("_", "-")


class Strict(BaseModel):
    """A table that people write. A key may have any letter case and `_` for `-`; an unknown key is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def prepare_table(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Let a subclass check or change the table as it was written, before its keys are matched to fields."""
        return table

    @model_validator(mode="before")
    @classmethod
    def _match_keys_to_fields(cls, table: Any) -> Any:
        """Respell the table's keys as the model's fields. Refuse a key that is unknown or given twice."""
        if not isinstance(table, Mapping):
            return table
        names = [field.alias or name for name, field in cls.model_fields.items()]
        names_by_key = {canonical_key(name): name for name in names}
        matched: dict[str, Any] = {}
        for key, value in cls.prepare_table(dict(table)).items():
            name = names_by_key.get(canonical_key(key))
            if name is None:
                raise ValueError(f"unknown key '{key}'. {did_you_mean(key, names_by_key)}".rstrip(". "))
            if name in matched:
                raise ValueError(f"'{key}' is given twice")
            matched[name] = value
        return matched


def absolute(path: Path) -> Path:
    """Make a path absolute without resolving links or substituted drives, which CI uses to keep paths short."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _parse_local_path(value: Any, info: ValidationInfo) -> Any:
    """Turn a text into an absolute path. `validate` gives the file's folder as the context."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if not text:
        raise ValueError("the path is empty")
    if any(character < " " for character in text):
        raise ValueError(f"a backslash in {value!r} was read as an escape. {_QUOTE_PATHS}".rstrip("."))
    expanded = os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111
    return absolute(Path(info.context or ".", expanded))


def inside_the_tree(file: str) -> str:
    """Return a path with forward slashes, or raise ValueError if it names the tree itself, `.git` or outside."""
    path = PureWindowsPath(file.strip())
    names_whole_tree = not path.as_posix().strip("./*")
    leaves_tree = path.anchor or any(part.lower() in ("..", ".git") for part in path.parts)
    if names_whole_tree or leaves_tree:
        raise ValueError(f"'{file}' must be a relative path inside the tree")
    return file.strip().replace("\\", "/").removeprefix("./")


LocalPath = Annotated[Path, BeforeValidator(_parse_local_path)]
"""A path on this machine may have either kind of slash. In a file, it is relative to that file's folder."""

TreePath = Annotated[str, AfterValidator(inside_the_tree)]
"""A path in a source tree is relative to the tree's top, and cannot leave it."""
