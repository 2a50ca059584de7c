"""Sums up a wheel's test records, which may come from several cards, shards and attempts."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rockwheel.core.shards import Shard, parse_shard
from rockwheel.core.targets import processor
from rockwheel.release.test_records import Card, Counts, RunRecord, Status


@dataclass(frozen=True)
class Verdict:
    """Says how a wheel stands on one kind of card. The card is None for the runs without a GPU."""

    card: Card | None
    status: Status
    finished: datetime
    counts: Counts | None
    """This sums the suite's shards. It is None if only the import and the smoke tests ran."""


def verdicts(records: Iterable[RunRecord]) -> list[Verdict]:
    """Return a verdict for each kind of card. Runs from before a split do not count."""
    counting = [record for record in records if not record.before_split]
    counting.sort(key=lambda record: record.finished)
    standing = [run for index, run in enumerate(counting) if not _is_repeated(run, counting[index + 1 :])]
    cards = sorted({run.card for run in standing}, key=lambda card: (card.target, card.name) if card else ())
    return [_verdict(card, standing) for card in cards]


def untested_targets(targets: Iterable[str], records: Sequence[RunRecord]) -> dict[str, str]:
    """Return each of the targets that no GPU vouches for, with the reason."""
    all_verdicts = verdicts(records)
    reasons = {}
    for target in map(processor, targets):
        statuses = {verdict.status for verdict in all_verdicts if _target(verdict.card) == target}
        if "failed" in statuses:
            reasons[target] = "its tests failed"
        elif "incomplete" in statuses:
            reasons[target] = "only a part of the suite has run"
        elif not statuses:
            tested_fat = any(_target(record.card) == target for record in records)
            reasons[target] = "it was tested only before the split" if tested_fat else "no test is recorded"
    return reasons


def _verdict(card: Card | None, standing: Sequence[RunRecord]) -> Verdict:
    runs = [run for run in standing if run.card == card]
    statuses = {run.status for run in runs}
    counts = None
    if shards := _shards(runs):
        # Runners with different cards of one target may share a suite's shards.
        whole = _whole_divisions(_shards(run for run in standing if _target(run.card) == _target(card)))
        if not whole:
            statuses.add("incomplete")
        # Shards of different divisions overlap, so only those of one division are summed.
        shards_of_whole = [shard for shard in shards if shard.count in whole]
        division = (shards_of_whole or shards)[-1].count
        suites = [run.suite for run in runs if run.suite and parse_shard(run.suite.shard).count == division]
        counts = sum((suite.counts for suite in suites), Counts())
    worst_first: tuple[Status, ...] = ("failed", "incomplete", "passed")
    status = next(status for status in worst_first if status in statuses)
    return Verdict(card, status, runs[-1].finished, counts)


def _is_repeated(run: RunRecord, later_runs: Sequence[RunRecord]) -> bool:
    """Return whether later runs on the same kind of card did all that this one did, and so replace it."""
    repeats = [later for later in later_runs if _is_same_card(run.card, later.card)]
    if run.suite is None:
        return bool(repeats)
    shards = _shards(repeats)
    return parse_shard(run.suite.shard) in shards or bool(_whole_divisions(shards))


def _is_same_card(earlier: Card | None, later: Card | None) -> bool:
    """Compare two cards. A run that failed before it learnt its card's name is matched by the target."""
    if earlier and not earlier.name:
        return earlier.target == _target(later)
    return earlier == later


def _shards(runs: Iterable[RunRecord]) -> list[Shard]:
    return [parse_shard(run.suite.shard) for run in runs if run.suite]


def _whole_divisions(shards: Collection[Shard]) -> set[int]:
    """Return each N for which all of the shards 1/N to N/N are there."""
    counts = [shard.count for shard in set(shards)]
    return {count for count in counts if counts.count(count) == count}


def _target(card: Card | None) -> str | None:
    return card.target if card else None
