"""The test, the prior and the scan, each against a slow and obvious twin."""

import itertools
import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import hypergeom

from rulevault.mining.discovery import scan
from rulevault.mining.discovery.baseline import GAIN, RATE, Baseline
from rulevault.mining.discovery.bins import FeatureBins, bin_conditions
from rulevault.mining.discovery.exact import stratified_log_p
from rulevault.mining.discovery.features import Feature, RankCondition, RankedFeature, missing
from rulevault.mining.discovery.prior import Prior
from rulevault.mining.discovery.wording import shortest_cut
from rulevault.model.column import FLOATS, Column


@pytest.mark.parametrize("seed", range(30))
def test_the_stratified_test_equals_a_convolution_in_fractions(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(5, 90, rng.integers(1, 5))
    matched, all_hits = (rng.integers(0, sizes + 1) for _ in "12")
    most = np.minimum(matched, all_hits)
    hits = np.minimum(most, np.ceil(matched * all_hits / sizes) + rng.integers(1, 30)).astype(int)
    total = {0: Fraction(1)}
    for n, a, k in zip(sizes.tolist(), matched.tolist(), all_hits.tolist(), strict=True):
        before, total = total, {}
        for (count, chance), c in itertools.product(before.items(), range(min(a, k) + 1)):
            ways = Fraction(math.comb(k, c) * math.comb(n - k, a - c), math.comb(n, a))
            total[count + c] = total.get(count + c, 0) + chance * ways
    tail = sum(chance for count, chance in total.items() if count >= hits.sum())
    assert stratified_log_p(hits, matched, all_hits, sizes) == pytest.approx(
        math.log(tail), abs=1e-6
    )


def test_huge_strata_take_the_normal_curve():
    each = [np.array([count, count]) for count in (100_700, 400_000, 250_000, 1_000_000)]
    pooled = hypergeom.logsf(201_399, 2_000_000, 500_000, 800_000)
    assert stratified_log_p(*each) == pytest.approx(pooled, rel=0.02)


def log_likelihood(hits, strata):
    parts = [hits[strata == stratum] for stratum in set(strata)]
    return sum(math.log(p.mean() if hit else 1 - p.mean()) for p in parts for hit in p)


@pytest.mark.parametrize("seed", range(10))
def test_a_gain_is_the_rise_in_likelihood(seed):
    rng = np.random.default_rng(seed)
    strata = rng.integers(0, 4, 200)
    hits = rng.random(200) < 0.1 + 0.25 * strata
    matched = rng.random(200) < 0.15 + 0.5 * hits
    rows = np.flatnonzero(matched)
    baseline = Baseline.of(np.ones(200, np.int64), hits, strata)
    after, gain = baseline.with_rule(matched), baseline.gain(matched)
    rise = log_likelihood(hits, after.strata) - log_likelihood(hits, strata)
    assert gain[GAIN] == pytest.approx(rise) and gain[RATE] > hits[strata == 0].mean()
    prefixes = baseline.prefix_gains(rows, np.arange(len(rows)))
    for last in np.flatnonzero(hits[rows]):
        assert prefixes[last] == pytest.approx(
            baseline.gain(matched & (np.arange(200) <= rows[last]))
        )


def every_selector(ranked):
    feature, size = ranked.feature, ranked.size
    found = [missing(feature)] * ranked.has_missing
    if ranked.has_ranges:
        found += [
            RankCondition(feature, *ends) for ends in itertools.combinations(range(size + 1), 2)
        ]
    if ranked.has_sets:
        for count in range(1 + ranked.has_ranges, max(2, size - 1)):
            found += [
                RankCondition(feature, members=m)
                for m in itertools.combinations(range(size), count)
            ]
        found += [
            RankCondition(feature, members=(k,), negated=True) for k in range(size * (size > 2))
        ]
    return found


@pytest.mark.parametrize("earlier", [0, 1, 3])
def test_the_shares_of_all_rules_sum_to_at_most_one(earlier):
    columns = [
        (Column("x", (), True, dtype=FLOATS), np.array([1, 2, 3, 4, 5, np.nan])),
        (Column("t", tuple("abcd")), np.array([0, 1, 2, 3, -1, 0])),
        (Column("b", tuple("ab")), np.array([0, 1, 0, 1, 0, 1])),
    ]
    ranked = {Feature(n): RankedFeature.of(Feature(n), *each) for n, each in enumerate(columns)}
    choices = [[None, *every_selector(each)] for each in ranked.values()]
    rules = [tuple(filter(None, rule)) for rule in itertools.product(*choices)][1:]
    prior = Prior(SimpleNamespace(ranked=ranked.get), 3, 3, 1.0, rules[200::333][:earlier])
    assert 0.3 < sum(math.exp(-prior.cost(rule, [1] * len(rule))) for rule in rules) <= 1


@pytest.mark.parametrize(
    ("below", "above", "cut"),
    [
        (1379.0, 1381.0, 1380),
        (301.5, 301.6, 301.6),
        (85.0, 105.0, 100),
        (-0.3, 0.2, 0),
        (-12.75, -12.5, -12.6),
        (0.1, 0.1 + 2e-17, 0.1 + 2e-17),
        (7.0, math.inf, 10),
        (np.int64(2**60), np.int64(2**60 + 1), 2**60 + 1),
    ],
)
def test_a_cut_has_the_fewest_digits(below, above, cut):
    assert shortest_cut(below, above) == cut


def test_a_date_is_cut_at_the_largest_unit():
    below, above = np.array(["2024-02-27T10:00", "2024-03-02T09:30"], "datetime64[us]")
    assert shortest_cut(below, above).isoformat() == "2024-03-01T00:00:00"


def deviance(rows, hits):
    table = np.array([[np.sum((rows == r) & (hits == h)) for h in (1, 0)] for r in (1, 0)])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(hits)
    cells = table > 0
    return (table[cells] * np.log(table[cells] / expected[cells])).sum() * (table > expected)[0, 0]


@pytest.mark.parametrize("seed", range(6))
def test_the_scan_finds_the_best_pair_that_trying_each_would(seed):
    """So its bound drops nothing. Half of the seeds have a common consequent."""
    rng = np.random.default_rng(seed)
    lines = [
        FeatureBins(Feature(0), np.arange(9), True, False, True),
        FeatureBins(Feature(1), np.arange(3), False, True, True),
    ]
    choices, bins = (
        bin_conditions(lines),
        np.array([rng.integers(0, n, 512) for n in (10, 4)], np.uint8),
    )
    hits = np.zeros(512, np.int64)
    hits[
        np.argsort(rng.random(512) - 0.2 * (bins[0] > 5) * (bins[1] != 2))[: 64 + 320 * (seed % 2)]
    ] = 1
    words = scan.words_of(np.ones(512, np.int64), hits, np.full(512, hits.mean()))
    out = scan.BestConditions(
        np.empty((1, 1)),
        np.zeros((1, 1, 2, 3), int),
        np.zeros((1, 1), int),
        np.empty(1),
        np.empty(1, int),
    )
    rows, root = (
        scan.BinnedRows(bins, words, 512.0, float(hits.sum()), 512.0),
        np.full((1, 2, 3), scan.NONE),
    )
    scan.search(
        rows, choices, root, np.array([[0, 0]]), np.arange(2), -4.0, scan.ScratchArrays.of(512), out
    )

    def conditions(line):
        for choice in range(*choices.starts[line : line + 2]):
            low, high, negated = choices.spans[choice]
            inside = (bins[line] >= low) & (bins[line] < high)
            yield ~inside & (bins[line] > 0) if negated else inside, choices.costs[choice]

    pairs = itertools.product(conditions(0), conditions(1))
    assert out.values[0, 0] == pytest.approx(
        max(deviance(a & b, hits) - x - y for (a, x), (b, y) in pairs)
    )
