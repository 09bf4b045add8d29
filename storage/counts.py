"""Logical I/O, counted by kind and level. Counts are values: they add and subtract."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Traffic(NamedTuple):
    """What moved. Records differ in width from kind to kind, so only bytes add up across kinds."""

    pages_read: int = 0
    pages_written: int = 0
    records_read: int = 0
    records_written: int = 0
    bytes_read: int = 0
    bytes_written: int = 0

    def plus(self, other: "Traffic", sign: int = 1) -> "Traffic":
        return Traffic._make(map(operator.add if sign > 0 else operator.sub, self, other))


@dataclass(frozen=True)
class IOCounts:
    """The traffic of each (kind, level)."""

    parts: Mapping[tuple[str, int], Traffic] = field(default_factory=dict)

    def total(self, kind: str | None = None, level: int | None = None) -> Traffic:
        """The sum over one kind, one level, or everything."""
        chosen = (
            traffic
            for (its_kind, its_level), traffic in self.parts.items()
            if kind in (None, its_kind) and level in (None, its_level)
        )
        return Traffic(*map(sum, zip(*chosen, strict=True)))

    @property
    def pages_read(self) -> int:
        return self.total().pages_read

    @property
    def pages_written(self) -> int:
        return self.total().pages_written

    @property
    def records_read(self) -> int:
        return self.total().records_read

    def table(self) -> str:
        """The counts as text: a line for each kind and level, and one for their sum."""
        lines = [["kind", "level", *(name.replace("_", " ") for name in Traffic._fields)]]
        for (kind, level), traffic in [*sorted(self.parts.items()), (("all", ""), self.total())]:
            lines.append([kind, str(level), *(f"{count:,}" for count in traffic)])
        first, *rest = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([kind.ljust(first), *map(str.rjust, cells, rest)]) for kind, *cells in lines
        )

    def __add__(self, other: "IOCounts") -> "IOCounts":
        return self._combined(other, 1)

    def __sub__(self, other: "IOCounts") -> "IOCounts":
        return self._combined(other, -1)

    def _combined(self, other: "IOCounts", sign: int) -> "IOCounts":
        parts = dict(self.parts)
        for key, traffic in other.parts.items():
            parts[key] = parts.get(key, Traffic()).plus(traffic, sign)
        return IOCounts({key: traffic for key, traffic in parts.items() if any(traffic)})
