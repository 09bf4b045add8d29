"""Arrow batches from any source as a frame, undoing what pandas does to a frame that it saves."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...model import names as naming
from ..texts import Texts
from .frame import Frame, pieces_of_batches

_UNITS = {"A": "Y", "H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def of_batches(schema: Any, batches: Iterable[Any]) -> Frame:
    pandas = json.loads((schema.metadata or {}).get(b"pandas", b"{}"))
    index = pandas.get("index_columns", [])
    fields = {
        at: field
        for at, field in enumerate(schema)
        if field.name not in index and not field.name.startswith("__index_level_")
    }
    names = naming.distinct(field.name for field in fields.values())
    spellers = {at: spell for at, field in fields.items() if (spell := _speller(field))}

    def plain(batch: Any) -> Any:
        columns = batch.columns
        for at, spell in spellers.items():
            columns[at] = _spelled(columns[at], spell)
        return pa.RecordBatch.from_arrays([columns[at] for at in fields], names)

    if spellers or len(fields) < len(schema):
        batches = map(plain, batches)
    declared = zip(names, fields.values(), strict=True)
    categorical = frozenset(name for name, field in declared if pa.types.is_dictionary(field.type))
    return Frame(names, pieces_of_batches(batches), categorical=categorical)


def _speller(field: Any) -> Callable[[Any], str] | None:
    """For periods and intervals. Arrow knows their types only once pandas has registered them."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    metadata = field.metadata or {}
    if isinstance(kind, pa.ExtensionType):
        name, details = kind.extension_name, kind.__arrow_ext_serialize__()
    else:
        name = metadata.get(b"ARROW:extension:name", b"").decode()
        details = metadata.get(b"ARROW:extension:metadata")
    if name == "pandas.period":
        return partial(_period, json.loads(details)["freq"])
    if name == "pandas.interval":
        return partial(_interval, json.loads(details)["closed"])
    return None


def _spelled(array: Any, spell: Callable[[Any], str]) -> Any:
    if pa.types.is_dictionary(array.type):
        return _spelled(array.dictionary, spell).take(array.indices)
    array = getattr(array, "storage", array)
    if pa.types.is_struct(array.type):  # nanoseconds have no Python type
        ends = [(end.name, _in_microseconds(end.type)) for end in array.type]
        array = array.cast(pa.struct(ends), safe=False)
    return Texts.of("" if each is None else spell(each) for each in array.to_pylist()).to_arrow()


def _in_microseconds(kind: Any) -> Any:
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else kind


def _interval(closed: str, ends: dict[str, Any]) -> str:
    opening, closing = "(["[closed in ("left", "both")], ")]"[closed in ("right", "both")]
    return f"{opening}{ends['left']}, {ends['right']}{closing}"


def _period(frequency: str, ordinal: int) -> str:
    """As pandas prints it. Periods are counted from 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "W":
        end = np.datetime64(7 * ordinal - 4 + _WEEKDAYS.index(anchor or "SUN"), "D")
        return f"{end - np.timedelta64(6, 'D')}/{end}"
    if unit == "B":
        return str(np.busday_offset(np.datetime64("1970-01-01"), ordinal))
    unit = _UNITS.get(unit, unit)
    return str(np.array(ordinal, f"M8[{unit}]")).replace("T", " ") + ":00" * (unit == "h")
