"""Names cards, Pythons and commits as people know them."""

import re
from collections.abc import Iterable

from packaging.tags import Tag

from rockwheel import data

_CPYTHON_ABI = re.compile(r"cp3(?P<minor>\d+)(?P<free_threaded>t?)")
_GITHUB_REPOSITORY = re.compile(r"https://github\.com/[\w.-]+/[\w.-]+", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{7,64}")

ANY = "any"
"""This stands for the Python or the target of wheels that suit all."""


def card_names(target: str) -> list[str]:
    """Return the name of each card that has this target. A target with no known card goes by its own name."""
    names: list[str] = data.load("cards").get(target, ["Any card" if target == ANY else target])
    return names


def target_label(target: str) -> str:
    """Return a short text for all of a target's cards, such as `Radeon RX 6700, 6750 (gfx1031)`."""
    known = data.target_table().targets.get(target)
    return f"{known.cards} ({target})" if known else card_names(target)[0]


def python_label(tags: Iterable[Tag]) -> str:
    """Return a text such as `3.12` for a wheel's tags. Any platform but 64-bit Windows is named too."""
    tag = min(tags, key=str, default=None)
    if tag is None or tag.abi in ("none", "abi3"):
        return ANY
    label = tag.abi
    cpython = _CPYTHON_ABI.fullmatch(tag.abi)
    if cpython:
        label = f"3.{cpython['minor']}{' free-threaded' if cpython['free_threaded'] else ''}"
    return label if tag.platform == "win_amd64" else f"{label} on {tag.platform}"


def in_natural_order(texts: Iterable[str]) -> list[str]:
    """Sort texts and drop the repeats. Numbers are compared as numbers, so that 3.9 comes before 3.10."""
    return sorted(set(texts), key=lambda text: re.sub(r"\d+", lambda number: number[0].zfill(8), text))


def commit_url(repository: str | None, *commits: str | None) -> str | None:
    """Return GitHub's page of one commit, or of the range between two. Any other address is never linked to."""
    hashes = [commit for commit in commits if commit and _COMMIT.fullmatch(commit)]
    if not repository or not _GITHUB_REPOSITORY.fullmatch(repository) or len(hashes) < len(commits):
        return None
    return f"{repository}/{'commit' if len(hashes) == 1 else 'compare'}/{'...'.join(hashes)}"
