"""Defines the keys of a recipe that describe a project's own test suite, and the lists of known failures."""

import re
from typing import Annotated, Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, BeforeValidator, Field

from rockwheel import data
from rockwheel.core.errors import UsageError
from rockwheel.core.targets import processor
from rockwheel.system.text import LocalPath, Strict, TreePath

NO_GPU = "cpu"
"""This word stands for a run without a card, wherever a target is expected."""


def _check_requirement(text: str) -> str:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError("write a package's name and its versions, as in 'pytest>=8'") from None
    if requirement.url:
        raise ValueError("name a package and not a URL; --find-links says where to find it")
    return str(requirement)


def _check_statement(source: str) -> str:
    try:
        compile(source, "suite-health-check", "exec")
    except SyntaxError as error:
        raise ValueError(f"this is not Python: {error.msg}") from None
    return source


def _as_specifiers(value: Any) -> str:
    """Check a range of versions. A bare `2.12` stands for that whole series."""
    if not isinstance(value, str):
        raise ValueError('write one text in quotes, as in "2.12" or ">=2.12,<2.14"')
    text = value.strip()
    try:
        return str(SpecifierSet(f"=={text}.*" if re.fullmatch(r"[\d.]+", text) else text))
    except InvalidSpecifier:
        raise ValueError('write a version or a range, as in "2.12" or ">=2.12,<2.14"') from None


def _as_targets(names: tuple[str, ...]) -> tuple[str, ...]:
    """Replace each family and card by its targets."""
    targets: list[str] = []
    for name in names:
        if name.strip().lower() == NO_GPU:
            targets.append(NO_GPU)
            continue
        try:
            targets += map(processor, data.target_table().parse(name).targets)
        except UsageError as error:
            raise ValueError(f"{error.message} {error.fix}".rstrip(".")) from None
    return tuple(targets)


def _as_test_pattern(text: str) -> str:
    """Spell the file of a test's name as pytest does, with forward slashes."""
    file, separator, rest = text.strip().partition("::")
    if not file:
        raise ValueError("write a test's name, as in 'test/test_nn.py::TestNN::test_to'")
    return file.replace("\\", "/").removeprefix("./") + separator + rest


_Specifiers = Annotated[str, BeforeValidator(_as_specifiers)]


class SuiteKeys(Strict):
    """Holds the keys of a recipe that `test --suite` reads."""

    suite_files: tuple[TreePath, ...] = ()
    """pytest runs these files. A name may have wildcards."""
    suite_support: tuple[TreePath, ...] = ()
    """The tests need these files and folders too. They see nothing else of the tree."""
    suite_requirements: tuple[Annotated[str, AfterValidator(_check_requirement)], ...] = ()
    suite_environment: dict[str, str] = {}
    suite_gpu_environment: dict[str, str] = {}
    """These variables are added when the suite runs on a card."""
    suite_health_check: Annotated[str, AfterValidator(_check_statement)] = ""
    """This statement runs after a failed test. If it raises, the remaining tests get a new process."""
    suite_known_failures: tuple[LocalPath, ...] = ()


class KnownFailure(Strict):
    """A `[[failure]]` table, which names tests that are known to fail, and says where and why."""

    tests: Annotated[tuple[Annotated[str, AfterValidator(_as_test_pattern)], ...], Field(min_length=1)]
    reason: Annotated[str, Field(min_length=1)]
    versions: _Specifiers = ""
    python: _Specifiers = ""
    targets: Annotated[tuple[str, ...], AfterValidator(_as_targets)] = ()
    flaky: bool = False
    """The tests fail only at times or on some machines, so a pass is no news."""
    run: bool = True
    """A test that would hang the machine or its driver is not run at all."""


class KnownFailureList(Strict):
    """Holds a file of known failures."""

    format: Literal[1]
    failure: tuple[KnownFailure, ...] = ()
