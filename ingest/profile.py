"""What a column holds, learnt in memory that does not grow with its distinct values."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..jit import Array
from .cells import Words
from .numbers import has_leading_zero, parse
from .texts import Texts

SKETCH = 1 << 16  # distinct values are counted exactly up to here, and then to within about 1%


@dataclass
class Profile:
    """Apart from `marks`, the fields take words such as NA as values."""

    marks: list[str]  # the decimal marks with which every value is a number or NA
    present: int = 0  # the weight of the cells that are not missing
    distinct: int = 0
    unavailable: set[str] = field(default_factory=set)  # the words such as NA that occur
    unavailable_weight: int = 0
    coded: bool = False  # a number has a leading zero
    punctuation: set[str] = field(default_factory=set)  # the marks that occur in the numbers

    @property
    def numbers(self) -> int:
        """How many distinct numbers there are, if all values are numbers."""
        return self.distinct - len(self.unavailable) if self.marks else 0


def profile_of(
    groups: Iterable[tuple[Texts, Array]], missing: Words, unavailable: Words, marks: str
) -> Profile:
    profile, lowest = Profile(list(marks)), np.zeros(0, np.int64)
    first = None
    for values, counts in groups:
        present = ~missing.among(values)
        values = values.where(present)
        profile.present += int(counts[present].sum())
        if profile.marks:
            _study_numbers(profile, values, counts[present], unavailable)
        if first is None:
            first, profile.distinct = values, values.size
            continue
        for each in [values] if len(lowest) else [first, values]:
            lowest = keep_lowest(lowest, each.fingerprints()[:, 0], SKETCH)
        full = len(lowest) == SKETCH
        profile.distinct = (SKETCH - 1) * 2**63 // int(lowest[-1]) if full else len(lowest)
    return profile


def keep_lowest(lowest: Array, hashes: Array, limit: int) -> Array:
    """The smallest distinct hashes so far: a uniform sample of the distinct values, in any order."""
    if len(lowest) == limit:
        hashes = hashes[hashes < lowest[-1]]
    return sorted_distinct(np.concatenate([lowest, hashes]))[:limit]


def sorted_distinct(values: Array) -> Array:
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values


def _study_numbers(profile: Profile, values: Texts, counts: Array, unavailable: Words) -> None:
    words = unavailable.among(values)
    if words.any():
        profile.unavailable.update(values.where(words).to_list())
        profile.unavailable_weight += int(counts[words].sum())
        values = values.where(~words)
    text = values.data.tobytes()
    punctuation = {mark for mark in ".," if mark.encode() in text}
    if punctuation:
        profile.marks = [mark for mark in profile.marks if _all_numbers(values, mark)]
    elif not _all_numbers(values, "."):
        profile.marks = []
    profile.punctuation |= punctuation
    profile.coded |= has_leading_zero(values)


def _all_numbers(values: Texts, mark: str) -> bool:
    glimpse = Texts(values.offsets[:9], values.data)
    return not any(np.isnan(parse(each, mark)).any() for each in (glimpse, values))
