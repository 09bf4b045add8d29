"""`discover` on baskets."""

import numpy as np

import rulevault


def shop(seed, count=4000):
    """Basket sizes vary widely, so the best-sellers go together for no other reason."""
    rng = np.random.default_rng(seed)
    popularity = 0.5 / np.arange(1, 61)
    has = rng.random((count, 60)) < popularity * rng.gamma(1, 1.5, (count, 1))
    return [{f"p{item}" for item in np.flatnonzero(row)} | {"bag"} for row in has], rng


def test_best_sellers_are_no_findings():
    baskets, _ = shop(0)
    assert rulevault.mine(baskets, top=1).top(1)[0].fisher < 1e-30
    assert not rulevault.discover(baskets)


def test_each_association_is_found_once():
    baskets, rng = shop(1)
    for basket in baskets:
        if rng.random() < 0.01:
            basket |= {"gin", "tonic"}
        if rng.random() < 0.05:
            basket |= {item for item in ("cups", "plates", "napkins") if rng.random() < 0.8}
    findings = list(rulevault.discover(baskets))
    itemsets = [frozenset((*rule.antecedent, rule.consequent)) for rule in findings]
    assert len(set(itemsets)) == len(itemsets) == 3 and {"gin", "tonic"} in itemsets
    assert frozenset().union(*itemsets) == {"gin", "tonic", "cups", "plates", "napkins"}
    for rule, items in zip(findings, itemsets, strict=True):
        assert rule.count == sum(items <= basket for basket in baskets)


def test_a_product_that_only_goes_with_the_cause_is_left_out():
    baskets, rng = shop(2)
    for basket in baskets:
        if rng.random() < 0.08:
            basket |= {"printer", *(item for item in ("ink", "paper") if rng.random() < 0.7)}
        basket |= {item for item in ("ink", "paper") if rng.random() < 0.03}
    assert [rule.text for rule in rulevault.discover(baskets, consequent="ink")] == [
        "printer -> ink"
    ]
