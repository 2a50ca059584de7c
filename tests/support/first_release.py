"""Holds today's JSON to the keys that version 0.1.0 printed."""

from pathlib import Path

from rockwheel.system.text import read_toml

RECORDED = read_toml(Path(__file__).with_suffix(".toml"))


def _key_paths(value, above=""):
    if isinstance(value, list):
        for each in value:
            yield from _key_paths(each, above)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield above + key
            yield from _key_paths(each, f"{above}{key}.")


def lost_keys(name, document):
    return sorted(set(RECORDED["keys"][name].split()) - set(_key_paths(document)))
