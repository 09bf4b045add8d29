"""Holds any miner to a lowest lift, which is a lowest confidence that differs by consequent."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..jit import Array, kernel
from ..model import families
from ..model.goal import Goal, Lift, has_lift
from ..model.hashing import copy_record
from ..model.layout import BASE, code_at
from ..model.rows import Rows
from ..model.rules import RuleBatch, RuleBucket
from ..scheduler import Pool
from ..storage import BufferManager, in_batches
from .checkpoint import Checkpoint

_WAVE_BYTES = 8 << 20


def with_implied_confidence(goal: Goal, rows: Rows) -> Goal:
    """Raise the confidence to what the lift asks of the rarest consequent, so that it prunes.

    Which rules are general depends on the confidence, so there it stays.
    """
    if not goal.min_lift or goal.general:
        return goal
    counts = rows.item_counts[list(goal.consequents)] if goal.consequents else rows.item_counts
    rarest = int(counts[counts >= goal.min_count].min(initial=rows.total))
    implied = min(goal.min_lift * rarest / rows.total, Fraction(1))
    return replace(goal, min_confidence=max(goal.min_confidence, implied))


def drop_low_lift(pool: Pool, checkpoint: Checkpoint, lift: Lift) -> None:
    """Replace the checkpoint's rules with those that have the lift, and count them again."""
    found, checkpoint.rules = checkpoint.rules, []
    checkpoint.levels = {length: (tried, 0) for length, (tried, _) in checkpoint.levels.items()}
    # A few at a time, so that the kept rules take the pages of those that have gone.
    waves = in_batches(found, _WAVE_BYTES * pool.budget.workers, lambda each: each.bucket.nbytes)
    for wave, some in enumerate(waves):
        for kept, by_length in pool.each(None, _with_lift, some, wave, lift):
            checkpoint.rules += kept
            for length, rules in by_length.items():
                checkpoint.tally(length, 0, rules)
        pool.store.drop(*(each.bucket for each in some))


def _with_lift(
    buffers: BufferManager, number: int, found: RuleBucket, wave: int, lift: Lift
) -> tuple[list[RuleBucket], Counter[int]]:
    (bucket, layout, _), kept, by_length = found, [], Counter[int]()
    for piece, records in enumerate(buffers.scan(bucket)):
        batch = RuleBatch(layout, records[: _keep(records, layout.fields, lift)])
        if len(batch.records):
            name = "lift", wave, number, piece
            kept.append(RuleBucket.write(buffers.store, bucket.level, name, batch))
            by_length.update(_rules_by_length(batch, bucket.level))
    return kept, by_length


def _rules_by_length(batch: RuleBatch, level: int) -> dict[int, int]:
    if level:
        return {level: len(batch.records)}
    fields, rules = len(batch.layout.sizes), Counter[int]()
    shapes = np.bincount(families.lengths(batch) * fields + families.optional_counts(batch))
    for shape in np.flatnonzero(shapes).tolist():
        length, optional = divmod(shape, fields)
        for added in range(min(optional, (batch.layout.longest or fields) - length) + 1):
            rules[length + added] += int(shapes[shape]) * math.comb(optional, added)
    return rules


@kernel
def _keep(records: Array, fields: Array, lift: Lift) -> int:
    """Move the records that have the lift to the start, and return how many there are."""
    kept, width = 0, records.shape[1]
    for row in range(len(records)):
        consequent = fields[0, BASE] + code_at(records, row, fields, 0)
        if has_lift(records[row, width - 1], lift.item_counts[consequent], lift):
            copy_record(records, kept, records, row)
            kept += 1
    return kept
