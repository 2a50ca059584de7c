"""GPU targets, and the ways people spell them."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rockwheel.core.errors import UsageError, did_you_mean

_FEATURE = re.compile(r"(xnack|sramecc)[+-]")
_BRAND_WORDS = re.compile(r"\((tm|r)\)|\b(amd|radeon|instinct|pro|ai|graphics)\b|\brx|(?<![a-z])(xtx?|gre)\b")


@dataclass(frozen=True)
class Target:
    name: str
    cards: str
    families: tuple[str, ...]
    images: str | None = None
    """The folder of aotriton's images for this target; None where flash attention is not supported."""


@dataclass(frozen=True)
class Arch:
    """The targets of one wheel."""

    label: str
    """A target, a family, or several of them joined by commas."""
    targets: tuple[str, ...]

    @property
    def folder(self) -> str:
        """A name that is safe in paths, URLs and CMake lists, and short enough for Windows."""
        name = self.label.replace(",", "_").replace(":", "-").replace("+", "-on")
        if len(name) <= 40:
            return name
        return f"multi{len(self.targets)}-{hashlib.sha256(' '.join(self.targets).encode()).hexdigest()[:8]}"


def processor(target: str) -> str:
    """`gfx90a` for `gfx90a:xnack+`."""
    return target.partition(":")[0]


@dataclass(frozen=True)
class TargetTable:
    targets: Mapping[str, Target]

    @property
    def families(self) -> dict[str, tuple[str, ...]]:
        members: dict[str, tuple[str, ...]] = {}
        for target in self.targets.values():
            for family in target.families:
                members[family] = (*members.get(family, ()), target.name)
        return members

    @property
    def models(self) -> dict[str, str]:
        """The target of each card, by its model number, such as `9070` or `mi300x`."""
        return {
            model: target.name
            for target in self.targets.values()
            for model in re.findall(r"\b[a-z]*\d{2,}[a-z]?\b", target.cards.lower())
        }

    def images(self, target: str) -> str | None:
        known = self.targets.get(processor(target))
        return known.images if known else None

    def parse(self, text: str, also_known: Iterable[str] = ()) -> Arch:
        """Read a target, a family, a card or a list of them, as `--arch` takes it."""
        models, bare = self.models, _BRAND_WORDS.sub(" ", text.lower())
        words = [models.get(word, word) for word in re.split(r"[\s,;]+", bare) if word]
        if not words:
            raise UsageError("The GPU target is empty.", "Name one, as in --arch gfx1201.")
        names = {name: (name,) for name in (*self.targets, *map(processor, also_known))} | self.families
        names |= {name.removesuffix("-all"): names[name] for name in names if name.endswith("X-all")}
        spelled = {name.lower(): name for name in names}
        parts: dict[str, tuple[str, ...]] = {}
        for word in words:
            name, *features = word.split(":")
            if name not in spelled or not all(map(_FEATURE.fullmatch, features)):
                # A card's number is no guide to its target, so only a target's misspelling gets a guess.
                guess = (
                    ""
                    if re.fullmatch(r"\d+[a-z]?", name) and f"gfx{name}" not in names
                    else did_you_mean(name, names)
                )
                raise UsageError(
                    f"'{word}' is not a known GPU target, family or card.",
                    f"{guess}`rockwheel targets` lists them all.",
                )
            suffix = "".join(f":{feature}" for feature in features)
            parts[spelled[name] + suffix] = tuple(target + suffix for target in names[spelled[name]])
        targets = sorted({target for members in parts.values() for target in members})
        return Arch(",".join(sorted(parts)), tuple(targets))
