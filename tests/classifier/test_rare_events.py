"""Rare classes: rules in the tails, ranking by risk, weights, thresholds and the score."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics

from rulevault import RuleClassifier, UsageError
from rulevault.classifier import sample
from rulevault.options.classifier import STRATEGIES

each_strategy = pytest.mark.parametrize("strategy", STRATEGIES)
each_own = pytest.mark.parametrize("strategy", ["vote", "list"])


def claims(rows, seed):
    """No kind of claim is more often fraud than not."""
    chance = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"kind": chance.choice([*"abcde"], rows), "age": chance.integers(70, size=rows)}
    )
    risk = np.where(X["kind"] == "a", np.where(X["age"] < 30, 0.35, 0.12), 0.01)
    return X, pd.Series(np.where(chance.random(rows) < risk, "yes", "no"), name="fraud"), risk


@each_own
def test_a_cut_is_placed_far_out_in_a_tail(strategy):
    X = np.random.default_rng(0).normal(size=(16_000, 3))
    y = X[:, 1] > 2.75
    model = RuleClassifier(strategy).fit(X[:8000], y[:8000])
    assert metrics.f1_score(y[8000:], model.predict(X[8000:])) > 0.9


@each_own
def test_missing_cells_and_dates_give_conditions(strategy):
    chance = np.random.default_rng(0)
    sold = pd.Timestamp("2024-01-01") + pd.to_timedelta(chance.integers(8000, size=3000), "h")
    X = pd.DataFrame({"sold": sold, "income": chance.normal(size=3000)})
    X.loc[::30, "income"] = np.nan
    y = X["income"].isna() | ((sold.day_of_week >= 5) & (sold.hour >= 22))
    model = RuleClassifier(strategy).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) == 1
    antecedents = {text.partition(" -> ")[0] for text in model.rules_}
    assert {"income is missing", "weekday(sold) in {Sat, Sun} & hour(sold)>=22"} <= antecedents


def test_a_list_ranks_by_risk_where_no_rule_passes_one_half():
    (X, y, _), (other, truth, risk) = claims(4000, 0), claims(4000, 1)
    model = RuleClassifier("list").fit(X, y)
    assert model.rules_[-1] == "default -> fraud=no"
    assert len(model.rules_) > 2 and all(r.endswith("fraud=yes") for r in model.rules_[:-1])
    assert set(model.explain(other)) == {"default -> fraud=no"}
    ranked = metrics.average_precision_score(truth == "yes", model.predict_proba(other)[:, 1])
    assert ranked > 0.9 * metrics.average_precision_score(truth == "yes", risk)
    assert set(model.explain(other, threshold=0.25)) == {model.rules_[0], model.rules_[-1]}


@each_own
def test_a_sample_keeps_every_row_of_a_rare_class(strategy, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_ROWS", 2000)
    X = np.random.default_rng(0).integers(40, size=(30_000, 2))
    y = (X == 39).all(axis=1)
    assert (RuleClassifier(strategy).fit(X, y).predict_proba(X)[y, 1] > 0.05).all()


@each_strategy
def test_fractional_weights_decide_and_have_no_unit(strategy):
    X, y = pd.DataFrame({"a": [*"xxxxzzzz"] * 30}), np.array([*"pppqpppq"] * 30)
    weights = np.where((X["a"] == "z") & (y == "q"), 4.5, 0.5)
    small, large = (RuleClassifier(strategy).fit(X, y, weights * k) for k in (2**-20, 1))
    assert small.model_ == large.model_
    assert small.predict_proba(X[3:5])[:, 1] == pytest.approx([0.25, 0.75], abs=0.07)


@each_strategy
@pytest.mark.parametrize("weights", ["balanced", {"yes": 2.5, "no": 0.15}])
def test_class_weights_bring_out_the_rare_class(strategy, weights):
    X, y, _ = claims(3000, 0)
    predicted = RuleClassifier(strategy, class_weight=weights).fit(X, y).predict(X)
    assert ((predicted == "yes") == (X["kind"] == "a")).mean() > 0.9


def test_wrong_weights_are_refused():
    X, y, _ = claims(100, 0)
    with pytest.raises(UsageError, match="not among"):
        RuleClassifier(class_weight={"Yes": 2}).fit(X, y)
    with pytest.raises(UsageError, match="0 or more"):
        RuleClassifier().fit(X, y, np.arange(100) - 1)


def test_a_column_that_counts_up_is_still_a_feature():
    X = np.arange(100)[:, None]
    assert RuleClassifier("list").fit(X, X[:, 0] >= 70).rules_[0] == "x0>=70 -> class=True"


def test_cba_cuts_every_number_and_follows_max_length():
    X, y = datasets.load_digits(return_X_y=True)
    model = RuleClassifier("cba").fit(X[::2], y[::2])
    assert not any(c.values for rule in model.model_.rules for c in rule.conditions)
    assert model.score(X[1::2], y[1::2]) > 0.7
    X = np.random.default_rng(0).integers(2, size=(1500, 40))
    y = X[:, 1] ^ X[:, 17] ^ X[:, 38]
    assert RuleClassifier("cba", max_length=3).fit(X[:1000], y[:1000]).score(X, y) == 1


@each_own
def test_the_commands_weigh_threshold_and_score(strategy, cli, tmp_path):
    (X, y, _), (other, truth, _) = claims(2000, 0), claims(1500, 1)
    weights = np.where(X["age"] > 50, 0.75, 1.5)
    X.join(y).assign(w=weights).to_csv(tmp_path / "train.csv", index=False)
    other.join(truth).to_csv(tmp_path / "test.csv", index=False)
    model = RuleClassifier(strategy, class_weight={"yes": 1.5}).fit(X, y, weights)
    options = f"--strategy {strategy} --sample-weight w --class-weight yes=1.5 -o m.json"
    shown = cli("train", "train.csv", *options.split()).stdout
    ranked = metrics.average_precision_score(
        y == "yes", model.predict_proba(X)[:, 1], sample_weight=weights
    )
    assert f"{ranked:.1%}" in shown.partition("On the training rows")[2]

    command = "predict m.json test.csv --probabilities --threshold 0.1 -o out.csv"
    report = " ".join(cli(*command.split()).stdout.split())
    out, shares = pd.read_csv(tmp_path / "out.csv"), model.predict_proba(other)
    assert out[["probability_no", "probability_yes"]].to_numpy() == pytest.approx(shares, abs=1e-6)
    actual, flagged = truth == "yes", shares[:, 1] >= 0.1
    assert ((out["prediction"] == "yes") == flagged).all()
    assert (out["rule"].str.endswith("yes") == flagged).all()
    figures = [
        metrics.precision_score(actual, flagged),
        metrics.recall_score(actual, flagged),
        metrics.average_precision_score(actual, shares[:, 1]),
        actual.mean(),
    ]
    assert " ".join(f"{figure:.1%}" for figure in figures) in report
    assert f"always guessing no gives {1 - actual.mean():.1%}" in report


def test_an_amount_as_the_target_is_cut_into_classes(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a,price\n" + "".join(f"{n // 20},{n}.5\n" for n in range(100)))
    assert "is an amount" in cli("train", "t.csv", "-o", "m.json").stdout
    assert "(100/100)" in cli("predict", "m.json", "t.csv").stderr


def test_mostly_unseen_values_are_pointed_out(cli, tmp_path):
    X, y, _ = claims(1000, 0)
    model, shouted = RuleClassifier("list").fit(X, y), X.assign(kind=X["kind"].str.upper())
    with pytest.warns(UserWarning, match="'kind' has mostly values that were never seen"):
        model.predict(shouted)
    model.write(tmp_path / "m.json")
    shouted.to_csv(tmp_path / "new.csv", index=False)
    assert "never seen" in cli("predict", "m.json", "new.csv").stderr
