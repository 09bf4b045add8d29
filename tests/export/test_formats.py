"""Each format, read by a general-purpose reader, holds the oracle's rules."""

import csv
import json
import math
import random
import re
from collections import Counter
from itertools import combinations

import duckdb
import oracle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulevault

FIRST = ["antecedent", "consequent", "count", "antecedent_count", "support", "confidence", "lift"]
LISTS = ("antecedent", "optional", "itemset")


def read_csv(path):
    """Undoes what docs/exports.md says is done to an item."""

    def value(name, cell):
        if name not in (*LISTS, "consequent"):
            return float(cell)
        cell = re.sub(r"^'(?=[-=+@])", "", cell)
        if name == "consequent":
            return cell
        items = cell.split(" & ") if cell else []
        return [re.sub(r"(?<![^ ])\\(\\*&)(?![^ ])", r"\1", item) for item in items]

    with open(path, newline="", encoding="utf-8") as file:
        return [{k: value(k, cell) for k, cell in row.items()} for row in csv.DictReader(file)]


def read_json_lines(path):
    lines = path.read_text("utf-8").splitlines()
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


READERS = {
    "csv": read_csv,
    "jsonl": read_json_lines,
    "parquet": lambda path: pq.read_table(path).to_pylist(),
}
every_reader = pytest.mark.parametrize("form", READERS)


def exported(rules, folder, form, **options):
    rules.write(folder / f"rules.{form}", **options)
    return READERS[form](folder / f"rules.{form}")


def as_dict(rows):
    found = {
        (frozenset(row["antecedent"]), row["consequent"]): (row["count"], row["antecedent_count"])
        for row in rows
    }
    assert len(found) == len(rows)
    return found


@every_reader
@pytest.mark.parametrize("name", ["awkward", "family"])
def test_rules_and_figures_read_back_exactly(name, form, request, tmp_path):
    case = request.getfixturevalue(name)
    rows = exported(case.rules, tmp_path, form)
    assert as_dict(rows) == case.expected
    classes = Counter(f"{case.header[-1]}={row[-1]}" for row in case.rows)
    total = len(case.rows)
    for row in rows:
        count, matched = int(row["count"]), int(row["antecedent_count"])
        assert list(row) == FIRST
        assert row["support"] == count / total
        assert row["confidence"] == count / matched
        assert row["lift"] == count * total / (matched * classes[row["consequent"]])


@every_reader
def test_compact_lines_stand_for_every_rule_once(family, form, tmp_path):
    rows = exported(family.rules, tmp_path, form, compact=True)
    assert len(rows) == family.rules.stats["families"]
    assert list(rows[0]) == [*FIRST, "optional"]
    members = [
        row | {"antecedent": [*row["antecedent"], *added]}
        for row in rows
        for size in range(len(row["optional"]) + 1)
        for added in combinations(row["optional"], size)
    ]
    assert as_dict(members) == family.expected


@every_reader
def test_compact_plain_rules_have_no_optional_items(awkward, form, tmp_path):
    rows = exported(awkward.rules, tmp_path, form, compact=True)
    assert as_dict(rows) == awkward.expected
    assert {tuple(row["optional"]) for row in rows} == {()}


@every_reader
def test_measures_and_holdout_columns(family, form, tmp_path):
    other = oracle.write_table(tmp_path / "other.csv", family.header, family.rows[:20])
    view = family.rules.filter(holdout=other, sort="lift")
    rows = exported(view, tmp_path, form, measures="all")
    assert len(rows) == len(family.expected)
    assert any(rule.conviction == math.inf for rule in view)
    for row, rule in list(zip(rows, view, strict=True))[::7]:
        assert tuple(row["antecedent"]) == rule.antecedent
        for name in list(row)[len(FIRST) :]:
            value = rule.extra[name] if name in rule.extra else getattr(rule, name)
            if form == "jsonl" and not math.isfinite(value):
                assert row[name] is None
            else:
                assert row[name] == pytest.approx(value, rel=1e-12, nan_ok=True)


@every_reader
def test_baskets_and_their_itemsets(form, tmp_path):
    chance = random.Random(4)
    products = ["tea", "jam & co", "=oat", "b,c", "-1", "f", "g"]
    baskets = [chance.sample(products, chance.randint(1, 5)) for _ in range(40)]
    path = tmp_path / f"itemsets.{form}"
    with rulevault.mine(baskets, min_count=3, min_confidence=0.5, itemsets=path) as rules:
        assert as_dict(exported(rules, tmp_path, form)) == oracle.rules(baskets, 0.5, min_count=3)
    rows = READERS[form](path)
    expected = {items: n for items, n in oracle.itemsets(baskets).items() if items and n >= 3}
    assert len(rows) == len(expected)
    assert {frozenset(row["itemset"]): row["count"] for row in rows} == expected
    assert all(row["support"] == row["count"] / 40 for row in rows)


@every_reader
def test_keys_of_several_words(form, tmp_path):
    header, rows = oracle.random_table(random.Random(6), 30, [9] * 40)
    path = oracle.write_table(tmp_path / "wide.csv", header, rows)
    with rulevault.mine(path, max_length=2, min_count=2) as rules:
        expected = oracle.class_rules(header, rows, 0.8, max_length=2, min_count=2)
        assert as_dict(exported(rules, tmp_path, form)) == expected


@every_reader
def test_no_rules(family, form, tmp_path):
    assert exported(family.rules.filter(min_count=1000), tmp_path, form) == []
    if form == "csv":
        assert (tmp_path / "rules.csv").read_text() == ",".join(FIRST) + "\n"


def test_no_csv_cell_is_a_formula(awkward, tmp_path):
    awkward.rules.write(tmp_path / "rules.csv")
    with open(tmp_path / "rules.csv", newline="", encoding="utf-8") as file:
        starts = {cell[0] for row in csv.reader(file) for cell in row}
    assert "'" in starts
    assert not starts & set("=+-@\t\r")


def test_ordinary_labels_are_unchanged(tmp_path):
    rows = [["[30, 45)", "-1", "R&D", "<=50K"]] * 2
    path = oracle.write_table(tmp_path / "t.csv", ["age", "x", "team", "income"], rows)
    with rulevault.mine(path) as rules:
        rules.filter(min_length=3).write(tmp_path / "rules.csv")
    assert (tmp_path / "rules.csv").read_text().splitlines()[1] == (
        '"age=[30, 45) & x=-1 & team=R&D",income=<=50K,2,2,1.0,1.0,1.0'
    )


def test_a_tiny_support_keeps_its_digits(tmp_path):
    rows = [["x", 1, "a"], ["x", 2, "b"], ["z", 2_000_000_000, "b"]]
    path = oracle.write_table(tmp_path / "t.csv", ["c", "n", "y"], rows)
    with rulevault.mine(path, weight="n", min_confidence="1/3", consequent="a") as rules:
        [row] = exported(rules, tmp_path, "csv")
    assert (row["support"], row["confidence"]) == (1 / 2_000_000_003, 1 / 3)


def test_text_is_one_printable_line_a_rule(awkward, tmp_path):
    awkward.rules.write(tmp_path / "rules.txt")
    lines = (tmp_path / "rules.txt").read_text("utf-8").splitlines()
    assert len(lines) == len(awkward.expected)
    assert all(line.isprintable() for line in lines)
    assert any("\\x1b[31mred" in line for line in lines)


def test_text_of_a_family(tmp_path):
    rows = [["x", "k", "1"]] * 2 + [["x", "k", "0"], ["z", "j", "0"], ["z", "k", "0"]]
    path = oracle.write_table(tmp_path / "t.csv", ["a", "b", "y"], rows)
    with rulevault.mine(path, min_confidence=0.6, consequent="1", algorithm="families") as rules:
        rules.write(tmp_path / "rules.txt", compact=True)
    assert (tmp_path / "rules.txt").read_text() == (
        "a=x [& b=k] -> y=1  (2 of 3, support 0.4, confidence 0.666667, lift 1.66667)\n"
    )


@every_reader
def test_duckdb_reads_the_file(awkward, form, tmp_path):
    awkward.rules.write(tmp_path / f"rules.{form}")
    query = f"SELECT count(*), sum(count), sum(antecedent_count) FROM '{tmp_path}/rules.{form}'"
    sums = map(sum, zip(*awkward.expected.values(), strict=True))
    assert duckdb.connect().execute(query).fetchone() == (len(awkward.expected), *sums)


def test_arrow_and_parquet_have_plain_types(family, tmp_path):
    family.rules.write(tmp_path / "rules.parquet")
    table = family.rules.to_arrow()
    table.validate(full=True)
    types = [pa.list_(pa.string()), pa.string(), *[pa.int64()] * 2, *[pa.float64()] * 3]
    assert table.schema.types == types
    assert pq.read_table(tmp_path / "rules.parquet").equals(table)
    assert family.rules.to_batches().read_all().equals(table)


def test_pandas(awkward):
    frame = awkward.rules.to_pandas()
    assert frame.to_dict("records") == awkward.rules.to_arrow().to_pylist()
    nothing = awkward.rules.filter(min_count=1000)
    assert list(nothing.to_pandas()) == FIRST
    assert len(nothing.to_pandas(mlxtend=True)) == 0


def test_mlxtend_columns(tmp_path):
    rows = [["x", "1"]] * 3 + [["x", "0"], ["z", "1"]] + [["z", "0"]] * 5
    path = oracle.write_table(tmp_path / "t.csv", ["a", "y"], rows)
    with rulevault.mine(path, min_confidence=0.7, consequent="1") as rules:
        [row] = rules.to_pandas(mlxtend=True).to_dict("records")
    assert row.pop("antecedents") == frozenset({"a=x"})
    assert row.pop("consequents") == frozenset({"y=1"})
    assert row == pytest.approx(
        {
            "antecedent support": 0.4,
            "consequent support": 0.4,
            "support": 0.3,
            "confidence": 0.75,
            "lift": 15 / 8,
            "representativity": 1,
            "leverage": 7 / 50,
            "conviction": 12 / 5,
            "zhangs_metric": 7 / 9,
            "jaccard": 3 / 5,
            "certainty": 7 / 12,
            "kulczynski": 0.75,
            "count": 3,
            "antecedent_count": 4,
        }
    )
