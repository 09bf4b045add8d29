"""PMML and SQL, run by outside readers, decide every row as `predict` does."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import duckdb
import pandas as pd
import pytest

from rulevault import RuleClassifier
from rulevault.classifier.modelfile import read_model
from rulevault.options.classifier import STRATEGIES


def written(classifier, path):
    classifier.write(path)
    return path.read_text(encoding="utf-8")


def in_sqlite(classifier, rows, folder):
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("t", database, index=False)
        query = f"SELECT {written(classifier, folder / 'm.sql')} FROM t ORDER BY rowid"
        return [label for (label,) in database.execute(query)]


def in_sqlite_as_text(classifier, rows, folder):
    """As the shell's .import leaves a CSV file."""
    texts = rows.map(lambda cell: "?" if pd.isna(cell) else f" {cell}")
    return in_sqlite(classifier, texts, folder)


def in_duckdb(classifier, rows, folder):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("t", rows.assign(number=range(len(rows))))
        query = f"SELECT {written(classifier, folder / 'm.sql')} FROM t ORDER BY number"
        return [label for (label,) in database.execute(query).fetchall()]


def in_pypmml(classifier, rows, folder):
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    from pypmml import Model

    model = Model.fromString(written(classifier, folder / "m.pmml"))
    return model.predict(rows).iloc[:, 0].tolist()


each_reader = pytest.mark.parametrize("read", [in_sqlite, in_sqlite_as_text, in_duckdb, in_pypmml])


@each_reader
def test_a_reader_agrees(read, fitted, fresh, tmp_path):
    predicted = fitted[0].predict(fresh).tolist()
    assert set(predicted) == set(fitted[0].classes_)
    assert read(fitted[0], fresh, tmp_path) == predicted


@each_reader
def test_a_tie_goes_to_the_first_class(read, messy, tmp_path):
    X, y = messy(200, 0)
    classifier = RuleClassifier(max_rules=8).fit(X, y)
    rules = [replace(rule, points=1) for rule in classifier.model_.rules[:-1]]
    default = replace(classifier.model_.rules[-1], label=0)
    classifier.model_ = replace(classifier.model_, rules=(*rules, default), start=(0, 0, 0))
    shares = classifier.predict_proba(X)
    assert ((shares == shares.max(axis=1, keepdims=True)).sum(axis=1) > 1).sum() > 10
    assert read(classifier, X, tmp_path) == classifier.classes_[shares.argmax(axis=1)].tolist()


@each_reader
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_model_with_only_the_default_rule(read, strategy, tmp_path):
    X = pd.DataFrame({"a": ["x"] * 6})
    assert read(RuleClassifier(strategy).fit(X, ["p"] * 6), X, tmp_path) == ["p"] * 6


@each_reader
def test_numbers_that_are_kept_as_values(read, tmp_path):
    X, y = pd.DataFrame({"a": [1, 2.5, 3, 4] * 9, "a_": [1, 2, 3] * 12}), [*"pqpr"] * 9
    classifier = RuleClassifier(categorical=["a"]).fit(X, y)
    X.loc[0, "a"] = 2
    assert read(classifier, X, tmp_path) == ["p", *y[1:]] == classifier.predict(X).tolist()


def in_pmml_as_integers(classifier, rows, folder):
    """A list on one column. pypmml cannot serve, as it compares all numbers as doubles."""
    tests = {"equal": int.__eq__, "lessThan": int.__lt__, "greaterOrEqual": int.__ge__}
    root = ElementTree.fromstring(written(classifier, folder / "m.pmml"))
    assert root.find(".//{*}DataField").get("dataType") == "integer"

    def holds(node, cell):
        if node.get("booleanOperator"):
            join = any if node.get("booleanOperator") == "or" else all
            return join(holds(each, cell) for each in node)
        return tests[node.get("operator")](cell, int(node.get("value")))

    rules = root.find(".//{*}RuleSet")
    scores = (
        (rule.get("score") for rule in rules.findall("{*}SimpleRule") if holds(rule[0], cell))
        for cell in rows.iloc[:, 0].tolist()
    )
    return [next(each, rules.get("defaultScore")) for each in scores]


@pytest.mark.parametrize("read", [in_sqlite, in_sqlite_as_text, in_duckdb, in_pmml_as_integers])
@pytest.mark.parametrize(("step", "categorical"), [(1, None), (1, "n"), (1001, "n")])
def test_integers_that_a_float_would_round(read, step, categorical, tmp_path):
    X, y = pd.DataFrame({"n": [2**60 + 1 + k * step for k in range(6)] * 9}), [*"ppqqrr"] * 9
    classifier = RuleClassifier("list", categorical=categorical).fit(X, y)
    assert read(classifier, X, tmp_path) == y == classifier.predict(X).tolist()
    classifier.write(tmp_path / "m.json")
    assert read_model(tmp_path / "m.json") == classifier.model_
