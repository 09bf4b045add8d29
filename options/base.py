"""How an option is declared, and the parsers that several groups share."""

import dataclasses
import operator
import os
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, Self, dataclass_transform

from ..errors import UsageError

# A parser takes text from the command line or a Python value, accepts its own output, and raises
# ValueError with the end of the sentence "--option must be ...".
Parser = Callable[[Any], Any]

_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
_LARGEST_DENOMINATOR = 1 << 62


def option(default: Any, parse: Parser, help: str, **argparse: Any) -> Any:
    """A dataclass field. `argparse` adds to the arguments of `add_argument`."""
    metadata = {"parse": parse, "help": help, "argparse": argparse}
    return dataclasses.field(default=default, metadata=metadata)


def switch(help: str) -> Any:
    return option(False, bool, help, action="store_true")


def several(parse: Parser, help: str, metavar: str, *, each_alone: bool = False) -> Any:
    """An option that takes one value or many, and holds a tuple. Given again, it adds up.

    With `each_alone`, the command line takes one value each time.
    """

    def parse_all(values: Any) -> tuple[Any, ...]:
        is_one = isinstance(values, str) or not isinstance(values, Iterable)
        return tuple(map(parse, [values] if is_one else values))

    if each_alone:
        return option((), parse_all, help, metavar=metavar, action="append")
    return option((), parse_all, help, metavar=metavar, nargs="+", action="extend")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Options:
    """A frozen group of options. None, as a value, asks for the default.

    A subclass is a dataclass that shares these methods, as generating its own slows every start.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(init=False, repr=False, eq=False, kw_only=True)(cls)

    def __init__(self, **values: Any) -> None:
        for field in fields_of(self):
            given = values.pop(field.name, None)
            value = field.default if given is None else given
            try:
                vars(self)[field.name] = None if value is None else field.metadata["parse"](value)
            except UsageError:
                raise
            except ValueError as error:
                raise UsageError(f"{flag(field.name)} must be {error}, not {given!r}.") from None
        reject_unknown(values)
        self.__post_init__()

    def __post_init__(self) -> None:
        """Check the options against each other."""

    def __setattr__(self, name: str, value: Any) -> None:
        raise dataclasses.FrozenInstanceError(name)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.given()})"

    @classmethod
    def take(cls, values: dict[str, Any]) -> Self:
        """Build the group from its entries in `values`, and remove those."""
        names = [field.name for field in fields_of(cls) if field.name in values]
        return cls(**{name: values.pop(name) for name in names})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        defaults = vars(type(self)())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}


fields_of: Callable[[Any], Iterable[dataclasses.Field[Any]]] = dataclasses.fields


def reject_unknown(values: dict[str, Any]) -> None:
    """Call with what is left after each group has taken its own."""
    if values:
        raise TypeError(f"Unknown option: {', '.join(values)}")


def share(value: Any) -> Fraction:
    """An exact fraction from 0 to 1. The float 0.8 means 4/5, as it is written."""
    text = str(value).strip()
    try:
        number = Fraction(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError("a number from 0 to 1, such as 0.8 or 80%") from None
    if 1 < number <= 100 and not text.endswith("%"):
        raise ValueError(f"from 0 to 1 (for a percentage, write {text}%)")
    if not 0 <= number <= 1:
        raise ValueError("from 0 to 1, such as 0.8 or 80%")
    return number.limit_denominator(_LARGEST_DENOMINATOR)


def positive(value: Any) -> int:
    try:
        number = int(value) if isinstance(value, str) else operator.index(value)
    except (ValueError, TypeError):
        number = 0
    if number < 1:
        raise ValueError("a whole number of 1 or more")
    return number


def size(value: Any) -> int:
    """Bytes, where 1KB is 1,024."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([KMGT]?)(I?B)?", str(value).strip().upper())
    if not match:
        raise ValueError("a size such as 512MB or 2GB")
    return int(Fraction(match[1]) * _UNITS[match[2]])


def size_text(nbytes: float) -> str:
    unit = next((unit for unit in "TGMK" if nbytes >= _UNITS[unit]), "")
    amount = nbytes / _UNITS[unit]
    return f"{amount:,.0f} {unit}B" if 100 <= amount < 1e6 else f"{amount:.3g} {unit}B"


def one_of(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return str(value).lower()

    return parse


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("a path")
    return os.path.expanduser(value)
