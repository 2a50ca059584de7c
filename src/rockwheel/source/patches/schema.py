"""Defines the format of a TOML patch file. docs/patches.md describes each key for those who write one."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from rockwheel.system.text import Strict, TreePath

GROUP_REFERENCE = re.compile(r"\\(\d)")


def _compile_multiline(pattern: Any) -> Any:
    """Compile a pattern so that `^` and `$` match at every line. Other types are left for pydantic to refuse."""
    try:
        return re.compile(pattern, re.MULTILINE) if isinstance(pattern, str) else pattern
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error


Pattern = Annotated[re.Pattern[str], BeforeValidator(_compile_multiline)]


class Edit(Strict):
    """Describes one known shape of a fault, and its fix. Later lines of `replace` get the match's indentation."""

    find: Pattern
    replace: str
    r"""In this text, `\0` stands for the match, and `\1` to `\9` stand for its groups."""
    all: bool = False
    """This changes every match, not just the first."""

    @model_validator(mode="after")
    def _check_that_groups_exist(self) -> "Edit":
        if any(int(number) > self.find.groups for number in GROUP_REFERENCE.findall(self.replace)):
            raise ValueError("'replace' names a group that 'find' does not have")
        return self


class InstallRule(Strict):
    """Demands a CMake install rule for the file `name`, in the hunk's file or in one of `also_in`."""

    name: str
    generated: bool = False
    """The file appears only during the build, so a rule that looks for it at configure time does not count."""
    also_in: tuple[TreePath, ...] = ()


class Hunk(Strict):
    """Describes one fix. A file has it if it matches `wants`, not `forbids`, and has the rule of `installs`."""

    name: str
    files: tuple[TreePath, ...] = Field(min_length=1)
    when: Pattern | None = None
    """A file that is absent or lacks this pattern does not need the hunk. Without `when`, the file must exist."""
    function: str | None = None
    """Every pattern but `when` is confined to the top-level Python function of this name."""
    wants: Pattern | None = None
    forbids: Pattern | None = None
    installs: InstallRule | None = None
    edit: tuple[Edit, ...] = Field(min_length=1)
    """The first edit whose `find` matches is used."""

    @model_validator(mode="after")
    def _check_that_there_is_a_test(self) -> "Hunk":
        if not (self.wants or self.forbids or self.installs):
            raise ValueError("a hunk needs 'wants', 'forbids' or 'installs', to tell when it is present")
        return self


class Exemption(Strict):
    """Makes the whole patch unnecessary if `file` matches `matches`, or if it is absent or lacks `lacks`."""

    file: TreePath
    matches: Pattern | None = None
    lacks: Pattern | None = None
    reason: str

    @model_validator(mode="after")
    def _check_that_there_is_one_test(self) -> "Exemption":
        if bool(self.matches) == bool(self.lacks):
            raise ValueError("give either 'matches' or 'lacks'")
        return self


class PatchFile(Strict):
    """Holds the keys at the top of a patch file."""

    format: Literal[1]
    summary: str
    upstream: tuple[str, ...] = ()
    """These issues or pull requests have the same fix, and are named in the report."""
    defined: tuple[str, ...] = ()
    """The build defines these C macros. Patterns do not see the `#if` branches that they rule out."""
    not_needed: tuple[Exemption, ...] = ()
    hunk: tuple[Hunk, ...] = Field(min_length=1)
