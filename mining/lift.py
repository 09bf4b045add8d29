"""Holds any miner to a lowest lift, which is a lowest confidence that differs by consequent."""

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from ..jit import Array, kernel
from ..model import families
from ..model.goal import Goal, Lift, has_lift
from ..model.layout import BASE, code_at
from ..model.rows import Rows
from ..model.rules import RuleBatch, RuleBucket
from ..storage import BufferManager
from .checkpoint import Checkpoint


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


def drop_low_lift(buffers: BufferManager, checkpoint: Checkpoint, rows: Rows, goal: Goal) -> None:
    """Replace the checkpoint's rules with those that have the lift, and count them again."""
    store, lift = buffers.store, goal.lift(rows)
    found, checkpoint.rules = checkpoint.rules, []
    checkpoint.levels = {length: (tried, 0) for length, (tried, _) in checkpoint.levels.items()}
    for done, (bucket, layout, _) in enumerate(found):
        checkpoint.progress("Checking lift", done, len(found))
        for records in buffers.scan(bucket):
            batch = RuleBatch(layout, records[: _keep(records, layout.fields, lift)])
            if len(batch.records):
                name = ("lift", len(checkpoint.rules))
                checkpoint.rules.append(RuleBucket.write(store, bucket.level, name, batch))
                for length, rules in _rules_by_length(batch, bucket.level).items():
                    checkpoint.tally(length, 0, rules)
        store.drop(bucket)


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
            for word in range(width):
                records[kept, word] = records[row, word]
            kept += 1
    return kept
