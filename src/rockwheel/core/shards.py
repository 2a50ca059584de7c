"""Divides work among runners that never talk to each other, as `--shard K/N` does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Shard:
    """Names one of `count` shares of some work. The first share has the number 1."""

    number: int
    count: int

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def share_of(self, costs: Mapping[str, float]) -> list[str]:
        """Return the names that belong to this shard, the costliest first.

        Each name goes to the shard that has the least to do so far. The result depends on the names and their
        costs alone, so every runner works out the same division.
        """
        loads = [0.0] * min(self.count, len(costs))
        share = []
        for name in sorted(costs, key=lambda name: (-costs[name], name)):
            least_loaded = loads.index(min(loads))
            loads[least_loaded] += costs[name]
            if least_loaded == self.number - 1:
                share.append(name)
        return share


def parse_shard(text: str) -> Shard:
    """Read `K/N`, and raise ValueError if it names no shard."""
    match = re.fullmatch(r"\s*([0-9]+)\s*/\s*([0-9]+)\s*", text)
    if not match:
        raise ValueError("write K/N, as in 2/8 for the second of eight shards")
    shard = Shard(int(match[1]), int(match[2]))
    if not 1 <= shard.number <= shard.count:
        raise ValueError("in K/N, K counts from 1 and is at most N")
    return shard
