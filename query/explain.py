"""One rule, counted afresh on the stored rows, beside its shorter versions."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..model import measures
from ..model.layout import NO_ITEM, antecedent_count_of, count_of, pack_counts
from ..model.matching import count_itemsets, row_bitmaps
from ..model.notation import parse_rule, spell
from ..model.rows import RowBatch
from ..model.rule import Rule
from ..model.stored import Stored
from . import scan
from .counter import BATCH_ITEMS
from .criteria import Criteria

ALL_LISTED_UP_TO = 6  # items; a longer rule has too many shorter versions to read
ALL_COUNTED_UP_TO = 22  # items, whose subsets' counts take 32 MB


class Shorter(NamedTuple):
    """A rule with part of the antecedent, and what the rest of it adds."""

    rule: Rule
    gain: float  # in confidence
    p_value: float  # of so large a gain, by Fisher's test on the shorter rule's rows


class Row(NamedTuple):
    number: int  # among the source's data rows, from 1
    weight: int
    items: tuple[str, ...]


@dataclass(frozen=True)
class Explanation:
    rule: Rule
    in_result: bool
    shorter: list[Shorter]  # the longest first, down to the empty antecedent
    improvement: float | None  # None if the rule is too long to compare with all, or matches no row
    matching: list[int]  # the numbers of the rows that have the antecedent and the consequent
    violating: list[int]  # and of those that have the antecedent alone

    def __str__(self) -> str:
        lines = [str(self.rule)]
        lines += [f"  {each.gain:+.4f} over {each.rule}" for each in self.shorter]
        for name, rows in ("Matching", self.matching), ("Violating", self.violating):
            shown = ", ".join(map(str, rows[:20])) + (", ..." if len(rows) > 20 else "")
            lines.append(f"{name} rows: {shown or 'none'}")
        return "\n".join(lines)


def explain(stored: Stored, given: str | Rule, rows: int | None) -> Explanation:
    if rows is not None and rows < 0:
        raise UsageError(f"rows must be 0 or more, not {rows}.")
    antecedent, consequent = _items(stored, given)
    subsets = _listed_subsets(antecedent)
    if len(antecedent) <= ALL_COUNTED_UP_TO:
        strongest = _strongest_subset(stored, antecedent, consequent)
        subsets = sorted({*subsets, strongest}, key=lambda subset: (-len(subset), subset))
    rule, *others = _counted(stored, [tuple(antecedent), *subsets], consequent)
    shorter = [_compared(rule, other) for other in others]
    is_known = rule.antecedent_count and len(antecedent) <= ALL_COUNTED_UP_TO
    return Explanation(
        rule,
        _is_stored(stored, antecedent, consequent, rule.count),
        shorter,
        min(each.gain for each in shorter) if is_known else None,
        *_row_numbers(stored, antecedent, consequent, rows),
    )


def rows_numbered(stored: Stored, numbers: Sequence[int]) -> dict[int, Row]:
    """The stored rows with these numbers."""
    found, label, wanted = {}, stored.schema.label, np.array(numbers, np.int64)
    for batch in _batches(stored):
        for at in np.flatnonzero(np.isin(batch.numbers, wanted)):
            items = batch.items[batch.starts[at] : batch.starts[at + 1]].tolist()
            row = Row(int(batch.numbers[at]), int(batch.weights[at]), tuple(map(label, items)))
            found[row.number] = row
        if len(found) == len(wanted):
            break
    return found


def _items(stored: Stored, given: str | Rule) -> tuple[list[int], int]:
    schema = stored.schema
    if isinstance(given, Rule):
        antecedent = sorted(set(map(schema.find_item, given.antecedent)))
        consequent = schema.find_item(given.consequent)
    else:
        antecedent, consequent = parse_rule(schema, given)
    if consequent in antecedent:
        label = spell([schema.label(consequent)])
        raise UsageError(f"{label} is on both sides of the rule; take it out of the antecedent.")
    return antecedent, consequent


def _batches(stored: Stored) -> Iterator[RowBatch]:
    return stored.rows.batches(stored.store, BATCH_ITEMS)


def _listed_subsets(items: list[int]) -> list[tuple[int, ...]]:
    sizes = range(len(items)) if len(items) <= ALL_LISTED_UP_TO else (0, len(items) - 1)
    return [subset for size in sizes[::-1] for subset in itertools.combinations(items, size)]


def _strongest_subset(stored: Stored, items: list[int], consequent: int) -> tuple[int, ...]:
    """The proper subset with the highest confidence, and the shortest of those.

    Each row is counted under the exact subset that it has. Summing over supersets, one item at a
    time, then gives every subset's counts.
    """
    bits = np.zeros(len(stored.rows.item_counts), np.int64)
    bits[items], bits[consequent] = 1 << np.arange(len(items)), 1 << len(items)
    counts = np.zeros(1 << len(items), np.int64)
    for batch in _batches(stored):
        sums = np.concatenate([[0], np.cumsum(bits[batch.items])])
        masks = np.diff(sums[batch.starts])
        np.add.at(counts, masks % len(counts), batch.weights * pack_counts(masks >> len(items), 1))
    for bit in range(len(items)):
        halves = counts.reshape(-1, 2, 1 << bit)
        halves[:, 0] += halves[:, 1]
    best = []
    for start in range(0, len(counts) - 1, BATCH_ITEMS):
        masks = np.arange(start, min(start + BATCH_ITEMS, len(counts) - 1))
        confidences = count_of(counts[masks]) / np.maximum(antecedent_count_of(counts[masks]), 1)
        masks = masks[confidences == confidences.max()]
        mask = int(masks[np.bitwise_count(masks).argmin()])
        best.append((-confidences.max(), mask.bit_count(), mask))
    return tuple(item for bit, item in enumerate(items) if min(best)[2] >> bit & 1)


def _counted(stored: Stored, antecedents: list[tuple[int, ...]], consequent: int) -> list[Rule]:
    """The first antecedent is the longest."""
    rows, label = stored.rows, stored.schema.label
    padded = np.full((len(antecedents), len(antecedents[0])), NO_ITEM)
    for line, items in zip(padded, antecedents, strict=True):
        line[: len(items)] = items
    consequents = np.full(len(padded), consequent)
    words = count_itemsets(_batches(stored), len(rows.item_counts), padded, consequents).tolist()
    margins = int(rows.item_counts[consequent]), rows.total
    return [
        Rule(
            (*map(label, items),),
            label(consequent),
            count_of(word),
            antecedent_count_of(word),
            *margins,
        )
        for items, word in zip(antecedents, words, strict=True)
    ]


def _compared(rule: Rule, shorter: Rule) -> Shorter:
    if not rule.antecedent_count:
        return Shorter(shorter, float("nan"), 1.0)
    excess = rule.count * shorter.antecedent_count - shorter.count * rule.antecedent_count
    counts = np.array([[rule.count], [rule.antecedent_count], [shorter.count]])
    p_value = measures.compute("fisher", counts[0], counts[1], counts[2], shorter.antecedent_count)
    gain = excess / (rule.antecedent_count * shorter.antecedent_count)
    return Shorter(shorter, gain, float(p_value[0]))


def _is_stored(stored: Stored, antecedent: list[int], consequent: int, count: int) -> bool:
    criteria = Criteria.everything(stored).predicting((consequent,))
    criteria = dataclasses.replace(
        criteria,
        least_counts=np.maximum(criteria.least_counts, count),
        has=tuple(range(item, item + 1) for item in antecedent),
        shortest=len(antecedent),
        longest=len(antecedent),
    )
    return count > 0 and next(scan.scan(criteria), None) is not None


def _row_numbers(
    stored: Stored, antecedent: list[int], consequent: int, most: int | None
) -> tuple[list[int], list[int]]:
    matching: list[int] = []
    violating: list[int] = []
    for batch in _batches(stored):
        if most is not None and min(len(matching), len(violating)) >= most:
            break
        sides: Array = np.zeros(len(batch.numbers), np.int8)
        for bitmaps in row_bitmaps(batch, len(stored.rows.item_counts)):
            sides[bitmaps.matching(antecedent)] = -1
            sides[bitmaps.matching([*antecedent, consequent])] = 1
        for numbers, side in (matching, 1), (violating, -1):
            room = None if most is None else most - len(numbers)
            numbers += batch.numbers[sides == side][:room].tolist()
    return matching, violating
