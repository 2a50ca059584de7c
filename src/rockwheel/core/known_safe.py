"""Decides which parts of a user's value or URL may be shown.

A secret cannot be told by its name or its looks, so this module lists what is known to be no secret:
switches, small numbers, targets, compiler flags, local paths and the words of this trade. All else is hidden.
"""

import os
import re
from dataclasses import dataclass

from rockwheel.core.globs import matcher

MASK = "****"

URL = re.compile(
    r"(?<![a-z0-9+])[a-z][a-z0-9+]*://"
    r"(?:(?![;,|][a-z+]+://)[^\s\"<>`\\])*"  # In a list, the next URL ends this one.
    r"[^\s\"<>`\\'.,:;|)\]]",
    re.IGNORECASE,
)
"""This pattern finds a URL in prose, without the punctuation that may follow it."""

_URL_PARTS = re.compile(
    r"(?P<scheme>[^:]+)://"
    # A password may hold an unescaped `/`, `?` or `#`. Digits after the colon are a port.
    r"(?:(?P<login>[^/?#]*|[^/?#:@\[]*:(?!\d+[/?#])[^@]*)@)?"
    r"(?P<host>[^/?#@]*)(?P<path>[/][^?#]*)?(?:\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?",
    re.DOTALL,
)
_HOST_AND_PORT = re.compile(r"(?:[\w.-]*|\[[\w:.]+\])(?::\d+)?")

# These schemes take no token: ssh logs in with a key, and a file URL is a local path.
_TOKENLESS_SCHEMES = ("ssh", "git+ssh", "file", "git+file")

# These public services take no token in a URL's path.
_PUBLIC_HOSTS = matcher(
    """
    github.com docs.github.com codeload.github.com raw.githubusercontent.com gitlab.com pip.pypa.io
    python.org *.python.org pytorch.org *.pytorch.org *.amd.com aka.ms
    learn.microsoft.com visualstudio.microsoft.com cmake.org llvm.org *.llvm.org git-scm.com docs.astral.sh
    dist.libuv.org oaitriton.blob.core.windows.net
    """.split(),  # noqa: SIM905
    ignore_case=True,
)

# The operating system, CI or a tool defines each of these variables, and none of them holds a secret.
_PUBLIC_VARIABLES = matcher(
    """
    PATH PATHEXT HOME HOMEPATH HOMEDRIVE PWD OLDPWD USER USERNAME USERDOMAIN LOGNAME HOSTNAME COMPUTERNAME
    SHELL TERM COLORTERM EDITOR PAGER LANG LANGUAGE LC_ALL LC_CTYPE TZ OS SESSIONNAME PROCESSOR_* XDG_*_DIRS
    LD_LIBRARY_PATH PYTHONPATH PYTHONIOENCODING CONDA_DEFAULT_ENV VIRTUAL_ENV_PROMPT NO_PROXY
    WINEDEBUG WINEARCH WINEDLLOVERRIDES PLATFORM VSCMD_* VCTOOLSVERSION WINDOWSSDK*VERSION UCRTVERSION
    SOURCE_DATE_EPOCH PYTORCH_BUILD_VERSION BUILD_VERSION AWS_REGION AWS_DEFAULT_REGION SCCACHE_REGION
    CCACHE_MAXSIZE CCACHE_SLOPPINESS CCACHE_COMPILERCHECK SCCACHE_CACHE_SIZE SCCACHE_IDLE_TIMEOUT
    PIP_TIMEOUT PIP_DEFAULT_TIMEOUT PIP_TRUSTED_HOST
    GITHUB_SHA GITHUB_REF GITHUB_REF_* GITHUB_BASE_REF GITHUB_HEAD_REF GITHUB_REPOSITORY GITHUB_REPOSITORY_OWNER
    GITHUB_JOB GITHUB_WORKFLOW GITHUB_ACTION GITHUB_ACTOR GITHUB_EVENT_NAME GITHUB_RUN_* RUNNER_OS RUNNER_ARCH
    ROCKWHEEL_ARCH ROCKWHEEL_PYTHON ROCKWHEEL_REF ROCKWHEEL_CONFIG ROCKWHEEL_*_DIR ROCKWHEEL_VERSION_SUFFIX
    ROCKWHEEL_ROCM_SDK_VERSION ROCKWHEEL_ROCM_EXTRAS ROCKWHEEL_ALLOW ROCKWHEEL_SKIP_PATCH
    """.split(),  # noqa: SIM905
    ignore_case=True,
)

SWITCH = r"on|off|true|false|yes|no|\d{1,3}|gfx[0-9a-f]{3,4}|[-/](?:O[0-3sdx]|g|Z[7i])"
"""This pattern matches a switch, a small number, a GPU target or an optimisation flag."""

# Paths on package indexes, names of archives, values of build options and our own commands consist of these.
_TRADE_WORDS = """
    all always amd amd64 any aotriton arch archive audio auto avx avx2 avx512 bin build builds cache ccache
    check checkout ci cl clang cmake commit compile conda configure core cpu cuda dcgpu debug default dev
    devel device dgpu disabled dll download downloads eigen enabled env error failed fatal file files folder
    forge fork git gpu gz head hip html http https images import include index info install json latest lib
    libraries libuv link linux lld llvm local main master minsizerel mirror mkl msvc multi native never
    nightly ninja noarch none openblas out output pack packages patch pip prerelease promote publish pull py
    pypi python pytorch quiet recipe release releases relwithdebinfo repo repodata repository rockwheel rocm
    run sample sccache sdk shared simple source split src stable staging static tar target targets test
    tests tgz tmp torch torchaudio torchvision triton uv venv verbose verify version vision warning wheel
    wheels whl win windows wine work x64 x86 xnack xz zip zst
"""
# This matches a family such as gfx120X, a tag such as cp312, and the end of a version such as 0a0.
_NUMBERED_WORD = r"gfx\d{2,3}x|(?:cp|py|v|rocm|c\+\+)\d{1,3}|\d{1,2}(?:a|b|rc)\d?"
_SAFE_WORD = re.compile("|".join([SWITCH, _NUMBERED_WORD, *_TRADE_WORDS.split()]), re.IGNORECASE)
_MOST_NUMBERS = 4  # No version has more.

# A flag's name is shown, as a variable's name is. What follows `=` or `:` is judged as a value.
_FLAG = re.compile(
    r"""
    (?P<name>
        [-/][DU][A-Za-z_]\w*(?::[A-Z]+)?(?==)                          # a macro or CMake option with a value
      | [-/][DU][A-Z_][A-Z0-9_]*                                       # a macro in capitals
      | -[WfmX-][a-z](?:[a-z-]|\+\+\d*)* | -m(?:avx|sse)[\d.]+ | -std | -parallel-jobs     # clang's flags
      | [-/](?:w|W\d|w[de]\d{4}|M[DT]d?|MP\d*|EH[acs]+|G[A-Za-z]|Ob\d|Oi|bigobj|utf-8)     # MSVC's switches
      | [-/](?i:arch|clang|debug|fp|guard|incremental|libpath|opt|std|Zc)                  # MSVC's options
    )
    (?:(?P<separator>[=:])(?P<value>.*))?
    """,
    re.VERBOSE,
)
# These flags take a path with no separator before it.
_PATH_FLAG = re.compile(r"(?:[-/](?:I|L|FI|imsvc|isystem)|@)(?P<path>.+)")
_WINDOWS_PATH = re.compile(r"(?:[A-Za-z]:[\\/]|\\\\)[^\s=?@;]*")
# Spaces and semicolons separate a value's words, except inside double quotes.
_WORD = re.compile(r"""(?:"[^"]*"|[^\s;])+""")
_LOGIN_WITHOUT_SCHEME = re.compile(r"[^\s/:]*:(?P<password>\S+)@[\w.:-]+/?")
_GIT_REF_AT_END = re.compile(
    r"(?:/pull/\d+|/commit/[0-9a-f]{7,64}|@[0-9a-f]{7,64}|@pull/\d+(?:=[0-9a-f]+)?)$"
)
# A tool may print a phrase's words apart. Its short words are too common to be hidden everywhere.
_SHORTEST_WORD_OF_A_PHRASE = 6


@dataclass(frozen=True)
class Redacted:
    """A text as it may be shown, with the parts that were taken out of it."""

    shown: str
    hidden: tuple[str, ...] = ()


def redact_url(url: str) -> Redacted:
    """Keep a URL's scheme and host, and those parts of the rest that are known to be safe."""
    parts = _URL_PARTS.fullmatch(url)
    if not parts:
        return Redacted(MASK, (url,))
    tokenless = parts["scheme"].lower() in _TOKENLESS_SCHEMES
    pieces = [Redacted(f"{parts['scheme']}://")]
    if parts["login"]:
        pieces += [_redact_login(parts["login"], keep_user=tokenless), Redacted("@")]
    is_host = tokenless or _HOST_AND_PORT.fullmatch(parts["host"])
    pieces.append(Redacted(parts["host"]) if is_host else _hide(parts["host"]))
    path = parts["path"] or ""
    public = tokenless or _PUBLIC_HOSTS.match(parts["host"])
    pieces.append(Redacted(path) if public else _redact_url_path(path))
    if parts["query"] is not None:
        pieces.append(_redact_query(parts["query"]))
    if parts["fragment"] is not None:
        # A pull request's number or a public page's anchor is safe. `#token=...` is not.
        safe = re.fullmatch(r"[\w.-]*" if public else r"\d{0,6}", parts["fragment"])
        pieces += [Redacted("#"), Redacted(parts["fragment"]) if safe else _hide(parts["fragment"])]
    return _join(pieces)


def without_credentials(url: str) -> str:
    """Return an address without its login and query, for a file or a key that must still name the place.

    The user name of an ssh address stays, since the address does not work without it.
    """
    parts = _URL_PARTS.fullmatch(url)
    if not parts:
        return url
    user = ""
    if parts["login"] and parts["scheme"].lower() in _TOKENLESS_SCHEMES:
        user = parts["login"].partition(":")[0] + "@"
    fragment = f"#{parts['fragment']}" if parts["fragment"] else ""
    return f"{parts['scheme']}://{user}{parts['host']}{parts['path'] or ''}{fragment}"


def redact_variable(name: str, value: str) -> Redacted:
    """Keep the value of a variable that is known to be public, and redact any other."""
    if _PUBLIC_VARIABLES.match(name) and "://" not in value:
        return Redacted(value)
    return redact_value(value)


def redact_value(value: str) -> Redacted:
    """Keep the words of a value that are known to be safe.

    A list of flags, URLs or paths is judged word by word. Any other value is shown whole or not at all, since
    the harmless words of a passphrase would give part of it away.
    """
    if _is_local_path(value):
        return Redacted(value)
    words = _WORD.findall(value)
    redacted_words = [_redact_word(word) for word in words]
    hidden = tuple(part for word in redacted_words for part in word.hidden)
    if not hidden:
        return Redacted(value)
    if len(words) > 1 and not any(map(_is_flag_or_place, words)):
        long_words = [part for part in hidden if len(part) >= _SHORTEST_WORD_OF_A_PHRASE]
        return Redacted(MASK, (value.strip(), *map(str.strip, value.splitlines()), *long_words))
    shown_words = iter(word.shown for word in redacted_words)
    return Redacted(_WORD.sub(lambda _: next(shown_words), value), hidden)


def _redact_word(word: str) -> Redacted:
    """Keep a safe word or a path, redact a URL or a flag's value, and hide any other word whole."""
    unquoted = word.replace('\\"', "").strip("\"'")
    if _is_made_of_safe_words(unquoted) or _is_local_path(unquoted):
        return Redacted(word)
    if URL.match(unquoted):
        return redact_url(unquoted)
    path_flag = _PATH_FLAG.fullmatch(unquoted)
    if path_flag and _is_local_path(path_flag["path"].strip('"')):
        return Redacted(word)
    flag = _FLAG.fullmatch(word)
    if flag:
        name = Redacted(flag["name"] + (flag["separator"] or ""))
        return _join([name, _redact_word(flag["value"] or "")])
    # A tool may print only the password of `user:password@proxy`, or only the value of `name=value`.
    login = _LOGIN_WITHOUT_SCHEME.fullmatch(unquoted)
    inner = login["password"] if login else unquoted.partition("=")[2]
    if inner.strip("=") and not _is_made_of_safe_words(inner):
        return Redacted(MASK, (unquoted, inner))
    return _hide(unquoted)


def _is_flag_or_place(word: str) -> bool:
    """Tell whether a word is a flag, a URL or a path, which shows that its value is a list and no phrase."""
    return bool(_FLAG.fullmatch(word) or URL.match(word) or word.startswith("-") or _is_local_path(word))


def _is_made_of_safe_words(text: str) -> bool:
    """Tell whether a text such as `rocm-7.14.0.tar.gz` has only safe words between its punctuation."""
    if _SAFE_WORD.fullmatch(text):
        return True
    words = re.findall(r"[^-_.,+:@*/=]+", text)
    numbers = [word for word in words if word.isdigit()]
    if len(numbers) == len(words) > 1 and not re.fullmatch(r"[\d.]+", text):
        return False  # A row of numbers that is no version may be a code.
    return len(numbers) <= _MOST_NUMBERS and all(map(_SAFE_WORD.fullmatch, words))


def _is_local_path(text: str) -> bool:
    """Tell whether a text is an absolute path. A key in base64 may start with a slash too, but in no folder."""
    if _WINDOWS_PATH.fullmatch(text):
        return True
    top_folder = re.fullmatch(r"(/[^/\s]+)(?:/[^\s=?@;]*)?", text)
    if top_folder and os.path.isdir(top_folder[1]):  # noqa: PTH112
        return True
    return os.path.isabs(text) and os.path.exists(text)  # noqa: PTH110, PTH117


def _redact_login(login: str, *, keep_user: bool) -> Redacted:
    """Hide a URL's `user:password`. Over HTTP, either half may be the token."""
    user, colon, password = login.partition(":")
    if keep_user:
        return Redacted(f"{user}:{MASK}", (password,)) if colon else Redacted(user)
    return Redacted(MASK, (login, *_hide(user).hidden, *_hide(password).hidden))


def _redact_url_path(path: str) -> Redacted:
    """Keep the segments of a path that are made of safe words, and a commit or pull request at its end."""
    git_ref = _GIT_REF_AT_END.search(path)
    end = git_ref.start() if git_ref else len(path)
    pieces = []
    for segment in path[:end].split("/")[1:]:
        pieces += [Redacted("/"), Redacted(segment) if _is_made_of_safe_words(segment) else _hide(segment)]
    return _join([*pieces, Redacted(path[end:])])


def _redact_query(query: str) -> Redacted:
    """Keep the names in a query and hide every value. A part with no name may be a token by itself."""
    pieces: list[Redacted] = []
    for parameter in query.split("&"):
        pieces.append(Redacted("&" if pieces else "?"))
        named = re.fullmatch(r"([A-Za-z_-]+=)([^=].*)", parameter)
        pieces += [Redacted(named[1]), _hide(named[2])] if named else [_hide(parameter)]
    return _join(pieces)


def _hide(text: str) -> Redacted:
    """Replace a text with the mask. If it is safe by itself, as a query's `1` is, it may show elsewhere."""
    return Redacted(MASK, () if _is_made_of_safe_words(text) else (text,))


def _join(pieces: list[Redacted]) -> Redacted:
    shown = "".join(piece.shown for piece in pieces)
    return Redacted(shown, tuple(part for piece in pieces for part in piece.hidden))
