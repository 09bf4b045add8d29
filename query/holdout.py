"""Counts rules on data that they were not mined from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import UsageError
from ..ingest.encode.apply import apply_schema
from ..jit import Array
from ..model.layout import MAX_ROWS, antecedent_count_of, count_of
from ..model.rows import RowBatch
from ..model.rules import RuleBatch
from ..model.stored import Stored
from ..options.base import reject_unknown
from ..options.input import Format
from .counter import RowCounter
from .stream import RuleStream

COLUMNS = {"holdout_count": int, "holdout_antecedent_count": int, "holdout_confidence": float}


class Holdout:
    """Reads the data at once, so that a mistake in it shows before any rule is written."""

    def __init__(self, stored: Stored, data: Any, reading: dict[str, Any]) -> None:
        self.data = data
        options = Format.take(reading)
        reject_unknown(reading)
        self._counter = RowCounter(stored, _rows(stored, data, options))

    def added_to(self, stream: RuleStream) -> RuleStream:
        """The same rules with the COLUMNS."""
        return stream.with_columns(COLUMNS, self._counted)

    def _counted(self, batch: RuleBatch) -> tuple[Array, ...]:
        items = batch.layout.unpack(batch.records)
        words = self._counter.count(items[:, 1:], items[:, 0])
        counts, matched = count_of(words), antecedent_count_of(words)
        with np.errstate(invalid="ignore"):
            return counts, matched, counts / matched


def _rows(stored: Stored, data: Any, options: Format) -> Iterator[RowBatch]:
    schema, total = stored.schema, 0
    for applied in apply_schema(data, options, schema):
        if schema.has_class and applied.class_cells is None:
            name = schema.columns[-1].name
            raise UsageError(f"The holdout lacks the class column {name!r}; add it.")
        rows = applied.usable_rows
        total += int(rows.weights.sum())
        if total > MAX_ROWS:
            raise UsageError(f"A holdout can have at most {MAX_ROWS:,} rows; give part of it.")
        yield rows
    if not total:
        raise UsageError("The holdout has no rows to count; give data that has some.")
