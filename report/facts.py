"""What the page shows, in a size that does not grow with the result."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ..export.shapes import weigh
from ..jit import Array
from ..model.rule import Rule
from ..model.stored import Stored
from ..query.stream import RuleStream
from ..query.view import View

MOST_CONSEQUENTS = 10
MOST_RULES = 400
MOST_RULES_EACH = 100
COUNT_BINS, CONFIDENCE_BINS = 48, 20
COUNT_STEPS = (1, 2, 10, 100, 1000)


@dataclass(frozen=True)
class Axes:
    """Count runs on a log scale from `least` to `most`, and confidence from `lowest` to 1."""

    least: int
    most: int
    lowest: float

    def across(self, counts: Array | float) -> Array:
        place: Array = np.log(counts / self.least) / math.log(self.most / self.least)
        return place

    def up(self, confidences: Array | float) -> Array:
        return np.asarray((confidences - self.lowest) / (1 - self.lowest))


@dataclass(frozen=True, eq=False)
class Spread:
    """How all the rules are distributed. A family counts as its rules, so these are floats."""

    axes: Axes
    cells: Array  # [confidence, count]: by the nearest point of a grid over the axes
    by_consequent: Array
    by_count: Array  # for each of COUNT_STEPS, the rules from that count up to the next


@dataclass(frozen=True, eq=False)
class Facts:
    stored: Stored
    source: str
    rules: int
    spread: Spread
    best: dict[int, list[Rule]]  # by consequent


def gather(view: View) -> Facts:
    spread = _spread(view.stream())
    name = view.stored.reading.get("source") or "the data"
    return Facts(view.stored, name, view.count, spread, _best(view, spread.by_consequent))


def _spread(stream: RuleStream) -> Spread:
    stored = stream.stored
    least = stored.goal.min_count
    most = max([10, 2 * least, *(bucket.max_count for bucket in stored.rules)])
    axes = Axes(least, most, min(float(stored.goal.min_confidence), 0.99))
    shape = (CONFIDENCE_BINS + 1, COUNT_BINS + 1)
    cells, by_consequent = np.zeros(math.prod(shape)), np.zeros(len(stored.rows.item_counts))
    by_count = np.zeros(COUNT_STEPS[-1] + 1)
    for some in stream.families():
        batch = some.batch
        counts, weights = batch.counts, weigh(some)[0]
        across = (axes.across(counts.astype(np.float32)) * COUNT_BINS + 0.5).astype(np.int32)
        up = (axes.up(counts / batch.antecedent_counts) * CONFIDENCE_BINS + 0.5).astype(np.int32)
        cells += np.bincount(up * shape[1] + across, weights, len(cells))
        by_consequent += np.bincount(batch.consequents, weights, len(by_consequent))
        by_count += np.bincount(np.minimum(counts, COUNT_STEPS[-1]), weights, len(by_count))
    return Spread(axes, cells.reshape(shape), by_consequent, np.add.reduceat(by_count, COUNT_STEPS))


def _best(view: View, by_consequent: Array) -> dict[int, list[Rule]]:
    """Of too many consequents, those of the best rules overall come first, then the commonest."""
    stored = view.stored
    predicted = np.flatnonzero(by_consequent)
    chosen = predicted[np.argsort(-stored.rows.item_counts[predicted], kind="stable")].tolist()
    if len(chosen) > MOST_CONSEQUENTS:
        chunks = view.first(MOST_RULES_EACH).chunks()
        leading = (item for chunk in chunks for item in chunk.batch.consequents.tolist())
        chosen = list(dict.fromkeys(itertools.chain(leading, chosen)))[:MOST_CONSEQUENTS]
    each = min(MOST_RULES_EACH, MOST_RULES // max(1, len(chosen)))

    def best_for(item: int) -> list[Rule]:
        if not (view.limit or view.cover):
            return list(view.predicting(item).first(each))
        label = stored.schema.label(item)
        return list(itertools.islice((r for r in view.stream() if r.consequent == label), each))

    return {item: best_for(item) for item in chosen}
