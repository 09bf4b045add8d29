"""Counts rules on data that they were not mined from."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import UsageError
from ..ingest.encode.apply import apply_schema
from ..jit import Array, kernel
from ..model import measures
from ..model.fisher import REMAINDERS, log_tail
from ..model.layout import MAX_ROWS, antecedent_count_of, count_of
from ..model.rows import RowBatch
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from ..options.base import reject_unknown
from ..options.input import Format
from ..options.query import HOLDOUT_COLUMNS, Query
from .counter import RowCounter
from .cover import cumulative_shares
from .criteria import RuleTest
from .stream import RuleStream

COLUMNS = {name: int if name.endswith("count") else float for name in HOLDOUT_COLUMNS}
_COVER_COLUMNS = {"holdout_cumulative_precision": float, "holdout_cumulative_recall": float}


class Holdout:
    """Later data on which rules are counted. It is read at once, so that a mistake shows early."""

    def __init__(self, stored: StoredResult, data: Any, reading: dict[str, Any]) -> None:
        self.data = data
        options = Format.take(reading)
        reject_unknown(reading)
        self._total, self._item_counts = 0, np.zeros(len(stored.rows.item_counts), np.int64)
        self._counter = RowCounter(stored, self._rows(stored, options))

    def added_to(self, stream: RuleStream, is_cover: bool, tested: int | None) -> RuleStream:
        """The same rules with the COLUMNS. `tested` is how many were tried for being broken."""
        stream = stream.with_columns(COLUMNS, lambda batch: self._columns(batch).values())
        if is_cover:
            stream = stream.with_columns(_COVER_COLUMNS, self._cumulative)
        if tested:
            stream = stream.with_columns(
                {"broken_p": float}, lambda batch: [np.exp(math.log(tested) - self._falls(batch))]
            )
        return stream

    def scores(self, name: str, batch: RuleBatch) -> Array:
        """One of the COLUMNS, or `broken`, as floats to sort by. A NaN goes last."""
        if name == "broken":
            return self._falls(batch)
        values = self._columns(batch)[name]
        return np.where(np.isnan(values), -np.inf, values)

    def test(self, query: Query, tested: int) -> RuleTest:
        """The query's filters on the holdout, which `tested` rules will be put to."""

        def passes(batch: RuleBatch) -> Array:
            kept = np.ones(len(batch.records), bool)
            if query.broken:
                kept &= self._falls(batch) >= math.log(max(tested, 1) / query.broken)
            columns = self._columns(batch) if query.holdout_bounds else {}
            for name, bound in query.holdout_bounds.items():
                compare = np.greater_equal if name.startswith("min") else np.less_equal
                kept &= compare(columns[name[4:]], float(bound))
            return kept

        return passes

    def _count(self, batch: RuleBatch, only_new: bool = False) -> Array:
        items = batch.layout.unpack(batch.records)
        return self._counter.count(items[:, 1:], items[:, 0], only_new)

    def _columns(self, batch: RuleBatch) -> dict[str, Array]:
        words, sizes = self._count(batch), self._item_counts[batch.consequents]
        counts = count_of(words), antecedent_count_of(words)
        shares = (measures.compute(m, *counts, sizes, self._total) for m in ("confidence", "lift"))
        return dict(zip(COLUMNS, (*counts, *shares), strict=True))

    def _cumulative(self, batch: RuleBatch) -> tuple[Array, Array]:
        return cumulative_shares(
            self._count(batch, only_new=True), batch.consequents, self._item_counts
        )

    def _falls(self, batch: RuleBatch) -> Array:
        """-log p of so large a fall in confidence, by Fisher's test. It is 0 where none fell."""
        scores = np.zeros(len(batch.records))
        _score_falls(batch.records[:, -1].copy(), self._count(batch), REMAINDERS, scores)
        return scores

    def _rows(self, stored: StoredResult, options: Format) -> Iterator[RowBatch]:
        schema = stored.schema
        for applied in apply_schema(self.data, options, schema):
            if schema.has_class and applied.class_cells is None:
                name = schema.columns[-1].name
                raise UsageError(f"The holdout lacks the class column {name!r}; add it.")
            rows = applied.usable_rows
            self._total += int(rows.weights.sum())
            if self._total > MAX_ROWS:
                raise UsageError(f"A holdout can have at most {MAX_ROWS:,} rows; give part of it.")
            np.add.at(self._item_counts, rows.items, rows.weights.repeat(np.diff(rows.starts)))
            yield rows
        if not self._total:
            raise UsageError("The holdout has no rows to count; give data that has some.")


@kernel
def _score_falls(mined: Array, later: Array, remainders: Array, scores: Array) -> None:
    """The table's rows are the mined and the later matches, and its columns right and wrong."""
    for rule in range(len(mined)):
        c, a = count_of(mined[rule]), antecedent_count_of(mined[rule])
        k, n = c + count_of(later[rule]), a + antecedent_count_of(later[rule])
        if c * n > a * k:
            scores[rule] = -log_tail(c, a, k, n, remainders)
