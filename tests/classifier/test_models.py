"""What a model decides and counts, against a reading of its rules one row at a time."""

import math

import numpy as np
import pandas as pd
import pytest

from rulevault import RuleClassifier, UsageError
from rulevault.classifier import sample
from rulevault.classifier.train import training_run
from rulevault.options.classifier import STRATEGIES, Training
from rulevault.options.input import Input

each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def train(*arguments):
    with training_run(*arguments) as trained:
        return trained


def meets(cell, condition):
    if pd.isna(cell) or condition.missing:
        return pd.isna(cell) and condition.missing
    if condition.values:
        return str(cell) in condition.values or str(cell).removesuffix(".0") in condition.values
    low, high = condition.low, condition.high
    return (low is None or cell >= low) and (high is None or cell < high)


def matches(model, row):
    rules = enumerate(model.rules)
    return [k for k, rule in rules if all(meets(row[c.column], c) for c in rule.conditions)]


def decide(model, row):
    """The deciding rule's place, and for a vote each class's points."""
    found = matches(model, row)
    if model.strategy != "vote":
        counts = model.rules[found[0]].counts
        return found[0] if counts.index(max(counts)) == model.rules[found[0]].label else -1, None
    points = list(model.start)
    for k in found:
        points[model.rules[k].label] += model.rules[k].points
    own = [k for k in found if model.rules[k].label == points.index(max(points))]
    return max(own, key=lambda k: model.rules[k].points), points


def test_decisions_follow_the_rules(fitted, fresh):
    classifier = fitted[0]
    model, shares = classifier.model_, classifier.predict_proba(fresh)
    predicted, explained = classifier.predict(fresh), classifier.explain(fresh)
    assert len(set(explained)) > 5
    for at, row in enumerate(fresh.to_dict("records")):
        place, points = decide(model, row)
        assert explained[at] == classifier.rules_[place]
        assert explained[at].endswith(f" -> the class={predicted[at]}")
        assert predicted[at] == classifier.classes_[shares[at].argmax()]
        if points:
            odds = np.array([math.exp(each / 1000) for each in points])
            assert shares[at] == pytest.approx(odds / odds.sum())


def test_counts_are_those_of_the_training_rows(fitted):
    classifier, X, y = fitted
    model = classifier.model_
    counts = np.zeros((len(model.rules), len(model.classes)), int)
    for row, label in zip(X.to_dict("records"), y, strict=True):
        found = matches(model, row)
        counted = {"vote": found, "list": found[:1], "cba": found[:-1] or found}
        counts[counted[model.strategy], model.classes.index(label)] += 1
    assert counts.tolist() == [list(rule.counts) for rule in model.rules]


@pytest.mark.parametrize(("strategy", "default"), [("vote", 1), ("list", 1), ("cba", 0)])
@pytest.mark.filterwarnings("ignore:.*never seen")
def test_an_unseen_value_gets_the_default_rule(strategy, default):
    """The default is the largest class, or for CBA the largest that its rules leave."""
    X, y = pd.DataFrame({"a": [*"xxxzz"]}), pd.Series([1, 1, 1, 0, 0], name="y")
    classifier = RuleClassifier(strategy).fit(X, y)
    assert classifier.predict(X).tolist() == y.tolist()
    unseen = pd.DataFrame({"a": ["w", None]})
    assert classifier.predict(unseen).tolist() == [default] * 2
    assert classifier.explain(unseen).tolist() == [f"default -> y={default}"] * 2


@pytest.mark.parametrize("strategy", ["vote", "list"])
@pytest.mark.parametrize("numbers", [[1, 2, 3, 10, 11, 12], [1, 1, 1, 12, 12, 12]])
def test_an_unseen_number_goes_with_its_neighbours(strategy, numbers):
    classifier = RuleClassifier(strategy).fit([[x] for x in numbers * 3], [*"aaabbb"] * 3)
    assert "".join(classifier.predict([[-np.inf], [2.5], [4], [9], [99]])) == "aaabb"


@each_strategy
def test_mining_finds_a_parity_that_no_single_column_hints_at(strategy):
    X = np.random.default_rng(0).integers(2, size=(1500, 12))
    y = X[:, [2, 5, 9]].sum(axis=1) % 2
    assert RuleClassifier(strategy).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) == 1


@pytest.mark.parametrize("strategy", ["vote", "list"])
def test_a_rule_on_a_fifth_of_a_percent_of_the_rows_is_kept(strategy):
    X = np.random.default_rng(0).choice([*"abcdefgh"], size=(12_000, 5))
    y = (X[:, :3] == "c").all(axis=1)
    assert (RuleClassifier(strategy).fit(X[:8000], y[:8000]).predict(X[8000:]) == y[8000:]).all()


@pytest.mark.parametrize(("strategy", "most"), [("vote", 150), ("list", 3)])
def test_noise_is_not_learnt(strategy, most):
    chance = np.random.default_rng(0)
    X, y = chance.choice([*"abc"], size=(3000, 8)), chance.random(3000) < 0.25
    classifier = RuleClassifier(strategy).fit(X[:1000], y[:1000])
    assert len(classifier.rules_) <= most
    assert classifier.score(X[1000:], y[1000:]) > 0.72


@pytest.mark.parametrize(("strategy", "most"), [("vote", 4), ("list", 4), ("cba", 30)])
def test_limits_hold(strategy, most, messy):
    rules = RuleClassifier(strategy, max_rules=most, max_length=2).fit(*messy(600, 2)).model_.rules
    assert 1 < len(rules) <= most + 1
    assert max(len(rule.conditions) for rule in rules) <= 2


def test_cba_keeps_its_order(messy):
    rules = RuleClassifier("cba").fit(*messy(600, 3)).model_.rules[:-1]
    right = [rule.counts[rule.label] for rule in rules]
    ranks = [(n / sum(r.counts), n, -len(r.conditions)) for n, r in zip(right, rules, strict=True)]
    assert len(ranks) > 10 and ranks == sorted(ranks, reverse=True)
    assert min(right) >= 6 and ranks[-1][0] >= 0.5


@each_strategy
def test_the_budget_does_not_change_the_model(strategy, messy):
    X, y = messy(500, 4)
    small, large = (RuleClassifier(strategy, memory=m).fit(X, y).model_ for m in ("128KB", "1GB"))
    assert small == large


@each_strategy
def test_a_weight_stands_for_repeated_rows(strategy):
    rows = {"a": [*"xxzz"], "n": [30, 10, 5, 20], "y": [*"pqpq"]}
    repeated = {name: np.repeat(rows[name], rows["n"]) for name in "ay"}
    weighted = train(rows, Input(weight="n"), Training(strategy=strategy), 1 << 24).model
    assert (
        weighted.rules == train(repeated, Input(), Training(strategy=strategy), 1 << 24).model.rules
    )
    assert len(weighted.rules) > 1


def test_a_sorted_table_is_sampled_evenly_and_counted_whole(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 300)
    monkeypatch.setattr("rulevault.classifier.rows._SLICE_CELLS", 1000)
    rows = {
        "a": np.repeat([*"xyz"], [3000, 2000, 1000]),
        "y": np.repeat([*"pqr"], [3000, 2000, 1000]),
    }
    model, _, _, sampled = train(rows, Input(), Training(strategy="list"), 1 << 24)
    assert 250 < sampled < 350
    assert sorted(rule.counts for rule in model.rules) == [(0, 0, 1000), (0, 2000, 0), (3000, 0, 0)]


def test_a_wide_table_with_many_classes():
    chance = np.random.default_rng(0)
    X = chance.integers(3, size=(2000, 90))
    y = X[:, 7] * 9 + X[:, 50] * 3 + X[:, 88]
    assert RuleClassifier().fit(X[:1600], y[:1600]).score(X[1600:], y[1600:]) > 0.98


@each_strategy
@pytest.mark.parametrize("cells", [[np.nan] * 60, [1.0] * 60, [f"id{n}" for n in range(60)]])
def test_with_nothing_to_learn_the_majority_wins(strategy, cells):
    X = pd.DataFrame({"a": cells})
    assert set(RuleClassifier(strategy).fit(X, [*"abb"] * 20).predict(X)) == {"b"}


def test_one_number_in_two_spellings_is_one_value():
    rows = {"a": ["1", "1.0", "2", "3"] * 9, "y": [*"ppqr"] * 9}
    model = train(rows, Input(categorical="a"), Training(strategy="list"), 1 << 24).model
    assert sorted(rule.counts for rule in model.rules) == [(0, 0, 9), (0, 9, 0), (18, 0, 0)]
    assert model.features["a"].values == ("1", "2", "3")


def test_too_many_classes_are_refused():
    with pytest.raises(UsageError, match="1,001 classes"):
        RuleClassifier().fit(np.zeros((3003, 1)), np.arange(3003) % 1001)
