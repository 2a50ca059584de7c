"""Defines every setting once. Each is a flag, a ROCKWHEEL_* variable and a key of rockwheel.toml."""

import logging
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from rockwheel import data
from rockwheel.core.check_options import parse_allowance, parse_required
from rockwheel.core.findings import Allowance
from rockwheel.core.shards import parse_shard
from rockwheel.system.pip import Index
from rockwheel.system.text import LocalPath, Strict, canonical_key, read_toml

_LOGGER = logging.getLogger(__name__)


def _as_list(value: Any) -> list[Any]:
    """Accept a single value where a list is expected, and strip the spaces around each text."""
    values = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(entry, float) for entry in values):
        raise ValueError("put a version in quotes, since TOML reads 3.10 as 3.1")
    return [entry.strip() if isinstance(entry, str) else entry for entry in values]


def _as_table(value: Any) -> Any:
    """Turn a flag's `NAME=VALUE` texts into the table that the file would have."""
    if isinstance(value, dict):
        return value
    table = {}
    for assignment in _as_list(value):
        name, equals, text = str(assignment).partition("=")
        if not (name and equals):
            raise ValueError("write NAME=VALUE")
        table[name.strip()] = text
    return table


def _as_optional_text(value: Any) -> str | None:
    """Strip a text, and treat an empty one as not given."""
    if value is None:
        return None
    return str(value).strip() or None


def _as_lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _split_version_lists(pythons: tuple[str, ...]) -> tuple[str, ...]:
    """Split `3.12,3.13` into two Pythons, but leave a path whole, since it may have a comma in it."""
    result = []
    for python in pythons:
        if re.fullmatch(r"\d[\d.,; ]*", python):
            result += re.findall(r"[\d.]+", python)
        else:
            result.append(python)
    return tuple(result)


def _refuse_variables_with_a_flag(variables: dict[str, str]) -> dict[str, str]:
    """Refuse a variable that only its own flag may set, because the checks depend on its value."""
    flags = data.load("environment")["set-by-flag"]
    for name in variables:
        if name.upper() in flags:
            raise ValueError(f"the checks must know {name} too, so set it with {flags[name.upper()]}")
    return variables


def _refuse_unexpanded_variable(url: str | None) -> str | None:
    """Refuse `%NAME%` or `$NAME`, which a shell should have replaced with a URL."""
    if url and re.fullmatch(r"%\w+%|\$[\w:{}]+", url):
        raise ValueError(f"{url} is not a URL: that variable is not set, or this shell spells it differently")
    return url


def _as_shard(text: str | None) -> str | None:
    """Refuse a text that is not `K/N`, and drop its spaces."""
    return str(parse_shard(text)) if text else None


Words = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Paths = Annotated[tuple[LocalPath, ...], BeforeValidator(_as_list)]
Text = Annotated[str | None, BeforeValidator(_as_optional_text)]
Url = Annotated[Text, AfterValidator(_refuse_unexpanded_variable)]
ReleaseType = Literal["ci", "dev", "dev-bkc", "nightly", "nightly-bkc", "prerelease"]


class Allow(Strict):
    """An `[[allow]]` table, which lets one finding pass as a warning."""

    code: str
    subject: str
    reason: Annotated[str, Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _parse_flag(cls, value: Any) -> Any:
        """Turn a flag's `CODE:SUBJECT` into a table."""
        return asdict(parse_allowance(value)) if isinstance(value, str) else value


class Exclusion(Strict):
    """An `[[exclude]]` table, which takes the cells that match it out of the nightly matrix."""

    ref: Text = None
    arch: Text = None
    python: Text = None

    @model_validator(mode="after")
    def _refuse_if_empty(self) -> "Exclusion":
        if not (self.ref or self.arch or self.python):
            raise ValueError("an exclusion needs a ref, an arch or a python")
        return self


@dataclass(frozen=True)
class About:
    """Describes a setting's flag. A setting without it can be given only in the file."""

    help: str
    metavar: str | None = None
    variable: str | None = None
    """This variable of PyTorch's own build means the same, and is read too."""


def _project_fields() -> dict[str, Any]:
    """Return the settings that the built-in recipes declare: each project's tree, and whether to build it."""
    trees: dict[str, Any] = {}
    switches: dict[str, Any] = {}
    for path in sorted(data.bundled("recipes").glob("*.toml")):
        recipe = read_toml(path)
        title = recipe.get("title") or recipe["name"]
        if "tree-setting" in recipe:
            described = About(f"the {title} tree", "DIR")
            trees[recipe["tree-setting"]] = (Annotated[LocalPath | None, described], None)
        if "switch-setting" in recipe:
            described = About(f"build {title} (default: if it has a tree)")
            switches[recipe["switch-setting"]] = (Annotated[bool | None, described], None)
    return trees | switches


# Code reaches these fields only through a recipe's `tree_setting` and `switch_setting`, so mypy need not see them.
if TYPE_CHECKING:
    _ProjectSettings = Strict
else:
    _ProjectSettings = create_model("_ProjectSettings", __base__=Strict, **_project_fields())


class Settings(_ProjectSettings):
    """What the user asked for. `--help` lists the flags in the order of these fields."""

    format: Literal[1] = 1

    root_checkout_dir: Annotated[
        LocalPath | None, About("a folder with a tree for each project, as `checkout` makes it", "DIR")
    ] = None
    project: Annotated[
        Paths, About("an extension's folder or sdist, which needs no recipe", "DIR_OR_SDIST")
    ] = ()
    torch: Annotated[
        Text, About("build against this torch, and not one of this run", "WHEEL|DIR|ENV|VERSION")
    ] = None
    recipe: Annotated[Paths, About("a recipe that adds a project or changes a built-in one", "FILE")] = ()

    arch: Annotated[Words, About("a target, family, card, comma list or native; repeats", "A")] = ()
    pytorch_rocm_arch: Annotated[
        Text, About("the targets of one wheel, written straight into OUT", "LIST", "PYTORCH_ROCM_ARCH")
    ] = None
    python: Annotated[
        Words,
        AfterValidator(_split_version_lists),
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
        BeforeValidator(_as_list),
        About("let one finding pass as a warning", "CODE:SUBJECT"),
    ] = ()
    import_check: Annotated[bool, About("import each wheel and run its smoke tests (default: on)")] = True
    require: Annotated[
        Words, AfterValidator(parse_required), About("fail if this check cannot run", "CHECK")
    ] = ()

    until: Annotated[
        Literal["configure", "compile"] | None,
        BeforeValidator(_as_lower_case),
        About("stop after this step", "configure|compile"),
    ] = None
    cmake_target: Annotated[Words, About("compile this CMake target, then stop", "NAME")] = ()
    split: Annotated[bool, About("publish a host wheel, and a device wheel for each target")] = False
    replace: Annotated[bool, About("overwrite a released wheel, or one that this build did not make")] = False
    install: Annotated[Text, About("install the result into this Python's environment", "PYTHON")] = None
    verbose: Annotated[bool, About("show each command, and stream the tools' output")] = False

    enable_pytorch_flash_attention: Annotated[
        bool | None, About("build with aotriton (default: if a target supports it)")
    ] = None
    aotriton: Annotated[Text, About("a prebuilt aotriton", "DIR|URL", "AOTRITON_INSTALLED_PREFIX")] = None
    aotriton_sha256: Annotated[Text, About("the SHA-256 of that URL's archive", "HEX")] = None
    dll: Annotated[
        dict[str, LocalPath], BeforeValidator(_as_table), About("stage this DLL from this file", "NAME=PATH")
    ] = {}
    env: Annotated[
        dict[str, str],
        BeforeValidator(_as_table),
        AfterValidator(_refuse_variables_with_a_flag),
        About("set a variable for the build", "NAME=VALUE"),
    ] = {}
    debug: Annotated[bool, About("write debug symbols beside the wheel; the code stays optimised")] = False
    version_suffix: Annotated[Text, About("the version's local label (default: from the SDK)", "SUFFIX")] = (
        None
    )
    version_label: Annotated[
        Literal["ordered", "amd"],
        BeforeValidator(_as_lower_case),
        About("spell the label so that a later build sorts higher, or as AMD does"),
    ] = "ordered"
    release_type: Annotated[
        ReleaseType, BeforeValidator(_as_lower_case), About("dev and dev-bkc put the commit in the version")
    ] = "nightly"
    pytorch_build_number: Annotated[int, Field(ge=0), About("above 1, every version gets .postN", "N")] = 1
    source_date_epoch: Annotated[
        int | None, About("the wheel's date (default: the commit's)", "SECONDS", "SOURCE_DATE_EPOCH")
    ] = None

    jobs: Annotated[
        int | None, Field(ge=1), About("compilers at once (default: by cores and memory)", "N", "MAX_JOBS")
    ] = None
    clean: Annotated[bool, About("first remove the build folders that rockwheel made")] = False
    use_ccache: Annotated[bool, About("compile through ccache")] = False
    use_sccache: Annotated[bool, About("compile through sccache")] = False
    shard: Annotated[
        Text, AfterValidator(_as_shard), About("do only the Kth of N shares of the work", "K/N")
    ] = None
    keep_going: Annotated[bool, About("compile all that can be, and report every distinct error")] = False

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

    keep: Annotated[
        int | None, Field(ge=1), About("keep the releases and the last N other versions", "N")
    ] = None
    known_failures: Annotated[
        Paths, About("a list of the suite's known failures, besides the recipe's", "FILE")
    ] = ()
    time_limit: Annotated[
        int,
        Field(ge=1, le=1_000_000),
        About("stop a test of the suite after this time (default: 900)", "SECONDS"),
    ] = 900
    total_time_limit: Annotated[
        int | None, Field(ge=1), About("stop the suite this long after the command's start", "SECONDS")
    ] = None
    source: Annotated[
        Words, About("where checkout takes a project from, in place of its pin", "NAME=URL@REF")
    ] = ()
    ref: Annotated[Words, About("a PyTorch ref of the nightly matrix", "REF")] = ()
    exclude: Annotated[tuple[Exclusion, ...], BeforeValidator(_as_list)] = ()

    @classmethod
    def prepare_table(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Explain the keys that are in the wrong place, and drop those that no longer mean anything."""
        for key in map(canonical_key, table):
            if key in ("sample", "dry-run", "json"):
                raise ValueError(f"--{key} is only a flag, so give it on the command line")
        for key in _last_row(table):
            is_setting = canonical_key(key).replace("-", "_") in cls.model_fields
            if is_setting and key not in Exclusion.model_fields:
                raise ValueError(f"move '{key}' above the first [[table]], or TOML takes it as that table's")
        return _without_retired_keys(table)

    @property
    def index(self) -> Index:
        return Index(self.index_url, self.find_links, self.pip_cache_dir)

    @property
    def allowances(self) -> tuple[Allowance, ...]:
        return tuple(
            Allowance(allow.code.strip().lower(), allow.subject.strip(), allow.reason) for allow in self.allow
        )


def _last_row(table: dict[str, Any]) -> dict[str, Any]:
    """Return the `[[row]]` that ends a file, if one does. TOML puts into it any key that was appended."""
    last_value = next(reversed(table.values()), None)
    if isinstance(last_value, list) and last_value and isinstance(last_value[-1], dict):
        return last_value[-1]
    return {}


def _without_retired_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Drop the keys that format 1 allows for TheRock's sake. None of them ever changed a Windows wheel."""
    current = {}
    for key, value in table.items():
        if canonical_key(key) == "build-apex" and value:
            _LOGGER.warning("apex does not build on Windows, so the setting build-apex is ignored.")
        if canonical_key(key) not in ("apex-dir", "build-apex", "sccache-no-wrap"):
            current[key] = value
    return current


_OF_OTHER_COMMANDS = ("keep", "known_failures", "time_limit", "total_time_limit", "ref", "source")
BUILD_SETTINGS = tuple(name for name in Settings.model_fields if name not in _OF_OTHER_COMMANDS)


def about(name: str) -> About | None:
    """Return the description of a setting's flag, or None if it has no flag."""
    annotations = Settings.model_fields[name].metadata
    return next((annotation for annotation in annotations if isinstance(annotation, About)), None)
