"""The discretizers. Each turns a column's histogram into rising cut points.

A cut c separates the numbers below c from those at or above it.
"""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...jit import Array
from ...model.binning import equal_frequency_starts
from ...model.conditions import interval_text

_READABLE_DIGITS = 8


class Histogram(NamedTuple):
    """Rising, disjoint ranges of numbers. Unless a column has very many, a range is one number."""

    lows: Array  # float64[range], or 64-bit integers where floats would round them
    highs: Array
    counts: Array  # int64[range, class], with no empty range

    @property
    def totals(self) -> Array:
        totals: Array = self.counts.sum(axis=1)
        return totals


def labels(cuts: Sequence[float]) -> tuple[str, ...]:
    """Each reads back as exactly its bounds."""
    return tuple(itertools.starmap(interval_text, itertools.pairwise([None, *cuts, None])))


def equal_width(histogram: Histogram, bins: int) -> list[float]:
    low, high = (Fraction(str(end.item())) for end in (histogram.lows[0], histogram.highs[-1]))
    width = (high - low) / bins
    if histogram.lows.dtype.kind != "f":
        return sorted({math.ceil(low + step * width) for step in range(1, bins if width else 0)})
    cuts = set()
    for step in range(1, bins if width else 0):
        # A cut is shortened only as far as leaves every row in its interval.
        cut, slack = float(low + step * width), float(width / 1000)
        above = int(np.searchsorted(histogram.highs, cut))
        lower = max(cut - slack, float(histogram.highs[max(0, above - 1)]))
        upper = min(cut + slack, max(cut, float(histogram.lows[above])))
        cuts.add(_readable(cut, lower, upper))
    return sorted(cuts)


def equal_frequency(histogram: Histogram, bins: int) -> list[float]:
    return [_start_of(histogram, at) for at in equal_frequency_starts(histogram.totals, bins)]


def midpoints(histogram: Histogram, bins: int) -> list[float]:
    """Equal frequencies, with each cut halfway across its gap, which suits new data better."""
    return [_midpoint(histogram, at) for at in equal_frequency_starts(histogram.totals, bins)]


def srikant(histogram: Histogram, intervals: int, max_support: Fraction) -> list[float]:
    """Equi-depth intervals, then neighbours merged while their support stays within the maximum."""
    below = np.append(0, np.cumsum(histogram.totals)).tolist()
    edges = [0, *equal_frequency_starts(histogram.totals, intervals), len(histogram.lows)]
    kept = [0]
    for edge, following in itertools.pairwise(edges[1:]):
        if below[following] - below[kept[-1]] > max_support * below[-1]:
            kept.append(edge)
    return [_start_of(histogram, at) for at in kept[1:]]


def srikant_intervals(columns: int, min_support: Fraction, completeness: Fraction) -> int:
    """CAREN, section 4: 2n / (m (K - 1))."""
    return math.ceil(2 * columns / (min_support * (completeness - 1)))


def entropy(histogram: Histogram) -> list[float]:
    """CAREN's binary split: the one cut that leaves the least class entropy."""
    if len(histogram.counts) < 2:
        return []
    return [_midpoint(histogram, _best_split(histogram.counts))]


def mdlp(histogram: Histogram) -> list[float]:
    """Fayyad and Irani: split again and again, while a split pays for its own description."""
    edges, spans = [], [(0, len(histogram.counts))]
    while spans:
        start, stop = spans.pop()
        if stop - start > 1:
            edge = start + _best_split(histogram.counts[start:stop])
            if _pays(histogram.counts[start:edge].sum(0), histogram.counts[edge:stop].sum(0)):
                edges.append(edge)
                spans += [(start, edge), (edge, stop)]
    return [_midpoint(histogram, edge) for edge in sorted(edges)]


def _bits(counts: Array) -> Array:
    """The class entropy of each row of counts, times the row's total."""
    totals = counts.sum(axis=-1)
    parts = (counts * np.log2(np.maximum(counts, 1))).sum(axis=-1)
    bits: Array = totals * np.log2(np.maximum(totals, 1)) - parts
    return bits


def _best_split(counts: Array) -> int:
    """How many ranges lie below the best cut. Of equally good cuts, the lowest wins."""
    below = np.cumsum(counts, axis=0)
    bits = _bits(below[:-1]) + _bits(below[-1] - below[:-1])
    return int(np.argmax(bits <= bits.min() + 1e-12 * below[-1].sum())) + 1


def _pays(left: Array, right: Array) -> bool:
    parts = np.array([left + right, left, right])
    bits, rows, classes = _bits(parts), parts.sum(axis=1), np.count_nonzero(parts, axis=1)
    spread = classes * bits / rows
    delta = math.log2(3 ** int(classes[0]) - 2) - (spread[0] - spread[1] - spread[2])
    return bool(bits[0] - bits[1] - bits[2] > math.log2(rows[0] - 1) + delta + 1e-9)


def _midpoint(histogram: Histogram, edge: int) -> float:
    below, above = histogram.highs[edge - 1].item(), histogram.lows[edge].item()
    if isinstance(above, int):
        return int(below + above + 1) // 2
    middle = float((Fraction(str(below)) + Fraction(str(above))) / 2)
    return _readable(middle if middle > below else above, below, above)


def _start_of(histogram: Histogram, edge: int) -> float:
    above: float = histogram.lows[edge].item()
    if isinstance(above, int) or _rounded(above, _READABLE_DIGITS) == above:
        return above
    return _midpoint(histogram, edge)


def _readable(cut: float, lower: float, upper: float) -> float:
    """A short cut as it is, and a long one rounded as far as keeps it in (lower, upper]."""
    if _rounded(cut, _READABLE_DIGITS) == cut:
        return cut
    shorter = (_rounded(cut, digits) for digits in range(6, 17))
    return next((each for each in shorter if lower < each <= upper), cut)


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")
