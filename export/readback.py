"""Reads the lines of an export back, also after a spreadsheet has saved it."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import UsageError
from ..ingest.cells import cells_of, view
from ..ingest.log import ReadingLog
from ..ingest.numbers import parse
from ..ingest.readers.source import opened
from ..jit import Array
from ..model import names as naming
from ..model.layout import MAX_ROWS, NO_ITEM, pack_counts
from ..model.notation import AND, unescaped
from ..options.input import Format
from ..query.spool import Spool

_NEEDED = ("antecedent", "consequent", "count", "antecedent_count")
_USEFUL = ("support", "lift", "optional")
_FORMULAS = ("'=", "'+", "'-", "'@")


class ParsedRules(NamedTuple):
    """A batch of an export's rules. Items index `ParsedExport.labels`; NO_ITEM pads the lists."""

    consequents: Array  # int32[rule]
    antecedents: Array  # int32[rule, place]
    optional: Array  # int32[rule, place], with at least one place
    counts: Array  # int64[rule]: see `pack_counts`
    lifts: Array  # float64[rule], NaN where unknown


class ParsedExport:
    """All the rules of a file. It is read at once, so that a bad line shows before any output."""

    def __init__(self, path: str, room: int) -> None:
        self.name = os.path.basename(os.path.normpath(path))
        self.labels: dict[str, int] = {}
        self.longest = 0  # antecedent
        self.total: int | None = None  # rows that were mined, if the supports tell
        self.has_sizes = True  # every line has its support and lift
        self._spool, self._largest, self._read = Spool(room), 0.0, 0
        for columns in self._columns(path):
            self._add(columns)
        if not self.labels:
            raise UsageError(f"There are no rules in {self.name}; give an export that has some.")

    def __iter__(self) -> Iterator[ParsedRules]:
        return map(ParsedRules._make, self._spool)

    def _columns(self, path: str) -> Iterator[dict[str, Any]]:
        if path.lower().endswith((".jsonl", ".ndjson")):
            yield from self._json_columns(path)
            return
        if path.lower().endswith((".json", ".txt", ".pl", ".pmml", ".sql")):
            raise self._not_an_export(" A trained model goes to `predict`." * path.endswith("json"))
        with opened(path, Format(header=True), ReadingLog()) as frame:
            found = {name: naming.matches(name, frame.names) for name in (*_NEEDED, *_USEFUL)}
            if not all(found[name] for name in _NEEDED):
                raise self._not_an_export(f" It needs the columns {', '.join(_NEEDED)}.")
            for batch in (piece() for piece in frame.pieces):
                yield {name: batch.column(at[0]) for name, at in found.items() if at}

    def _json_columns(self, path: str) -> Iterator[dict[str, Any]]:
        from pyarrow import json

        items = pa.list_(pa.string())
        types = [items, pa.string(), pa.int64(), pa.int64(), pa.float64(), pa.float64(), items]
        schema = pa.schema(zip((*_NEEDED, *_USEFUL), types, strict=True))
        options = json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        try:
            for batch in (
                json.open_json(path, parse_options=options) if os.path.getsize(path) else ()
            ):
                yield dict(zip(schema.names, batch.columns, strict=True))
        except pa.ArrowInvalid as error:
            raise self._not_an_export(f" {error}") from None

    def _not_an_export(self, more: str) -> UsageError:
        return UsageError(
            f"{self.name} is neither a store nor a CSV, JSON Lines or Parquet file of rules.{more}"
        )

    def _add(self, columns: dict[str, Any]) -> None:
        size = len(columns["count"])
        is_csv = not _is_list(columns["antecedent"])
        antecedents = self._lists(columns["antecedent"])
        consequents = self._items(columns["consequent"], is_csv, is_joined=False)
        optional = np.full((size, 1), NO_ITEM, np.int32)
        optional = self._lists(columns["optional"]) if "optional" in columns else optional
        counts, matched, supports, lifts = (
            _numbers(columns[name]) if name in columns else np.full(size, np.nan)
            for name in ("count", "antecedent_count", "support", "lift")
        )
        has_antecedent, has_consequent = (antecedents != NO_ITEM).any(axis=1), consequents >= 0
        kept = has_antecedent | has_consequent  # a spreadsheet saves a cleared line as commas
        are_counts = (counts % 1 + matched % 1 == 0) & (counts >= 0) & (counts <= matched)
        is_whole = has_antecedent & has_consequent & are_counts & (matched > 0)
        if len(bad := np.flatnonzero(kept & ~(is_whole & (matched <= MAX_ROWS)))):
            raise UsageError(
                f"Rule {self._read + bad[0] + 1:,} of {self.name} needs both sides, "
                "and a whole count that is at most its antecedent_count; mend or delete it."
            )
        self._read += size
        if kept.any():
            known = np.where(kept & (supports > 0), counts, 0)
            if known.max() > self._largest:
                self._largest = known.max()
                self.total = min(MAX_ROWS, round(self._largest / supports[known.argmax()]))
            self.has_sizes &= bool(((supports >= 0) & (lifts >= 0))[kept].all())
            self.longest = max(self.longest, antecedents.shape[1])
            words = pack_counts(counts[kept].astype(np.int64), matched[kept].astype(np.int64))
            sides = (side[kept] for side in (consequents, antecedents, optional))
            self._spool.append([*sides, words, lifts[kept]])

    def _lists(self, array: Any) -> Array:
        is_joined = not _is_list(array)
        if is_joined:
            array = pc.split_pattern(array.cast(pa.string()), AND)
        owners = view(pc.list_parent_indices(array), np.int64)
        places = np.arange(len(owners)) - np.searchsorted(owners, np.arange(len(array)))[owners]
        items = np.full((len(array), places.max(initial=0) + 1), NO_ITEM, np.int32)
        items[owners, places] = self._items(array.flatten(), is_joined, is_joined)
        return items

    def _items(self, array: Any, is_csv: bool, is_joined: bool) -> Array:
        def item(text: str) -> int:
            text = text[1:] if is_csv and text.startswith(_FORMULAS) else text
            text = unescaped(text) if is_joined else text
            return self.labels.setdefault(text, len(self.labels)) if text else NO_ITEM

        values, codes = cells_of(array)
        return np.array([*map(item, values.to_list())], np.int32).take(codes)


def _is_list(array: Any) -> bool:
    return isinstance(array.type, pa.ListType | pa.LargeListType)


def _numbers(array: Any) -> Array:
    """float64[cell]. A spreadsheet may have written a decimal comma, or a percentage."""
    values, codes = cells_of(array)
    numbers = parse(values, ".")
    if np.isnan(numbers[np.diff(values.offsets) > 0]).any():
        numbers = parse(values, ",")
    if (values.data == ord("%")).any():
        numbers /= 100
    return numbers.take(codes)
