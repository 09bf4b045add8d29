"""PMML and SQL, run by outside readers, decide every row as `predict` does."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from xml.etree import ElementTree

import duckdb
import numpy as np
import pandas as pd
import pytest

from rulevault import RuleClassifier
from rulevault.classifier.model import ModelRule
from rulevault.classifier.modelfile import read_model
from rulevault.classifier.train import training_run
from rulevault.model.conditions import parse_condition
from rulevault.options.classifier import STRATEGIES, Training
from rulevault.options.input import Input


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


KINDS = {
    "n is missing": lambda t: t.n.isna(),
    "n!=3": lambda t: t.n.notna() & (t.n != 3),
    "n in {1, 4}": lambda t: t.n.isin([1, 4]),
    "c is missing": lambda t: t.c.isna(),
    "c!=a": lambda t: t.c.isin(["b", "c", "new"]),
    "c not in {a, b}": lambda t: t.c.isin(["c", "new"]),
    "d is missing": lambda t: t.d.isna(),
    "d<2024-03-01": lambda t: t.d < "2024-03-01",
    "d=[2024-02-29 07:30, 2024-03-01 07:30)": lambda t: t.d.between(
        "2024-02-29 07:30", "2024-03-01 07:30", "left"
    ),
    "d=2024-02-29": lambda t: t.d.dt.strftime("%F") == "2024-02-29",
    "d!=2024-02-29": lambda t: t.d.notna() & (t.d.dt.strftime("%F") != "2024-02-29"),
    "weekday(d) in {Mon, Sat}": lambda t: t.d.dt.day_of_week.isin([0, 5]),
    "hour(d)<8": lambda t: t.d.dt.hour < 8,
    "month(d)=[2, 11)": lambda t: t.d.dt.month.between(2, 10),
    "hour(t)<10": lambda t: t.t.isin(["9:05", "00:30:10"]),
}


@each_reader
def test_every_kind_of_condition(read, tmp_path):
    chance = np.random.default_rng(0)
    minutes = np.append(chance.integers(-(10**6), 10**6, 50) * 30, np.arange(70) * 30)
    typed = pd.DataFrame(
        {
            "n": chance.integers(6, size=120) * 1.0,
            "c": chance.choice(["a", "b", "c", "new"], 120),
            "d": pd.Timestamp("2024-02-29") + pd.to_timedelta(minutes, "min"),
            "t": chance.choice(["9:05", "00:30:10", "10:00", "23:59"], 120),
        }
    ).mask(chance.random((120, 4)) < 0.1)
    rows = typed.assign(d=typed.d.dt.strftime("%F %T").str.removesuffix(" 00:00:00"))
    classifier = RuleClassifier("list").fit(rows.replace("new", "a"), [*"pq"] * 60)
    with training_run(rows.replace("new", "a").assign(y=1), Input(), Training(), 1 << 24) as run:
        columns = run.rows.schema.columns[:-1]
    schema = replace(classifier.model_.schema, columns=(*columns, classifier.model_.target))
    for text, oracle in KINDS.items():
        rules = (
            ModelRule((parse_condition(columns, text),), 1, 0, (0, 9)),
            ModelRule((), 0, 0, (9, 0)),
        )
        classifier.model_ = replace(classifier.model_, schema=schema, rules=rules).trimmed()
        expected = np.where(oracle(typed), "q", "p").tolist()
        assert set(expected) == {"p", "q"}
        assert classifier.predict(rows).tolist() == expected, text
        assert read(classifier, rows, tmp_path) == expected, text
        classifier.write(tmp_path / "m.json")
        assert read_model(tmp_path / "m.json") == classifier.model_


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
