"""A column of any Arrow type as tidy text: its distinct values, and each cell's code."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from ..jit import Array
from ..model.names import tidy
from .texts import UNKNOWN, Dictionary, Texts


class Cells(NamedTuple):
    """Cell k is `values[codes[k]]`. The values are distinct and tidy, and a null is empty."""

    values: Texts
    codes: Array

    def where(self, chosen: Array | slice) -> "Cells":
        """Some of the cells, with only the values that they have."""
        codes = self.codes[chosen]
        used = np.bincount(codes, minlength=self.values.size) > 0
        return Cells(self.values.where(used), (np.cumsum(used, dtype=np.int32) - 1)[codes])


class StringSet:
    """A set of strings, such as the markers of a missing cell."""

    def __init__(self, words: Iterable[str]) -> None:
        self._known = Dictionary(Texts.of(words))

    def among(self, values: Texts) -> Array:
        """bool[value]"""
        found: Array = self._known.find(values) != UNKNOWN
        return found


def cells_of(array: Any, name: str = "") -> Cells:
    if array.type == pa.string() and not array.null_count:
        return tidied(Texts.from_arrow(array))
    import pyarrow.compute as pc

    if pa.types.is_dictionary(array.type):
        return _of_dictionary(array, name)
    try:
        if array.type in (pa.null(), pa.string_view(), pa.binary_view()):
            array = pc.cast(array, pa.string())
        if isinstance(array, pa.ExtensionArray) or pa.types.is_float16(array.type):
            array = Texts.of(map(text_of, array.to_pylist())).to_arrow()
        encoded = pc.dictionary_encode(array, null_encoding="encode")
        values, codes = tidied(_texts_of(encoded.dictionary))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise UsageError(
            f"The column {name!r} holds {array.type}, which is neither text nor numbers; leave it "
            "out with --ignore, or give --layout baskets if it lists items."
        ) from None
    return Cells(values, codes[view(encoded.indices, np.int32)])


def _of_dictionary(array: Any, name: str) -> Cells:
    declared, values = cells_of(array.dictionary, name), Dictionary(Texts.of([""]))
    codes = values.add(declared.values)[declared.codes]
    present = mask_of(array.is_valid())
    cells = np.zeros(len(array), np.int32)
    cells[present] = codes[view(array.indices.cast(pa.int64()), np.int64)[present]]
    return Cells(values.values(), cells).where(slice(None))


def tidied(texts: Texts) -> Cells:
    dictionary = Dictionary()
    codes = dictionary.add(texts)
    values = dictionary.values()
    if values.data.max(initial=0) < 128:
        return Cells(values, codes)
    dictionary = Dictionary()
    merged = dictionary.add(Texts.of(map(tidy, values.to_list())))
    return Cells(dictionary.values(), merged[codes])


def view(array: Any, dtype: type) -> Array:
    """A fixed-width array's values. Arrow's `to_numpy` would import pandas."""
    data = array.buffers()[1] or b""
    return np.frombuffer(data, dtype, len(array), array.offset * np.dtype(dtype).itemsize)


def mask_of(booleans: Any) -> Array:
    """bool[cell] of a boolean array with no nulls, which Arrow packs as bits."""
    return view(booleans.cast(pa.uint8()), np.bool_)


def arrow_numbers(numbers: Array) -> Any:
    """The inverse of `view`, for a contiguous array. `pyarrow.array` would import pandas."""
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [None, pa.py_buffer(numbers)])


def text_of(value: Any) -> str:
    """A Python value as a cell. 1.0 is 1, as frames and workbooks turn whole numbers to floats."""
    if isinstance(value, str):
        return value
    if isinstance(value, (float, np.floating)):
        return "" if math.isnan(value) else str(value + 0).removesuffix(".0")
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).removesuffix(" 00:00:00")


def batch_of(rows: Sequence[Sequence[str]], names: list[str]) -> Any:
    """A record batch of rows that each have one cell a name."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.RecordBatch.from_arrays([Texts.of(cells).to_arrow() for cells in columns], names)


def _times(values: Any) -> Iterator[str]:
    """Python's types end at the microsecond and the year 9999, and Arrow's go further."""
    kind = values.type
    ticks = view(values, np.int32 if kind.bit_width == 32 else np.int64)
    nanoseconds = np.zeros(len(values), np.int64)
    if getattr(kind, "unit", None) == "ns":
        coarser = pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
        coarser = pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else coarser
        micro, nanoseconds = np.divmod(ticks, 1000)
        micro = np.where(np.abs(ticks) == np.iinfo(np.int64).max, ticks, micro)
        buffers = [values.is_valid().buffers()[1], pa.py_buffer(micro)]
        values = pa.Array.from_buffers(coarser, len(values), buffers)
    for value, tick, rest in zip(values, ticks.tolist(), nanoseconds.tolist(), strict=True):
        try:
            time = value.as_py()
        except (OverflowError, ValueError):  # a database's "infinity" is the type's largest number
            yield "infinity" if tick > 0 else "-infinity"
            continue
        if rest and (parts := re.fullmatch(r"(.*?:\d\d:\d\d)(\.\d{6})?(.*)", str(time))):
            yield f"{parts[1]}{parts[2] or '.000000'}{rest:03}{parts[3]}"
        else:
            yield text_of(time)


def _texts_of(values: Any) -> Texts:
    import pyarrow.compute as pc

    kind = values.type
    if pa.types.is_boolean(kind) or pa.types.is_interval(kind):
        return Texts.of(map(text_of, values.to_pylist()))
    if pa.types.is_temporal(kind):
        return Texts.of(_times(values))
    empty = Texts.of([""]).to_arrow()[0]
    if pa.types.is_floating(kind):
        numbers = view(values, np.float64 if kind == pa.float64() else np.float32)
        texts = pc.if_else(pc.is_nan(values), empty, pc.cast(values, pa.string()))
        # Arrow writes 10000000000 as 1e+10, and keeps the sign of a zero.
        whole = (np.abs(numbers) < 2**53) & (np.trunc(numbers) == numbers)
        exact = arrow_numbers(np.where(whole, numbers, 0).astype(np.int64))
        bits = pa.py_buffer(np.packbits(whole, bitorder="little"))
        chosen = pa.Array.from_buffers(pa.bool_(), len(whole), [None, bits])
        values = pc.if_else(pc.and_(chosen, values.is_valid()), exact.cast(pa.string()), texts)
    return Texts.from_arrow(pc.coalesce(pc.cast(values, pa.string()), empty))
