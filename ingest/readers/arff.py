"""Weka's ARFF, dense or sparse, as Weka itself reads it.

liac-arff refuses comments after a declaration, ranges, dates, tabs and weights, which are common.
"""

import functools
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import TextIO

from ...errors import UsageError
from ...model import names as naming
from ..cells import text_of
from ..log import ReadingLog
from .frame import OWN_WEIGHT, Frame, pieces_of_rows

_TOKEN = re.compile(
    r"""'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|%.*|[{}]|(?<=,)(?=\s*,)|[^\s,{}%]+|(?<=,)$|^(?=,)"""
)
_NOT_PLAIN = re.compile(r"""['"{}%\s]""")
_WEIGHT = re.compile(r"\{\s*[-+\d.eE]+\s*\}\s*(%.*)?$", re.MULTILINE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Reader = Callable[[str], str]  # from a token to its cell. Raises ValueError or KeyError.


def read_arff(text: TextIO, log: ReadingLog) -> Frame:
    weighted, source, number = _has_weights(text), log.source, 0

    def lines() -> Iterator[list[str]]:
        nonlocal number
        for number, line in enumerate(text, 1):  # noqa: B007
            if tokens := _tokens(line.removeprefix("\ufeff").strip()):
                yield tokens

    def invalid(error: Exception) -> Exception:
        if isinstance(error, UnicodeError):
            return error
        return UsageError(f"{source} is not valid ARFF at line {number:,}; mend that line.")

    stream, declared, nominal = lines(), [], []
    readers: list[Reader] = []
    zeros: list[str] = []  # the token that a sparse row leaves out
    try:
        for keyword, *rest in stream:
            if keyword.lower() == "@data":
                break
            if keyword.lower() != "@relation":
                reader, zero = _attribute(keyword, rest[1:])
                declared.append(_unquoted(rest[0]))
                nominal.append(rest[1] == "{")
                readers.append(reader)
                zeros.append(zero)
    except (ValueError, LookupError) as error:
        raise invalid(error) from None

    def rows() -> Iterator[list[str]]:
        try:
            for tokens in stream:
                weight = "1"
                if weighted and tokens[-3::2] == ["{", "}"]:
                    tokens, weight = tokens[:-3], tokens[-2]
                if tokens[0] == "{" and tokens[-1] == "}":
                    pairs, tokens = tokens[1:-1], zeros.copy()
                    for index, token in zip(pairs[::2], pairs[1::2], strict=True):
                        tokens[range(len(zeros)).index(int(index))] = token
                cells = [read(token) for read, token in zip(readers, tokens, strict=True)]
                yield [*cells, weight] if weighted else cells
        except (ValueError, LookupError) as error:
            raise invalid(error) from None

    names = naming.distinct([*declared, *[OWN_WEIGHT] * weighted])
    categorical = frozenset(name for name, listed in zip(names, nominal, strict=False) if listed)
    roles = {OWN_WEIGHT: "weight"} if weighted else {}
    return Frame(names, pieces_of_rows(rows(), names), categorical=categorical, roles=roles)


def _has_weights(text: TextIO) -> bool:
    """Any row may be the first to have one, so this takes a quick pass of its own."""
    if not text.seekable():
        return False
    start, found, in_data = text.tell(), False, False
    while not in_data and (line := text.readline()):
        in_data = line.strip().lower().startswith("@data")
    while not found and (block := text.read(1 << 20) + text.readline()):
        found = bool(_WEIGHT.search(block))
    text.seek(start)
    return found


def _tokens(line: str) -> list[str]:
    if line and not _NOT_PLAIN.search(line):
        return line.split(",")
    tokens = _TOKEN.findall(line)
    return [*takewhile(lambda token: token[:1] != "%", tokens)] if "%" in line else tokens


def _attribute(keyword: str, kind: list[str]) -> tuple[Reader, str]:
    if keyword.lower() != "@attribute":
        raise ValueError(keyword)
    if kind[0] == "{":
        values = kind[1 : kind.index("}")]
        known = {"": "", "?": ""} | {value: value for value in map(_unquoted, values)}
        return functools.cache(lambda token: known[_unquoted(token)]), [*values, "?"][0]
    if re.match(r"(?i)(numeric|real|integer)\b", kind[0]):  # a range may follow
        return _number, "0"
    if kind[0].lower() in ("string", "date"):
        return _unquoted, "?"
    raise ValueError(kind[0])


def _number(token: str) -> str:
    token = token.strip("'\"")
    return "" if token in ("", "?") else text_of(float(token))


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if len(token) < 2 or token[-1] != token[0]:
        raise ValueError(token)
    return re.sub(r"\\(u[0-9a-fA-F]{4}|[0-7]{3}|.)", _unescaped, token[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPES.get(code, code)
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
