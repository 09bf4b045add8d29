"""How the input is read, and how its numbers are cut into intervals."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..errors import UsageError
from .base import Options, one_of, option, positive, several, share, switch

LAYOUTS = ("table", "baskets", "long", "onehot")
DEFAULT_BINS = 5
MAX_BINS = 10_000
NO_SEPARATOR = "none"

_METHODS = (
    "mdlp, entropy, width:N, frequency:N, midpoints:N, srikant:K[:MAX_SUPPORT], cuts:A,B,... "
    "or none"
)
_SPELLINGS = {"equal-width": "width", "equal-frequency": "frequency", "binary": "entropy"}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


class Discretizer(NamedTuple):
    """A discretizer and its arguments, for one column or for every numeric one."""

    column: str | None
    name: str
    arguments: tuple[float, ...] = ()


def _arguments(name: str, texts: list[str]) -> tuple[float, ...]:
    if name in ("mdlp", "entropy", "none") and not texts:
        return ()
    if name in ("width", "frequency", "midpoints") and len(texts) <= 1:
        bins = positive(texts[0]) if texts else DEFAULT_BINS
        if 2 <= bins <= MAX_BINS:
            return (bins,)
    if name == "srikant" and len(texts) in (1, 2) and 1 < float(texts[0]) < math.inf:
        return float(texts[0]), float(share(texts[1])) if texts[1:] else 0.0
    if name == "cuts" and texts and all(math.isfinite(float(text)) for text in texts):
        return tuple(sorted(set(map(_cut, texts))))
    raise ValueError


def _cut(text: str) -> float:
    """A whole number that a float would round stays an int, if it fits 64 bits."""
    is_exact = text.strip().lstrip("+-").isdecimal() and -(1 << 63) <= int(text) < 1 << 64
    return int(text) if is_exact and abs(int(text)) > 1 << 53 else float(text) + 0.0


def _method(value: Any) -> Discretizer:
    if isinstance(value, Discretizer):
        return value
    column, equals, method = str(value).rpartition("=")
    name, *texts = method.strip().lower().replace(",", ":").split(":")
    name = _SPELLINGS.get(name, name)
    try:
        return Discretizer(column if equals else None, name, _arguments(name, texts))
    except ValueError:
        raise UsageError(
            f"--discretize takes [COLUMN=]METHOD, where METHOD is {_METHODS} "
            f"(N from 2 to {MAX_BINS:,}, K above 1), not {value!r}."
        ) from None


def _methods(value: Any) -> tuple[Discretizer, ...]:
    """Python callers may also map each column to its method, or to its cut points."""
    if isinstance(value, Mapping):
        value = [
            f"{column}=cuts:{','.join(map(str, how))}" if _is_many(how) else f"{column}={how}"
            for column, how in value.items()
        ]
    return tuple(map(_method, value if _is_many(value) else [value]))


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Discretizer)


def _delimiter(value: Any) -> str:
    text = _DELIMITERS.get(str(value).lower(), str(value))
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError("one ASCII character, or tab or space")
    return text


def _separator(value: Any) -> str:
    if not str(value):
        raise ValueError("some text, or tab, space or none")
    return _DELIMITERS.get(str(value).lower(), str(value))


def _encoding(value: Any) -> str:
    try:
        "a".encode(str(value))
    except LookupError:
        raise ValueError("the name of a text encoding, such as cp1252 or utf-16") from None
    return str(value)


def _decimal(value: Any) -> str:
    mark = {"point": ".", "comma": ","}.get(str(value).lower(), str(value))
    if mark not in (".", ","):
        raise ValueError("point or comma")
    return mark


class Format(Options):
    """input format"""

    layout: str | None = option(
        None,
        one_of(*LAYOUTS),
        "what a row is (default: table, or baskets for .dat)",
        metavar="|".join(LAYOUTS),
    )
    id_column: tuple[str, ...] = several(
        str, "the column that names the basket; again if several do", "COLUMN", each_alone=True
    )
    item_column: str | None = option(None, str, "the column that holds items", metavar="COLUMN")
    item_separator: str | None = option(
        None, _separator, "what parts the items in a cell (default: detected)", metavar="TEXT|none"
    )
    weight: str | None = option(
        None, str, "the column that says how many rows each row stands for", metavar="COLUMN"
    )
    missing: tuple[str, ...] = several(str, "cells that mean missing, besides empty and ?", "TEXT")
    header: bool | None = option(
        None, bool, "the first row names the columns (default: detected)", action="store_true"
    )
    no_header: bool = switch("the first row is data; the columns are column1, column2, ...")
    delimiter: str | None = option(
        None, _delimiter, "a character, tab or space (default: detected)", metavar="CHAR"
    )
    decimal: str | None = option(
        None, _decimal, "the decimal mark (default: detected)", metavar="point|comma"
    )
    encoding: str | None = option(
        None, _encoding, "of a text file (default: utf-8, or as its BOM says)", metavar="NAME"
    )
    sheet: str | None = option(
        None,
        str,
        "a workbook's sheet, by name or number (default: the first table)",
        metavar="NAME",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.header and self.no_header:
            raise UsageError("Give --header or --no-header, not both.")

    @property
    def has_header(self) -> bool | None:
        """None leaves it to detection."""
        return False if self.no_header else self.header

    @property
    def columns(self) -> list[str]:
        """The names in the options that can only be those of columns."""
        return [name for name in (*self.id_column, self.item_column, self.weight) if name]


class Input(Format):
    """input"""

    target: str | None = option(
        None, str, "the column that rules predict (default: the last)", metavar="COLUMN"
    )
    ignore: tuple[str, ...] = several(str, "leave these columns or products out", "NAME")
    categorical: tuple[str, ...] = several(
        str, "keep each value of these columns as it is, uncut", "COLUMN"
    )
    discretize: tuple[Discretizer, ...] = option(
        (),
        _methods,
        f"how to cut numbers: {_METHODS} (default for mine and itemsets: mdlp above 20 "
        "distinct values; the other verbs keep numbers uncut)",
        metavar="[COLUMN=]METHOD",
        nargs="+",
        action="extend",
    )

    @property
    def columns(self) -> list[str]:
        cut = (method.column for method in self.discretize)
        names = itertools.chain([self.target], self.categorical, cut)
        return [*super().columns, *filter(None, names)]
