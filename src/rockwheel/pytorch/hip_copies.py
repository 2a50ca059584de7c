"""Keeps the HIP copies of a tree that is hipified in place up to date, without costing anybody's work.

Hipify overwrites whatever has the name of a copy. So it runs in a scratch folder, on the sources as they
were and as they are, and a file of the tree is replaced only if it is what the old sources give.
"""

import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from rockwheel.config.recipe_schema import Hipify
from rockwheel.pytorch import hipify
from rockwheel.system.files import remove, write_if_changed
from rockwheel.system.host import Host
from rockwheel.system.snapshot import snapshot

_NAME_OF_A_COPY = re.compile(r"(^|/)(hip|THH)/|_hip\.cuh$")


def may_be_a_copy(name: str) -> bool:
    return bool(_NAME_OF_A_COPY.search(name))


def read_sources(tree: Path, rule: Hipify, also: Iterable[str] = ()) -> dict[str, bytes]:
    """What hipify reads. `also` are files outside the recipe's inputs that it is known to rewrite."""
    inputs = (f"{folder}/{name}".rstrip("/") for folder in rule.inputs for name in snapshot(tree / folder))
    names = (name for name in {rule.script, *inputs, *also} if not may_be_a_copy(name))
    return {name: content for name in names if (content := _read(tree / name)) is not None}


def refresh_copies(
    host: Host, tree: Path, rule: Hipify, earlier: Mapping[str, bytes], done: Collection[str]
) -> list[str]:
    """Returns the files that it wrote. `earlier` is `read_sources` from before the tree changed.

    `done` are sources that hipify has seen. A second pass can change them again, so they get none unless edited.
    """
    sources = read_sources(tree, rule, done)
    new = _hipified(host, rule, sources)
    old = new if sources == earlier else _hipified(host, rule, earlier)
    written, kept = [], []
    for name in sorted(old.keys() | new.keys()):
        current, wanted = _read(tree / name), new.get(name)
        if current == wanted or (name in done and current == earlier.get(name)):
            continue
        if current not in (None, old.get(name), sources.get(name)):
            kept.append(name)
        elif wanted is None:  # the copy of a deleted source would go on being compiled
            remove(tree / name)
        else:
            write_if_changed(tree / name, wanted)
            written.append(name)
    if kept:
        host.progress.warn(
            f"These files of {tree} are not what hipify made of their sources, and stay as they are: "
            f"{', '.join(kept)}. Delete those that you did not edit, and run again."
        )
    return written


def _hipified(host: Host, rule: Hipify, sources: Mapping[str, bytes]) -> dict[str, bytes]:
    if rule.script not in sources:
        return {}
    host.progress.update("hipify")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        for name, content in sources.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        hipify.run(host, scratch, rule)
        names = (name for name in snapshot(scratch) if name in sources or may_be_a_copy(name))
        return {name: (scratch / name).read_bytes() for name in names}


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
