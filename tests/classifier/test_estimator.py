import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulevault import RuleClassifier, UsageError
from rulevault.options.classifier import STRATEGIES


@parametrize_with_checks([RuleClassifier(strategy) for strategy in STRATEGIES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("strategy", "least"), [("vote", 0.95), ("list", 0.88), ("cba", 0.88)])
def test_accuracy_in_a_pipeline(strategy, least):
    pipeline = make_pipeline(StandardScaler(), RuleClassifier(strategy))
    assert cross_val_score(pipeline, *datasets.load_wine(return_X_y=True)).mean() >= least


def test_a_grid_search_in_other_processes_on_a_raw_frame(messy):
    grid = {"strategy": ["vote", "list"], "max_rules": [1, 60]}
    search = GridSearchCV(RuleClassifier(), grid, cv=2, n_jobs=2, error_score="raise")
    assert search.fit(*messy(600, 0)).best_params_["max_rules"] == 60


def test_a_pickle_decides_alike(fitted, fresh):
    copy = pickle.loads(pickle.dumps(fitted[0]))
    assert (copy.explain(fresh) == fitted[0].explain(fresh)).all()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda X: X.astype({"place": "category"}),
        lambda X: X.set_axis(X.index[::-1]),
        lambda X: X.to_numpy(),
        lambda X: X.to_numpy().tolist(),
    ],
)
def test_every_kind_of_table_gives_one_model(convert, messy):
    (X, y), (other, _) = messy(300, 0), messy(100, 1, new=["unseen"])
    expected = RuleClassifier("list").fit(X, y).predict_proba(other)
    assert (
        RuleClassifier("list").fit(convert(X), y).predict_proba(convert(other)) == expected
    ).all()


@pytest.mark.parametrize(
    "classes", [[False, True], [-1, 10], [2.0, 10.0], ["", "?"], ["1", "1.0"], [" a", "a"]]
)
def test_labels_come_back_as_they_were(classes):
    y = np.array(classes * 10)
    X = pd.DataFrame({"class": ["x", "z"] * 10})
    predicted = RuleClassifier().fit(X, y).predict(X)
    assert predicted.dtype == y.dtype and (predicted == y).all()


@pytest.mark.parametrize("y", [["a", None] * 5, [1, np.nan] * 5, pd.Series(["a", None] * 5)])
def test_a_missing_label_is_refused(y):
    with pytest.raises(ValueError, match=r"missing|NaN"):
        RuleClassifier().fit(np.arange(10)[:, None], y)


def test_column_options_reach_the_loader():
    X, y = pd.DataFrame({"zip": [1, 2, 3] * 9, "age": range(27)}), [*"aba"] * 9
    assert "zip=" in RuleClassifier(categorical="zip").fit(X, y).rules_[0]
    by_age = RuleClassifier("list", discretize={"age": [12]}).fit(X, X["age"] > 10)
    assert by_age.rules_[0].startswith(("age<12 ->", "age>=12 ->"))
    with pytest.raises(UsageError, match="vote, list, cba"):
        RuleClassifier("forest").fit(X, y)


def test_only_the_estimator_needs_scikit_learn(tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n" + "x,1\nz,0\n" * 5)
    script = """
import sys
sys.modules["sklearn"] = None
from rulevault import *
from rulevault.cli import main
assert main(["train", "t.csv", "-o", "m.json"]) == main(["predict", "m.json", "t.csv"]) == 0
assert "pandas" not in sys.modules
from rulevault import RuleClassifier
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "RuleClassifier needs scikit-learn" in done.stderr.splitlines()[-1]
