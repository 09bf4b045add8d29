"""The exact one-sided test of a rule across strata, each with its own rate of the consequent."""

import math

import numpy as np

from ...jit import Array
from ...model.fisher import log_p_values

_LARGEST_EXACT = 1 << 16  # possible counts in a stratum, beyond which the normal curve is as good


def stratified_log_p(hits: Array, matched: Array, all_hits: Array, sizes: Array) -> float:
    """In each stratum, `hits` of the `matched` rows have the consequent, and `all_hits` of all."""
    is_free = (matched > 0) & (matched < sizes) & (all_hits > 0) & (all_hits < sizes)
    return _log_tail(*(each[is_free].astype(np.int64) for each in (hits, matched, all_hits, sizes)))


def _log_tail(hits: Array, matched: Array, all_hits: Array, sizes: Array) -> float:
    """Of a sum of hypergeometric counts, which with one stratum is Fisher's test."""
    if len(hits) <= 1:
        return float(log_p_values(hits, matched, all_hits, int(sizes.sum())).sum())
    lows, highs = np.maximum(0, matched + all_hits - sizes), np.minimum(matched, all_hits)
    means = matched * (all_hits / sizes)
    excess = hits.sum() - means.sum() - 0.5
    if excess <= 0:
        return 0.0
    if (highs - lows).max() > _LARGEST_EXACT:
        z = excess / math.sqrt(means @ ((1 - all_hits / sizes) * (sizes - matched) / (sizes - 1)))
        return min(0.0, -z * z / 2 - math.log(z * math.sqrt(2 * math.pi)))
    steps = np.arange((highs - lows).max() + 1)
    c, (a, k, n) = lows[:, None] + steps[:-1], (x[:, None] for x in (matched, all_hits, sizes))
    with np.errstate(divide="ignore"):
        ratios = np.log(
            np.maximum(a - c, 0) * np.maximum(k - c, 0) / ((c + 1) * (n - a - k + c + 1))
        )
    logs = np.column_stack([np.zeros(len(hits)), np.cumsum(ratios, axis=1)])
    # Tilt each distribution until the sum centres on what was seen, so that nothing underflows.
    seen, least, most = int((hits - lows).sum()), 0.0, 64.0
    for _ in range(18):
        tilt = (least + most) / 2
        tilted, log_sums = _normalized(logs + tilt * steps)
        least, most = (tilt, most) if (tilted @ steps).sum() < seen - 0.5 else (least, tilt)
    total, first = np.ones(1), 0
    for chances in tilted:
        kept = np.flatnonzero(chances > 1e-20)
        total, first = np.convolve(total, chances[kept[0] : kept[-1] + 1]), first + kept[0]
    tail = total[seen - first :] @ np.exp(-tilt * np.arange(len(total) - seen + first))
    return float((log_sums - _normalized(logs)[1]).sum() - tilt * seen + math.log(tail))


def _normalized(logs: Array) -> tuple[Array, Array]:
    """Each row of logarithms as probabilities, and the log of what it was divided by."""
    peaks = logs.max(axis=1, keepdims=True)
    chances = np.exp(logs - peaks)
    sums = chances.sum(axis=1, keepdims=True)
    return chances / sums, (peaks + np.log(sums))[:, 0]
