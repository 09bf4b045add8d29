"""Sources that are Python objects: frames, Arrow streams, arrays, and lists of rows or baskets."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from ...model import names as naming
from ..cells import text_of
from ..texts import Texts
from .arrow import of_batches
from .frame import Frame, Piece, pieces_of_rows, rows_in_batch
from .heading import HeaderHints


def holds_baskets(source: Any) -> bool:
    """Whether an object with no columns of its own is taken as baskets by default."""
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return False
    return not (_is_arrow(source) or isinstance(source, Mapping) or _is_matrix(source))


def read_object(source: Any, hints: HeaderHints) -> Frame:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        columns = [source.iloc[:, at] for at in range(source.shape[1])]
        named = list(source.columns) != list(range(len(columns)))
        return replace(_of_columns(list(source.columns), columns, named), from_zero=not named)
    if _is_arrow(source):
        if _is_lazy(source) and hasattr(source, "collect_schema"):
            source = source.collect()
        reader = pa.RecordBatchReader.from_stream(source)
        return of_batches(reader.schema, reader)
    if isinstance(source, Mapping):
        return _of_columns(list(source), list(source.values()), True)
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _of_columns(list(source.dtype.names), [source[n] for n in source.dtype.names], True)
    if _is_matrix(source):
        names = naming.numbered(source.shape[1])
        return Frame(names, _matrix_pieces(source, names), named=False)
    if isinstance(source, np.ndarray) and source.ndim != 1:
        raise UsageError(f"The array has {source.ndim} dimensions; give it rows and columns.")
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise UsageError(
            f"A source of type {type(source).__name__} cannot be read; pass a path, a data frame, "
            "an array, or a list of baskets."
        )
    if not holds_baskets(source):
        keys = list(dict.fromkeys(itertools.chain.from_iterable(source)))
        return _of_columns(keys, [[row.get(key) for row in source] for key in keys], True)
    return _of_rows(map(_row_of, source), hints)


def _is_lazy(source: Any) -> bool:
    return type(source).__name__ == "LazyFrame"


def _is_arrow(source: Any) -> bool:
    is_series = type(source).__name__ in ("Series", "ChunkedArray")
    return _is_lazy(source) or (hasattr(source, "__arrow_c_stream__") and not is_series)


def _is_matrix(source: Any) -> bool:
    structured = isinstance(source, np.ndarray) and bool(source.dtype.names)
    return structured or getattr(source, "ndim", None) == 2


def _row_of(row: Any) -> list[str]:
    if isinstance(row, list):  # the usual row, for which the tests below are slow
        return list(map(text_of, row))
    row = row.as_py() if isinstance(row, pa.Scalar) else row
    if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
        raise UsageError(f"Each basket or row must be a list of values, not {row!r:.60}.")
    cells = list(map(text_of, row))
    return sorted(cells) if isinstance(row, set | frozenset) else cells


def _of_rows(rows: Iterator[list[str]], hints: HeaderHints) -> Frame:
    first = list(itertools.islice(rows, 1))
    named = bool(hints.header and first)
    names = naming.distinct(first[0]) if named else naming.numbered(sum(map(len, first)))
    rows = rows if named else itertools.chain(first, rows)
    if hints.ragged:
        return Frame(names, pieces_of_rows(rows, None), named, ragged=True)

    def checked(number: int, row: list[str]) -> list[str]:
        if len(row) != len(names):
            raise UsageError(
                f"Row {number:,} has {len(row):,} values where the table has {len(names):,}; mend "
                "that row, or give --layout baskets if each row is a list of items."
            )
        return row

    return Frame(names, pieces_of_rows(map(checked, itertools.count(1), rows), names), named)


def _of_columns(keys: list[Any], columns: list[Any], named: bool) -> Frame:
    names = naming.distinct(keys) if named else naming.numbered(len(keys))
    sized = all(hasattr(each, "__len__") and not isinstance(each, str | set) for each in columns)
    if not sized or len(set(map(len, columns))) > 1:
        raise UsageError("Each column must be a list of values, and all must have one length.")
    kinds = (str(getattr(column, "dtype", "")) for column in columns)
    categorical = frozenset(n for n, kind in zip(names, kinds, strict=True) if kind == "category")

    def pieces() -> Iterator[Piece]:
        step, rows = rows_in_batch(len(names)), len(columns[0]) if columns else 0
        for start in range(0, rows, step):
            parts = (getattr(each, "iloc", each)[start : start + step] for each in columns)
            arrays = list(map(_array_of, columns if rows <= step else parts))
            yield partial(pa.RecordBatch.from_arrays, arrays, names)

    return Frame(names, pieces(), named, categorical=categorical)


def _matrix_pieces(matrix: Any, names: list[str]) -> Iterator[Piece]:
    sparse = hasattr(matrix, "tocsr")
    matrix, step = matrix.tocsr() if sparse else matrix, rows_in_batch(len(names))
    for start in range(0, matrix.shape[0], step):
        part = matrix[start : start + step]
        part = np.asanyarray(part.toarray() if sparse else part)
        part = np.asarray(part) if isinstance(part, np.matrix) else part
        yield partial(pa.RecordBatch.from_arrays, list(map(_array_of, part.T)), names)


def _array_of(column: Any) -> Any:
    dtype = getattr(column, "dtype", None)
    kind = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    if str(kind).startswith(("interval", "period")):  # Arrow would keep only their numbers
        return Texts.of(map(text_of, column)).to_arrow()
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):
        return Texts.of(map(text_of, column)).to_arrow()  # values of mixed types
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
