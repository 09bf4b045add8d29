"""The order of rules, and the best K so far.

A rule's *score* is -ln p as an integer: the float's bits, rounded to 11 digits. Its *rank* is its
score and then its shortness, and rules of equal rank are ordered by their items. So the order is
total, and the best K are the same however the search is shared out.
"""

import math

import numpy as np

from ...errors import BudgetError
from ...jit import Array, kernel
from ...jit.intrinsics import float_bits
from ...model.fisher import log_tail

_LENGTH_BITS = 16
_LONGEST = (1 << _LENGTH_BITS) - 1

LOG_FACTORIALS = np.array([math.lgamma(x + 1) for x in range(4096)])

# The columns of a rule that was found. Its antecedent's items follow, rising.
RANK, COUNTS, CONSEQUENT = range(3)


class TopRules:
    """The best `size` rules among those added and those elsewhere whose ranks are `known`."""

    def __init__(self, size: int, known: Array, max_bytes: int) -> None:
        self.size, self._known, self._max_bytes = size, known, max_bytes
        self.rules: dict[int, Array] = {}  # by length, the best first
        self.bar = 1  # no rule of a lower rank is among the best
        self._trim()

    def ranks(self) -> Array:
        return np.concatenate([self._known, *(rules[:, RANK] for rules in self.rules.values())])

    def add(self, rules: Array) -> None:
        """Take int64[rule, RANK | COUNTS | CONSEQUENT | items], none of which was added before."""
        length = rules.shape[1] - CONSEQUENT - 1
        rules = np.concatenate([self.rules.get(length, rules[:0]), rules])
        order = np.lexsort([*rules[:, CONSEQUENT:].T[::-1], -rules[:, RANK]])
        self.rules[length] = rules[order]
        self._trim()
        if sum(rules.nbytes for rules in self.rules.values()) > self._max_bytes:
            raise BudgetError(
                f"The best {self.size:,} rules do not fit the memory budget; lower --top, or "
                "raise --memory."
            )

    def _trim(self) -> None:
        """A rule that ties with a known one stays, since their items decide between them."""
        ranks = self.ranks()
        if len(ranks) >= self.size:
            self.bar = int(np.partition(ranks, -self.size)[-self.size])
        tied = self.size - np.count_nonzero(ranks > self.bar)
        for length, rules in self.rules.items():
            above = np.count_nonzero(rules[:, RANK] > self.bar)
            equal = np.count_nonzero(rules[:, RANK] == self.bar)
            self.rules[length] = rules[: above + min(equal, tied)]


@kernel
def rank_of(score: int, length: int) -> int:
    return score << _LENGTH_BITS | _LONGEST - length


@kernel
def score_in(rank: int) -> int:
    return rank >> _LENGTH_BITS


@kernel
def score_to_reach(bar: int, length: int) -> int:
    """The least score with which a rule of this length has a rank of `bar` or more."""
    return score_in(bar) + (rank_of(score_in(bar), length) < bar)


@kernel
def score_to_beat(score: int) -> int:
    """Equal p-values of different tables can round to neighbouring scores, so those are a tie."""
    return score + 2


@kernel
def score_of(count: int, matched: int, size: int, total: int, remainders: Array) -> int:
    """Of a rule that is right on `count` of `matched` rows, whose consequent has `size` rows."""
    if count <= max(0, matched + size - total):
        return 0
    low, high = min(matched, size), max(matched, size)  # so a rule and its reverse tie exactly
    if count * total > low * high:
        return _rounded(-log_tail(count, low, high, total, remainders))
    tail = log_tail(low - count + 1, low, total - high, total, remainders)
    return _rounded(-math.log1p(-math.exp(tail)))


@kernel
def score_at_most(count: int, matched: int, size: int, total: int, table: Array) -> int:
    """A quick bound on `score_of`: p is at least the probability of the rule's own table."""
    whole = _log_factorial(total, table)
    log_probability = (
        _log_factorial(matched, table)
        + _log_factorial(total - matched, table)
        + _log_factorial(size, table)
        + _log_factorial(total - size, table)
        - whole
        - _log_factorial(count, table)
        - _log_factorial(matched - count, table)
        - _log_factorial(size - count, table)
        - _log_factorial(total - matched - size + count, table)
    )
    return _rounded(-log_probability * (1 + 1e-9) + 1e-13 * whole + 1e-9)


@kernel
def _rounded(value: float) -> int:
    return (float_bits(value) + (1 << _LENGTH_BITS - 1)) >> _LENGTH_BITS if value > 0 else 0


@kernel
def _log_factorial(x: int, table: Array) -> float:
    if x < len(table):
        small: float = table[x]
        return small
    return (x + 0.5) * math.log(x) - x + 0.9189385332046728 + 1 / (12 * x)
