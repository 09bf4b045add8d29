"""The result object: its life, results too large to expand, holdouts, and rules read back."""

import csv
import gc
import math
import os
import random
import tempfile

import oracle
import pandas as pd
import pytest

import rulevault
from rulevault import TooLargeError, UsageError
from rulevault.query import counter

HEADER, ROWS = ["a", "b", "y"], [["x", "p", "1"]] * 3 + [["x", "q", "0"], ["z", "q", "0"]]


@pytest.fixture
def small(tmp_path):
    return oracle.write_table(tmp_path / "small.csv", HEADER, ROWS)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(scope="module")
def vast(tmp_path_factory):
    """Any of 70 columns tells the class, so there are 2 * (2^70 - 1) rules."""
    header, rows = [f"c{n}" for n in range(70)] + ["y"], [["u"] * 71] * 3 + [["v"] * 71] * 2
    path = oracle.write_table(tmp_path_factory.mktemp("vast") / "vast.csv", header, rows)
    with rulevault.mine(path, algorithm="families") as rules:
        yield rules


def test_an_unclosed_result_lasts_as_long_as_its_views_and_streams(small, temporary):
    reader = rulevault.mine(small).filter(consequent="y=1").to_batches()
    gc.collect()
    assert reader.read_all().num_rows == 2
    del reader
    gc.collect()
    assert not list(temporary.iterdir())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_the_store_alone(small, temporary):
    with rulevault.mine(small) as rules:
        if not (child := os.fork()):
            rules.close()
            os._exit(0)
        os.waitpid(child, 0)
        assert list(temporary.iterdir())
    assert not list(temporary.iterdir())


def test_closing_a_view_leaves_the_result_open_but_not_the_reverse(small):
    with rulevault.mine(small) as rules:
        with rules.filter(min_count=2) as view:
            assert len(view) == 3
        assert len(rules.top()) == 2
    with pytest.raises(UsageError, match="closed"):
        view.top()


def test_a_result_with_no_rules(tmp_path):
    path = oracle.write_table(tmp_path / "even.csv", ["a", "y"], [["x", "1"], ["x", "0"]])
    with rulevault.mine(path) as rules:
        assert not rules
        assert rules.top() == rules.top(sort="lift") == []
        for options in {"sort": "lift"}, {"cover": True}, {"significant": True}, {"holdout": path}:
            assert rules.filter(**options).to_arrow().num_rows == 0
        assert rules.explain("a=x -> y=1").violating == [2]


def test_counts_past_64_bits(vast):
    assert vast.count == 2 * (2**70 - 1)
    with pytest.raises(OverflowError, match="count"):
        len(vast)
    assert vast.filter(consequent="y=u", has="c5", lacks="c6=u").count == 2**68
    window = vast.filter(min_length=34, max_length=35)
    assert window.count == 2 * (math.comb(70, 34) + math.comb(70, 35))


def test_the_first_rules_of_a_vast_result(vast):
    assert [rule.text for rule in vast.top(1000)] == ["c0=v -> y=v", "c0=u -> y=u"]
    start = tuple(f"c{n}=u" for n in range(34))
    found = vast.top(3, sort="length", min_length=35)
    assert [rule.antecedent for rule in found] == [(*start, f"c{n}=u") for n in (34, 35, 36)]
    assert vast.top(min_length=35)[1].antecedent == found[0].antecedent
    assert [rule.length for rule in vast.top(72, sort="confidence")] == [1] * 70 + [2] * 2
    assert vast.explain(found[0]).in_result
    assert vast.explain(found[0]).improvement is None


@pytest.mark.parametrize("options", [{}, {"sort": "lift"}, {"min_length": 30}])
def test_what_cannot_fit_is_refused(vast, options, tmp_path):
    with pytest.raises(TooLargeError):
        vast.filter(**options).to_arrow()
    with pytest.raises(TooLargeError):
        vast.filter(**options).write(tmp_path / "rules.csv")
    assert not list(tmp_path.iterdir())


def test_the_remedy_for_a_refused_sort_works(vast):
    with pytest.raises(TooLargeError) as refusal:
        vast.filter(sort="lift").to_arrow()
    remedy = refusal.value.remedy
    assert (
        sum(len(p.batch.records) for p in vast.filter(sort="lift", **remedy).stream().chunks())
        == remedy["top"]
    )


@pytest.mark.parametrize("algorithm", ["confidence", "families"])
@pytest.mark.parametrize("spilled", [False, True])
def test_holdout_counts(tmp_path, monkeypatch, temporary, algorithm, spilled):
    header, rows = oracle.random_table(random.Random(1), 40, [3, 2, 1, 4], missing=0.1)
    _, others = oracle.random_table(random.Random(2), 900, [4, 2, 2, 4], classes=3, missing=0.1)
    train = oracle.write_table(tmp_path / "train.csv", header, rows)
    test = oracle.write_table(tmp_path / "test.csv", header[::-1], [r[::-1] for r in others])
    counts = oracle.itemsets(oracle.baskets_of(header, others))
    if spilled:
        monkeypatch.setattr(counter, "_BITMAP_BYTES", 512)
        monkeypatch.setattr(counter, "_room", lambda stored: 1000)
    with rulevault.mine(train, algorithm=algorithm) as rules:
        view = rules.filter(holdout=test)
        assert oracle.as_dict(view) == oracle.class_rules(header, rows, 0.8)
        for row in view.to_arrow().to_pylist():
            antecedent = frozenset(row["antecedent"])
            assert row["holdout_antecedent_count"] == counts[antecedent]
            assert row["holdout_count"] == counts[antecedent | {row["consequent"]}]
        assert [rule.text for rule in view.top(5)] == [rule.text for rule in rules.top(5)]
        assert all("holdout_confidence" in rule.extra for rule in view.top(5))


def test_a_holdout_frame_is_cut_where_the_mined_data_was():
    train = pd.DataFrame({"n": range(100), "y": ["low"] * 50 + ["high"] * 50})
    test = pd.DataFrame({"n": [-5, 10, 20, 30], "y": ["low", "low", "high", None]})
    with rulevault.mine(train, discretize="frequency:2") as rules:
        found = {r.consequent: [*r.extra.values()] for r in rules.filter(holdout=test)}
    assert found["y=low"] == [2, 3, 2 / 3, 1]
    assert found["y=high"][:2] == [0, 0]
    assert math.isnan(found["y=high"][2])


def test_every_spelling_of_an_awkward_rule_is_read_back(tmp_path):
    names = ["Hearty & Seasonal", "Hearty", "a -> b", "=1+1", "two\nlines", "\x1b[31m", "(1 of 2)"]
    baskets = [names[:4], names[3:], [names[0], *names[4:]]]
    with rulevault.mine(baskets, min_count=1, max_length=2, min_confidence=0.5) as rules:
        rules.write(tmp_path / "rules.csv")
        rules.write(tmp_path / "rules.txt")
        with open(tmp_path / "rules.csv", newline="") as file:
            cells = [f"{row[0]} -> {row[1]}" for row in csv.reader(file)][1:]
        lines = (tmp_path / "rules.txt").read_text().splitlines()
        assert len(cells) > 40
        for rule, cell, line in zip(rules, cells, lines, strict=True):
            for spelling in rule, rule.text, cell, line:
                assert rules.explain(spelling, rows=0).rule == rule
        typed = rules.explain("Hearty & Seasonal & Hearty -> =1+1").rule
        assert typed.antecedent == ("Hearty", "Hearty & Seasonal")
        assert "\x1b" not in str(rules.top(100))


def test_a_long_rule_is_compared_with_its_strongest_subset(tmp_path):
    header = [*"abcdefgh", "y"]
    rows = [[*"xxxxxxxx", y] for y in "1110"] + [[*"xxzzzzzz", "1"]] * 6
    rows += [[*"xzxxxxxx", "0"], [*"zxxxxxxx", "0"]]
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", header, rows)) as rules:
        found = rules.explain(" & ".join(f"{name}=x" for name in "abcdefgh") + " -> y=1", rows=2)
    assert min(found.shorter, key=lambda each: each.gain).rule.antecedent == ("a=x", "b=x")
    assert found.improvement == -3 / 20
    assert (found.matching, found.violating, len(found.shorter)) == ([1, 2], [4], 10)


def test_markup_stays_text_in_a_notebook():
    with rulevault.mine([["<script>", "b"]] * 2) as rules:
        page = rules.top()._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"has": "y"}, "--consequent"),
        ({"has": "nope"}, "nope"),
        ({"lacks": "a=nope"}, "nope"),
        ({"sort": "charm"}, "lift"),
        ({"min_lift": "high"}, "a number"),
        ({"significant": 5}, "0.05"),
        ({"min_length": 3, "max_length": 2}, "--max-length"),
        ({"cover": True, "sort": "lift"}, "not both"),
    ],
)
def test_a_mistake_says_what_to_do(small, options, words):
    with rulevault.mine(small) as rules, pytest.raises(UsageError, match=words):
        rules.filter(**options)


def test_a_filter_after_top_is_refused_and_not_reordered(small):
    with rulevault.mine(small) as rules, pytest.raises(UsageError, match="before"):
        rules.filter(top=2).filter(min_count=2)


def test_a_filter_looser_than_the_search_is_pointed_out(small, caplog):
    with rulevault.mine(small, min_confidence=0.9) as rules, caplog.at_level("INFO", "rulevault"):
        rules.filter(min_confidence=0.5)
    assert "confidence of 0.9 or more" in caplog.text


def test_a_holdout_is_read_as_the_mined_data_was(tmp_path):
    weighted = oracle.write_table(tmp_path / "w.csv", ["a", "n", "y"], [["x", 7, 1], ["z", 2, 0]])
    pairs = [[1, "tea"], [2, "tea"], [1, "jam"], [2, "jam"]]
    long = oracle.write_table(tmp_path / "long.csv", ["id", "item"], pairs)
    columns = {"id_column": "id", "item_column": "item"}
    for path, options, counts in (weighted, {"weight": "n"}, [2, 7]), (long, columns, [2]):
        with rulevault.mine(path, **options) as rules:
            assert [rule.extra["holdout_count"] for rule in rules.top(holdout=path)] == counts


def test_a_rule_that_sits_on_a_bound_passes_it(tmp_path):
    rows = [["x", 1]] * 3 + [["x", 0], ["z", 1]] + [["z", 0]] * 5
    bounds = {
        "min_lift": 15 / 8,
        "min_leverage": 7 / 50,
        "min_conviction": 12 / 5,
        "min_odds_ratio": 15,
        "min_chi_squared": 245 / 72,
        "max_fisher": 5 / 42,
    }
    path = oracle.write_table(tmp_path / "table.csv", ["a", "y"], rows)
    with rulevault.mine(path, min_confidence=0.7, consequent="y=1") as rules:
        for name, bound in bounds.items():
            stricter = bound * (1 - 1e-9 if name == "max_fisher" else 1 + 1e-9)
            assert [len(rules.filter(**{name: each})) for each in (bound, stricter)] == [1, 0]
        assert not rules.filter(min_confidence="0.750000000000000001")
