"""Merges the settings: a flag beats the environment, which beats rockwheel.toml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_origin

from pydantic import ValidationError

from rockwheel.config.settings import Settings, about
from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import (
    mask_environment,
    remember_folders,
    remember_secrets,
    remember_urls,
    shown_value,
)
from rockwheel.system.host import Host, default_settings_file
from rockwheel.system.text import absolute, canonical_key, explain, read_model

# The settings of a pair exclude each other, so a stronger source that sets one also overrules the other.
_RIVALS = (("arch", "pytorch_rocm_arch"), ("use_ccache", "use_sccache"), ("torch", "pytorch_dir"))
# These settings take a URL or a path.
_URL_OR_PATH = ("aotriton", "find_links")


class _Given(NamedTuple):
    """A setting's value, and the flag, variable or file that gave it."""

    value: Any
    origin: str


_Layer = dict[str, _Given]


@dataclass(frozen=True)
class Configured:
    """The merged settings, and where each came from."""

    settings: Settings
    origins: Mapping[str, str]
    """This maps each setting that was given to its flag, variable or file."""

    @property
    def flagged(self) -> list[str]:
        """Return the names of the settings that the command line gave."""
        return [name for name, origin in self.origins.items() if origin == flag_of(name)]

    def described(self) -> dict[str, Any]:
        """Return the JSON that a dry run prints: each setting's value, without its secrets, and its origin."""
        values = self.settings.model_dump(mode="json", exclude={"format"})
        values["env"] = mask_environment(values["env"])
        if self.settings.index_url:
            values["index_url"] = shown_value(self.settings.index_url)
        return {
            name.replace("_", "-"): {"value": value, "from": self.origins.get(name, "default")}
            for name, value in values.items()
        }


def flag_of(name: str) -> str:
    """Return a setting's flag: `--work-dir` for `work_dir`."""
    return "--" + name.replace("_", "-")


def configure(
    host: Host,
    flags: Mapping[str, Any],
    file: Path | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> Configured:
    """Read the settings from the file, the host's variables and the flags, and register their secrets.

    Without `file`, the default settings file is read if there is one. `defaults` replaces the values that
    settings have when nothing gives them.
    """
    merged: _Layer = {}
    for layer in (_from_file(file), _from_environment(host), _from_flags(flags)):
        _drop_overruled_rivals(merged, layer)
        for name, given in layer.items():
            merged[name] = _combine(name, merged.get(name), given)

    blank = Settings()
    values = {
        "output_dir": absolute(blank.output_dir),
        "work_dir": absolute(blank.work_dir),
        **(defaults or {}),
    }
    values |= {name: given.value for name, given in merged.items()}
    settings = blank.model_copy(update=values)
    _register_secrets(settings, host)
    return Configured(settings, {name: given.origin for name, given in merged.items()})


def _drop_overruled_rivals(merged: _Layer, stronger: _Layer) -> None:
    """Where the stronger layer sets one of two rival settings, remove both from what is merged so far."""
    for pair in _RIVALS:
        origins = [stronger[name].origin for name in pair if name in stronger and stronger[name].value]
        if len(origins) == 2:
            first, second = origins
            if first == second:  # Both are keys of one file.
                first, second = f"In {first}, {canonical_key(pair[0])}", canonical_key(pair[1])
            raise UsageError(f"{first} and {second} exclude each other.", "Give one of them.")
        if origins:
            for name in pair:
                merged.pop(name, None)


def _combine(name: str, weaker: _Given | None, stronger: _Given) -> _Given:
    """Let the stronger value win, but add up allowances, DLLs and variables, each of which stands alone."""
    if weaker and name == "allow":
        return _Given((*weaker.value, *stronger.value), stronger.origin)
    if weaker and isinstance(stronger.value, dict):
        return _Given(weaker.value | stronger.value, stronger.origin)
    return stronger


def _register_secrets(settings: Settings, host: Host) -> None:
    """Tell the masks which values and URLs the user gave, and which folders hold no secret."""
    remember_secrets(settings.env)
    remember_secrets({"index-url": settings.index_url or ""})
    remember_urls(settings.find_links or "", settings.aotriton or "", *settings.source, *settings.cherry_pick)
    folders = [value for _, value in settings if isinstance(value, Path)]
    remember_folders([*folders, Path.cwd(), host.cache])


def _from_file(file: Path | None) -> _Layer:
    """Read the settings that a file gives. Its paths are relative to its own folder."""
    file = file or default_settings_file()
    if file is None:
        return {}
    settings = read_model(file, Settings)
    layer = {}
    for name in settings.model_fields_set:
        value = getattr(settings, name)
        if name in _URL_OR_PATH and value and "://" not in value:
            value = str((file.parent / value.replace("\\", "/")).resolve())
        if name == "torch" and value:
            value = _torch_beside(file, value)
        layer[name] = _Given(value, str(file))
    return layer


def _torch_beside(file: Path, value: str) -> str:
    """Return a file's value of `torch` as an absolute path, unless it is a version."""
    path = file.parent / Path(value.replace("\\", "/")).expanduser()
    is_version = re.match(r"(torch\s*==\s*)?\d+\.", value) and not path.exists()
    return value if is_version else str(absolute(path))


def _from_environment(host: Host) -> _Layer:
    """Read the settings that variables give. A ROCKWHEEL_* variable beats PyTorch's own for the same thing."""
    layer = {}
    for name, field in Settings.model_fields.items():
        described = about(name)
        if not described:
            continue
        repeats = get_origin(field.annotation) in (tuple, dict)
        for variable in filter(None, (described.variable, f"ROCKWHEEL_{name.upper()}")):
            text = host.variable(variable).strip()
            if text:
                layer[name] = _parse(name, re.split(r"[|\r\n]+", text) if repeats else text, f"${variable}")
    if "arch" in layer:
        layer.pop("pytorch_rocm_arch", None)
    return layer


def _from_flags(flags: Mapping[str, Any]) -> _Layer:
    """Read the settings that flags give. An empty value is ignored, since CI passes `--find-links=` for none."""
    return {
        name: _parse(name, value, flag_of(name)) for name, value in flags.items() if value not in (None, "")
    }


def _parse(name: str, value: Any, origin: str) -> _Given:
    """Validate one setting from a flag or a variable, and name that origin if it is wrong."""
    try:
        return _Given(getattr(Settings.model_validate({name: value}), name), origin)
    except ValidationError as error:
        reason = explain(error).partition(": ")[2]
        raise UsageError(
            f"{origin} is not valid: {reason}.", f"Correct {origin}; --help describes it."
        ) from error
