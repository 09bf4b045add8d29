"""The item dictionary: what each item number means, and how each column was understood."""

import bisect
import functools
import itertools
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from . import names
from .column import Column
from .conditions import Condition

INHERITED = ("layout", "weight", "id_column", "item_column", "ignored")


@dataclass(frozen=True)
class Schema:
    """A table has `columns`, the class last if it has one. Baskets have sorted `products`.

    The items are the products, or the columns' values in turn, or else the `conditions`.
    """

    columns: tuple[Column, ...] = ()
    has_class: bool = False
    products: tuple[str, ...] = ()
    markers: tuple[str, ...] = ("", "?")  # the cells that mean missing
    source_columns: tuple[str, ...] = ()  # all of the source's, in its order
    delimiter: str | None = None  # if the source was delimited text
    options: dict[str, Any] = field(default_factory=dict, hash=False)  # INHERITED by later data
    conditions: tuple[Condition, ...] = ()

    @functools.cached_property
    def labels(self) -> list[str]:
        """The `label` of every item. A dictionary can be huge, so prefer to ask for one."""
        if not self.columns:
            return list(self.products)
        return [*map(self.label, range(len(self.conditions) or self.first_items[-1]))]

    def label(self, item: int) -> str:
        """The item's text. No two are equal."""
        if not self.columns:
            return self.products[item]
        if self.conditions:
            return self.conditions[item].text
        index, place = self.locate(item)
        return self._prefixes[index] + self.columns[index].values[place]

    @functools.cached_property
    def _prefixes(self) -> list[str]:
        """What each column's labels start with. Names are quoted if labels would clash."""
        columns = {column.name: column for column in self.columns}
        for name, column in columns.items():
            for at in (at for at, letter in enumerate(name) if letter == "="):
                longer = (f"{name[at + 1 :]}={value}" for value in column.values)
                if name[:at] in columns and not set(longer).isdisjoint(columns[name[:at]].values):
                    return [f"{each.name!r}=" for each in self.columns]
        return [f"{column.name}=" for column in self.columns]

    def locate(self, item: int) -> tuple[int, int]:
        """The index of a value's column, and its place among that column's values."""
        index = bisect.bisect_right(self.first_items, item) - 1
        return index, item - self.first_items[index]

    def condition(self, item: int) -> Condition:
        """What a row must meet to have the item."""
        if self.conditions:
            return self.conditions[item]
        if not self.columns:
            return Condition(None, (self.products[item],))
        index, place = self.locate(item)
        return Condition.of_value(self.columns[index], place)

    @functools.cached_property
    def first_items(self) -> list[int]:
        """The number of each column's first value, and then the number of values."""
        return [0, *itertools.accumulate(len(column.values) for column in self.columns)]

    def find_column(self, name: str) -> int:
        """The index of the column that a user means. Raises UsageError."""
        if not self.columns:
            raise UsageError(f"Baskets have no columns, so there is no {name!r}; name an item.")
        kept = [column.name for column in self.columns]
        if not names.matches(name, kept) and names.matches(name, self.source_columns):
            raise UsageError(
                f"The column {name!r} was left out; choose from {names.listing(kept)}."
            )
        return names.find(name, kept)

    def find_item(self, text: str) -> int:
        """The item that a user means by `column=value`, a product, or a bare class value."""
        if not self.columns:
            return names.find(text, self.products, "item")
        for index, prefix in enumerate(() if self.conditions else self._prefixes):
            values, value = self.columns[index].values, text[len(prefix) :]
            if text.startswith(prefix) and value in values:
                return self.first_items[index] + values.index(value)
        if (self.conditions or "=" in text) and names.matches(text, self.labels):
            return names.find(text, self.labels, "item")
        if self.has_class and names.matches(text, self.columns[-1].values):
            return self._find_value(len(self.columns) - 1, text)
        kept = [column.name for column in self.columns]
        for at in (at for at, letter in enumerate(text) if letter == "="):
            if names.matches(text[:at], kept):
                return self._find_value(self.find_column(text[:at]), text[at + 1 :])
        if names.matches(text, kept):
            column = self.columns[self.find_column(text)]
            example = f"{column.name}={column.values[0]}"
            raise UsageError(f"{text!r} is a column; name one of its items, such as {example!r}.")
        return names.find(text, self.labels, "item")

    def _find_value(self, index: int, text: str) -> int:
        column, first = self.columns[index], self.first_items[index]
        if column.cuts is not None:
            text = ", ".join(part.strip() for part in text.split(","))
        return first + names.find(text, column.values, f"{column.name} value")

    def to_plain(self) -> dict[str, Any]:
        """Values that msgpack and JSON can hold."""
        plain = {name: getattr(self, name) for name in self.__dataclass_fields__}
        columns = [dict(vars(column)) for column in self.columns]
        return plain | {"columns": columns, "conditions": [c.to_plain() for c in self.conditions]}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Schema":
        columns = [Column(**_with_tuples(column)) for column in plain["columns"]]
        conditions = [Condition.from_plain(each) for each in plain.get("conditions", ())]
        return cls(**_with_tuples(plain | {"columns": columns, "conditions": conditions}))


def _with_tuples(plain: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in plain.items()}
