"""One rule, counted afresh on the stored rows, beside its shorter versions."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import UsageError
from ..jit import Array
from ..model import measures
from ..model.conditions import cut_text
from ..model.layout import antecedent_count_of, count_of, pack_counts
from ..model.matching import count_itemsets, padded, row_bitmaps
from ..model.notation import parse_rule, spell
from ..model.raw import ConditionRows
from ..model.rows import Baskets, RowBatch, starts_of
from ..model.rule import Rule
from ..model.stored import StoredResult
from . import scan
from .counter import BATCH_ITEMS
from .criteria import Criteria
from .mask import mask

ALL_LISTED_UP_TO = 6  # items; a longer rule has too many shorter versions to read
ALL_COUNTED_UP_TO = 22  # items, whose subsets' counts take 32 MB


class SubRule(NamedTuple):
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
    shorter: list[SubRule]  # the longest first, down to the empty antecedent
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


def explain(stored: StoredResult, given: str | Rule, rows: int | None) -> Explanation:
    if rows is not None and rows < 0:
        raise UsageError(f"rows must be 0 or more, not {rows}.")
    result = stored
    stored, antecedent, consequent = _items(result, given)
    subsets = _listed_subsets(antecedent)
    if len(antecedent) <= ALL_COUNTED_UP_TO:
        strongest = _strongest_subset(stored, antecedent, consequent)
        subsets = sorted({*subsets, strongest}, key=lambda subset: (-len(subset), subset))
    rule, *others = _counted(stored, [tuple(antecedent), *subsets], consequent)
    shorter = [_compared(rule, other) for other in others]
    is_known = rule.antecedent_count and len(antecedent) <= ALL_COUNTED_UP_TO
    return Explanation(
        rule,
        stored is result and _is_stored(stored, antecedent, consequent, rule.count),
        shorter,
        min(each.gain for each in shorter) if is_known else None,
        *_row_numbers(stored, antecedent, consequent, rows),
    )


def rows_numbered(stored: StoredResult, numbers: Sequence[int]) -> dict[int, Row]:
    """The stored rows with these numbers."""
    found, wanted = {}, np.array(numbers, np.int64)
    read = _raw_rows if isinstance(stored.rows, ConditionRows) else _coded_rows
    for row in read(stored, wanted):
        found[row.number] = row
        if len(found) == len(wanted):
            break
    return found


def _coded_rows(stored: StoredResult, wanted: Array) -> Iterator[Row]:
    for batch in _batches(stored):
        for at in np.flatnonzero(np.isin(batch.numbers, wanted)):
            items = batch.items[batch.starts[at] : batch.starts[at + 1]].tolist()
            labels = tuple(map(stored.schema.label, items))
            yield Row(int(batch.numbers[at]), int(batch.weights[at]), labels)


def _raw_rows(stored: StoredResult, wanted: Array) -> Iterator[Row]:
    assert isinstance(stored.rows, ConditionRows)
    table, columns = stored.rows.table, stored.schema.columns
    step = max(1, BATCH_ITEMS * 8 // len(columns))
    for cells, weights, numbers in table.slices(stored.store, range(len(columns)), step):
        for at in np.flatnonzero(np.isin(numbers, wanted)):
            labels = (
                f"{column.name}={cut_text(cell.item()) if column.dtype else column.values[cell]}"
                for column, cell in zip(columns, (each[at] for each in cells), strict=True)
                if not column.is_missing(cell)
            )
            yield Row(int(numbers[at]), int(weights[at]), tuple(labels))


def _items(stored: StoredResult, given: str | Rule) -> tuple[StoredResult, list[int], int]:
    """The rule as items of the result, or else of a view whose items are the rule's conditions."""
    schema, rows = stored.schema, stored.rows
    antecedent, consequent = parse_rule(schema, given.text if isinstance(given, Rule) else given)
    if consequent in antecedent:
        label = spell([consequent.text])
        raise UsageError(f"{label} is on both sides of the rule; take it out of the antecedent.")
    conditions = (consequent, *dict.fromkeys(antecedent))
    items = [item for item in map(schema.item_of, conditions) if item is not None]
    if len(items) == len(conditions):
        return stored, sorted(items[1:]), items[0]
    table = rows.table if isinstance(rows, ConditionRows) else rows
    assert not isinstance(table, Baskets)
    view = dataclasses.replace(
        stored,
        schema=dataclasses.replace(schema, conditions=conditions),
        rows=ConditionRows.of(stored.store, table, schema.columns, conditions),
    )
    return view, list(range(1, len(conditions))), 0


def _batches(stored: StoredResult) -> Iterator[RowBatch]:
    return stored.rows.batches(stored.store, BATCH_ITEMS)


def _listed_subsets(items: list[int]) -> list[tuple[int, ...]]:
    sizes = range(len(items)) if len(items) <= ALL_LISTED_UP_TO else (0, len(items) - 1)
    return [subset for size in sizes[::-1] for subset in itertools.combinations(items, size)]


def _strongest_subset(stored: StoredResult, items: list[int], consequent: int) -> tuple[int, ...]:
    """The proper subset with the highest confidence, and the shortest of those.

    Each row is counted under the exact subset that it has. Summing over supersets, one item at a
    time, then gives every subset's counts.
    """
    bits = np.zeros(len(stored.rows.item_counts), np.int64)
    bits[items], bits[consequent] = 1 << np.arange(len(items)), 1 << len(items)
    counts = np.zeros(1 << len(items), np.int64)
    for batch in _batches(stored):
        sums = starts_of(bits[batch.items])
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
        subset = int(masks[np.bitwise_count(masks).argmin()])
        best.append((-confidences.max(), subset.bit_count(), subset))
    return tuple(item for bit, item in enumerate(items) if min(best)[2] >> bit & 1)


def _counted(
    stored: StoredResult, antecedents: list[tuple[int, ...]], consequent: int
) -> list[Rule]:
    rows, label = stored.rows, stored.schema.label
    consequents = np.full(len(antecedents), consequent)
    words = count_itemsets(
        _batches(stored), len(rows.item_counts), padded(antecedents), consequents
    ).tolist()
    margins = int(rows.item_counts[consequent]), rows.total
    return [
        Rule(
            (*map(label, items),),
            label(consequent),
            count_of(word),
            antecedent_count_of(word),
            *margins,
            matcher=functools.partial(mask, stored.schema),
        )
        for items, word in zip(antecedents, words, strict=True)
    ]


def _compared(rule: Rule, shorter: Rule) -> SubRule:
    if not rule.antecedent_count:
        return SubRule(shorter, float("nan"), 1.0)
    excess = rule.count * shorter.antecedent_count - shorter.count * rule.antecedent_count
    counts = np.array([[rule.count], [rule.antecedent_count], [shorter.count]])
    p_value = measures.compute("fisher", counts[0], counts[1], counts[2], shorter.antecedent_count)
    gain = excess / (rule.antecedent_count * shorter.antecedent_count)
    return SubRule(shorter, gain, float(p_value[0]))


def _is_stored(stored: StoredResult, antecedent: list[int], consequent: int, count: int) -> bool:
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
    stored: StoredResult, antecedent: list[int], consequent: int, most: int | None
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
