"""The item dictionary: what each item number means, and how each column was understood."""

import functools
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Column:
    """`values[k]` is the text of the column's k-th item."""

    name: str
    values: tuple[str, ...]
    numeric: bool = False  # every cell that is not missing is a number
    cuts: tuple[float, ...] | None = None  # if discretized, value k is [cuts[k - 1], cuts[k])
    missing: int = 0  # cells


@dataclass(frozen=True)
class Schema:
    """A table has `columns`, the class last if it has one. Baskets have sorted `products`."""

    columns: tuple[Column, ...] = ()
    has_class: bool = False
    products: tuple[str, ...] = ()

    @functools.cached_property
    def items(self) -> list[tuple[Column | None, str]]:
        """The column and the value of each item, by number. A product has no column."""
        if not self.columns:
            return [(None, product) for product in self.products]
        return [(column, value) for column in self.columns for value in column.values]

    @functools.cached_property
    def labels(self) -> list[str]:
        return [f"{column.name}={value}" if column else value for column, value in self.items]

    def find_column(self, name: str) -> int:
        """The index of the column that a user means. Raises UsageError."""
        return [column.name for column in self.columns].index(name)

    def find_item(self, text: str) -> int:
        """The item that a user means by `column=value`, a product, or a bare class value."""
        return self.labels.index(text)

    def to_plain(self) -> dict[str, Any]:
        """Values that msgpack and JSON can hold."""
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Schema":
        columns = tuple(
            Column(**{k: tuple(v) if isinstance(v, list | tuple) else v for k, v in column.items()})
            for column in plain["columns"]
        )
        return cls(columns, plain["has_class"], tuple(plain["products"]))
