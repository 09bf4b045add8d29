"""What a column holds, learnt in memory that does not grow with its distinct values."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ...jit import Array
from ...model.numbers import EXACT
from ..cells import StringSet
from ..numbers import leading_zeros, parse
from ..texts import Texts

SKETCH = 1 << 16  # distinct values are counted exactly up to here, and then to within about 1%
MAX_NON_NUMBERS = 3

_SAMPLE = 32  # values that show most columns of text for what they are


@dataclass
class Profile:
    """A column's statistics. Only `marks` and `numbers` take words such as NA as missing."""

    marks: list[str]  # the decimal marks with which every value is a number or NA
    present: int = 0  # the weight of the cells that are not missing
    distinct: int = 0
    unavailable: set[str] = field(default_factory=set)  # the words such as NA that occur
    unavailable_weight: int = 0
    coded: bool = False  # a number has a leading zero
    huge: bool = False  # a number is so large that a float may have rounded it
    punctuation: set[str] = field(default_factory=set)  # the marks that occur in the numbers

    @property
    def numbers(self) -> int:
        """How many distinct numbers there are, if all values are numbers."""
        return self.distinct - len(self.unavailable) if self.marks else 0


def profile_of(
    groups: Iterable[tuple[Texts, Array]], missing: StringSet, unavailable: StringSet, marks: str
) -> Profile:
    profile, sketch = Profile(list(marks)), Sketch(SKETCH)
    first = None
    for values, counts in groups:
        present = ~missing.among(values)
        values = values.where(present)
        profile.present += int(counts[present].sum())
        if profile.marks:
            _profile_numbers(profile, values, counts[present], unavailable)
        if first is None:
            first = values
        else:
            sketch.add(values.fingerprints()[:, 0])
    if first is not None and sketch.is_empty:
        profile.distinct = first.size
    elif first is not None:
        sketch.add(first.fingerprints()[:, 0])
        lowest = sketch.lowest()
        full = len(lowest) == SKETCH
        profile.distinct = (SKETCH - 1) * 2**63 // int(lowest[-1]) if full else len(lowest)
    return profile


class Sketch:
    """The smallest distinct hashes: an even sample of the values, whatever their order."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[Array] = []
        self._size = 0
        self._threshold = None

    @property
    def is_empty(self) -> bool:
        return not self._size

    def add(self, hashes: Array) -> None:
        self._parts.append(hashes if self._threshold is None else hashes[hashes < self._threshold])
        self._size += len(self._parts[-1])
        if self._size > 3 * self._limit:
            self.lowest()

    def lowest(self) -> Array:
        lowest = sorted_distinct(np.concatenate(self._parts))[: self._limit]
        self._parts, self._size = [lowest], len(lowest)
        if len(lowest) == self._limit:
            self._threshold = lowest[-1]
        return lowest


def sorted_distinct(values: Array) -> Array:
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def _profile_numbers(
    profile: Profile, values: Texts, counts: Array, unavailable: StringSet
) -> None:
    words = unavailable.among(values)
    if words.any():
        profile.unavailable.update(values.where(words).to_list())
        profile.unavailable_weight += int(counts[words].sum())
        values = values.where(~words)
    text = values.data.tobytes()
    punctuation = {mark for mark in ".," if mark.encode() in text}
    if punctuation:
        profile.marks = [mark for mark in profile.marks if _all_numbers(profile, values, mark)]
    elif not _all_numbers(profile, values, "."):  # the marks agree on such values
        profile.marks = []
    profile.punctuation |= punctuation
    profile.coded |= bool(leading_zeros(values).any())


def _all_numbers(profile: Profile, values: Texts, mark: str) -> bool:
    for part in [values.head(_SAMPLE), values] if values.size > _SAMPLE else [values]:
        if np.isnan(numbers := parse(part, mark)).any():
            return False
    profile.huge |= bool((np.abs(numbers) >= EXACT).any())
    return True


def non_numbers(groups: Iterable[tuple[Texts, Array]], missing: StringSet) -> list[str]:
    """The few values that are not numbers. If there are more, the first `MAX_NON_NUMBERS + 1`."""
    found: set[str] = set()
    for group, _ in groups:
        for values in (group.head(_SAMPLE), group):
            text = values.where(np.isnan(parse(values, ".")) & ~missing.among(values))
            found.update(text.where(np.isnan(parse(text, ","))).head(MAX_NON_NUMBERS + 1).to_list())
            if len(found) > MAX_NON_NUMBERS:
                return sorted(found)[: MAX_NON_NUMBERS + 1]
    return sorted(found)
