"""Queries on every kind of result, against the same done to the oracle's rules."""

import functools
import itertools
import math
import random
from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import oracle
import pytest

import rulevault
from rulevault.model import families
from rulevault.model.rule import Rule
from rulevault.options.query import ORDERS
from rulevault.query import counter, cover, overlap, shortlist
from rulevault.query.criteria import Criteria
from rulevault.query.order import Order
from rulevault.query.stream import RuleChunk, rules_of
from rulevault.storage import sorting


class Case(NamedTuple):
    rules: rulevault.Rules
    expected: dict
    baskets: list

    def having(self, item):
        return sum(item in basket for basket in self.baskets)


def table_case(folder, seed, cardinalities, confidence, **options):
    rng = random.Random(seed)
    header, rows = oracle.random_table(rng, 60, cardinalities, 3, missing=0.08, skew=0.3)
    path = oracle.write_table(folder / "table.csv", header, rows)
    baskets = oracle.baskets_of(header, rows)
    limits = {"max_length": options["max_length"]} if "max_length" in options else {}
    if options.get("any_consequent"):
        expected = oracle.rules(baskets, confidence, **limits)
        options["min_count"] = 1
    else:
        expected = oracle.class_rules(header, rows, confidence, **limits)
    return Case(rulevault.mine(path, min_confidence=confidence, **options), expected, baskets)


def basket_case(seed):
    rng = random.Random(seed)
    baskets = [{f"p{rng.randrange(9)}" for _ in range(rng.randint(1, 7))} for _ in range(50)]
    rules = rulevault.mine([sorted(b) for b in baskets], min_confidence=0.4, min_count=1)
    return Case(rules, oracle.rules(baskets, 0.4), baskets)


COLUMNS = [3, 2, 1, 4, 2, 3, 1]
CASES = {
    "confidence": lambda at: table_case(at, 1, COLUMNS, 0.6, algorithm="confidence", memory="64KB"),
    "apriori": lambda at: table_case(at, 2, COLUMNS, 0.5, algorithm="apriori"),
    "families": lambda at: table_case(at, 3, COLUMNS, 0.7, algorithm="families"),
    "weak families": lambda at: table_case(at, 4, COLUMNS, 0.1, algorithm="families"),
    "wide keys": lambda at: table_case(at, 5, [4] * 22, 0.9, algorithm="families", max_length=2),
    "any consequent": lambda at: table_case(at, 6, [3, 2, 1, 3], 0.5, any_consequent=True),
    "baskets": lambda at: basket_case(7),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    made = CASES[request.param](tmp_path_factory.mktemp("case"))
    with made.rules:
        yield made


def wilson(count, matched, z=1.959964):
    p = count / matched
    spread = z * math.sqrt(p * (1 - p) / matched + z * z / (4 * matched * matched))
    return (p + z * z / (2 * matched) - spread) / (1 + z * z / matched)


def random_filter(rng, case):
    """Options, and the same as a test of one rule."""
    (antecedent, consequent), (count, matched) = rng.choice(list(case.expected.items()))
    names = sorted({i for rule, _ in case.expected for i in rule})
    if not any(consequent in rule for rule, _ in case.expected):
        names += sorted({item.split("=")[0] for item in names})
    total, size = len(case.baskets), len(antecedent)
    has, lacks = [min(antecedent), rng.choice(names)][rng.randrange(2) :], rng.sample(names, 2)
    lift = Fraction(count * total, matched * case.having(consequent))

    def mentions(items, name):
        return any(name in (item, item.split("=")[0]) for item in items)

    choices = {
        "consequent": (consequent, lambda a, y, c, n: y == consequent),
        "has": (has, lambda a, y, c, n: all(mentions(a, name) for name in has)),
        "lacks": (lacks, lambda a, y, c, n: not any(mentions(a, name) for name in lacks)),
        "min_length": (size, lambda a, y, c, n: len(a) >= size),
        "max_length": (size + 1, lambda a, y, c, n: len(a) <= size + 1),
        "min_count": (count, lambda a, y, c, n: c >= count),
        "min_support": (Fraction(count, total), lambda a, y, c, n: c >= count),
        "min_coverage": (Fraction(matched, total), lambda a, y, c, n: n >= matched),
        "min_confidence": (Fraction(count, matched), lambda a, y, c, n: c * matched >= n * count),
        "min_laplace": ("2/3", lambda a, y, c, n: 3 * (c + 1) >= 2 * (n + 2)),
        "min_wilson": (0.3, lambda a, y, c, n: wilson(c, n) >= 0.3),
        "min_odds_ratio": (
            2,
            lambda a, y, c, n: (
                c * (total - n - case.having(y) + c) >= max(1, 2 * (n - c) * (case.having(y) - c))
            ),
        ),
        "min_lift": (lift, lambda a, y, c, n: c * total >= lift * n * case.having(y)),
    }
    chosen = rng.sample(sorted(choices), rng.randint(1, 3))
    expected = {
        rule: counts
        for rule, counts in case.expected.items()
        if all(choices[name][1](*rule, *counts) for name in chosen)
    }
    return {name: choices[name][0] for name in chosen}, expected


def listed(rules):
    return [((frozenset(r.antecedent), r.consequent), (r.count, r.antecedent_count)) for r in rules]


def in_order(case, expected, name):
    """Sorted as the docs say. The measures have their own tests, so the product's are used."""
    place = {label: n for n, label in enumerate(case.rules.stored.schema.labels)}
    having = {item: case.having(item) for item in place}
    scores = {}

    def key(entry):
        (antecedent, consequent), (c, n) = entry
        triple = (c, n, having[consequent])
        if triple not in scores and name != "length":
            rule = Rule((), "", *triple, len(case.baskets))
            scores[triple] = getattr(rule, name) * (1 if name == "fisher" else -1)
        items = sorted(map(place.get, antecedent))
        return scores.get(triple, len(items)), -c, n, len(items), place[consequent], items

    return sorted(expected.items(), key=key)


def best_of(case, expected, n):
    significant = oracle.as_dict(case.rules.filter(significant=True))
    ordered, shown = in_order(case, expected, "wilson"), []
    labels = case.rules.stored.schema.labels

    @functools.cache
    def rows(antecedent, *more):
        return {at for at, basket in enumerate(case.baskets) if {*antecedent, *more} <= {*basket}}

    def is_distinct(a, y):
        new = rows(a, y).difference(*(rows(b, z) for (b, z), _ in shown if z == y))
        return 3 * len(new) >= len(rows(a, y)) and all(
            3 * len(one & other) <= 2 * len(one | other)
            for (b, z), _ in shown
            for one, other in [(rows(a), rows(b)), (rows(a, y), rows(b, z))]
        )

    for kind in [entry for entry in ordered if entry[0] in significant], ordered:
        if case.rules.stored.goal.consequents:
            kind = sorted(kind, key=lambda e: (case.having(e[0][1]), labels.index(e[0][1])))
        served = True
        while served:
            served = set()
            for (a, y), counts in kind:
                if y not in served and is_distinct(a, y):
                    shown.append(((a, y), counts))
                    served.add(y)
    return shown[:n]


def test_filters(case):
    rng = random.Random(0)
    for _ in range(40):
        options, expected = random_filter(rng, case)
        view = case.rules.filter(**options)
        assert len(view) == len(expected), options
        assert oracle.as_dict(view) == expected, options


def test_chained_filters_are_all_kept(case):
    rng = random.Random(1)
    for _ in range(15):
        (first, some), (second, others) = random_filter(rng, case), random_filter(rng, case)
        both = {rule: counts for rule, counts in some.items() if rule in others}
        assert oracle.as_dict(case.rules.filter(**first).filter(**second)) == both


def test_compact_lines_expand_to_the_filtered_rules(case):
    rng = random.Random(2)
    for _ in range(10):
        options, expected = random_filter(rng, case)
        found = [
            (frozenset(line["antecedent"]) | added, line["consequent"])
            for line in case.rules.filter(**options).to_arrow(compact=True).to_pylist()
            for added in oracle.itemsets([line["optional"]])
        ]
        assert len(found) == len(expected)
        assert set(found) == set(expected)


@pytest.mark.parametrize("name", ORDERS)
def test_sort_and_top(case, name):
    rng = random.Random(name)
    for options, expected in ({}, case.expected), random_filter(rng, case):
        view, ordered = case.rules.filter(sort=name, **options), in_order(case, expected, name)
        found = listed(view)
        assert dict(found) == expected
        if name == "fisher":  # p-values that round to one float still differ in their logs
            p_values = [rule.fisher for rule in view]
            assert p_values == sorted(p_values)
        else:
            assert found == ordered
        for n in 1, 7, 300:
            assert listed(view.top(n)) == found[:n]
            assert len(view.filter(top=n)) == len(found[:n])


def test_the_shortlist_has_the_leaders_of_each_class_and_length(tmp_path, monkeypatch):
    for name in "_FEWEST", "_MOST", "_UNMERGED":
        monkeypatch.setattr(shortlist, name, 60)
    header, rows = oracle.random_table(random.Random(2), 500, [3, 4, 3, 2, 4, 3], classes=2)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    with rulevault.mine(path, min_confidence=0.5, algorithm="confidence") as rules:
        seen, expected = Counter(), []
        for rule in rules.filter(sort="wilson"):
            seen[stratum := (rule.consequent, min(rule.length, 5))] += 1
            expected += [rule] * (seen[stratum] <= 6)
        order = Order(rules.stored, "wilson")
        keys = shortlist.shortlist(Criteria.everything(rules.stored), order, 1)
        assert rules_of(rules.stored, RuleChunk(order.rules(keys))) == expected
        assert len(expected) < len(rules) / 10


def test_best(case):
    rng = random.Random(3)
    assert listed(case.rules.top(150)) == best_of(case, case.expected, 150)
    for _ in range(12):
        options, expected = random_filter(rng, case)
        assert listed(case.rules.top(9, **options)) == best_of(case, expected, 9), options


def test_the_best_are_the_same_for_every_miner_and_mark_chance(tmp_path):
    rng = random.Random(5)
    rows = [[f"v{rng.randrange(3)}" for _ in range(5)] for _ in range(600)]
    for row in rows:
        is_bad = row[:2] == ["v0", "v0"] or rng.random() < 0.1
        row += [row[0], "bad" if is_bad else "good"]
    header = [*"abcde", "twin", "y"]
    path, lists = oracle.write_table(tmp_path / "t.csv", header, rows), []
    for algorithm in "confidence", "apriori", "families":
        with rulevault.mine(path, min_confidence=0.6, algorithm=algorithm) as rules:
            expected = oracle.class_rules(header, rows, 0.6)
            case = Case(rules, expected, oracle.baskets_of(header, rows))
            lists.append(found := rules.top(12))
            assert listed(found) == best_of(case, expected, 12)
            significant = oracle.as_dict(rules.filter(significant=True))
            marks = [rule.extra["significant"] for rule in found]
            assert marks == [rule in significant for rule, _ in listed(found)]
            assert marks[0] and not marks[-1]
    assert lists[0] == lists[1] == lists[2]
    assert [rule.consequent for rule in found[:2]] == ["y=bad", "y=good"]
    assert found[0].text == "a=v0 & b=v0 -> y=bad"


def test_sorting_through_the_scratch_store_in_several_passes(case, monkeypatch):
    monkeypatch.setattr(sorting, "_budget", lambda resources: 2048)
    monkeypatch.setattr(sorting, "_BLOCK_BYTES", 256)
    monkeypatch.setattr(sorting, "_YIELDED_BYTES", 1000)
    monkeypatch.setattr(families, "_EXPANDED_BYTES", 400)
    monkeypatch.setattr("rulevault.query.view.capacity", lambda criteria, order: 10)
    ordered = in_order(case, case.expected, "lift")
    assert len(ordered) > 4 * 2048 // 48  # more runs than one merge takes
    assert listed(case.rules.filter(sort="lift")) == ordered
    assert listed(case.rules.filter(sort="lift", top=77)) == ordered[:77]


@pytest.mark.parametrize(("pool", "room"), [(1, 1 << 20), (3, 0), (1024, 1 << 20)])
def test_cover_is_greedy(case, pool, room, monkeypatch):
    monkeypatch.setattr(cover, "_POOL", pool)
    monkeypatch.setattr(counter, "_room", lambda stored: room)
    rng = random.Random(4)
    for options, expected in ({}, case.expected), random_filter(rng, case):
        for item in sorted({consequent for _, consequent in expected})[:2]:
            own = {rule: counts for rule, counts in expected.items() if rule[1] == item}
            candidates = [antecedent for (antecedent, _), _ in in_order(case, own, "wilson")]
            left, matched, steps = list(case.baskets), [], []
            while len(steps) < 6:
                gains = [sum(a <= b and item in b for b in left) for a in candidates]
                if not max(gains):
                    break
                chosen = candidates[gains.index(max(gains))]
                matched += [basket for basket in left if chosen <= basket]
                left = [basket for basket in left if not chosen <= basket]
                right = sum(item in basket for basket in matched)
                steps.append((chosen, max(gains), right / len(matched), right / case.having(item)))
            found = case.rules.filter(**options).filter(consequent=item, cover=True, top=6)
            assert [(set(r.antecedent), *r.extra.values()) for r in found] == steps


def test_a_cover_of_classes_in_groups_is_that_of_each_alone(case, monkeypatch):
    items = sorted({consequent for _, consequent in case.expected})
    alone = {y: list(case.rules.filter(consequent=y, cover=True, top=5)) for y in items}
    monkeypatch.setattr(cover, "_FEW_CLASSES", 0)
    monkeypatch.setattr(cover, "_POOL", 2)
    together = list(case.rules.filter(consequent=items, cover=True, top=5))
    assert {y: [rule for rule in together if rule.consequent == y] for y in items} == alone


def test_a_cover_does_not_read_the_store_for_each_class(tmp_path):
    rows = [[f"a{n // 2}", f"b{n % 7}", f"k{n // 4}"] for n in range(1200)]
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", [*"aby"], rows)) as rules:
        store, passes = rules.stored.store, []
        for name in "scan", "read", "gather":
            method = getattr(store, name)
            setattr(store, name, lambda *a, method=method, **k: passes.append(1) or method(*a, **k))
        found = list(rules.filter(cover=True))
    assert [tuple(r.extra.values()) for r in found] == [(2, 1, 0.5), (2, 1, 1)] * 300
    assert 0 < len(passes) < 100


def test_significance_follows_its_definition(case):
    stored = case.rules.stored
    columns = [len(c.values) for c in stored.schema.columns] or [1] * len(stored.schema.products)
    consequents = columns.pop() if stored.schema.has_class else sum(columns)
    longest = len(columns) if stored.schema.columns else max(map(len, case.baskets))
    layers = stored.goal.max_length or longest
    ways = [1] + [0] * len(columns)
    for size in columns:
        ways = [1, *(more + size * fewer for fewer, more in itertools.pairwise(ways))]
    critical = [Fraction(1, layers * antecedents * consequents) for antecedents in ways[1:]]
    total, expected = len(case.baskets), {}
    for (antecedent, consequent), (c, n) in case.expected.items():
        k = case.having(consequent)
        tail = sum(math.comb(k, x) * math.comb(total - k, n - x) for x in range(c, n + 1))
        if tail <= min(critical[: len(antecedent)]) * math.comb(total, n):
            expected[antecedent, consequent] = (c, n)
    assert oracle.as_dict(case.rules.filter(significant=1)) == expected


def test_explain(case):
    rng, items = random.Random(5), sorted(set().union(*case.baskets))
    stored = rng.sample(list(case.expected), 6)
    others = [(frozenset(some[1:]), some[0]) for some in (rng.sample(items, n) for n in (2, 3, 4))]
    for antecedent, consequent in stored + others:
        found = case.rules.explain(f"{' & '.join(antecedent)} -> {consequent}")
        rows = {n: consequent in b for n, b in enumerate(case.baskets, 1) if antecedent <= b}
        assert found.matching == [n for n in rows if rows[n]]
        assert found.violating == [n for n in rows if not rows[n]]
        assert (found.rule.count, found.rule.antecedent_count) == (sum(rows.values()), len(rows))
        assert found.in_result == ((antecedent, consequent) in case.expected)
        shorter = {}
        for subset in oracle.itemsets([antecedent]).keys() - {antecedent}:
            outcomes = [consequent in basket for basket in case.baskets if subset <= basket]
            shorter[subset, consequent] = (sum(outcomes), len(outcomes))
        compared = dict(listed(each.rule for each in found.shorter))
        assert compared == shorter if len(antecedent) <= 6 else compared.items() < shorter.items()
        if rows:
            strongest = max(Fraction(*counts) for counts in shorter.values())
            assert found.improvement == float(Fraction(found.rule.count, len(rows)) - strongest)


def test_on_many_rows_a_sample_picks_the_same_best_and_keeps_a_rare_rule(monkeypatch):
    chance = np.random.default_rng(0)
    cells = chance.integers(0, 4, (60_000, 6))
    cells[:, 1] = np.where(chance.random(60_000) < 0.97, cells[:, 0], cells[:, 1])  # nearly a twin
    cells[:, 5] = np.where(chance.random(60_000) < 0.9, cells[:, 0] % 2, 1 - cells[:, 0] % 2)
    cells[:25, 4], cells[:25, 5] = 9, 2
    with rulevault.mine(cells, max_length=1, discretize="none") as rules:
        exact = rules.top()
        monkeypatch.setattr("rulevault.query.best.MANY_ROWS", 1000)
        assert rules.top() == exact and len(exact) == 5 < rules.count and exact[0].count == 25
        items = np.array([[rules.stored.schema.find_item(f"column{n}=0") for n in (6, 1)]])
        sample = overlap.SampleCounter(rules.stored, items, np.array([13_500]))
        assert sum(int(each.occupied.size) for each in sample._held) < 2000 / 64
        assert sample.having(items)[0] == pytest.approx(13_500, rel=0.1)
