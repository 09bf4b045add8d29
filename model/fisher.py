"""Fisher's exact test, one-sided: the upper tail of the hypergeometric distribution.

A table's probability is taken in saddle-point form, as Stirling remainders and deviances. Those are
small terms, whereas differences of log-factorials lose six digits on a billion rows.
"""

import math

import numpy as np

from ..jit import Array, kernel
from ..jit.intrinsics import scramble

_MEMO_BITS = 12
_SERIES_FROM = 32

# log(x!) - (x log x - x) for small x.
REMAINDERS = np.array(
    [0.0] + [math.lgamma(x + 1) - x * math.log(x) + x for x in range(1, _SERIES_FROM)]
)


def log_p_values(
    counts: Array, antecedent_counts: Array, consequent_counts: Array, total: int
) -> Array:
    """float64[rule]: the log of the chance of so high a count, were the two sides independent."""
    triples = np.empty((len(counts), 3), np.int64)
    triples[:, 0], triples[:, 1], triples[:, 2] = counts, antecedent_counts, consequent_counts
    logs = np.empty(len(triples))
    _log_p_values(triples, total, REMAINDERS, np.zeros(1 << _MEMO_BITS, np.int64), logs)
    return logs


@kernel
def _log_p_values(triples: Array, n: int, remainders: Array, memo: Array, logs: Array) -> None:
    """Triples repeat endlessly, so `memo` holds, by hash, an earlier row that may be the same."""
    for row in range(len(triples)):
        c, a, k = triples[row, 0], triples[row, 1], triples[row, 2]
        slot = scramble((c << 40) ^ (a << 20) ^ k) >> (63 - _MEMO_BITS)
        seen = memo[slot]
        if seen < row and triples[seen, 0] == c and triples[seen, 1] == a and triples[seen, 2] == k:
            logs[row] = logs[seen]
            continue
        memo[slot] = row
        if c <= max(0, a + k - n):
            logs[row] = 0.0
            continue
        # Sum the tail whose terms shrink. The lower one is the upper tail of the other rows' count.
        upper = c * n > a * k
        tail = log_tail(c if upper else a - c + 1, a, k if upper else n - k, n, remainders)
        logs[row] = tail if upper else math.log1p(-math.exp(tail))


@kernel
def log_tail(c: int, a: int, k: int, n: int, remainders: Array) -> float:
    log_first = (
        _remainder(a, remainders)
        + _remainder(n - a, remainders)
        + _remainder(k, remainders)
        + _remainder(n - k, remainders)
        - _remainder(n, remainders)
        - _cell(c, a * k, n, remainders)
        - _cell(a - c, a * (n - k), n, remainders)
        - _cell(k - c, (n - a) * k, n, remainders)
        - _cell(n - a - k + c, (n - a) * (n - k), n, remainders)
    )
    term = total = 1.0
    while term > total * 1e-17:
        term *= (a - c) * (k - c) / ((c + 1) * (n - a - k + c + 1))
        total += term
        c += 1
    return log_first + math.log(total)


@kernel
def _cell(count: int, margins: int, n: int, remainders: Array) -> float:
    """One cell's term, where its expected count is `margins / n`."""
    if count == 0:
        return 0.0
    return count * math.log1p((count * n - margins) / margins) + _remainder(count, remainders)


@kernel
def _remainder(x: int, remainders: Array) -> float:
    """log(x!) - (x log x - x), by Stirling's series."""
    if x < len(remainders):
        small: float = remainders[x]
        return small
    r = 1.0 / (x * x)
    return (
        0.5 * math.log(2 * math.pi * x) + (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / x
    )
