"""Tells whole numbers that measure something from those that only label or count the rows."""

import re
from collections.abc import Iterable

import numpy as np

from ...jit import Array

_LABEL_WORDS = "class|label|category|code|type|id|cluster|group|kind|species|letter|segment|topic"
_AMOUNT_WORDS = (
    "second|sec|minute|min|hour|day|week|month|year|age|time|duration|delay|tenure|price|cost|"
    "amount|total|count|quantity|qty|unit|sale|score|point|size|length|weight|distance|percent"
)
_UNEVEN = 4  # the commonest value has so many times the rows of the rarest
_SMOOTH = 0.6  # the correlation between the log counts of neighbouring values
_SPARSEST = 10  # numbers for each row, in a counter from which rows were filtered


def are_labels(name: str, numbers: Array, counts: Array) -> bool:
    """Whether a target's whole numbers, which rise and have these rows each, name classes.

    The column's name decides if it can. Otherwise labels count up from 0 or 1, and unlike an
    amount's, their rows do not thin out smoothly.
    """
    for word in reversed(re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)):
        if re.fullmatch(f"(?i)({_LABEL_WORDS})", word):
            return True
        if re.fullmatch(f"(?i)({_AMOUNT_WORDS})s?", word):
            return False
    if numbers[0] not in (0, 1) or numbers[-1] - numbers[0] >= 1.1 * len(numbers):
        return False
    if counts.max() < _UNEVEN * counts.min():
        return True
    logs = np.log(counts) - np.log(counts).mean()
    return bool(logs[1:] @ logs[:-1] < _SMOOTH * (logs @ logs))


def counts_rows(chunks: Iterable[tuple[Array, Array]], is_first: bool) -> bool:
    """Whether a column's numbers, given with the places of their rows, are a row counter.

    One goes up by 1 a row. The first column may also be one whose rows were filtered or shuffled.
    """
    steady, rising, rows, total = True, is_first, 0, 0
    low, high, last = np.inf, -np.inf, np.empty((2, 0))
    for numbers, places in chunks:
        if not (np.isfinite(numbers) & (numbers == np.floor(numbers))).all():
            return False
        steps, gaps = np.diff(np.hstack([last, [numbers, places]]))
        last = np.array([numbers[-1:], places[-1:]])
        steady &= bool(((steps > 0) & (steps <= gaps)).all())
        rising &= bool((steps > 0).all())
        if not (steady or (is_first and steps.all())):
            return False
        low, high = min(low, numbers.min()), max(high, numbers.max())
        rows, total = rows + len(numbers), total + numbers.sum()
    shuffled = high - low + 1 == rows and 2 * total == rows * (low + high)
    return steady or shuffled or (rising and high - low < _SPARSEST * rows)
