"""Merges the settings: a flag beats the environment, which beats rockwheel.toml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError

from rockwheel.config.settings import Settings, about
from rockwheel.core.errors import UsageError
from rockwheel.core.secrets import mask_environment, remember_secrets
from rockwheel.system.host import Host, default_settings_file
from rockwheel.system.text import absolute, explain, read_model

# A stronger source that sets one of a pair also overrules the other.
_RIVALS = (("arch", "pytorch_rocm_arch"), ("use_ccache", "use_sccache"))
_NAMED_PATHS = ("aotriton", "find_links")


@dataclass(frozen=True)
class Configured:
    settings: Settings
    origins: Mapping[str, str]
    """Where each setting that is not at its default came from."""

    def described(self) -> dict[str, Any]:
        values = self.settings.model_dump(mode="json", exclude={"format"})
        values["env"] = mask_environment(values["env"])
        return {
            name.replace("_", "-"): {"value": value, "from": self.origins.get(name, "default")}
            for name, value in values.items()
        }


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def configure(host: Host, flags: Mapping[str, Any], file: Path | None = None) -> Configured:
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for layer in (_from_file(file), _from_environment(host), _from_flags(flags)):
        for one, other in _RIVALS:
            chosen = [name for name in (one, other) if name in layer and layer[name][0]]
            if len(chosen) == 2:
                raise UsageError(
                    f"{layer[one][1]} and {layer[other][1]} exclude each other.", "Give one of them."
                )
            for name in (one, other) if chosen else ():
                values.pop(name, None)
                origins.pop(name, None)
        for name, (value, origin) in layer.items():
            # Each allowance, DLL and variable is a setting of its own.
            if name in values and name == "allow":
                value = (*values[name], *value)
            elif name in values and isinstance(value, dict):
                value = values[name] | value
            values[name], origins[name] = value, origin
    defaults = Settings()
    folders = {"output_dir": absolute(defaults.output_dir), "work_dir": absolute(defaults.work_dir)}
    settings = defaults.model_copy(update=folders | values)
    remember_secrets({**settings.env, "index-url": settings.index_url or ""})
    return Configured(settings, origins)


_Layer = dict[str, tuple[Any, str]]


def _from_file(file: Path | None) -> _Layer:
    file = file or default_settings_file()
    if file is None:
        return {}
    settings = read_model(file, Settings)
    layer = {name: (getattr(settings, name), str(file)) for name in settings.model_fields_set}
    for name in _NAMED_PATHS:
        if (text := getattr(settings, name)) and "://" not in text:
            layer[name] = (str((file.parent / text.replace("\\", "/")).resolve()), str(file))
    return layer


def _from_environment(host: Host) -> _Layer:
    layer = {}
    for name, field in Settings.model_fields.items():
        if described := about(name):
            for variable in filter(None, (described.variable, f"ROCKWHEEL_{name.upper()}")):
                if text := host.variable(variable).strip():
                    several = get_origin(field.annotation) in (tuple, dict)
                    layer[name] = _parse(
                        name, re.split(r"[|\r\n]+", text) if several else text, f"${variable}"
                    )
    if "arch" in layer:
        layer.pop("pytorch_rocm_arch", None)
    return layer


def _from_flags(flags: Mapping[str, Any]) -> _Layer:
    """An empty value is ignored, since CI scripts pass `--find-links=` for none."""
    return {
        name: _parse(name, value, flag_of(name)) for name, value in flags.items() if value not in (None, "")
    }


def _parse(name: str, value: Any, origin: str) -> tuple[Any, str]:
    try:
        return getattr(Settings.model_validate({name: value}), name), origin
    except ValidationError as error:
        reason = explain(error).partition(": ")[2]
        raise UsageError(
            f"{origin} is not valid: {reason}.", f"Correct {origin}; --help describes it."
        ) from error
