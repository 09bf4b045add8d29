"""From any source to a model."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import UsageError
from ..ingest.load import load
from ..ingest.log import ReadingLog
from ..ingest.readers.source import default_layout, opened
from ..jit import Array
from ..model import names as naming
from ..options.classifier import BALANCED, Training
from ..options.engine import JobOptions
from ..options.input import Discretizer, Input
from ..progress import Progress, silent
from ..scheduler import page_bytes_for
from ..storage import PageStore, temporary_folder
from .cba import build_cba
from .lists import build_list, rarer_classes
from .model import POINTS, Model, ModelRule
from .predictor import Predictor
from .rows import TrainingRows
from .sample import TrainingSample, draw
from .score import Score
from .seeds import mine_seeds
from .vote import build_vote

_LEAST_WEIGHT = 1e-12  # of a class, beside the heaviest


class TrainingResult(NamedTuple):
    model: Model
    rows: TrainingRows
    reading: dict[str, Any]
    sampled: int  # rows, from which the rules were chosen

    def score(self) -> Score:
        """On all the training rows."""
        predictor, score = Predictor(self.model), Score(self.model)
        for cells, labels, repeats, weights in self.rows.slices([*self.model.features.values()]):
            made = predictor.decide(cells, len(labels), probabilities=score.ranks)
            score.add(labels, repeats * weights, made)
        return score


@contextmanager
def training_run(
    source: Any, options: Input, training: Training, memory: int, progress: Progress = silent
) -> Iterator[TrainingResult]:
    """Train a model. The result's rows can be read only inside the block."""
    if (options.layout or default_layout(source, options)) != "table":
        raise UsageError("A classifier needs a table with a class column, and not baskets.")
    if training.sample_weight is not None:
        options = _with_weights(source, options, training.sample_weight)
    with temporary_folder() as folder, PageStore.create(folder, page_bytes_for(memory)) as store:
        loaded = load(
            source, options, store, JobOptions(memory=memory), progress=progress, raw=True
        )
        rows = TrainingRows(store, loaded, training.sample_weight)
        sample = draw(rows)
        weights = _class_weights(training, rows.schema.columns[-1].values, sample.totals)
        rules, start = _rules(sample, weights, training, store, memory, progress)
        given = () if training.class_weight is None else tuple(weights.tolist())
        model = Model(training.strategy, rows.schema, tuple(rules), start, given).trimmed()
        yield TrainingResult(
            _counted(model, rows, sample), rows, loaded.reading, len(sample.labels)
        )


def _with_weights(source: Any, options: Input, name: str) -> Input:
    """The weights are loaded as one more column of numbers, which is never the default target."""
    if options.target is None and isinstance(source, str | os.PathLike) and os.path.isfile(source):
        with opened(source, options, ReadingLog()) as frame:
            unused = map(frame.find, filter(None, [name, options.weight, *options.ignore]))
            used = set(range(len(frame.names))) - set(unused)
            options = replace(options, target=frame.names[max(used, default=0)])
    return replace(options, discretize=(*options.discretize, Discretizer(name, "none")))


def _class_weights(training: Training, classes: tuple[str, ...], totals: Array) -> Array:
    weights = np.ones(len(classes))
    if training.class_weight == BALANCED:
        weights = np.divide(totals.mean(), totals, where=totals > 0, out=weights)
    elif isinstance(training.class_weight, dict):
        for name, weight in training.class_weight.items():
            weights[naming.find(name, classes, "class")] = weight
    if not weights @ totals:
        raise UsageError("Every class has a weight of zero; give one a weight above that.")
    bounded: Array = np.maximum(weights, _LEAST_WEIGHT * weights.max())
    return bounded


def _rules(
    sample: TrainingSample,
    class_weights: Array,
    training: Training,
    store: PageStore,
    memory: int,
    progress: Progress,
) -> tuple[list[ModelRule], tuple[int, ...]]:
    """With the default rule last, and a vote's starting points.

    Class weights multiply the odds of every row alike, so only CBA's search needs them.
    """
    if training.strategy == "cba":
        weighed = replace(sample, weights=sample.weights * class_weights[sample.labels])
        return build_cba(weighed, training, store, memory), ()
    is_list = training.strategy == "list"
    classes = rarer_classes(sample) if is_list else range(sample.classes)
    seeds = mine_seeds(sample, classes, training.max_length, store, memory)
    if is_list:
        return [ModelRule(each, 0) for each in build_list(sample, seeds, training, progress)], ()
    rules, log_odds = build_vote(sample, seeds, training, progress)
    log_odds += np.log(class_weights)
    start = np.rint((log_odds - log_odds.min()) * POINTS).astype(np.int64)
    return [*rules, ModelRule((), int(start.argmax()))], tuple(start.tolist())


def _counted(model: Model, rows: TrainingRows, sample: TrainingSample) -> Model:
    """The model with each rule's counts on all the rows.

    Outside a vote, a rule then names its likeliest class, of those that it may name.
    """
    matched, first = Predictor(model).count(rows.slices([*model.features.values()]))
    counts = {"vote": matched, "list": first, "cba": np.vstack([matched[:-1], first[-1]])}
    rules = zip(model.rules, map(_plain, counts[model.strategy]), strict=True)
    model = replace(
        model,
        rules=tuple(replace(rule, counts=row) for rule, row in rules),
        class_counts=_plain(matched[-1]),
    )
    if model.is_vote:
        return model
    shares = model.shares.copy()
    if model.strategy == "list":
        shares[:-1, rarer_classes(sample)] += 1
    labels = zip(model.rules, shares.argmax(axis=1).tolist(), strict=True)
    return replace(model, rules=tuple(replace(rule, label=label) for rule, label in labels))


def _plain(counts: Array) -> tuple[float, ...]:
    return tuple(int(count) if count.is_integer() else count for count in counts.tolist())
