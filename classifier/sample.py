"""The training rows that are held in memory: all of them, or a random sample of a large table.

The sample's size follows from the table's shape alone, so the budget never changes the model.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array
from ..mining.discovery.features import Feature, RankedFeature, parts_of
from ..mining.discovery.wording import shortest_cut
from ..model.binning import class_sampling_rates, equal_frequency_starts
from ..model.column import FLOATS
from ..model.conditions import Condition, Cut, cut_text, date_part
from ..model.rows import starts_of
from .rows import TrainingRows

_MOST_ROWS = 100_000
_MOST_BYTES = 24 << 20  # within the process's fixed allowance
_WORKING_BYTES = 100  # for each row, besides its codes and its class scores
_MOST_CODES = 1000  # of a feature: its most frequent texts, or each of its numbers
_BINS = 256  # for more numbers than that
_COMMON = 2 / 3  # of the rows

CodeRange = tuple[int, int, int]  # a feature, and the first and last of some codes in it


class CodedAntecedent(NamedTuple):
    """An antecedent as the sample's codes that it allows. Hill climbing edits a `draft` of one."""

    allowed: Array  # bool[slot]; False in a feature with no condition
    costs: Array  # float[feature]: how complex its condition is; 0 for none


@dataclass(frozen=True, eq=False)
class Codebook:
    """What a feature's codes mean. Code 0 is a missing cell.

    Code k + 1 is the text `texts[k]`, or else the numbers or dates from `lows[k]` to `highs[k]`.
    """

    column: str
    part: str | None
    texts: tuple[str, ...] = ()
    lows: Any = ()
    highs: Any = ()
    cuts: tuple[float, ...] | None = None  # between the codes, if the user chose them
    has_missing: bool = False
    _known: dict[tuple[int, int], Cut] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.texts) or len(self.lows)

    def condition(self, codes: Sequence[int]) -> Condition:
        """That a cell has one of these codes, which rise."""
        first, last = codes[0], codes[-1]
        if not first:
            return Condition(self.column, missing=True)
        if self.texts:
            return Condition(self.column, tuple(self.texts[k - 1] for k in codes), part=self.part)
        return self.interval(first - 1, first, last, last + 1)

    def interval(self, below: int, first: int, last: int, above: int) -> Condition:
        """It holds the codes from `first` to `last`, and neither `below` nor `above`."""
        low = self._cut(below, first) if below else None
        high = self._cut(last, above) if above <= self.size else None
        return Condition(self.column, (), low, high, part=self.part)

    def gaps(self, codes: Sequence[int], cells: Array) -> tuple[int, int, int, int]:
        """The loosest `interval` that parts these cells as the codes do."""
        first, last, cells = codes[0], codes[-1], cells.astype(np.int64)
        inside = cells[(cells >= first) & (cells <= last)]
        below = cells.max(where=cells < first, initial=min(1, first - 1))
        above = cells.min(where=cells > last, initial=max(self.size, last + 1))
        return int(below), int(inside.min()), int(inside.max()), int(above)

    def _cut(self, below: int, above: int) -> Cut:
        """The shortest cut between two codes. Of equally short ones, new data suit the midmost."""
        if self.cuts is not None:
            return self.cuts[(below + above) // 2 - 1]
        if (below, above) not in self._known:
            low, high = self.highs[below - 1], self.lows[above - 1]
            cuts = [shortest_cut(low, high)]
            margin = (float(high) - float(low)) / 4 if self.lows.dtype == FLOATS else math.inf
            if margin < math.inf and low + margin < high - margin:
                cuts.insert(0, shortest_cut(low + margin, high - margin))
            self._known[below, above] = min(cuts, key=lambda cut: len(cut_text(cut)))
        return self._known[below, above]


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """Rows in random order. Slots number the codes of all the features end to end."""

    features: tuple[Codebook, ...]
    codes: Array  # uint16[row, feature]
    labels: Array  # int32[row]
    weights: Array  # float[row]: 1 for as much evidence as one row gives
    classes: int

    @functools.cached_property
    def totals(self) -> Array:
        return self.by_class(np.arange(len(self.labels)))

    @property
    def common_class(self) -> int | None:
        """The class that is what happens when nothing else does, if there is one."""
        largest = int(self.totals.argmax())
        return largest if self.totals[largest] >= _COMMON * self.totals.sum() else None

    @functools.cached_property
    def sizes(self) -> Array:
        return np.array([feature.size for feature in self.features], np.int64)

    @functools.cached_property
    def ordered(self) -> Array:
        return np.array([not feature.texts for feature in self.features], bool)

    @functools.cached_property
    def starts(self) -> Array:
        """Each feature's first slot, and then the number of slots."""
        return starts_of(self.sizes + 1)

    def by_class(self, rows: Array) -> Array:
        return np.bincount(self.labels[rows], self.weights[rows], self.classes)

    def allowed_codes(self, draft: CodedAntecedent, feature: int) -> Sequence[int]:
        codes = draft.allowed[self.starts[feature] : self.starts[feature + 1]].nonzero()[0]
        return codes.tolist() if self.features[feature].texts else range(codes[0], codes[-1] + 1)

    def conditions(self, draft: CodedAntecedent) -> tuple[Condition, ...]:
        used = draft.costs.nonzero()[0].tolist()
        return tuple(self.features[at].condition(self.allowed_codes(draft, at)) for at in used)


def draw(table: TrainingRows) -> TrainingSample:
    """Sample the training rows and code their cells.

    A row that stands for several is repeated. The order depends only on what the rows hold.
    """
    *columns, target = table.schema.columns
    chance, classes = np.random.default_rng(0), len(target.values)
    width = sum(len(parts_of(column)) for column in columns)
    most = min(_MOST_ROWS, _MOST_BYTES // (2 * width + 8 * classes + _WORKING_BYTES))
    rows, labels, weights = _drawn_rows(table, most, chance)
    balanced = len(labels) // np.bincount(labels)[labels]

    features, codes = list[Codebook](), np.zeros((len(rows), width), np.uint16)
    keys = labels.astype(np.int64)
    for index, column in enumerate(columns):
        cells = table.cells(column, rows)
        for part in parts_of(column):
            tested = date_part(column, cells, part) if part else (column, cells)
            ranked = RankedFeature.of(Feature(index, part), *tested)
            feature, its_codes = _coded(column.name, ranked, balanced)
            codes[:, len(features)], keys = its_codes, keys * 1_000_003 + its_codes
            features.append(feature)
    order = np.argsort(keys, kind="stable")[chance.permutation(len(rows))]
    return TrainingSample(tuple(features), codes[order], labels[order], weights[order], classes)


def _drawn_rows(
    table: TrainingRows, most: int, chance: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The places, classes and weights of about `most` rows. The largest classes are thinned."""
    sizes = np.zeros(len(table.schema.columns[-1].values))
    for _, labels, repeats, weights in table.slices(()):
        sizes += np.bincount(labels, repeats * (weights > 0), len(sizes))
    shares, drawn, passed = class_sampling_rates(sizes, most), [], 0
    for _, labels, repeats, weights in table.slices(()):
        copies = repeats * (weights > 0)
        if sizes.sum() > most:
            copies = (copies * shares[labels] + chance.random(len(labels))).astype(np.int64)
        rows = np.repeat(np.arange(len(labels)), copies)
        drawn.append((passed + rows, labels[rows], weights[rows]))
        passed += len(labels)
    rows, labels, weights = map(np.concatenate, zip(*drawn, strict=True))
    weights *= weights.sum() / (weights @ weights)  # they now add up to Kish's effective size
    return rows, labels, weights * shares[labels].max() / shares[labels]


def _coded(name: str, ranked: RankedFeature, balanced: Array) -> tuple[Codebook, Array]:
    """Bins are equal in `balanced` weight, so they are finest where the rare classes are."""
    column, values, ranks = ranked.column, ranked.values, ranked.ranks
    known: dict[str, Any] = {"has_missing": ranked.has_missing and not ranked.feature.part}
    code_of = np.append(np.arange(1, ranked.size + 1), 0)  # the last place serves NO_ITEM
    if not ranked.has_ranges:
        counts = np.bincount(ranks + 1, minlength=ranked.size + 1)[1:]
        kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CODES])
        if len(kept) < ranked.size:  # the other texts pass for missing, so no rule may ask for that
            code_of[:], known["has_missing"] = 0, False
            code_of[kept] = np.arange(1, len(kept) + 1)
        known["texts"] = tuple(column.values[at] for at in kept)
    elif column.cuts is None and ranked.size > _MOST_CODES:
        counts = np.bincount(ranks + 1, balanced)[1:]
        starts = np.array([0, *equal_frequency_starts(counts, _BINS)])
        code_of[:-1] = starts.searchsorted(np.arange(ranked.size), "right")
        known |= {"lows": values[starts], "highs": values[np.roll(starts, -1) - 1]}
    else:
        known |= {"lows": values, "highs": values, "cuts": column.cuts}
    return Codebook(name, ranked.feature.part, **known), code_of[ranks]
