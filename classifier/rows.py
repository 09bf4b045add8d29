"""The stored training rows, read a slice at a time with their classes and weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import UsageError
from ..ingest.inference import discretize
from ..ingest.load import LoadedInput
from ..jit import Array
from ..model import names as naming
from ..model.column import FLOATS, Column
from ..model.conditions import exact_number
from ..model.layout import NO_ITEM
from ..model.raw import RawTable
from ..options.input import DEFAULT_BINS
from ..storage import PageStore

MAX_CLASSES = 1000

_SLICE_CELLS = 1 << 19
_FEWEST_ROWS = 1 << 12
_MOST_AMOUNTS = 1 << 19  # of a target that is an amount, from which its cuts are chosen


class RowSlice(NamedTuple):
    cells: list[Array]  # of the columns that were asked for
    labels: Array  # each row's class
    repeats: Array  # int64: how many rows it stands for
    weights: Array  # float64: how much each of those matters, which is 1 on average


class TrainingRows:
    """Reads the stored table. `schema` has the columns that rules may name, and then the class."""

    def __init__(self, store: PageStore, loaded: LoadedInput, sample_weight: str | None) -> None:
        schema, table, reading = loaded
        assert isinstance(table, RawTable)
        self._store, self._table, self.total = store, table, table.total
        *features, target = schema.columns
        self._weight: int | None = None
        self._mean_weight = 1.0
        if sample_weight is not None:
            self._weigh_by(sample_weight)
        if target.dtype:
            target = self._cut_amounts(target)
            reading["notes"].append(
                f"The target {target.name!r} is an amount, so it was cut into equal frequencies; "
                "--categorical keeps its values, and --target chooses another column."
            )
        if len(target.values) > MAX_CLASSES:
            raise UsageError(
                f"The target {target.name!r} has {len(target.values):,} classes, and the limit is "
                f"{MAX_CLASSES:,}; choose another column with --target."
            )
        merged = {c.name: _one_spelling(c) for at, c in enumerate(features) if at != self._weight}
        self._places = {name: places for name, (_, places) in merged.items()}
        self._indices = {column.name: at for at, column in enumerate(features)}
        self.schema = replace(schema, columns=(*(column for column, _ in merged.values()), target))

    def slices(self, columns: Sequence[Column]) -> Iterator[RowSlice]:
        target, last = self.schema.columns[-1], len(self._table.columns) - 1
        indices = [last, *(self._indices[column.name] for column in columns)]
        indices += [] if self._weight is None else [self._weight]
        rows = max(_FEWEST_ROWS, _SLICE_CELLS // (len(indices) + len(target.values)))
        for (labels, *cells), repeats, _ in self._table.slices(self._store, indices, rows):
            if self._table.columns[last].dtype:
                labels = np.searchsorted(target.cuts or (), labels, "right")
            weights = np.ones(len(labels))
            if self._weight is not None:
                weights = np.nan_to_num(cells.pop()) / self._mean_weight
            cells = list(map(self._respelled, columns, cells))
            yield RowSlice(cells, labels.astype(np.int32), repeats, weights)

    def cells(self, column: Column, rows: Array) -> Array:
        """One column's cells at these places in the table, which rise."""
        index, records, parts = self._indices[column.name], self._table.tags.records, []
        for start in range(0, records, _SLICE_CELLS):
            stop = min(start + _SLICE_CELLS, records)
            here = rows[slice(*rows.searchsorted([start, stop]))] - start
            parts.append(self._table.read(self._store, index, start, stop)[here])
        return self._respelled(column, np.concatenate(parts))

    def _respelled(self, column: Column, cells: Array) -> Array:
        places = self._places[column.name]
        return cells if places is None else places.take(cells)

    def _weigh_by(self, name: str) -> None:
        """A missing weight is 0."""
        columns = self._table.columns
        found = naming.matches(name, [column.name for column in columns])
        if found == [len(columns) - 1]:
            raise UsageError(f"{name!r} holds the weights, so name the class with --target.")
        wrong = UsageError(f"Each weight in {name!r} must be a number of 0 or more; mend it.")
        if not found or columns[found[0]].dtype != FLOATS:
            raise wrong
        self._weight, self._mean_weight = found[0], 0.0
        for (weights,), repeats, _ in self._table.slices(self._store, found[:1], _SLICE_CELLS):
            if (weights < 0).any() or np.isinf(weights).any():
                raise wrong
            self._mean_weight += float(np.nansum(weights * (repeats / self.total)))
        if not self._mean_weight:
            raise UsageError(f"Every weight in {name!r} is zero; give some rows a weight.")

    def _cut_amounts(self, target: Column) -> Column:
        table, step = self._table, 1 + self._table.tags.records // _MOST_AMOUNTS
        slices = table.slices(self._store, [len(table.columns) - 1], _SLICE_CELLS)
        some = [(cells[::step].copy(), repeats[::step].copy()) for (cells,), repeats, _ in slices]
        cells, repeats = map(np.concatenate, zip(*some, strict=True))
        values, places = np.unique(cells, return_inverse=True)
        histogram = discretize.Histogram(values, values, np.bincount(places, repeats)[:, None])
        cuts = tuple(discretize.equal_frequency(histogram, DEFAULT_BINS))
        labels = discretize.labels(cuts)
        return replace(target, values=labels, cuts=cuts, method="frequency", dtype=None)


def _one_spelling(column: Column) -> tuple[Column, Array | None]:
    """1 and 1.0 become one value. If any do, this also gives the new place of each old one."""
    if not column.numeric or column.cuts is not None:
        return column, None
    numbers, places = list(map(exact_number, column.values)), dict[float, int]()
    moved = [places.setdefault(number, len(places)) for number in numbers]
    if len(places) == len(numbers):
        return column, None
    values = tuple(column.values[at] for at in np.unique(moved, return_index=True)[1])
    return replace(column, values=values), np.array([*moved, NO_ITEM], np.int32)
