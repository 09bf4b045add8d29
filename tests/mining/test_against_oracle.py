"""Every miner equals brute force, whatever the budget, partition, blocking and workers."""

import random

import oracle
import pytest

import rulevault

CONFIDENCES = ["0", "0.3", "0.5", "2/3", "0.8", "1"]
BLOCKINGS = ["auto", "random", "heuristic-1", "heuristic-2"]


def draw_table(chance, tmp_path):
    cardinalities = [chance.choice([1, 2, 3, 5, 9]) for _ in range(chance.randint(1, 6))]
    header, rows = oracle.random_table(
        chance,
        chance.choice([3, 60, 900]),
        cardinalities,
        classes=chance.choice([1, 2, 3, 12]),
        missing=chance.choice([0, 0.1]),
        skew=chance.choice([0, 0.7]),
    )
    return header, rows, oracle.write_table(tmp_path / "t.csv", header, rows)


def draw_engine(chance):
    workers = chance.choice([1, 1, 2, 3])
    return {"workers": workers, "memory": workers * chance.choice([16, 40, 1024]) << 10}


def draw_filters(chance):
    return {
        "min_count": chance.choice([1, 1, 3]),
        "max_length": chance.choice([None, None, 1, 3]),
        "general": chance.random() < 0.3,
        "min_improvement": chance.choice([None, None, "0", "0.1"]),
    }


def check(source, expected, **options):
    with rulevault.mine(source, **options) as result:
        assert oracle.as_dict(result) == expected
        stats = result.stats
    assert stats["rules"] == sum(level["rules"] for level in stats["levels"]) == len(expected)
    buffer = stats["buffer"]
    assert buffer["m1_peak"] <= buffer["m1_bytes"] and buffer["m2_peak"] <= buffer["m2_bytes"]
    assert buffer["m1_bytes"] + buffer["m2_bytes"] <= options.get("memory", 512 << 20)
    return stats


@pytest.mark.parametrize("seed", range(60))
def test_the_three_miners_on_class_rules(seed, tmp_path):
    chance = random.Random(seed)
    header, rows, path = draw_table(chance, tmp_path)
    confidence = chance.choice(CONFIDENCES)
    limits = {"min_count": chance.choice([1, 1, 3]), "max_length": chance.choice([None, None, 2])}
    wanted = chance.choice([None, None, [f"y={rows[0][-1]}"]])
    expected = oracle.class_rules(header, rows, confidence, **limits)
    expected = {rule: n for rule, n in expected.items() if not wanted or rule[1] in wanted}
    columns = chance.sample(header[:-1], min(3, len(header) - 1))
    plan = {
        "blocking": chance.choice(BLOCKINGS),
        "partition": chance.choice([None, {name: chance.randint(1, 4) for name in columns}]),
        "m1": chance.choice([None, "10%", "70%"]),
    }
    for algorithm in ("confidence", "apriori", "families"):
        options = limits | draw_engine(chance) | (plan if algorithm == "confidence" else {})
        stats = check(
            path,
            expected,
            algorithm=algorithm,
            min_confidence=confidence,
            consequent=wanted,
            header=True,
            **options,
        )
        assert (stats["algorithm"], stats["workers"]) == (algorithm, options["workers"])


@pytest.mark.parametrize("seed", range(40))
def test_filters_on_tables(seed, tmp_path):
    chance = random.Random(seed)
    header, rows, path = draw_table(chance, tmp_path)
    confidence, filters, anything = chance.choice(CONFIDENCES), draw_filters(chance), seed % 2
    if anything:
        expected = oracle.rules(oracle.baskets_of(header, rows), confidence, **filters)
    else:
        expected = oracle.class_rules(header, rows, confidence, **filters)
    options = filters | draw_engine(chance)
    check(
        path, expected, min_confidence=confidence, any_consequent=anything, header=True, **options
    )


@pytest.mark.parametrize("seed", range(40))
def test_baskets(seed, tmp_path):
    chance = random.Random(seed)
    products = [f"p{n}" for n in range(chance.choice([4, 12, 40]))]
    popularity = [1 / (n + 1) for n in range(len(products))]
    baskets = [
        sorted(set(chance.choices(products, popularity, k=chance.randint(1, 8))))
        for _ in range(chance.choice([5, 300]))
    ]
    path = tmp_path / "b.dat"
    path.write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    confidence, filters = chance.choice(CONFIDENCES), draw_filters(chance)
    wanted = chance.choice([None, None, baskets[0][:2]])
    expected = oracle.rules(baskets, confidence, consequents=wanted, **filters)
    engine = draw_engine(chance)
    engine["memory"] *= 2
    with_itemsets = {"itemsets": tmp_path / "sets.csv"} if seed % 3 == 0 else {}
    options = filters | engine | with_itemsets
    check(path, expected, min_confidence=confidence, consequent=wanted, **options)
    if with_itemsets:
        counts = oracle.itemsets(baskets, filters["max_length"] and filters["max_length"] + 1)
        lines = [line.split(",") for line in (tmp_path / "sets.csv").read_text().splitlines()[1:]]
        assert len(lines) == len({line[0] for line in lines})
        assert {frozenset(line[0].split(" & ")): int(line[1]) for line in lines} == {
            items: n for items, n in counts.items() if items and n >= filters["min_count"]
        }


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
@pytest.mark.parametrize(
    ("rows", "cardinalities", "classes", "skew"),
    [
        pytest.param(1500, [3000] * 7, 3, 0.3, id="wide keys and thousands of values"),
        pytest.param(3000, [4, 3, 5], 400, 0, id="hundreds of classes"),
        pytest.param(4000, [2, 2, 300, 40], 2, 0.9, id="skewed buckets"),
    ],
)
def test_awkward_shapes(algorithm, rows, cardinalities, classes, skew, tmp_path):
    header, table = oracle.random_table(random.Random(0), rows, cardinalities, classes, 0.02, skew)
    path = oracle.write_table(tmp_path / "t.csv", header, table)
    expected = oracle.class_rules(header, table, 0.01)
    options = {"algorithm": algorithm, "min_confidence": 0.01, "categorical": header[:-1]}
    check(path, expected, memory=1 << 20 if algorithm == "apriori" else 96 << 10, **options)


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_weights_equal_repeated_rows(algorithm, tmp_path):
    chance = random.Random(3)
    header, rows = oracle.random_table(chance, 200, [3, 4, 2, 3], classes=3)
    weights = [chance.choice([1, 1, 2, 70]) for _ in rows]
    counted = [[weight, *row] for weight, row in zip(weights, rows, strict=True)]
    path = oracle.write_table(tmp_path / "t.csv", ["n", *header], counted)
    expected = oracle.class_rules(header, [row[1:] for row in counted for _ in range(row[0])], 0.6)
    check(path, expected, algorithm=algorithm, weight="n", min_confidence=0.6)


def test_counts_near_the_limit_are_exact(tmp_path):
    rows = [["x", "p", "1", 1_600_000_000], ["x", "p", "0", 400_000_000], ["x", "q", "0", 1]]
    path = oracle.write_table(tmp_path / "t.csv", ["a", "b", "y", "n"], rows)
    for algorithm in ("confidence", "apriori", "families"):
        with rulevault.mine(path, weight="n", target="y", algorithm=algorithm) as result:
            found = oracle.as_dict(result)
        assert found[frozenset({"b=p"}), "y=1"] == (1_600_000_000, 2_000_000_000)
        assert (frozenset({"a=x"}), "y=1") not in found
