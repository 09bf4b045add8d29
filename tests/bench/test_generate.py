import csv
import itertools
import statistics
from collections import Counter

import generate
import pytest


def columns_of(path):
    header, *rows = csv.reader(path.read_text().splitlines())
    return dict(zip(header, zip(*rows, strict=True), strict=True))


@pytest.mark.parametrize("generator", [generate.paper, generate.untuned, generate.quest])
def test_the_seed_decides_the_file(generator, tmp_path):
    files = []
    for seed in (1, 1, 2):
        generator(tmp_path / "file", rows=200, seed=seed)
        files.append((tmp_path / "file").read_bytes())
    assert files[0] == files[1] != files[2]


def test_the_papers_table_follows_its_table_1(tmp_path, monkeypatch):
    monkeypatch.setattr(generate, "_CHUNK", 6000)
    generate.paper(tmp_path / "t.csv", rows=20_000)
    table = {name: list(map(int, cells)) for name, cells in columns_of(tmp_path / "t.csv").items()}
    assert len(table["group"]) == 20_000
    assert table["car"][:100] != table["car"][6000:6100]
    assert [len(set(cells)) for cells in table.values()] == [3, 8, 4, 5, 20, 9, 5, 3, 2, 10]

    def seen(name, **where):
        rows = (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
        return {row[name] for row in rows if where.items() <= row.items()}

    assert seen("commission", salary=2) == {0}
    assert 0 not in seen("commission", salary=0)
    assert table["commission"].count(0) / 20_000 == pytest.approx(75 / 130, abs=0.015)
    assert seen("hvalue", zipcode=0) == {0}
    assert seen("hvalue", zipcode=8) == {1, 2, 3, 4}
    # The class cuts age in three and the column in four, so only the outer bins settle it.
    assert seen("group", age=3, salary=1, loan=1) == {(7 * 2 + 3 + 5) % 10}
    assert seen("group", age=1, salary=0, loan=0) == {0, 7}


@pytest.mark.parametrize("attributes", range(5, 13))
def test_the_papers_table_keeps_the_partitioned_columns(attributes, tmp_path):
    generate.paper(tmp_path / "t.csv", rows=10, attributes=attributes)
    *names, target = columns_of(tmp_path / "t.csv")
    assert (len(names), target) == (attributes, "group")
    assert {"car", "zipcode", "commission"} <= set(names)


def test_untuned_tables_have_the_shape_they_are_named_for(tmp_path):
    def table(shape):
        generate.untuned(tmp_path / "t.csv", shape, rows=3000)
        return columns_of(tmp_path / "t.csv")

    def commonest(cells):
        return Counter(cells).most_common(1)[0][1] / len(cells)

    def predictability(columns):
        groups = {}
        for parent, child in zip(columns["a0"], columns["a1"], strict=True):
            groups.setdefault(parent, []).append(child)
        return min(map(commonest, groups.values()))

    assert commonest(table("skewed")["a0"]) > 0.4 > commonest(table("random")["a0"])
    assert predictability(table("correlated")) > 0.65 > predictability(table("random"))
    assert max(len(set(cells)) for cells in table("many-values").values()) > 200
    assert len(set(table("many-classes")["class"])) == 40
    assert len(table("random")) == 61


@pytest.mark.parametrize("size", [10, 20])
def test_quest_baskets_have_their_mean_size_and_hold_patterns(size, tmp_path):
    generate.quest(tmp_path / "b.dat", rows=2000, size=size)
    baskets = [line.split() for line in (tmp_path / "b.dat").read_text().splitlines()]
    assert len(baskets) == 2000
    assert all(0 < len(basket) == len(set(basket)) for basket in baskets)
    assert statistics.mean(map(len, baskets)) == pytest.approx(size, rel=0.1)
    items = Counter(itertools.chain(*baskets))
    pairs = Counter(pair for basket in baskets for pair in itertools.combinations(basket, 2))
    lifts = [n * 2000 / (items[a] * items[b]) for (a, b), n in pairs.items() if n >= 10]
    assert max(lifts) > 10
