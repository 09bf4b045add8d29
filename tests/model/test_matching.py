"""Each way to make bitmaps, and each use of them, against sets of items read a row at a time."""

import itertools
import random

import numpy as np
import pytest

from rulevault.model import matching
from rulevault.model.column import FLOATS, INTEGERS, MISSING_INTEGER, Column
from rulevault.model.conditions import Condition
from rulevault.model.layout import NO_ITEM, antecedent_count_of, count_of
from rulevault.model.rows import RowBatch
from rulevault.model.schema import Schema

ITEMS = 12


def of_baskets(rng, weights):
    """Each maker gives the bitmaps, the items of each row, and the weights."""
    rows = [set(rng.sample(range(1, ITEMS), rng.randint(0, 9))) for _ in weights]
    starts = np.cumsum([0, *map(len, rows)])
    items = np.array([item for row in rows for item in sorted(row)], np.int32)
    batch = RowBatch(starts, items, weights, np.arange(len(rows)) + 1)
    return matching.row_bitmaps(batch, ITEMS, max_bytes=300), rows, weights


def of_raw_columns(rng, weights):
    table = {
        Column("x", (), dtype=FLOATS): ([n / 2 for n in range(6)], np.nan),
        Column("n", (), dtype=INTEGERS): ([2**60 + n for n in range(6)], MISSING_INTEGER),
    }
    conditions, held, rows = [], [], [set() for _ in weights]
    for column, (numbers, missing) in table.items():
        cells = rng.choices([*numbers, missing], k=len(weights))
        held.append((column, np.array(cells, column.dtype)))
        for _ in range(ITEMS // 2):
            low, high = sorted(rng.sample(numbers, 2))
            for row, cell in zip(rows, cells, strict=True):
                row.update([len(conditions)] if low <= cell < high else [])
            conditions.append(Condition(column.name, low=low, high=high))
    return matching.condition_bitmaps(conditions, held, weights, max_bytes=300), rows, weights


def of_coded_columns(rng, weights):
    words, cuts = (*"abcde",), (1.0, 2.0, 3.0, 4.0)
    columns = [Column(f"c{at}", words, cuts=cuts if at % 2 else None) for at in range(5)]
    conditions, accepted = [], []
    for at in rng.choices(range(5), k=ITEMS):
        if at % 2:
            low, high = sorted(rng.sample(range(6), 2))
            places, edges = range(low, high), (None, *cuts, None)
            conditions.append(Condition(f"c{at}", low=edges[low], high=edges[high]))
        else:
            places = rng.sample(range(5), rng.randint(1, 5))
            conditions.append(Condition(f"c{at}", tuple(words[place] for place in places)))
        accepted.append({5 * at + place for place in places})
    cells = [
        [rng.choice([NO_ITEM, *range(5 * at, 5 * at + 5)]) for at in range(5)] for _ in weights
    ]
    rows = [{k for k, items in enumerate(accepted) if items.intersection(row)} for row in cells]
    coded = matching.CodedConditions(Schema(tuple(columns)), conditions)
    items = np.array(cells, np.int32).reshape(-1, 5)
    return coded.bitmaps(items, max_rows=128), rows, np.ones_like(weights)


@pytest.mark.parametrize("make", [of_baskets, of_raw_columns, of_coded_columns])
@pytest.mark.parametrize("size", [0, 1, 64, 65, 700])
def test_counts_first_matches_and_violations(make, size):
    for seed in range(6):
        rng = random.Random(seed)
        weights = np.array(rng.choices([1, 1, 1, 2, 1000][: 3 + seed], k=size), np.int64)
        slices, rows, weights = make(rng, weights)
        lists = [rng.sample(range(ITEMS), rng.randint(1, 4)) for _ in range(20)] + [[]] * (seed % 2)
        consequents = np.array([rng.randrange(NO_ITEM, ITEMS) for _ in lists])
        antecedents, totals = matching.padded(lists), np.zeros(len(lists), np.int64)
        firsts, violated, listed = np.full(size, -1), np.full(size, -1), []
        for bitmaps in slices:
            bitmaps.add_counts(antecedents, consequents, totals)
            bitmaps.mark_first(antecedents, firsts)
            bitmaps.mark_first(antecedents, violated, consequents)
            listed += bitmaps.matching(lists[0]).tolist()

        met = [[set(items) <= row for items in lists] for row in rows]
        right = [[item == NO_ITEM or item in row for item in consequents] for row in rows]
        met, right = (np.array(each, bool).reshape(size, len(lists)) for each in (met, right))
        assert antecedent_count_of(totals).tolist() == (weights @ met).tolist()
        assert count_of(totals).tolist() == (weights @ (met & right)).tolist()
        assert sorted(listed) == np.flatnonzero(met[:, 0]).tolist()
        for found, flags in (firsts, met), (violated, met & ~right):
            places = (itertools.compress(itertools.count(), row) for row in flags)
            assert found.tolist() == [next(each, -1) for each in places]
