"""Rules put to work on new rows, against a plain loop over rows and rules."""

import csv
import io
import pickle
import random
import re

import oracle
import pandas as pd
import pyarrow.parquet as pq
import pytest

import rulevault
from rulevault import UsageError
from rulevault.cli import main
from rulevault.query import apply, ranking

COLUMNS = [3, 2, 1, 4, 2, 3]
MINED = {
    "confidence": {"algorithm": "confidence", "min_confidence": 0.6},
    "apriori": {"algorithm": "apriori", "min_confidence": 0.5},
    "families": {"algorithm": "families", "min_confidence": 0.7},
    "top": {"top": 40},
    "any consequent": {"any_consequent": True, "min_confidence": 0.9, "min_count": 2},
}
EXPORTS = ["csv", "jsonl", "parquet", "compact.csv", "compact.jsonl", "compact.parquet"]
FILTERS = [{}, {"min_length": 3}, {"has": "c2", "min_count": 2}, {"sort": "lift", "top": 9}]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that few rules take several blocks, most of which go to disk."""
    monkeypatch.setattr(ranking, "_FIRST_BLOCK", 4)
    monkeypatch.setattr(ranking, "_BLOCK_ITEMS", 600)
    monkeypatch.setattr("rulevault.storage.sorting._YIELDED_BYTES", 1000)
    monkeypatch.setattr(ranking, "_SMALLEST_ROOM", 0)
    monkeypatch.setattr(apply, "_MOST_RECOMMENDED", 50)
    monkeypatch.setattr(apply, "_MOST_DESCRIBED", 25)


@pytest.fixture
def run(capsys, monkeypatch):
    """The `apply` verb in this process, as the lines that it writes."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)

    def run(*arguments, status=0, **options):
        for name, value in options.items():
            arguments += (f"--{name.replace('_', '-')}", *[value] * (value is not True))
        got = main(["apply", *map(str, arguments)])
        out, run.err = capsys.readouterr()
        assert got == status, run.err
        return [tuple(line) for line in csv.reader(io.StringIO(out))][1:]

    return run


def lines_of(table):
    return [tuple("" if c is None else str(c) for c in row.values()) for row in table.to_pylist()]


def in_order(rules, **options):
    chosen = list(rules.filter(**options))
    place = {rule.text: at for at, rule in enumerate(rules.filter(sort="wilson"))}
    return sorted(chosen, key=lambda rule: place[rule.text])


def line(number, rule, *more):
    value = re.sub(r"^\w+=", "", rule.consequent)
    return str(number), value, str(rule.confidence), rule.text, *more


def meets(row, text):
    """A condition on a row of text, from the notation alone."""
    name, sign, rest = re.fullmatch(r"(\w+)(!=|>=|<|=| in | not in | is )(.*)", text).groups()
    cell = row[name]
    if sign == " is " or cell in ("", "?"):
        return sign == " is " and (cell in ("", "?")) == (rest == "missing")
    if sign.endswith("in "):
        return (cell in rest[1:-1].split(", ")) == (sign == " in ")
    if sign in ("<", ">="):
        return (float(cell) < float(rest)) == (sign == "<")
    if rest[0] in "[(":
        low, high = map(float, rest[1:-1].split(", "))
        return low <= float(cell) < high
    return (cell == rest) == (sign == "=")


def expected_lines(ordered, header, rows):
    """What `apply` and `--violations` must write."""
    decided, violated = [], []
    for number, cells in enumerate(rows, 1):
        row = dict(zip(header, map(str, cells), strict=True))
        matching = [rule for rule in ordered if all(meets(row, c) for c in rule.antecedent)]
        decided.append(line(number, matching[0]) if matching else (str(number), "", "", ""))
        for rule in matching:
            actual = row[re.match(r"\w+", rule.consequent)[0]]
            if actual not in ("", "?") and not meets(row, rule.consequent):
                violated.append(line(number, rule, actual))
                break
    return decided, violated


def check_table(rules, header, rows, tmp_path, run, filters):
    later = oracle.write_table(tmp_path / "later.csv", header, rows)
    for name in EXPORTS:
        rules.write(tmp_path / f"rules.{name}", compact="compact" in name)
    for number, options in enumerate(filters):
        decided, violated = expected_lines(in_order(rules, **options), header, rows)
        assert options or (violated and any(each[1] for each in decided))
        assert lines_of(rules.apply(later, **options)) == decided
        assert lines_of(rules.apply(later, violations=True, **options)) == violated
        for name in EXPORTS[number % 3 :: 3] if options else EXPORTS:
            path = tmp_path / f"rules.{name}"
            assert run(path, later, **options) == decided, (name, options)
            assert run(path, later, violations=True, **options) == violated, (name, options)


@pytest.mark.parametrize("how", MINED)
def test_every_miner_and_export(how, tmp_path, run):
    rng = random.Random(how)
    header, rows = oracle.random_table(rng, 60, COLUMNS, 3, missing=0.08, skew=0.3)
    path = oracle.write_table(tmp_path / "mined.csv", header, rows)
    _, later = oracle.random_table(rng, 90, [4, 2, 2, 4, 2, 3], 4, missing=0.1, skew=0.3)
    later[3][-1] = later[8][-1] = ""
    rulevault.mine(path, store=tmp_path / "store", **MINED[how]).close()
    with rulevault.open(tmp_path / "store", memory="64KB") as rules:
        check_table(rules, header, later, tmp_path, run, FILTERS)
        assert run(tmp_path / "store", tmp_path / "later.csv") == lines_of(
            rules.apply(tmp_path / "later.csv")
        )


def loans(rng, size):
    rows = []
    for _ in range(size):
        age, kind = round(rng.uniform(18, 80), 1), rng.choice("abcde")
        debt = rng.choice(["", *range(9)])
        bad = (30 <= age < 45 and kind in "ab") or debt == ""
        bad ^= rng.random() < 0.07
        rows.append([age, kind, debt, "bad" if bad else "good"])
    return ["age", "kind", "debt", "y"], rows


@pytest.mark.parametrize("find", ["discover", "mine", "amount"])
def test_findings_and_intervals(find, tmp_path, run):
    rng = random.Random(3)
    path = oracle.write_table(tmp_path / "mined.csv", *loans(rng, 1500))
    options = {"target": "age"} if find == "amount" else {}
    with (rulevault.mine if find == "mine" else rulevault.discover)(path, **options) as rules:
        header, rows = loans(rng, 150)
        check_table(rules, header, rows, tmp_path, run, [{}, {"min_confidence": 0.9}])
        frame = pd.read_csv(tmp_path / "later.csv")
        for rule in pickle.loads(pickle.dumps(rules.top(5))):
            cells = (dict(zip(header, map(str, row), strict=True)) for row in rows)
            expected = [all(meets(row, text) for text in rule.antecedent) for row in cells]
            assert rule.mask(frame).tolist() == expected


def test_dates_in_an_export(tmp_path, run):
    (tmp_path / "r.csv").write_text(
        "antecedent,consequent,count,antecedent_count\n"
        '"sold>=2024-03-15 & weekday(sold) in {Sat, Sun}",y=late,9,9\nhour(sold)<6,y=night,5,5\n'
    )
    later = tmp_path / "later.csv"
    later.write_text("id,sold\na,16/03/2024 12:00\nb,09/03/2024 12:00\nc,18/03/2024 05:00\n")
    assert [each[1] for each in run(tmp_path / "r.csv", later)] == ["late", "", "night"]
    assert [each[1] for each in run(tmp_path / "r.csv", later, lacks="sold")] == [""] * 3
    later.write_text("id,sold\na,01/03/2024\n")
    run(tmp_path / "r.csv", later, status=2)
    assert "day or the month" in run.err


@pytest.mark.parametrize("find", ["mine", "top", "discover"])
def test_baskets(find, tmp_path, run):
    rng = random.Random(find)
    names = ["tea & jam", "=sum", "a,b", "10", "9", "rye", "oil", "fig"]

    def baskets(size):
        drawn = [set(rng.sample(names, rng.randint(1, 4))) for _ in range(size)]
        return [sorted(b | {names[names.index(min(b)) - 1]}) for b in drawn]

    options = {"mine": {"min_confidence": 0.3}, "top": {"top": 30}, "discover": {}}[find]
    search = rulevault.discover if find == "discover" else rulevault.mine
    later, path = [*baskets(40), ["new"]], tmp_path / "later.csv"
    oracle.write_table(path, later[0], later[1:])
    with search(baskets(300), **options) as rules:
        decided, violated, suggested = [], [], []
        ordered = in_order(rules)
        for number, basket in enumerate(later, 1):
            matching = [rule for rule in ordered if set(rule.antecedent) <= set(basket)]
            best = {}
            for rule in (rule for rule in matching if rule.consequent not in basket):
                best.setdefault(rule.consequent, rule)
            firsts = list(best.values())
            assert [r.text for r in rules.recommend(basket, n=3)] == [r.text for r in firsts[:3]]
            decided += [line(number, matching[0]) if matching else (str(number), "", "", "")]
            violated += [line(number, rule, "") for rule in firsts[:1]]
            suggested += [line(number, rule) for rule in firsts[:3]]
        assert suggested
        for use, expected in (
            ({}, decided),
            ({"violations": True}, violated),
            ({"recommend": 3}, suggested),
        ):
            assert lines_of(rules.apply(later, **use)) == expected
            for name in EXPORTS[:3]:
                rules.write(tmp_path / f"r.{name}")
                lines = run(tmp_path / f"r.{name}", path, no_header=True, **use)
                assert [tuple(cell.lstrip("'") for cell in each) for each in lines] == expected
        assert ordered[0].mask(later).tolist() == [{*ordered[0].antecedent} <= {*b} for b in later]


def test_the_id_of_a_basket_is_kept(monkeypatch, tmp_path):
    monkeypatch.setattr("rulevault.ingest.readers.frame.BATCH_CELLS", 1)
    orders = [f"o{n % 100}" for n in range(150)]
    frame = pd.DataFrame({"order": orders, "item": ["tea"] * 100 + ["jam"] * 50})
    (tmp_path / "b.csv").write_text("id,a,b\nx,tea,jam\ny,tea\n")
    with rulevault.mine([["tea", "jam"]] * 3) as rules:
        long = {"id_column": "order", "item_column": "item"}
        assert (
            rules.apply(frame, recommend=2, keep="order", **long)["order"].to_pylist()
            == orders[50:100]
        )
        found = rules.apply(tmp_path / "b.csv", recommend=1, keep="id", id_column="id")
        assert lines_of(found) == [("y", "2", "jam", "1.0", "tea -> jam")]


@pytest.fixture
def plans(tmp_path):
    mined = {"plan": [*"aaab"], "spare": [*"xyxy"], "paid": ["-1", "-1", "-1", "=1+1"]}
    (tmp_path / "later.csv").write_text("row,plan\n@7,a\n8,b\n9,c\n")
    with rulevault.mine(mined, store=tmp_path / "store") as rules:
        rules.filter(lacks="spare", sort="count").write(tmp_path / "rules.csv")
        rules.write(tmp_path / "counts.csv", counts_only=True)
    return tmp_path


def test_the_output_stays_text_and_unused_columns_may_be_absent(plans, run):
    arguments = plans / "store", plans / "later.csv", "--lacks", "spare", "--keep", "row"
    assert run(*arguments) == [
        ("'@7", "1", "-1", "1.0", "plan=a -> paid=-1"),
        ("8", "2", "'=1+1", "1.0", "plan=b -> paid==1+1"),
        ("9", "3", "", "", ""),
    ]
    assert "Of 3 rows, 2 match a rule." in run.err
    run(*arguments, output=plans / "out.parquet")
    table = pq.read_table(plans / "out.parquet")
    assert table.column_names == ["row_2", "row", "prediction", "confidence", "rule"]
    assert table["prediction"].to_pylist() == ["-1", "=1+1", None]


def test_an_export_that_a_spreadsheet_has_saved(plans, run):
    (plans / "rules.csv").write_bytes(
        "\ufeffnote;consequent;antecedent;count;antecedent_count;support;lift\r\n"
        "ok;paid=-1;plan=a;3;3;75,00%;1,33333\r\n;;;;;;\r\n".encode()
    )
    for lowest, value in (1.3, "-1"), (1.4, ""):
        lines = run(plans / "rules.csv", plans / "later.csv", min_lift=lowest)
        assert [each[1] for each in lines] == [value, "", ""]
        assert "never seen" not in run.err
    (plans / "later.csv").write_text("id,plan\n1,A\n2,A\n")
    run(plans / "rules.csv", plans / "later.csv")
    assert "never seen" in run.err


@pytest.mark.parametrize(
    ("rules", "options", "words"),
    [
        ("store", {}, "lacks the column 'spare'"),
        ("rules.csv", {"violations": True}, "lack the column 'paid'"),
        ("rules.csv", {"recommend": 2}, "Only baskets"),
        ("rules.csv", {"general": True}, "needs the mined rows"),
        ("rules.csv", {"output": "rules.csv"}, "also an input"),
        ("counts.csv", {"min_lift": 1}, "support and lift"),
        ("later.csv", {}, "neither a store nor"),
        ("a=1,y=2,5,4", {}, "Rule 1 of"),
        ("plan=a & plan=b,y=2,1,1", {}, "twice"),
    ],
)
def test_refusals(plans, run, monkeypatch, rules, options, words):
    monkeypatch.chdir(plans)
    if "=" in rules:
        (plans / "typed.csv").write_text(f"antecedent,consequent,count,antecedent_count\n{rules}\n")
    assert run("typed.csv" if "=" in rules else rules, "later.csv", status=2, **options) == []
    assert words in run.err


def test_no_rows_and_no_rules(plans):
    with rulevault.open(plans / "store") as rules:
        frame = pd.DataFrame({"plan": ["a"], "spare": ["x"]})
        assert rules.apply(frame[:0]).column_names == ["row", "prediction", "confidence", "rule"]
        assert lines_of(rules.apply(frame, min_count=99)) == [("1", "", "", "")]
        with pytest.raises(UsageError, match="Only baskets"):
            rules.recommend(["plan=a"])
