"""The `itemsets` verb and its result: filters, orders, exports and frames."""

import csv
import json
import random

import oracle
import pytest

import rulevault

CHANCE = random.Random(0)
BASKETS = [[f"p{n}" for n in CHANCE.sample(range(12), CHANCE.randint(1, 7))] for _ in range(150)]
FREQUENT = oracle.itemsets_of_kind(BASKETS, "frequent", 2)


@pytest.fixture(scope="module")
def found():
    with rulevault.itemsets(BASKETS, min_count=2) as result:
        yield result


def as_dict(itemsets):
    return {frozenset(each.items): each.count for each in itemsets}


def test_filters_add_up(found):
    some = found.filter(has="p1", min_length=2).filter(
        lacks=["p2", "p3"], max_length=4, min_count=3
    )
    expected = {
        items: n
        for items, n in FREQUENT.items()
        if "p1" in items and not items & {"p2", "p3"} and 2 <= len(items) <= 4 and n >= 3
    }
    assert as_dict(some) == expected and len(some) == len(expected) > 10
    assert not list(found.filter(min_count=999, sort="count")) and not found.top(min_length=30)


@pytest.mark.parametrize(
    ("sort", "rank"),
    [("count", lambda n, size: (-n, size)), ("length", lambda n, size: (-size, -n))],
)
def test_orders(found, sort, rank):
    everything = list(found.filter(sort=sort))
    assert as_dict(everything) == FREQUENT
    expected = sorted(rank(n, len(items)) for items, n in FREQUENT.items())
    assert [rank(each.count, len(each.items)) for each in everything] == expected
    assert found.top(40, sort=sort) == everything[:40]


def test_frames(found):
    frame = found.filter(sort="count").to_pandas()
    assert list(frame.columns) == ["itemset", "count", "support"]
    assert dict(zip(map(frozenset, frame["itemset"]), frame["count"], strict=True)) == FREQUENT
    theirs = found.to_pandas(mlxtend=True)
    assert list(theirs.columns) == ["support", "itemsets"]
    supports = dict(zip(theirs["itemsets"], theirs["support"], strict=True))
    assert supports == {items: n / len(BASKETS) for items, n in FREQUENT.items()}


def test_an_export_that_is_too_large_is_refused(tmp_path):
    with (
        rulevault.itemsets([[f"product {n}" for n in range(14)]] * 2, max_size="600KB") as found,
        pytest.raises(rulevault.TooLargeError, match=r"16,383 itemsets would take about 1\.4"),
    ):
        found.write(tmp_path / "sets.csv")
    assert not (tmp_path / "sets.csv").exists()


def test_a_closed_result_says_so():
    with rulevault.itemsets(BASKETS, maximal=True) as found:
        view = found.filter(min_length=2)
    with pytest.raises(rulevault.UsageError, match="closed"):
        list(view)


def test_the_verb(tmp_path, cli):
    (tmp_path / "b.dat").write_text("".join(" ".join(basket) + "\n" for basket in BASKETS))
    closed = oracle.itemsets_of_kind(BASKETS, "closed", 4)
    done = cli("itemsets", "b.dat", "--closed", "--min-count", 4, "-o", "c.csv", "--store", "s")
    assert f"Found {len(closed):,} closed itemsets" in done.stdout, done.stderr
    header, *lines = csv.reader((tmp_path / "c.csv").read_text().splitlines())
    assert header == ["itemset", "count", "support"]
    assert {frozenset(items.split(" & ")): int(n) for items, n, _ in lines} == closed
    assert f"Found {len(closed):,} closed itemsets" in cli("info", "s").stdout
    cli("itemsets", "--store", "s", "--top", 1, "--counts-only", "-o", "t.jsonl")
    line = json.loads((tmp_path / "t.jsonl").read_text())
    assert list(line) == ["itemset", "count"] and line["count"] == max(FREQUENT.values())
    for wrong in (["--closed", "--maximal"], ["-o", "s.pmml"]):
        assert cli("itemsets", "b.dat", *wrong).returncode == 2


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "txt"])
def test_counts_only_rules(tmp_path, form):
    import pyarrow.parquet as pq

    path, names = tmp_path / f"r.{form}", ["antecedent", "consequent", "count", "antecedent_count"]
    with rulevault.mine([["a", "b"], ["a", "b"], ["a"]], min_confidence=1) as rules:
        rules.write(path, counts_only=True)
    row = dict(zip(names, [["b"], "a", 2, 2], strict=True))
    if form == "parquet":
        assert pq.read_table(path).to_pylist() == [row]
    elif form == "jsonl":
        assert json.loads(path.read_text()) == row
    else:
        texts = {"csv": ",".join(names) + "\nb,a,2,2\n", "txt": "b -> a  (2 of 2)\n"}
        assert path.read_text() == texts[form]


def test_conviction_is_infinite_where_mlxtend_has_it_so():
    with rulevault.mine([["a", "b"], ["a", "b"], ["a"]], min_confidence=1) as rules:
        assert rules.to_pandas(mlxtend=True)["conviction"].tolist() == [float("inf")]
