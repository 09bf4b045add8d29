"""The measures, against hand-worked values, exact arithmetic and SciPy."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from rulevault.model import measures


def measure(name, count, antecedent_count, consequent_count, total):
    counts = np.array([[count], [antecedent_count], [consequent_count]])
    return measures.compute(name, *counts, total)[0]


def random_tables(seed, total, how_many):
    """Counts from every part of the distribution: both ends, and near what chance gives."""
    rng = random.Random(seed)
    for _ in range(how_many):
        a, k = (max(1, int((total - 1) ** rng.random())) for _ in range(2))
        low, high = max(1, a + k - total), min(a, k)
        near = round(rng.gauss(a * k / total, 3 * math.sqrt(a * k / total)))
        yield rng.choice([low, high, rng.randint(low, high), min(max(near, low), high)]), a, k


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("support", 3 / 10),
        ("coverage", 4 / 10),
        ("confidence", 3 / 4),
        ("lift", 15 / 8),
        ("leverage", 7 / 50),
        ("conviction", 12 / 5),
        ("odds_ratio", 15),
        ("laplace", 4 / 6),
        ("chi_squared", 245 / 72),
    ],
)
def test_a_ratio_is_the_nearest_float(name, value):
    assert measure(name, 3, 4, 4, 10) == value


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("jaccard", 3 / 10),
        ("cosine", 1 / 2),
        ("kulczynski", 13 / 24),
        ("all_confidence", 1 / 3),
        ("zhang", 1 / 2),
    ],
)
def test_the_measures_of_overlap(name, value):
    assert measure(name, 3, 4, 9, 20) == value


def test_zhang_is_negative_for_sides_that_avoid_each_other():
    assert measure("zhang", 1, 5, 5, 10) == -3 / 4
    assert measure("zhang", 4, 4, 9, 9) == 0


def test_fisher_by_hand():
    assert measure("fisher", 3, 4, 4, 10) == pytest.approx(5 / 42, rel=1e-13)


def test_the_published_lift_of_the_best_groceries_rule():
    assert measure("lift", 19, 21, 792, 9835) == pytest.approx(11.23527, abs=5e-6)


def test_a_zero_cell_gives_infinity():
    assert measure("odds_ratio", 3, 5, 3, 7) == math.inf
    assert measure("conviction", 2, 2, 4, 7) == math.inf


@pytest.mark.parametrize("counts", [(4, 4, 9, 9), (4, 9, 4, 9), (9, 9, 9, 9)])
def test_a_side_that_is_in_every_row_is_independent(counts):
    expected = {"lift": 1, "conviction": 1, "odds_ratio": 1, "chi_squared": 0, "fisher": 1}
    assert {name: measure(name, *counts) for name in expected} == expected


@pytest.mark.parametrize("total", [5, 60, 5000, 1_000_000])
def test_agreement_with_scipy(total):
    for c, a, k in random_tables(total, total, 40):
        table = [[c, a - c], [k - c, total - a - k + c]]
        expected = {
            "fisher": stats.fisher_exact(table, alternative="greater").pvalue,
            "chi_squared": stats.chi2_contingency(table, correction=False).statistic,
            "wilson": stats.binomtest(c, a).proportion_ci(method="wilson").low,
        }
        for name, value in expected.items():
            assert measure(name, c, a, k, total) == pytest.approx(value, rel=1e-7, abs=1e-290), name


@pytest.mark.parametrize("total", [40, 3000, 2**31 - 1])
def test_fisher_is_accurate_for_tiny_p_values_and_huge_totals(total):
    tables = [(c, a, k) for c, a, k in random_tables(1, total, 150) if a <= 300]
    merits = measures.sort_score("fisher", *np.array(tables * 2).T, total)
    for (c, a, k), merit in zip(tables * 2, merits, strict=True):
        ways = sum(math.comb(k, x) * math.comb(total - k, a - x) for x in range(c, a + 1))
        p = Fraction(ways, math.comb(total, a))
        assert merit == pytest.approx(
            math.log(p.denominator) - math.log(p.numerator), rel=1e-12, abs=1e-11
        )


def test_fisher_when_every_cell_is_huge():
    """With equal margins the two tails mirror each other, so they sum to 1."""
    half, total = 10**9, 2 * 10**9
    for excess in 0, 1, 30_000:
        upper = measure("fisher", half // 2 + excess + 1, half, half, total)
        rest = measure("fisher", half // 2 - excess, half, half, total)
        assert upper + rest == pytest.approx(1, abs=1e-10)
        assert upper == pytest.approx(stats.norm.sf((excess + 0.5) / (total / 16) ** 0.5), rel=1e-6)
