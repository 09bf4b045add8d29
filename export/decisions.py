"""The outcome of applying rules, as an Arrow table or as a CSV or Parquet file."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from ..ingest.cells import arrow_numbers, cells_of
from ..ingest.encode.passthrough import arrow_indices
from ..ingest.texts import Texts
from ..model.numbers import is_number
from ..query.apply import Decisions
from ..text import printable
from . import STANDARD_OUTPUT
from .output import opened
from .plain import csv_cell

_LINES = 1 << 14  # made at a time


def to_table(made: Iterable[Decisions]) -> Any:
    return pa.concat_tables(_tables(made), promote_options="permissive")


def write_decisions(made: Iterable[Decisions], path: str, is_parquet: bool) -> None:
    with opened(path) as file:
        if is_parquet:
            _write_parquet(_tables(made), file)
        else:
            is_shown = path == STANDARD_OUTPUT and sys.stdout.isatty()
            _write_csv(made, file, printable if is_shown else str)


def data_cell(text: str) -> str:
    """As `csv_cell`, but a value such as -1 or + is no formula, and must read back as it is."""
    is_harmless = text.startswith(("+", "-")) and "," not in text
    return text if is_harmless and (len(text) == 1 or is_number(text)) else csv_cell(text)


def _tables(made: Iterable[Decisions]) -> Iterator[Any]:
    for each in made:
        by_rule = [
            Texts.of(each.predictions).to_arrow(),
            arrow_numbers(each.confidences),
            Texts.of(each.rules).to_arrow(),
        ]
        places = arrow_indices(each.places)
        columns = [
            *each.kept.values(),
            arrow_indices(each.numbers),
            *(a.take(places) for a in by_rule),
        ]
        if each.actual:
            values, codes = each.actual
            is_empty = np.diff(values.offsets)[codes] == 0
            columns.append(values.to_arrow().take(arrow_indices(np.where(is_empty, -1, codes))))
        yield pa.Table.from_arrays(columns, each.names)


def _write_parquet(tables: Iterator[Any], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    first = next(tables)
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _write_csv(made: Iterable[Decisions], file: BinaryIO, spell: Callable[[str], str]) -> None:
    """Each distinct text is made once, and Arrow joins them into lines."""
    import pyarrow.compute as pc

    def cell(text: str) -> str:
        return data_cell(spell(text))

    def coded(texts: Iterable[str], codes: Any) -> tuple[Any, Any]:
        return Texts.of(texts).to_arrow(), arrow_indices(codes)

    nothing = Texts.of([""]).to_arrow()[0]
    for number, each in enumerate(made):
        if not number:
            file.write((",".join(map(cell, each.names)) + "\n").encode())
        leading = (cells_of(array, name) for name, array in each.kept.items())
        before = [coded((cell(v) + "," for v in values.to_list()), at) for values, at in leading]
        end = "," if each.actual else "\n"
        described = zip(each.predictions, each.confidences.tolist(), each.rules, strict=True)
        tails = (
            f",{cell(value)},{share!r},{csv_cell(rule)}{end}" for value, share, rule in described
        )
        after = [coded([f",,,{end}", *tails], each.places + 1)]
        if each.actual:
            values, codes = each.actual
            after.append(coded((cell(value) + "\n" for value in values.to_list()), codes))
        for start in range(0, len(each.numbers), _LINES):
            some = slice(start, start + _LINES)
            pieces = [texts.take(codes[some]) for texts, codes in (*before, *after)]
            pieces.insert(len(before), arrow_indices(each.numbers[some]).cast(pa.string()))
            offsets, data = Texts.from_arrow(pc.binary_join_element_wise(*pieces, nothing))
            file.write(data[offsets[0] : offsets[-1]].data)
