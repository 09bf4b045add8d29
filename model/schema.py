"""The item dictionary: what each item number means, and how each column was understood."""

import bisect
import functools
import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from . import names
from .column import Column
from .conditions import Condition, parse_condition, subject_of

INHERITED = ("layout", "weight", "id_column", "item_column", "ignored")
PARTIAL = "partial"  # an option: the schema has only the values that some rules name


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
        return [*map(self.label, range(self.item_count))]

    @property
    def item_count(self) -> int:
        return len(self.products) or len(self.conditions) or self.first_items[-1]

    @functools.cached_property
    def product_items(self) -> dict[str, int]:
        return {product: item for item, product in enumerate(self.products)}

    def value(self, item: int) -> str:
        """The item's text without its `column=`, if it has that form."""
        if not self.columns:
            return self.products[item]
        if self.conditions:
            return self.label(item).removeprefix(f"{self.conditions[item].column}=")
        index, place = self.locate(item)
        return self.columns[index].values[place]

    def column_of(self, item: int) -> int:
        """The index of the column that a table's item tests."""
        if self.conditions:
            return self.find_column(self.conditions[item].column or "")
        return self.locate(item)[0]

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

    def column_items(self, index: int) -> range:
        """The items that test a column."""
        if not self.conditions:
            return range(*self.first_items[index : index + 2])
        name = self.columns[index].name
        items = [item for item, each in enumerate(self.conditions) if each.column == name]
        return range(items[0], items[-1] + 1) if items else range(0)

    def item_of(self, condition: Condition) -> int | None:
        """The inverse of `condition`. None if no item means just that."""
        if self.conditions:
            return self.conditions.index(condition) if condition in self.conditions else None
        if not self.columns:
            return self.products.index(condition.values[0])
        index = self.find_column(condition.column or "")
        if self.columns[index].dtype is None and not condition.part:
            for place in condition.places(self.columns[index])[:1]:
                if self.condition(self.first_items[index] + place) == condition:
                    return self.first_items[index] + place
        return None

    def find_condition(self, text: str) -> Condition:
        """What a user means by any condition, a product, or a bare value of the last column."""
        if not self.columns:
            return self.condition(self.find_item(text))
        try:
            return parse_condition(self.columns, text)
        except UsageError:
            with suppress(UsageError):
                return parse_condition(self.columns[-1:], f"{self.columns[-1].name}={text}")
            if self._prefixes[0].startswith(("'", '"')) and text in self.labels:
                return self.condition(self.labels.index(text))
            if names.matches(subject := subject_of(text), self.source_columns):
                column = self.columns[self.find_column(subject)]  # which may have been left out
                if subject == text and column.values:
                    example = f"{column.name}={column.values[0]}"
                    raise UsageError(
                        f"{text!r} is a column; name one of its items, such as {example!r}."
                    ) from None
            if subject == text and self.columns[-1].values:  # most likely a mistyped class
                names.find(text, self.columns[-1].values, f"{self.columns[-1].name} value")
            raise

    def find_item(self, text: str) -> int:
        """The item that a user means by `column=value`, a product, or a bare class value."""
        if not self.columns:
            return names.find(text, self.products, "item")
        item = self.item_of(condition := self.find_condition(text))
        if item is None:
            items = self.column_items(self.find_column(condition.column or ""))
            choices = names.listing([*map(self.label, items)])
            raise UsageError(
                f"This result has no item {text!r}"
                + (f"; choose from {choices}." if items else ".")
            )
        return item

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
