"""Predictions as a stream of CSV, and their score against the classes that the source has."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from ..export.decisions import data_cell
from ..ingest.cells import cells_of
from ..jit import Array
from ..model import names as naming
from ..options.classifier import Predicting
from ..options.input import Format
from ..progress import Progress
from .model import Model
from .predictor import Predictor
from .score import Score

COLUMNS = ("prediction", "confidence", "rule")

_STEPS = 10_000  # confidence has four decimals
_FINE_STEPS = 1_000_000  # and a class's probability six, as it may be that of a rare event
_CELLS = 1 << 15  # joined at a time


def write_predictions(
    model: Model,
    source: Any,
    options: Format,
    asked: Predicting,
    file: BinaryIO,
    *,
    keep: Sequence[str],
    spell: Callable[[str], str],
    progress: Progress,
) -> tuple[int, Score]:
    """Write a line for each row, led by its cells in the `keep` columns. Return how many rows."""

    def cells(texts: Iterable[str], end: str = "") -> Array:
        return np.array([(data_cell(spell(text)) + end).encode() for text in texts], object)

    def write_heading(kept: list[str]) -> None:
        own = [*COLUMNS, *(f"probability_{name}" for name in model.classes if asked.probabilities)]
        names = naming.distinct([*own, *kept])
        file.write(b",".join(cells([*names[len(own) :], *names[: len(own)]])) + b"\n")

    predictor, score = Predictor(model, asked.threshold), Score(model)
    classes = cells(model.classes, ",")
    texts = cells(predictor.texts, "," if asked.probabilities else "\n")
    confidences = np.array([b"%g," % (step / _STEPS) for step in range(_STEPS + 1)], object)
    rows, kept = 0, None
    for applied, here, made in predictor.classify(
        source, options, asked.probabilities, score.ranks
    ):
        if kept is None:
            names = applied.batch.schema.names
            kept = [names[naming.find(name, names)] for name in keep]
            write_heading(kept)
        leading = [cells_of(applied.batch[here].column(name), name) for name in kept]
        steps = np.rint(made.confidences * _STEPS).astype(np.int64)
        pieces = [(cells(values.to_list(), ","), codes) for values, codes in leading]
        pieces += [(classes, made.labels), (confidences, steps), (texts, made.rules)]
        if asked.probabilities:
            pieces += map(
                _probabilities, made.probabilities.T, [*[b","] * (len(classes) - 1), b"\n"]
            )
        step = 1 + _CELLS // len(pieces)
        for start in range(0, len(steps), step):
            lines = np.column_stack([each[codes[start : start + step]] for each, codes in pieces])
            file.write(b"".join(lines.ravel().tolist()))
        if (labels := applied.cells[-1]) is not None:
            weights = applied.weights[here] * applied.usable[here]
            score.add(np.maximum(labels[here], -1), weights, made)
        rows += len(steps)
        progress("Predicting", rows, None)
    if kept is None:
        write_heading(list(keep))
    return rows, score


def _probabilities(shares: Array, end: bytes) -> tuple[Array, Array]:
    """Their distinct texts, and each row's place among those."""
    steps, codes = np.unique(np.rint(shares * _FINE_STEPS), return_inverse=True)
    return np.array([b"%.6f%b" % (n / _FINE_STEPS, end) for n in steps.tolist()], object), codes
