"""Stores a staged table column by column, with its numbers and dates uncut."""

from dataclasses import replace

import numpy as np

from ...model.column import DATES, Column
from ...model.layout import weight_of
from ...model.raw import RawTable
from ...model.rows import TUPLES
from ...progress import Progress
from ...storage import PageStore
from ..cells import Cells, StringSet
from .coder import Coder
from .staging import StagingTable

_SMALLEST_PAGE = 4096


def store_raw(
    staging: StagingTable,
    columns: dict[int, Column],
    missing: StringSet,
    store: PageStore,
    memory: int,
    progress: Progress,
) -> RawTable:
    """`columns` are by staged index. Their writers hold a page each, in a quarter of `memory`."""
    page_bytes = max(_SMALLEST_PAGE, 1 << (memory // (8 * len(columns))).bit_length())
    types = {index: _stored_type(column) for index, column in columns.items()}
    coders = {index: Coder(column, missing) for index, column in columns.items()}
    writers = {
        index: store.writer(TUPLES, 0, f"column {at}", np.empty(0, kind), page_bytes=page_bytes)
        for at, (index, kind) in enumerate(types.items())
    }
    tag_writer = store.writer(TUPLES, 0, "tags", np.empty(0, np.int64))
    gaps = dict.fromkeys(columns, 0)
    for chunk in range(staging.chunks):
        progress("storing rows", chunk, staging.chunks)
        staged, _, tags = staging.whole(chunk)
        tag_writer.append(tags)
        for index, column in columns.items():
            cells = staged[index]
            form = None if isinstance(cells, Cells) else cells.dtype.name
            if form is None or form != column.dtype or column.decimal != ".":
                values, codes = staging.cells(chunk, index) if form else cells
                cells = coders[index].cells(values).take(codes)
            gaps[index] += int(weight_of(tags[column.is_missing(cells)]).sum())
            writers[index].append(cells.astype(types[index], copy=False))
    counted = tuple(replace(column, missing=gaps[index]) for index, column in columns.items())
    buckets = tuple(writer.close() for writer in writers.values())
    return RawTable(counted, buckets, tag_writer.close(), staging.total)


def _stored_type(column: Column) -> np.dtype[np.generic]:
    if column.dtype is None:
        return np.min_scalar_type(-len(column.values))
    return np.dtype(np.int64 if column.dtype == DATES else column.dtype)
