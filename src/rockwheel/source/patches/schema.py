"""The format of `patches/*.toml`. docs/patches.md describes each key."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from rockwheel.system.text import Strict, TreePath


def _compile(pattern: Any) -> Any:
    try:
        return re.compile(pattern, re.MULTILINE) if isinstance(pattern, str) else pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error


Pattern = Annotated[re.Pattern[str], BeforeValidator(_compile)]
GROUP = re.compile(r"\\(\d)")


class Edit(Strict):
    """One known shape of a fault, and its fix. Later lines of `replace` take the match's indentation."""

    find: Pattern
    replace: str
    r"""`\0` stands for the match, and `\1` to `\9` for its groups."""
    all: bool = False
    """Change every match, not just the first."""

    @model_validator(mode="after")
    def _groups_exist(self) -> "Edit":
        if any(int(number) > self.find.groups for number in GROUP.findall(self.replace)):
            raise ValueError("'replace' names a group that 'find' does not have")
        return self


class InstallRule(Strict):
    """A CMake rule for the file `name`, in the hunk's file or in one of `also_in`."""

    name: str
    generated: bool = False
    also_in: tuple[TreePath, ...] = ()


class Hunk(Strict):
    """A file has the fix if it matches `wants`, does not match `forbids`, and `installs` finds its rule."""

    name: str
    files: tuple[TreePath, ...] = Field(min_length=1)
    when: Pattern | None = None
    """A file that is absent or lacks this does not need the hunk. Without `when`, the file must exist."""
    function: str | None = None
    """Confines all but `when` to this top-level Python function."""
    wants: Pattern | None = None
    forbids: Pattern | None = None
    installs: InstallRule | None = None
    edit: tuple[Edit, ...] = Field(min_length=1)
    """The first that matches is used."""

    @model_validator(mode="after")
    def _has_a_test(self) -> "Hunk":
        if not (self.wants or self.forbids or self.installs):
            raise ValueError("a hunk needs 'wants', 'forbids' or 'installs', to tell when it is present")
        return self


class Exemption(Strict):
    """The whole patch is not needed if `file` matches `matches`, or if it is absent or lacks `lacks`."""

    file: TreePath
    matches: Pattern | None = None
    lacks: Pattern | None = None
    reason: str

    @model_validator(mode="after")
    def _one_test(self) -> "Exemption":
        if bool(self.matches) == bool(self.lacks):
            raise ValueError("give either 'matches' or 'lacks'")
        return self


class PatchFile(Strict):
    format: Literal[1]
    summary: str
    upstream: tuple[str, ...] = ()
    defined: tuple[str, ...] = ()
    """C macros that the build defines. Patterns do not see the `#if` branches that these rule out."""
    not_needed: tuple[Exemption, ...] = ()
    hunk: tuple[Hunk, ...] = Field(min_length=1)
