"""Describes GPU targets, and reads the ways in which people name them: by target, by family or by card."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from rockwheel.core.errors import UsageError, did_you_mean

_FEATURE = re.compile(r"(xnack|sramecc)[+-]")
# A card is known by its model number alone, so these words of its name are dropped.
_BRAND_WORDS = re.compile(r"\((tm|r)\)|\b(amd|radeon|instinct|pro|ai|graphics)\b|\brx|(?<![a-z])(xtx?|gre)\b")
_MODEL_NUMBER = re.compile(r"\b[a-z]*\d{2,}[a-z]?\b")
_LONGEST_FOLDER_NAME = 40


@dataclass(frozen=True)
class Target:
    """Describes one GPU target, such as gfx1201, as a row of `data/targets.toml` does."""

    name: str
    cards: str
    families: tuple[str, ...]
    images: str | None = None
    """aotriton keeps this target's images in the folder of this name. Without one, it has no flash attention."""


@dataclass(frozen=True)
class Arch:
    """Holds the targets that one wheel is built for."""

    label: str
    """The label is a target, a family, or several of them joined by commas."""
    targets: tuple[str, ...]

    @property
    def folder(self) -> str:
        """Return a name that is safe in paths, URLs and CMake lists, and short enough for Windows."""
        name = self.label.replace(",", "_").replace(":", "-").replace("+", "-on")
        if len(name) <= _LONGEST_FOLDER_NAME:
            return name
        digest = hashlib.sha256(" ".join(self.targets).encode()).hexdigest()
        return f"multi{len(self.targets)}-{digest[:8]}"


def processor(target: str) -> str:
    """Return a target without its features, such as `gfx90a` for `gfx90a:xnack+`."""
    return target.partition(":")[0]


@dataclass(frozen=True)
class TargetTable:
    """Holds every target that rockwheel knows, by name."""

    targets: Mapping[str, Target]

    @property
    def families(self) -> dict[str, tuple[str, ...]]:
        """Return the targets of each family, such as gfx1200 and gfx1201 for `gfx120X-all`."""
        members: dict[str, tuple[str, ...]] = {}
        for target in self.targets.values():
            for family in target.families:
                members[family] = (*members.get(family, ()), target.name)
        return members

    @property
    def models(self) -> dict[str, str]:
        """Return the target of each card by its model number, such as `9070` or `mi300x`."""
        targets_by_model = {}
        for target in self.targets.values():
            for model in _MODEL_NUMBER.findall(target.cards.lower()):
                targets_by_model[model] = target.name
        return targets_by_model

    def images(self, target: str) -> str | None:
        """Return the name of the target's folder of aotriton images, or None if it has no flash attention."""
        known = self.targets.get(processor(target))
        return known.images if known else None

    def parse(self, text: str, also_known: Iterable[str] = ()) -> Arch:
        """Read a target, a family, a card or a list of them, as `--arch` takes it.

        `also_known` names further targets to accept, such as those of an SDK that is newer than the table.
        """
        words = re.findall(r"[^\s,;]+", _BRAND_WORDS.sub(" ", text.lower()))
        if not words:
            raise UsageError("The GPU target is empty.", "Name one, as in --arch gfx1201.")
        models = self.models
        targets_by_name = self._accepted_names(also_known)
        proper_spelling = {name.lower(): name for name in targets_by_name}

        labels: set[str] = set()
        targets: set[str] = set()
        for word in words:
            name, *features = models.get(word, word).split(":")
            if name not in proper_spelling or not all(map(_FEATURE.fullmatch, features)):
                raise UsageError(
                    f"'{word}' is not a known GPU target, family or card.",
                    f"{_suggestion(name, targets_by_name)}`rockwheel targets` lists them all.",
                )
            name = proper_spelling[name]
            labels.add(":".join([name, *features]))
            targets.update(":".join([target, *features]) for target in targets_by_name[name])
        return Arch(",".join(sorted(labels)), tuple(sorted(targets)))

    def _accepted_names(self, also_known: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """Return the targets that each name stands for. A family such as `gfx120X-all` may drop its `-all`."""
        names: dict[str, tuple[str, ...]] = {}
        for target in (*self.targets, *map(processor, also_known)):
            names[target] = (target,)
        for family, members in self.families.items():
            names[family] = members
            if family.endswith("X-all"):
                names[family.removesuffix("-all")] = members
        return names


def _suggestion(unknown_name: str, known_names: Collection[str]) -> str:
    """Suggest the nearest name for a misspelt target. A card's number says nothing about its target."""
    is_card_number = re.fullmatch(r"\d+[a-z]?", unknown_name) and f"gfx{unknown_name}" not in known_names
    return "" if is_card_number else did_you_mean(unknown_name, known_names)
