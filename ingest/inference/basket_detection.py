"""Detects, from the first rows, baskets that are about to be read as a table."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ..cells import cells_of
from ..log import ReadingLog
from ..readers.frame import WIDE, Frame
from ..readers.heading import SAMPLE_ROWS, numbers_places
from ..readers.id_columns import numbering_columns
from .staged_column import NEARLY_ALL, StagedColumn, is_id_name

_BASKET = re.compile(
    r"(?i)(trans(action)?|basket|order|invoice|receipt|bill|cart|ticket|session|member|customer"
    r"|user)s?[\W_]*(id|no|nr|num|number|code)?\W*|t?id"
)
_ITEM = re.compile(
    r"(?i)(line[\W_]?)?(item|product|article|stock|sku|description)s?[\W_]*"
    r"(id|no|number|code|name|title|desc|description)?"
)


def is_true_or_false(frame: Frame, unused: Collection[int]) -> bool:
    """Whether every column is, but for one that numbers the rows."""
    used = [at for at in range(len(frame.names)) if at not in unused]
    batch = frame.peek()
    if len(used) < 2 or batch is None or not _is_boolean(batch.column(used[-1])[:SAMPLE_ROWS]):
        return False
    others = (at for at in used if not _is_boolean(batch.column(at)))
    if (other := next(others, None)) is None:
        return True
    is_only = len(used) > 2 and next(others, None) is None
    return is_only and other in numbering_columns(frame, batch, unused)


def _is_boolean(array: Any) -> bool:
    if pa.types.is_primitive(array.type) or pa.types.is_nested(array.type):
        return bool(pa.types.is_boolean(array.type))
    values = cells_of(array).values
    words = {value.lower() for value in values.head(8).to_list()} - {""}
    return bool(words) and words <= {"true", "false"}


def refuse_padded_baskets(frame: Frame, unused: Collection[int], log: ReadingLog) -> None:
    """Their rows end early and have no gaps, and an item may stand in any column, but only once."""
    batch = frame.peek()
    if batch is None or batch.num_columns < 3:
        return
    columns: list[list[str]] = []
    filled = np.zeros(min(batch.num_rows, SAMPLE_ROWS), bool)
    for at in (at for at in reversed(range(batch.num_columns)) if at not in unused):
        array = batch.column(at)[:SAMPLE_ROWS]
        is_full = pa.types.is_primitive(array.type) and not array.null_count
        if pa.types.is_nested(array.type) or (is_full and not columns):
            return
        values, codes = cells_of(array, frame.names[at])
        later, filled = filled, np.diff(values.offsets)[codes] > 0
        if (later & ~filled).any() or (not later.any() and 4 * filled.sum() > 3 * len(filled)):
            return
        if at > WIDE and filled.all():
            return
        columns.append(np.array(values.to_list(), object)[codes].tolist())
    rows = [[cell for cell in reversed(row) if cell] for row in zip(*columns, strict=True)]
    if not set(frame.names).isdisjoint(cell for row in rows for cell in row):
        rows.append(frame.names)  # the longest basket may have passed for a header
    early = {cell for row in rows for cell in row[:2]}
    late = [cell in early for row in rows for cell in row[2:]]
    once = sum(len(set(row)) == len(row) for row in rows) >= NEARLY_ALL * len(rows)
    if numbers_places(frame.names) and frame.named and 2 * sum(map(bool, columns[0])) < len(rows):
        once, late = True, [True]
    if once and late and 3 * sum(late) >= len(late):
        raise UsageError(
            f"The rows of {log.source} look like lists of items, padded to one length; give "
            "--layout baskets, or --layout table if they are not."
        )


def note_order_lines(
    fields: Sequence[StagedColumn], in_full: Callable[[StagedColumn], StagedColumn], log: ReadingLog
) -> None:
    """A column that is named like a basket's id and repeats, beside one of items."""
    is_pair = len(fields) == 2
    named = [f for f in fields if _BASKET.fullmatch(f.name) or (is_pair and is_id_name(f.name))]
    if not (is_pair or any(_ITEM.fullmatch(field.name) for field in fields)):
        return
    counted = (in_full(field) if field.parsed else field for field in named)
    ids = [f.name for f in counted if 1 < f.profile.distinct < NEARLY_ALL * f.profile.present]
    if ids:
        log.note(
            f"If each row is one item of the basket in {ids[0]!r}, give --layout long, "
            "with --id-column and --item-column."
        )
