"""Every setting, once. Each is a flag, a ROCKWHEEL_* variable and a key of rockwheel.toml."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from rockwheel import data
from rockwheel.core.allowance import parse_allowance
from rockwheel.core.findings import Allowance
from rockwheel.core.required_checks import parse_required
from rockwheel.system.pip import Index
from rockwheel.system.text import LocalPath, Strict, canonical_key


def _listed(value: Any) -> Any:
    values = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(each, float) for each in values):
        raise ValueError("put a version in quotes, since TOML reads 3.10 as 3.1")
    return [each.strip() if isinstance(each, str) else each for each in values]


def _none_with_a_flag(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if flag := data.load("environment")["set-by-flag"].get(name.upper()):
            raise ValueError(f"the checks must know {name} too, so set it with {flag}")
    return variables


def _each_version(words: tuple[str, ...]) -> tuple[str, ...]:
    """`3.12,3.13` is two Pythons, but a path may have a comma in it."""
    lists = (re.findall(r"[\d.]+", it) if re.fullmatch(r"\d[\d.,; ]*", it) else [it] for it in words)
    return tuple(each for parts in lists for each in parts)


def _expanded(text: str | None) -> str | None:
    if text and re.fullmatch(r"%\w+%|\$[\w:{}]+", text):
        raise ValueError(
            f"{text} is not a URL: that variable is not set, or this shell spells it differently"
        )
    return text


def _paired(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    pairs = [str(each).partition("=") for each in _listed(value)]
    if not all(name and equals for name, equals, _ in pairs):
        raise ValueError("write NAME=VALUE")
    return {name.strip(): text for name, _, text in pairs}


Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Pythons = Annotated[Words, AfterValidator(_each_version)]
Paths = Annotated[tuple[LocalPath, ...], BeforeValidator(_listed)]
Text = Annotated[
    str | None, BeforeValidator(lambda value: None if value is None else str(value).strip() or None)
]
Url = Annotated[Text, AfterValidator(_expanded)]
_ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
ReleaseType = Literal["ci", "dev", "dev-bkc", "nightly", "nightly-bkc", "prerelease"]


class Allow(Strict):
    code: str
    subject: str
    reason: Annotated[str, Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _from_flag(cls, value: Any) -> Any:
        return asdict(parse_allowance(value)) if isinstance(value, str) else value


class Exclusion(Strict):
    ref: Text = None
    arch: Text = None
    python: Text = None

    @model_validator(mode="after")
    def _names_something(self) -> "Exclusion":
        if not (self.ref or self.arch or self.python):
            raise ValueError("an exclusion needs a ref, an arch or a python")
        return self


@dataclass(frozen=True)
class About:
    help: str
    metavar: str | None = None
    variable: str | None = None
    """A variable of PyTorch's that means the same."""


class Settings(Strict):
    format: Literal[1] = 1

    pytorch_dir: Annotated[LocalPath | None, About("the PyTorch tree", "DIR")] = None
    pytorch_audio_dir: Annotated[LocalPath | None, About("the torchaudio tree", "DIR")] = None
    pytorch_vision_dir: Annotated[LocalPath | None, About("the torchvision tree", "DIR")] = None
    triton_dir: Annotated[LocalPath | None, About("the triton-windows tree", "DIR")] = None
    apex_dir: Annotated[LocalPath | None, About("accepted, but apex does not build on Windows", "DIR")] = None
    root_checkout_dir: Annotated[
        LocalPath | None, About("holds pytorch, pytorch_audio, pytorch_vision and triton", "DIR")
    ] = None
    build_pytorch_audio: Annotated[bool | None, About("build torchaudio (default: if it has a tree)")] = None
    build_pytorch_vision: Annotated[bool | None, About("build torchvision (default: if it has a tree)")] = (
        None
    )
    build_triton: Annotated[bool | None, About("build triton (default: if it has a tree)")] = None
    build_apex: Annotated[bool | None, About("refused: apex does not build on Windows")] = None
    recipe: Annotated[Paths, About("a recipe that adds a project or changes a built-in one", "FILE")] = ()

    arch: Annotated[Words, About("a target, family, card, comma list or native; repeats", "A")] = ()
    pytorch_rocm_arch: Annotated[
        Text, About("the targets of one wheel, written straight into OUT", "LIST", "PYTORCH_ROCM_ARCH")
    ] = None
    python: Annotated[
        Words,
        AfterValidator(_each_version),
        About("a version or a python.exe; repeat for a wheel each", "3.12|PATH"),
    ] = ()
    output_dir: Annotated[LocalPath, About("where verified wheels go (default: out)", "OUT")] = Path("out")
    work_dir: Annotated[LocalPath, About("where builds are kept (default: rockwheel-work)", "W")] = Path(
        "rockwheel-work"
    )

    skip_patch: Annotated[Words, About("leave this patch out", "NAME")] = ()
    cherry_pick: Annotated[
        Words, About("also apply a commit or pull request: REF, REMOTE@REF or URL", "REF")
    ] = ()
    patch_dir: Annotated[Paths, About("also apply this folder's `git format-patch` files", "DIR")] = ()
    allow: Annotated[
        tuple[Allow, ...],
        BeforeValidator(_listed),
        About("let one finding pass as a warning", "CODE:SUBJECT"),
    ] = ()
    import_check: Annotated[bool, About("import each wheel and run its smoke tests (default: on)")] = True
    require: Annotated[
        Words, AfterValidator(parse_required), About("fail if this check cannot run", "CHECK")
    ] = ()

    until: Annotated[
        Literal["configure", "compile"] | None, _ANY_CASE, About("stop after this step", "configure|compile")
    ] = None
    cmake_target: Annotated[Words, About("compile this CMake target, then stop", "NAME")] = ()
    split: Annotated[bool, About("publish a host wheel, and a device wheel for each target")] = False
    install: Annotated[Text, About("install the result into this Python's environment", "PYTHON")] = None
    verbose: Annotated[bool, About("show each command, and stream the tools' output")] = False

    enable_pytorch_flash_attention: Annotated[
        bool | None, About("build with aotriton (default: if a target supports it)")
    ] = None
    aotriton: Annotated[Text, About("a prebuilt aotriton", "DIR|URL", "AOTRITON_INSTALLED_PREFIX")] = None
    aotriton_sha256: Annotated[Text, About("the SHA-256 of that URL's archive", "HEX")] = None
    dll: Annotated[
        dict[str, LocalPath], BeforeValidator(_paired), About("stage this DLL from this file", "NAME=PATH")
    ] = {}
    env: Annotated[
        dict[str, str],
        BeforeValidator(_paired),
        AfterValidator(_none_with_a_flag),
        About("set a variable for the build", "NAME=VALUE"),
    ] = {}
    version_suffix: Annotated[Text, About("as in +rocm7.14.0 (default: from the SDK)", "SUFFIX")] = None
    release_type: Annotated[
        ReleaseType,
        _ANY_CASE,
        About("dev and dev-bkc put the commit in the version"),
    ] = "nightly"
    pytorch_build_number: Annotated[int, Field(ge=0), About("above 1, PyTorch adds .postN", "N")] = 1
    source_date_epoch: Annotated[
        int | None, About("the wheel's date (default: the commit's)", "SECONDS", "SOURCE_DATE_EPOCH")
    ] = None

    jobs: Annotated[
        int | None, Field(ge=1), About("compilers at once (default: by cores and memory)", "N", "MAX_JOBS")
    ] = None
    clean: Annotated[bool, About("first remove the build folders that rockwheel made")] = False
    use_ccache: Annotated[bool, About("compile through ccache")] = False
    use_sccache: Annotated[bool, About("compile through sccache")] = False
    sccache_no_wrap: Annotated[bool, About("accepted; it changes nothing for Windows wheels")] = False

    install_rocm: Annotated[bool, About("first install the SDK into this Python environment")] = False
    index_url: Annotated[Url, About("the package index with the SDK", "URL")] = None
    find_links: Annotated[Url, About("a folder or page of packages", "URL|DIR")] = None
    pip_cache_dir: Annotated[LocalPath | None, About("pip's cache", "DIR")] = None
    rocm_sdk_version: Annotated[Text, About("as in ==7.14.0 (default: >1.0)", "SPECIFIER")] = ">1.0"
    pre: Annotated[bool, About("accept a pre-release SDK (default: on)")] = True
    rocm_extras: Annotated[Text, About("more extras of rocm, as in device-gfx1201", "LIST")] = None
    sdk_site: Annotated[
        LocalPath | None, About("take the SDK from this site-packages folder, not from Python's", "DIR")
    ] = None
    winsysroot: Annotated[
        LocalPath | None, About("cross-build with this copy of Visual Studio and the Windows SDK", "DIR")
    ] = None

    keep: Annotated[int | None, Field(ge=1), About("keep only the newest N versions", "N")] = None
    source: Annotated[
        Words, About("where checkout takes a project from, in place of its pin", "NAME=URL@REF")
    ] = ()
    ref: Annotated[Words, About("a PyTorch ref of the nightly matrix", "REF")] = ()
    exclude: Annotated[tuple[Exclusion, ...], BeforeValidator(_listed)] = ()

    @model_validator(mode="before")
    @classmethod
    def _nothing_misplaced(cls, table: Any) -> Any:
        for key in {"sample", "dry-run", "json"}.intersection(map(canonical_key, table)):
            raise ValueError(f"--{key} is only a flag, so give it on the command line")
        last = next(reversed(table.values()), None)
        row = last[-1] if isinstance(last, list) and last and isinstance(last[-1], dict) else {}
        for key in row.keys() - Exclusion.model_fields.keys():
            if canonical_key(key).replace("-", "_") in cls.model_fields:
                raise ValueError(f"move '{key}' above the first [[table]], or TOML takes it as that table's")
        return table

    @property
    def index(self) -> Index:
        return Index(self.index_url, self.find_links, self.pip_cache_dir)

    @property
    def allowances(self) -> tuple[Allowance, ...]:
        return tuple(
            Allowance(each.code.strip().lower(), each.subject.strip(), each.reason) for each in self.allow
        )


BUILD_SETTINGS = tuple(name for name in Settings.model_fields if name not in ("keep", "ref", "source"))


def about(name: str) -> About | None:
    return next((each for each in Settings.model_fields[name].metadata if isinstance(each, About)), None)
