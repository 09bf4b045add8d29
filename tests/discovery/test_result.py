"""Findings are an ordinary result: they are stored, filtered, exported and explained."""

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulevault

EXAMPLE = Path(__file__).parents[2] / "examples/deployments.csv"


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 3000
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "plan": rng.choice(["free", "plus", "pro", "team", "trial"], rows),
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50, 9, rows).round(1)),
            "joined": np.datetime64("2024-01-01", "s") + rng.integers(0, 365 * 86400, rows),
        }
    )
    cause = (frame.age < 30) & frame.plan.isin(["free", "trial"])
    cause |= frame.income.isna() & (frame.joined.dt.day_of_week >= 5)
    return frame.assign(left=np.where(rng.random(rows) < np.where(cause, 0.9, 0.03), "yes", "no"))


@pytest.fixture(scope="module")
def store(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("findings") / "store"
    rulevault.discover(frame, store=path).close()
    return path


def test_the_planted_fault_of_the_example_is_first(cli):
    out = cli("discover", EXAMPLE).stdout.splitlines()
    first = out[next(n for n, line in enumerate(out) if line.startswith("  finding")) + 1]
    assert first.startswith("  cpu=arm & database=sqlite & cache=disk  13/13  100.0%")


def test_every_view_keeps_the_added_columns(store):
    with rulevault.open(store) as findings:
        young, absent = findings
        assert young.text == "age<30 & plan in {free, trial} -> left=yes"
        assert absent.text == "income is missing & weekday(joined) in {Sat, Sun} -> left=yes"
        assert list(findings.to_pandas().columns[7:]) == ["p_value", "new_count"]
        assert findings.top(1) == [young] and findings.top(1, "count", lacks="age") == [absent]
        assert list(findings.filter(has="joined")) == [absent]
        assert list(findings.filter(has="age<30", consequent="yes")) == [young]
        between = (young.extra["p_value"] * absent.extra["p_value"]) ** 0.5
        assert list(findings.filter(significant=between)) == [young]


def test_a_holdout_counts_them_on_other_rows(store, frame, rows_of):
    with rulevault.open(store) as findings:
        for rule in findings.filter(holdout=frame[:500]):
            assert (
                rule.extra["holdout_antecedent_count"]
                == rows_of(frame[:500], rule.antecedent).sum()
            )


def test_their_sql_counts_the_same_rows(store, frame, tmp_path):
    database = sqlite3.connect(":memory:")
    frame.to_sql("data", database)
    with rulevault.open(store) as findings:
        findings.write(tmp_path / "f.sql")
        script = (tmp_path / "f.sql").read_text()
        database.executescript(script)
        queries = [line for line in script.splitlines() if line.startswith("SELECT '")]
        counted = [database.execute(query.split("; --")[0]).fetchone()[2:] for query in queries]
        assert counted == [(rule.count, rule.antecedent_count) for rule in findings] != []


@pytest.mark.parametrize("where", ["store", "file"])
def test_explain_takes_any_rule(where, store, frame, cli, tmp_path, rows_of):
    frame.to_csv(tmp_path / "t.csv", index=False)
    guess = ["age>=61", "plan!=pro", "month(joined)<7"]
    rows = rows_of(frame, guess)
    out = cli(
        "explain", store if where == "store" else "t.csv", " & ".join(guess) + " -> left=no"
    ).stdout
    assert f"Holds in {(rows & frame.left.eq('no')).sum()} of the {rows.sum()} rows" in out
    first = np.flatnonzero(rows & frame.left.eq("no"))[0]
    assert f"row {first + 1}: age={frame.age[first]}, plan={frame.plan[first]}" in out


def test_explain_on_a_mined_store_counts_what_its_items_allow(frame):
    with rulevault.mine(frame.drop(columns="joined"), discretize={"age": [30, 50]}) as rules:
        found = rules.explain("age<50 & plan in {free, pro} -> yes").rule
        assert found.antecedent_count == ((frame.age < 50) & frame.plan.isin(["free", "pro"])).sum()
        with pytest.raises(rulevault.UsageError, match="give the data file"):
            rules.explain("age<40 -> yes")


def test_a_store_is_searched_again_without_its_file(frame, tmp_path):
    first = list(rulevault.discover(frame, store=tmp_path / "s"))
    assert list(rulevault.discover(store=tmp_path / "s", top=1)) == first[:1]
    with pytest.raises(rulevault.UsageError, match="give the file"):
        rulevault.mine(store=tmp_path / "s")


@pytest.mark.parametrize(
    ("rule", "counts"),
    [
        ("route=A->B -> outcome=bad", "1 of the 2"),
        ("route=A->B -> income is present", "1 of the 2"),
        ("route=A->B -> Hour(start)>=22", "2 of the 2"),
        ("route=A->B -> income>=5", "1 of the 1"),
    ],
)
def test_explain_on_a_file_takes_its_target_from_the_rule(rule, counts, cli, tmp_path):
    lines = [
        "route,income,start,outcome",
        "A->B,5,2024-01-01 22:00,bad",
        "A->B,,2024-01-02 23:00,ok",
    ]
    (tmp_path / "t.csv").write_text("\n".join([*lines, "C,7,2024-01-03 09:00,ok\n"]))
    assert f"Holds in {counts} rows" in cli("explain", "t.csv", rule).stdout
