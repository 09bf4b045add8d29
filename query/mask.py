"""Which rows of any source match one rule."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..jit import Array
from ..model.matching import row_bitmaps
from ..model.schema import Schema
from ..options.base import reject_unknown
from ..options.input import Format


def mask(schema: Schema, antecedent: Sequence[str], source: Any, reading: dict[str, Any]) -> Array:
    """bool[row]. `reading` holds input options."""
    from ..ingest.encode.apply import WantedColumns, apply_schema

    options = Format.take(reading)
    reject_unknown(reading)
    conditions = tuple(map(schema.find_condition, antecedent))
    if schema.columns:
        schema, items = replace(schema, conditions=conditions), list(range(len(conditions)))
    else:
        items = list(map(schema.find_item, antecedent))
    masks = [np.zeros(0, bool)]
    for applied in apply_schema(
        source, options, schema, WantedColumns({c.column for c in conditions})
    ):
        masks.append(np.zeros(len(applied.numbers), bool))
        for bitmaps in row_bitmaps(applied.rows, schema.item_count):
            masks[-1][bitmaps.matching(items)] = True
    return np.concatenate(masks)
