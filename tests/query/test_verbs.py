"""The `rules` and `explain` verbs, on published values."""

import csv
import io
import re
import types

import oracle
import polars as pl
import pytest

import rulevault
from rulevault.cli import main
from rulevault.commands import console
from rulevault.commands.console import Console
from rulevault.commands.tables import print_best

# The Titanic's passengers and crew, as (died, survived) for each class, sex and age.
TITANIC = {
    ("1st", "Male", "Child"): (0, 5),
    ("2nd", "Male", "Child"): (0, 11),
    ("3rd", "Male", "Child"): (35, 13),
    ("1st", "Female", "Child"): (0, 1),
    ("2nd", "Female", "Child"): (0, 13),
    ("3rd", "Female", "Child"): (17, 14),
    ("1st", "Male", "Adult"): (118, 57),
    ("2nd", "Male", "Adult"): (154, 14),
    ("3rd", "Male", "Adult"): (387, 75),
    ("Crew", "Male", "Adult"): (670, 192),
    ("1st", "Female", "Adult"): (4, 140),
    ("2nd", "Female", "Adult"): (13, 80),
    ("3rd", "Female", "Adult"): (89, 76),
    ("Crew", "Female", "Adult"): (3, 20),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("titanic")
    rows = [
        [*group, outcome]
        for group, counts in TITANIC.items()
        for outcome, count in zip(("No", "Yes"), counts, strict=True)
        for _ in range(count)
    ]
    path = oracle.write_table(folder / "titanic.csv", ["Class", "Sex", "Age", "Survived"], rows)
    rulevault.mine(path, store=folder / "store").close()
    return folder / "store"


@pytest.fixture
def run(store, capsys):
    def run(verb, *arguments, status=0):
        assert main([verb, str(store), *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_published_rules(run):
    rows = table(run("rules", "--min-support", "0.005", "--sort", "lift", "-o", "-"))
    assert len(rows) == 12
    assert (rows[0]["antecedent"], rows[0]["count"]) == ("Class=2nd & Age=Child", "24")
    assert float(rows[0]["lift"]) == pytest.approx(3.095640, abs=5e-7)


def test_measures_are_added_to_an_export(run):
    usual = list(table(run("rules", "-o", "-"))[0])
    assert list(table(run("rules", "--measures", "fisher,odds-ratio", "-o", "-"))[0]) == [
        *usual,
        "fisher",
        "odds_ratio",
    ]
    assert len(table(run("rules", "--measures", "-o", "-"))[0]) == len(usual) + 13


def test_the_printed_list_leaves_out_what_adds_nothing(run):
    printed = run("rules", "--consequent", "Yes")
    assert "Class=2nd & Age=Child -> Survived=Yes" in printed
    assert "Class=2nd & Sex=Male & Age=Child" not in printed
    assert "Survived=No" not in printed
    assert run("rules", "--top", 3).count("->") == 3


def test_no_match_is_not_an_error(run, tmp_path):
    assert "None of the store's" in run("rules", "--min-lift", 100)
    run("rules", "--min-lift", 100, "-o", tmp_path / "none.csv")
    assert (tmp_path / "none.csv").read_text().count("\n") == 1


def test_cover_and_holdout(run, store):
    holdout = store.parent / "titanic.csv"
    rows = table(run("rules", "--cover", "--consequent", "No", "--holdout", holdout, "-o", "-"))
    assert [row["new_count"] for row in rows] == ["422", "154"]
    assert float(rows[-1]["cumulative_recall"]) == pytest.approx(576 / 1490)
    assert float(rows[-1]["cumulative_precision"]) == pytest.approx(576 / 678)
    assert [row["holdout_count"] for row in rows] == [row["count"] for row in rows]
    assert "38.7%" in run("rules", "--cover", "--holdout", holdout)


def test_explain(run):
    printed = run("explain", "Class=3rd & Sex=Male -> Survived=No", "--rows", 2)
    assert "422 of the 510 rows" in printed
    assert "It is in this result." in printed
    assert "1,364/1,731" in printed  # Sex=Male alone
    assert "row 17: Class=3rd, Sex=Male, Age=Child, Survived=No" in printed
    assert "row 52: Class=3rd, Sex=Male, Age=Child, Survived=Yes" in printed
    assert "and 420 more" in printed
    assert run("explain", "Sex=Female -> Yes", "--rows", "all").count("  row ") == 470
    assert "422 of the 510" in run("explain", "Sex=Male&Class=3rd=>No")
    assert "0 of the 0 rows" in run("explain", "Class=Crew & Age=Child -> Yes")


@pytest.mark.parametrize(
    "arguments",
    [
        ["explain", "Sex=Male"],
        ["explain", "Sex=Man -> No"],
        ["explain", "Sex=Male -> Sex=Male"],
        ["explain", "Sex=Male -> No", "--rows", "some"],
        ["rules", "--top", "0"],
        ["rules", "--measures", "charm"],
        ["rules", "--compact"],
        ["rules", "--delimiter", ";"],
        ["rules", "--holdout", "absent.csv"],
    ],
)
def test_a_mistake_gets_one_line(run, arguments):
    assert run(*arguments, status=2).count("\n") == 1


def test_a_narrow_terminal_wraps_and_loses_nothing(store):
    screen = io.StringIO()
    with rulevault.open(store) as rules:
        print_best(Console(screen, 64), rules)
        items = sum(rule.length + 1 for rule in rules.top())
    assert max(map(len, re.sub(r"\x1b\[\dm", "", screen.getvalue()).splitlines())) <= 64
    assert screen.getvalue().count("=") == items


def test_the_report_goes_to_standard_output(store, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["report", str(store), "-o", "-"]) == 0
    assert capsys.readouterr().out.startswith("<!DOCTYPE html>")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["csv", "txt", "parquet"])
def test_an_export_spares_the_mined_data(tmp_path, ending):
    data, frame = tmp_path / f"data.{ending}", pl.DataFrame({"a": ["x", "z"], "y": ["p", "q"]})
    (frame.write_parquet if ending == "parquet" else frame.write_csv)(data)
    original = data.read_bytes()
    (tmp_path / "out").mkdir()
    with rulevault.mine(data, layout="table") as rules:
        with pytest.raises(rulevault.UsageError, match="the data that was mined"):
            rules.write(data)
        for _ in range(2):  # an export of the same name can be replaced
            rules.write(tmp_path / "out" / data.name)
    assert data.read_bytes() == original


def test_the_bar_shows_the_time_left(monkeypatch):
    screen, clock = io.StringIO(), iter([0, 10, 110, 120])
    screen.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(console, "time", types.SimpleNamespace(monotonic=clock.__next__))
    with console.progress_bar() as progress:
        for done in 0, 10, 10:
            progress("Searching", done, 100)
    assert re.findall("about (.*?) left", screen.getvalue())[:2] == ["15 min", "17 min"]
