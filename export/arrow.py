"""Rules as Arrow batches, and the tables and Parquet files that are made of those.

Arrays are built from buffers, because `pyarrow.array` imports pandas whenever it is installed.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from ..ingest.cells import arrow_numbers
from ..jit import Array
from ..model import measures
from ..model.itemsets import ItemsetBatch
from ..model.layout import Layout
from ..model.rules import RuleBatch
from ..query.itemsets import ItemsetView
from ..query.stream import RuleStream
from .listing import AnyListing, ItemsetListing, ListedRows, Listing, join_utf8
from .size import check_fits_memory

_BATCH_BYTES = 1 << 20
_GROUP_ROWS = 1 << 18
_SMALLEST_GROUP_BYTES = 4 << 20  # each group's metadata is held until the end
_FRAME_COPIES = 4  # a frame holds Python objects, and is made from a whole table
_MOST_CODED_BYTES = 256 << 10  # Parquet repeats a dictionary in every row group


def batches(stream: RuleStream, **output: Any) -> Any:
    """A RecordBatchReader, which streams however many rules there are."""
    builder = _BatchBuilder(Listing(stream, **output), coded=False)
    return pa.RecordBatchReader.from_batches(builder.schema, builder.batches())


def to_arrow(stream: RuleStream, **output: Any) -> Any:
    return table(Listing(stream, **output))


def to_pandas(stream: RuleStream, *, mlxtend: bool = False, **output: Any) -> Any:
    """A frame with the table's columns, or with those of mlxtend's `association_rules`."""
    from .frames import mlxtend_frame, plain_frame, require_pandas

    require_pandas()
    listing = Listing(stream, **output)
    if mlxtend and listing.counts_only:
        raise UsageError("mlxtend's columns are measures, so leave out counts_only.")
    frame = plain_frame(table(listing, _FRAME_COPIES))
    return mlxtend_frame(frame, listing) if mlxtend else frame


def itemsets_to_pandas(view: ItemsetView, mlxtend: bool) -> Any:
    """A frame with the table's columns, or with those of mlxtend's `apriori`."""
    from .frames import mlxtend_itemsets, plain_frame, require_pandas

    require_pandas()
    frame = plain_frame(table(ItemsetListing(view), _FRAME_COPIES))
    return mlxtend_itemsets(frame) if mlxtend else frame


def table(listing: AnyListing, copies: int = 1) -> Any:
    """Raises TooLargeError unless the memory could hold so many `copies` of the table."""
    check_fits_memory(listing, lambda sample: copies * _table(sample).nbytes)
    return _table(listing)


def _table(listing: AnyListing) -> Any:
    builder = _BatchBuilder(listing, coded=False)
    return pa.Table.from_batches(builder.batches(), builder.schema)


def write_parquet(listing: AnyListing, file: BinaryIO, advance: Callable[[int], object]) -> None:
    import pyarrow.parquet as pq

    builder = _BatchBuilder(listing, coded=True)
    group_bytes = max(_SMALLEST_GROUP_BYTES, listing.stored.resources.memory // 8)
    statistics = [each.name for each in builder.schema if not pa.types.is_list(each.type)]
    # Without Arrow's own schema in the file, readers see strings and not dictionaries.
    writer = pq.ParquetWriter(
        file,
        builder.schema,
        store_schema=False,
        memory_pool=pa.system_memory_pool(),  # Arrow's own keeps tens of megabytes a thread
        write_statistics=statistics,
        write_batch_size=16384,
    )
    with writer, ThreadPoolExecutor(1) as background:
        writing = background.submit(lambda: None)
        for group in _row_groups(builder.batches(), group_bytes):
            writing.result()
            writing = background.submit(writer.write_table, group)
            advance(group.num_rows)
        writing.result()


def _row_groups(batches: Iterator[Any], most_bytes: int) -> Iterator[Any]:
    group: list[Any] = []
    rows = nbytes = 0
    for batch in batches:
        group.append(batch)
        rows, nbytes = rows + batch.num_rows, nbytes + batch.nbytes
        if rows >= _GROUP_ROWS or nbytes >= most_bytes:
            yield pa.Table.from_batches(group)
            group, rows, nbytes = [], 0, 0
    if group:
        yield pa.Table.from_batches(group)


class _BatchBuilder:
    """With `coded`, items stay numbers into a dictionary of labels if that is a small one."""

    def __init__(self, listing: AnyListing, coded: bool) -> None:
        self._listing = listing
        text, sizes = join_utf8(listing.labels())
        ends = np.cumsum(np.append(0, sizes), dtype=np.int32)
        buffers = [None, pa.py_buffer(ends), pa.py_buffer(text)]
        self._labels = pa.Array.from_buffers(pa.string(), len(sizes), buffers)
        self._places = None  # of each item among the labels, unless they are all there
        if len(sizes) < len(listing.stored.rows.item_counts):
            self._places = np.zeros(len(listing.stored.rows.item_counts), np.int32)
            self._places[listing.items] = np.arange(len(sizes))
        self._coded = coded and ends[-1] <= _MOST_CODED_BYTES
        self._item_bytes = 4 + (0 if self._coded else int(sizes.max(initial=0)))

        item = pa.dictionary(pa.int32(), pa.string()) if self._coded else pa.string()
        types = {"antecedent": pa.list_(item), "consequent": item}
        kinds = {
            name: int if "count" in name else float for name in listing.figures
        } | listing.columns
        if isinstance(listing, ItemsetListing):
            types = {"itemset": pa.list_(item)}
        types |= {name: pa.int64() if kind is int else pa.float64() for name, kind in kinds.items()}
        if isinstance(listing, Listing) and listing.compact:
            types["optional"] = pa.list_(item)
        self.schema = pa.schema(types.items())

    def batches(self) -> Iterator[Any]:
        row_bytes = self._listing.most_fields * self._item_bytes + 8 * len(self.schema)
        for rows in self._listing.rows(lambda: max(1, _BATCH_BYTES // row_bytes)):
            is_itemsets = isinstance(self._listing, ItemsetListing)
            columns = self._of_itemsets(rows) if is_itemsets else self._of_rules(rows)
            yield pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _of_itemsets(self, rows: ListedRows) -> list[Any]:
        batch, total = ItemsetBatch(rows.layout, rows.records), self._listing.stored.rows.total
        figures = [_array(batch.counts, np.int64), _array(batch.counts / total, np.float64)]
        return [
            self._lists(rows.layout, rows.records, with_first=True),
            *figures[: len(self._listing.figures)],
        ]

    def _of_rules(self, rows: ListedRows) -> list[Any]:
        batch, mined = RuleBatch(rows.layout, rows.records), self._listing.stored.rows
        consequents = batch.consequents
        columns = [self._lists(batch.layout, batch.records), self._items(consequents)]
        counts = batch.counts, batch.antecedent_counts, mined.item_counts[consequents]
        shares = (
            measures.compute(name, *counts, mined.total) for name in self._listing.figures[2:]
        )
        numbers = [*counts[:2], *shares, *rows.values()]
        for values, kind in zip(numbers, self.schema.types[2:], strict=False):
            columns.append(_array(values, np.int64 if kind == pa.int64() else np.float64))
        if len(columns) < len(self.schema):
            optional = batch.optional if batch.has_optional else np.zeros_like(batch.keys)
            columns.append(self._lists(batch.layout, optional))
        return columns

    def _items(self, items: Array) -> Any:
        indices = _array(items if self._places is None else self._places[items], np.int32)
        if self._coded:
            return pa.DictionaryArray.from_arrays(indices, self._labels, safe=False)
        return self._labels.take(indices)

    def _lists(self, layout: Layout, keys: Array, with_first: bool = False) -> Any:
        starts, items = layout.lists(keys, with_first=with_first)
        return pa.ListArray.from_arrays(_array(starts, np.int32), self._items(items))


def _array(values: Array, dtype: type) -> Any:
    return arrow_numbers(np.ascontiguousarray(values, dtype))
