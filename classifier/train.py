"""From any source to a model."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..errors import UsageError
from ..ingest.load import Loaded, load
from ..ingest.readers.source import default_layout
from ..jit import Array
from ..model.rows import Table
from ..options.classifier import Training
from ..options.input import Input, Method
from ..progress import Progress, silent
from ..scheduler import page_bytes_for
from ..storage import PageStore, temporary_folder
from .lists import build_list
from .model import Model
from .predictor import Predictor
from .sample import draw, stored_items
from .seeds import mine_seeds
from .vote import build_vote

MAX_CLASSES = 1000
_FINE = Method(None, "midpoints", (64,))  # the cuts among which a condition chooses its bounds


class Trained(NamedTuple):
    model: Model
    loaded: Loaded  # its rows are gone with their store
    sampled: int  # rows, from which the rules were chosen


def train(
    source: Any, options: Input, training: Training, memory: int, progress: Progress = silent
) -> Trained:
    if (options.layout or default_layout(source, options)) != "table":
        raise UsageError("A classifier needs a table with a class column, and not baskets.")
    if training.strategy != "cba":  # CBA keeps the loader's MDLP, as its authors did
        options = replace(options, discretize=(_FINE, *options.discretize))
    with temporary_folder() as folder, PageStore.create(folder, page_bytes_for(memory)) as store:
        schema, table, _ = loaded = load(source, options, store, memory=memory, progress=progress)
        assert isinstance(table, Table)
        if len(table.classes) > MAX_CLASSES:
            raise UsageError(
                f"The target {schema.columns[-1].name!r} has {len(table.classes):,} classes, and "
                f"the limit is {MAX_CLASSES:,}; choose another column with --target."
            )
        sample = draw(store, table, schema)
        seeds = mine_seeds(sample, training, store, memory)
        if training.strategy == "vote":
            rules, start = build_vote(sample, seeds, training, progress)
        else:
            rules, start = build_list(sample, seeds, training, progress), ()
        named = replace(schema, columns=(*sample.columns, schema.columns[-1]))
        model = Model(training.strategy, named, tuple(rules), start)
        rows = ((sample.own_items[items], weights) for items, weights in stored_items(store, table))
        model = _counted(model, *Predictor(model).count(rows))
    return Trained(model.trimmed(), loaded, len(sample.labels))


def _counted(model: Model, matched: Array, first: Array) -> Model:
    """Outside a vote, a rule predicts the most frequent class among the rows that it counts."""
    counts = {"vote": matched, "list": first, "cba": np.vstack([matched[:-1], first[-1]])}
    rules = (
        replace(rule, counts=tuple(row), label=rule.label if model.is_vote else row.index(max(row)))
        for rule, row in zip(model.rules, counts[model.strategy].tolist(), strict=True)
    )
    return replace(model, rules=tuple(rules))
