"""Critical p-values that allow for every rule that the search could have found.

Alpha is shared equally among the lengths, and each length's share among all the rules of that
length that the data's items can form. By Bonferroni's inequality, the chance that any independent
rule passes is then at most alpha. The layers keep the countless long rules from drowning a short
one.

A column that was cut by looking at the class counts as every interval that it could have been cut
into, even if it was then left out. The rules of those intervals include all that were found.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..jit import Array
from ..model.rows import Baskets, Table
from ..model.stored import StoredResult

_SUPERVISED = ("mdlp", "entropy")


def critical_scores(stored: StoredResult, alpha: float) -> Array:
    """float64[length - 1]: the -log p that a rule needs.

    It never falls with length, so the significant rules of a family are those up to some length.
    """
    rows, goal = stored.rows, stored.goal
    consequents = len(goal.consequents or rows.item_counts)
    if isinstance(rows, Table):
        schema, intervals = stored.schema, _possible_intervals(stored)
        kept = [intervals.pop(column.name, 0) for column in schema.columns]
        sizes = [*map(max, kept, rows.cardinalities)]
        if goal.consequents:
            consequents = sum(kept[schema.locate(item)[0]] or 1 for item in goal.consequents)
        else:
            consequents = sum(sizes) + sum(intervals.values())
        sizes = [*(sizes[:-1] if goal.predicts_class(rows) else sizes), *intervals.values()]
        longest = len(sizes)
    else:
        assert isinstance(rows, Baskets)  # findings have p-values of their own
        sizes = [1] * len(rows.item_counts)  # a product is a column with one value
        longest = rows.longest or max(
            (int(heads[:, 0].max()) for heads in stored.store.scan(rows.heads)), default=0
        )
    layers = min(longest, goal.max_length or longest)
    found = max((len(each.layout.sizes) - 1 for each in stored.rules), default=0)
    tests = max(1, layers * consequents)
    scores = _log_antecedents(sizes, min(layers, found))[1:] + math.log(tests) - math.log(alpha)
    return np.maximum.accumulate(scores)


def _possible_intervals(stored: StoredResult) -> dict[str, int]:
    """By name, for each column that a supervised discretizer looked at."""
    reading = stored.reading
    numbers = reading.get("supervised_cuts")
    if numbers is None:  # a store of version 0.1.0: any row may have had a number of its own
        names = [column.name for column in stored.schema.columns if column.method in _SUPERVISED]
        left_out = reading.get("left_out", ())
        names += [e["column"] for e in left_out if e["reason"].lower().startswith(_SUPERVISED)]
        numbers = dict.fromkeys(names, reading.get("rows", stored.rows.total))
    return {name: distinct * (distinct + 1) // 2 for name, distinct in numbers.items()}


def _log_antecedents(sizes: Sequence[int], longest: int) -> Array:
    """By length from 0, the log of the ways to take one value from each of so many columns."""
    logs = np.full(longest + 1, -np.inf)
    logs[0] = 0.0
    for size, columns in Counter(filter(None, sizes)).items():  # products are all of one size
        before, ways = logs.copy(), 0.0
        for taken in range(1, min(columns, longest) + 1):
            ways += math.log(size * (columns - taken + 1) / taken)
            logs[taken:] = np.logaddexp(logs[taken:], before[:-taken] + ways)
    return logs
