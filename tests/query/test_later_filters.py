"""Filters that count again: on the mined rows for redundancy, and on a holdout."""

import math
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import oracle
import pytest
from scipy.stats import fisher_exact

import rulevault
from rulevault import TooLargeError, UsageError
from rulevault.errors import BudgetError, StoreError
from rulevault.query import redundancy


def table(seed, rows=80):
    return oracle.random_table(random.Random(seed), rows, [3, 2, 1, 3, 2], 3, 0.05, 0.3)


@pytest.fixture(scope="module", params=["families", "confidence", "apriori"])
def rules(request, tmp_path_factory):
    path = oracle.write_table(tmp_path_factory.mktemp("mined") / "data.csv", *table(1))
    with rulevault.mine(path, min_confidence=0.5, algorithm=request.param) as rules:
        yield rules


@pytest.fixture
def later(tmp_path):
    """A file in which one value has changed its class, and its rows as sets of items."""
    header, rows = table(2, 600)
    rows = [[*row[:-1], "k2" if row[0] == "v0" else row[-1]] for row in rows]
    return oracle.write_table(tmp_path / "later.csv", header, rows), oracle.baskets_of(header, rows)


def counted(rule, baskets):
    matching = [basket for basket in baskets if basket >= set(rule.antecedent)]
    return sum(rule.consequent in basket for basket in matching), len(matching)


@pytest.fixture(params=["counted", "mined again", TooLargeError, BudgetError, StoreError])
def way(request, monkeypatch):
    """Each way to judge redundancy, with the other one broken, and counting after a failure."""
    if request.param == "counted":
        monkeypatch.setattr(redundancy, "run", None)
        return
    monkeypatch.setattr(redundancy, "_WORTH_MINING", 0)
    if request.param == "mined again":
        monkeypatch.setattr(redundancy, "_PATIENCE", math.inf)
        monkeypatch.setattr(redundancy, "RowCounter", None)
    else:
        monkeypatch.setattr(redundancy, "run", Mock(side_effect=request.param("No room.")))


@pytest.mark.parametrize(
    "options",
    [
        {"general": True},
        {"general": True, "min_confidence": 0.75},
        {"min_improvement": 0},
        {"min_improvement": 0.1},
        {"general": True, "min_improvement": "1/6", "max_length": 2},
    ],
)
def test_redundant_rules_go_as_in_mining(rules, options, way):
    expected = oracle.class_rules(*table(1), **{"min_confidence": 0.5} | options)
    assert 0 < len(expected) == len(rules.filter(**options)) < len(rules)
    assert oracle.as_dict(rules.filter(**options)) == expected
    longer = {rule: n for rule, n in expected.items() if len(rule[0]) > 1 and "c1=v0" in rule[0]}
    assert oracle.as_dict(rules.filter(min_length=2, has="c1=v0").filter(**options)) == longer


def test_redundant_rules_of_baskets(way):
    rng = random.Random(4)
    baskets = [sorted({f"p{rng.randrange(8)}" for _ in range(6)}) for _ in range(60)]
    with rulevault.mine(baskets, min_confidence=0.7, min_count=1) as rules:
        for options in {"general": True}, {"min_improvement": 0.05}:
            assert oracle.as_dict(rules.filter(**options)) == oracle.rules(baskets, 0.7, **options)


def test_filters_of_redundancy_add_up(rules, way):
    general = rules.filter(general=True)
    both = general.filter(min_improvement=0.1).filter(min_improvement=0, min_count=2)
    options = {"general": True, "min_improvement": 0.1, "min_count": 2}
    assert oracle.as_dict(both) == oracle.class_rules(*table(1), 0.5, **options) != {}
    surest = {rule for rule in general if rule.confidence >= 0.8}
    assert set(general.filter(min_confidence=0.8, general=True)) == surest != set()
    assert general.top(9, sort="lift") == list(general.filter(sort="lift"))[:9]
    assert general.stats == rules.stats


@pytest.mark.parametrize("consequent", ["c0=v1", "k=k1"])
def test_redundant_rules_of_one_consequent_among_any(consequent, tmp_path, way):
    header, rows = table(3)
    path = oracle.write_table(tmp_path / "data.csv", [*header[:-1], "k"], rows)
    expected = oracle.rules(oracle.baskets_of([*header[:-1], "k"], rows), 0.6, general=True)
    with rulevault.mine(path, min_confidence=0.6, any_consequent=True) as rules:
        # An order unpacks rules as the first search packed them.
        found = oracle.as_dict(rules.filter(general=True, consequent=consequent, sort="lift"))
    assert found == {rule: n for rule, n in expected.items() if rule[1] == consequent} != {}


@pytest.mark.parametrize("name", ["store-1-apriori", "store-1-families"])
def test_a_store_of_format_1_is_mined_again_for_its_general_rules(name, tmp_path, monkeypatch):
    store = shutil.copytree(Path(__file__).parent.parent / "fixtures" / name, tmp_path / "store")
    with rulevault.open(store) as rules:
        counted = set(rules.filter(general=True))
        monkeypatch.setattr(redundancy, "_WORTH_MINING", 0)
        monkeypatch.setattr(redundancy, "_PATIENCE", math.inf)
        monkeypatch.setattr(redundancy, "RowCounter", None)
        assert set(rules.filter(general=True)) == counted < set(rules)
        assert counted


def test_rules_are_mined_again_only_once_and_go_with_their_result(small_table, monkeypatch):
    monkeypatch.setattr(redundancy, "_WORTH_MINING", 0)
    monkeypatch.setattr(redundancy, "_PATIENCE", math.inf)
    monkeypatch.setattr(redundancy, "run", search := Mock(wraps=redundancy.run))
    with rulevault.mine(small_table[0], min_confidence=0.6) as rules, ThreadPoolExecutor(3) as pool:
        general = rules.filter(general=True)
        assert all(pool.map(lambda n: general.top(n, sort="lift"), [1, 2, 3]))
        unread = general.stream()
    assert search.call_count == 1
    with pytest.raises(UsageError, match="closed"):
        list(unread)


def test_bounds_on_lift_and_the_measures_of_overlap(rules):
    for name in "jaccard", "cosine", "kulczynski", "all_confidence", "zhang":
        lowest = sorted(getattr(rule, name) for rule in rules)[-20]
        expected = {rule for rule in rules if getattr(rule, name) >= lowest}
        assert set(rules.filter(**{f"min_{name}": lowest})) == expected
    highest = sorted(rule.lift for rule in rules)[20]
    assert set(rules.filter(max_lift=highest)) == {rule for rule in rules if rule.lift <= highest}


def test_holdout_columns_filter_and_sort(rules, later):
    path, baskets = later
    lifts = {}
    for rule in rules:
        count, matched = counted(rule, baskets)
        if count >= 3 and 2 * count <= matched:
            size = sum(rule.consequent in basket for basket in baskets)
            lifts[rule.text] = count * len(baskets) / (matched * size)
    chosen = rules.filter(holdout=path, min_holdout_count=3, max_holdout_confidence=0.5)
    assert {rule.text: rule.extra["holdout_lift"] for rule in chosen} == lifts != {}
    ordered = list(chosen.filter(sort="holdout_lift"))
    assert [lifts[rule.text] for rule in ordered] == sorted(lifts.values(), reverse=True)
    assert chosen.top(7, sort="holdout_lift") == ordered[:7]
    assert {rule.text for rule in chosen.top(5)} <= lifts.keys()
    with pytest.raises(UsageError, match="add --holdout"):
        rules.filter(sort="holdout_lift")


def test_broken_rules(rules, later, tmp_path):
    path, baskets = later
    frequent, expected = rules.filter(min_count=5), {}
    for rule in frequent:
        count, matched = counted(rule, baskets)
        cells = [[rule.count, rule.antecedent_count - rule.count], [count, matched - count]]
        p_value = fisher_exact(cells, alternative="greater").pvalue * len(frequent)
        if p_value <= 0.05:
            expected[rule.text] = p_value
    found = {
        rule.text: rule.extra["broken_p"] for rule in frequent.filter(holdout=path, broken=True)
    }
    assert expected and found == pytest.approx(expected)
    assert list(found.values()) == sorted(found.values())
    frequent.filter(holdout=path, broken=True, top=2).report(tmp_path / "broken.html")
    assert "2 rules" in (tmp_path / "broken.html").read_text()
    same = oracle.write_table(tmp_path / "same.csv", *table(2, 600))
    assert not rules.filter(holdout=same, broken=True)


def test_a_cover_is_scored_on_the_holdout(rules, later):
    path, baskets = later
    covered = {}
    for rule in rules.filter(cover=True, top=4, holdout=path):
        rows = covered.setdefault(rule.consequent, set())
        rows |= {at for at, basket in enumerate(baskets) if basket >= set(rule.antecedent)}
        right = sum(rule.consequent in baskets[at] for at in rows)
        size = sum(rule.consequent in basket for basket in baskets)
        assert math.isclose(rule.extra["holdout_cumulative_precision"], right / len(rows))
        assert math.isclose(rule.extra["holdout_cumulative_recall"], right / size)
    assert len(covered) == 3


def test_the_command_line_names_classes_never_seen(cli, tmp_path):
    (tmp_path / "a.csv").write_text("plan,paid\na,yes\na,yes\n")
    (tmp_path / "b.csv").write_text("plan,paid\na,yes.\na,yes.\n")
    cli("mine", "a.csv", "--store", "store")
    done = cli("rules", "store", "--holdout", "b.csv")
    assert "'paid' has mostly values that were never seen, such as 'yes.'" in done.stderr
    assert "Warning" not in done.stderr


def test_a_result_tells_what_was_read():
    data = {"<id>": [f"r{n}" for n in range(60)], "age": range(60, 0, -1), "y": [*"ab"] * 30}
    with rulevault.mine(data, discretize="age=cuts:30", min_confidence=0.4) as rules:
        assert rules.stats["reading"] == rules.reading
        assert rules.reading["columns"]["age"]["cuts"] == [30]
        assert [entry["column"] for entry in rules.reading["left_out"]] == ["<id>"]
        assert "without '<id>'" in repr(rules)
        page = rules._repr_html_()
        assert "Left out &lt;id&gt;" in page and rules.head(1)[0].antecedent[0] in page
    assert rules._repr_html_() is None


def test_a_store_of_the_first_version_tells_it_too(tmp_path):
    shutil.copytree(Path(__file__).parent.parent / "fixtures/store-1-families", tmp_path / "old")
    with rulevault.open(tmp_path / "old") as rules:
        reading = rules.stats["reading"]
        assert reading["rows"] == rules.stats["rows"] and reading["target"] in reading["columns"]
