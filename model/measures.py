"""Measures of a rule, from its counts alone. docs/rules.md defines each one.

A ratio is one division of two integers, so equal ratios are equal floats, and a rule that sits on
a threshold passes it. A ratio of 0 to 0 arises when the antecedent or the consequent is in every
row. The two are then independent, and the measure takes its value for independence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..jit import Array, jitable
from .fisher import log_p_values

Z = 1.959963984540054  # of a two-sided 95% interval


def compute(
    name: str, counts: Array, antecedent_counts: Array, consequent_counts: Array, total: int
) -> Array:
    """float64[rule]"""
    columns = (np.asarray(c, np.int64) for c in (counts, antecedent_counts, consequent_counts))
    with np.errstate(divide="ignore", invalid="ignore", under="ignore"):
        return _FORMULAS[name](*columns, int(total))


def sort_score(
    name: str, counts: Array, antecedent_counts: Array, consequent_counts: Array, total: int
) -> Array:
    """The measure on a scale where higher is better, and on which no p-value underflows."""
    if name == "fisher":
        return 0.0 - log_p_values(counts, antecedent_counts, consequent_counts, total)
    return compute(name, counts, antecedent_counts, consequent_counts, total)


# In the formulas, c of the a rows with the antecedent have the consequent, as do k of all n rows.


def _ratio(above: Array, below: Array, independent: float = 1.0) -> Array:
    return np.where((above == 0) & (below == 0), independent, above / below)


@jitable
def lift(c: Any, a: Any, k: Any, n: Any) -> Any:
    """Takes numbers or arrays, in Python or in a kernel, as does `wilson`."""
    return c * n / (a * k)


@jitable
def wilson(c: Any, a: Any, z: float) -> Any:
    """The lower end of the score interval, in a form with no subtraction to lose digits in."""
    return c * c / (a * (c + z * z / 2 + z * np.sqrt(c * (a - c) / a + z * z / 4)))


def _chi_squared(c: Array, a: Array, k: Array, n: int) -> Array:
    excess = (c * n - a * k).astype(np.float64)
    return _ratio(n * excess**2, (a * (n - a)).astype(np.float64) * (k * (n - k)), 0.0)


_FORMULAS: dict[str, Callable[..., Array]] = {
    "support": lambda c, a, k, n: c / n,
    "coverage": lambda c, a, k, n: a / n,
    "confidence": lambda c, a, k, n: c / a,
    "lift": lift,
    "leverage": lambda c, a, k, n: (c * n - a * k) / (n * n),
    "conviction": lambda c, a, k, n: _ratio(a * (n - k), n * (a - c)),
    "odds_ratio": lambda c, a, k, n: _ratio(c * (n - a - k + c), (a - c) * (k - c)),
    "laplace": lambda c, a, k, n: (c + 1) / (a + 2),
    "wilson": lambda c, a, k, n: wilson(c, a, Z),
    "chi_squared": _chi_squared,
    "fisher": lambda c, a, k, n: np.exp(log_p_values(c, a, k, n)),
    "jaccard": lambda c, a, k, n: c / (a + k - c),
    "cosine": lambda c, a, k, n: np.sqrt(c * c / (a * k)),
    "kulczynski": lambda c, a, k, n: c * (a + k) / (2 * a * k),
    "all_confidence": lambda c, a, k, n: c / np.maximum(a, k),
    "zhang": lambda c, a, k, n: _ratio(c * n - a * k, np.maximum(c * (n - a), a * (k - c)), 0.0),
}
