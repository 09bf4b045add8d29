"""Predictions as a stream of CSV, and their score against the classes that the source has."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from ..export.plain import csv_cell
from ..ingest.cells import cells_of
from ..ingest.encode.apply import Applied
from ..jit import Array
from ..model import names as naming
from ..model.layout import NO_ITEM
from ..model.numbers import is_number
from ..options.input import Format
from ..progress import Progress
from .model import Model
from .predictor import Predictor

COLUMNS = ("prediction", "confidence", "rule")
UNSEEN = -1  # a true class that training never saw

_STEPS = 10_000  # confidence has four decimals
_LINES = 1 << 13  # joined at a time

# The weight of the rows, by the places of their true class and their predicted one.
Confusion = Counter[tuple[int, int]]


def write_predictions(
    model: Model,
    source: Any,
    options: Format,
    file: BinaryIO,
    *,
    keep: Sequence[str],
    spell: Callable[[str], str],
    progress: Progress,
) -> tuple[int, Confusion]:
    """Write a line for each row, led by its cells in the `keep` columns. Return how many rows."""

    def cells(texts: Iterable[str], end: str) -> Array:
        return np.array([(_cell(spell(text)) + end).encode() for text in texts], object)

    def write_heading(kept: list[str]) -> None:
        names = naming.distinct([*COLUMNS, *kept])
        file.write(b",".join(cells([*names[len(COLUMNS) :], *COLUMNS], "")) + b"\n")

    predictor = Predictor(model)
    classes, texts = cells(model.classes, ",")[predictor.labels], cells(model.texts, "\n")
    confidences = np.array([b"%g," % (step / _STEPS) for step in range(_STEPS + 1)], object)
    rows, confusion, kept = 0, Confusion(), None
    for applied, made in predictor.classify(source, options):
        if kept is None:
            names = applied.batch.schema.names
            kept = [names[naming.find(name, names)] for name in keep]
            write_heading(kept)
        leading = [cells_of(applied.batch.column(name), name) for name in kept]
        steps = np.rint(made.confidences * _STEPS).astype(np.int64)
        pieces = [(cells(values.to_list(), ","), codes) for values, codes in leading]
        pieces += [(classes, made.rules), (confidences, steps), (texts, made.rules)]
        for start in range(0, len(steps), _LINES):
            lines = np.column_stack([each[codes[start : start + _LINES]] for each, codes in pieces])
            file.write(b"".join(lines.ravel().tolist()))
        confusion += _confusion(model, applied, predictor.labels[made.rules])
        rows += len(steps)
        progress("Predicting", rows, None)
    if kept is None:
        write_heading(list(keep))
    return rows, confusion


def _cell(text: str) -> str:
    """A class such as -1 or + is no formula, and must read back as it is."""
    is_harmless = text.startswith(("+", "-")) and "," not in text
    return text if is_harmless and (len(text) == 1 or is_number(text)) else csv_cell(text)


def _confusion(model: Model, applied: Applied, predicted: Array) -> Confusion:
    if applied.class_cells is None or applied.items is None:
        return Confusion()
    classes, items = len(model.classes), applied.items[applied.usable, -1]
    actual = np.where(items == NO_ITEM, UNSEEN, items - model.schema.first_items[-2])
    pairs, pair_of = np.unique(actual * classes + predicted[applied.usable], return_inverse=True)
    weights = np.bincount(pair_of, applied.weights[applied.usable]).astype(np.int64)
    return Confusion(
        {divmod(pair, classes): n for pair, n in zip(pairs.tolist(), weights.tolist(), strict=True)}
    )
