"""Explains a failed build, and names the cause if it is a known one.

The cause is sought only in the failing message, and only among the tool's own words.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from rockwheel import data
from rockwheel.build.backend.build_log import (
    CMAKE_ERROR,
    DIAGNOSTIC,
    CompileError,
    distinct_errors,
    failing_message,
    fit_for_display,
    is_quoted_source,
    read_lines,
    summary_of,
)
from rockwheel.core.errors import ToolError

_LLD_UNDEFINED = re.compile(
    r"^\S*lld-link\S*: error: undefined symbol: (?P<symbol>.+)(?P<users>(?:\n>>>.*)*)", re.M
)
_LLD_USER = re.compile(r"^>>> +(?:referenced by )?(?P<object>.+?\.obj)\)?(?::\((?P<caller>.+)\))?$", re.M)
_MSVC_UNDEFINED = re.compile(
    r"^(?P<object>\S.*?) : error LNK20(?:01|19): unresolved external symbol (?P<symbol>.+?)"
    r"(?: referenced in function (?P<caller>.+))?$",
    re.M,
)
_FUNCTION_NAME = re.compile(r"__(?:cdecl|stdcall|fastcall|vectorcall) ([\w:~]+)")


@dataclass(frozen=True)
class Diagnosis:
    """Says why a build failed and what to do about it."""

    cause: str
    fix: str


class BuildFailedError(ToolError):
    """The build backend failed. `compile_errors` is empty unless it was one of ninja's commands that failed."""

    def __init__(self, message: str, fix: str, summary: str, compile_errors: Sequence[CompileError]) -> None:
        super().__init__(message, fix)
        self.summary = summary
        self.compile_errors = tuple(compile_errors)


def explain_failure(log: Path, code: int, *, keep_going: bool = False) -> BuildFailedError:
    """Return the error for a build that ended with this exit code, with the failing tool's whole message.

    With `keep_going` it has the message of every distinct error, and otherwise only of the first.
    """
    lines = read_lines(log)
    first_message, errors = failing_message(lines), distinct_errors(lines)
    if keep_going and len(errors) > 1:
        parts = [f"The build failed (exit code {code}) with {len(errors)} distinct errors."]
        general_fix = "Correct those errors"
        messages = {
            f"\nError {number}, in {_name_outputs(error.outputs)}:": error.message.splitlines()
            for number, error in enumerate(errors, 1)
        }
    else:
        parts = []
        general_fix = "Correct that error"
        messages = {f"The build failed (exit code {code}):": first_message}

    fixes = []
    for heading, message in messages.items():
        parts += [heading, fit_for_display(message)]
        diagnosis = diagnose(message)
        if diagnosis:
            parts.append(f"Cause: {diagnosis.cause}")
        fixes.append(diagnosis.fix if diagnosis else f"{general_fix} and run again.")
    fix = " ".join([*dict.fromkeys(fixes), f"The full log is {log}"])
    return BuildFailedError("\n".join(parts), fix, summary_of(first_message), errors)


def _name_outputs(outputs: Sequence[str]) -> str:
    return outputs[0] if len(outputs) == 1 else f"{outputs[0]} and {len(outputs) - 1} more"


def diagnose(message: Sequence[str]) -> Diagnosis | None:
    """Return the cause and fix of a failing message, or None if it is not a known failure.

    `data/known_failures.toml` describes the three kinds of text that its patterns are tried on.
    """
    # CMake indents the output of the tools that it has run.
    own_words = [line.strip() for index, line in enumerate(message) if not is_quoted_source(message, index)]
    texts: dict[str, list[str]] = {"program": [], "compiler": [], "cmake": []}
    for line in own_words:
        diagnostic = DIAGNOSTIC.match(line)
        if diagnostic is None or diagnostic["msvc_code"]:
            texts["program"].append(line)
        elif diagnostic["severity"] == "error":
            texts["compiler"].append(diagnostic["text"])
    if own_words and own_words[0].startswith(CMAKE_ERROR):
        texts["cmake"].append(" ".join(" ".join(own_words).split()))

    for failure in data.load("known_failures")["failure"]:
        for kind, candidates in texts.items():
            if any(re.match(pattern, text) for pattern in failure.get(kind, ()) for text in candidates):
                return Diagnosis(failure["cause"], failure["fix"])
    return _diagnose_undefined_symbol("\n".join(own_words))


def _diagnose_undefined_symbol(message: str) -> Diagnosis | None:
    """Name the first symbol that lld-link or link.exe could not find, and the code that uses it."""
    undefined = _LLD_UNDEFINED.search(message)
    if undefined:
        user = _LLD_USER.search(undefined["users"])
    else:
        undefined = user = _MSVC_UNDEFINED.search(message)
    if undefined is None:
        return None

    symbol, caller = _short_name(undefined["symbol"]), "The code"
    if user:
        # A member of a static library is written as `library.lib(file.obj)`.
        caller = PureWindowsPath(user["object"].rpartition("(")[2]).name.removesuffix(".obj")
        if user["caller"]:
            caller = f"{_short_name(user['caller'])} in {caller}"

    if "__declspec(dllimport)" in undefined["symbol"]:
        return Diagnosis(
            f"{caller} imports {symbol}, which no DLL in this link exports.",
            "Link the library that defines it, and give its declaration there an export macro such as TORCH_API. "
            "If this build leaves its definition out, guard the call with the same condition.",
        )
    if re.search(r"_ck\b", symbol):
        return Diagnosis(
            f"{caller} calls {symbol}, a part of Composable Kernel that this build left out.",
            "Guard the call with `#if defined(USE_ROCM_CK_GEMM)`. If it has that guard, as when gfx1250 is "
            "the only target, pass --env USE_ROCM_CK_GEMM=OFF.",
        )
    return Diagnosis(
        f"{caller} uses {symbol}, which no file or library in this link defines.",
        "If this build leaves its definition out, guard the call with the same condition (#if). "
        "Otherwise add the source file or the library that defines it to the CMake target.",
    )


def _short_name(signature: str) -> str:
    """Return a function's qualified name without its types, or any other symbol as the linker wrote it."""
    name = _FUNCTION_NAME.search(signature)
    return name[1] if name else signature.removeprefix("__declspec(dllimport) ")
