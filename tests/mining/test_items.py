"""The search by items equals brute force and Apriori, whatever the budget, weights and workers."""

import json
import random

import oracle
import pytest

import rulevault
from rulevault.mining.families.items import tasks as branches

KINDS = ["frequent", "closed", "maximal"]


def draw_baskets(chance):
    """Sparse or dense, with items that always come together and one that every basket may have."""
    products = [f"p{n}" for n in range(chance.choice([3, 9, 60, 300]))]
    popularity = [(n + 1) ** -chance.choice([0.3, 1]) for n in range(len(products))]
    always = chance.choice([[], [], ["bag"]])
    baskets = []
    for _ in range(chance.choice([4, 90, 1200])):
        basket = set(chance.choices(products, popularity, k=chance.randint(1, 6)))
        baskets.append(sorted(basket | {f"{p}b" for p in basket & {"p1", "p2"}} | {*always}))
    return baskets


def draw_engine(chance, monkeypatch):
    """Sometimes with tasks that return at every chance."""
    if chance.random() < 0.4:
        monkeypatch.setattr(branches, "_TASK_STEPS", 20_000)
        monkeypatch.setattr(branches, "_STEPS_A_CELL", 0)
        monkeypatch.setattr(branches, "_FOUND_BYTES", 2000)
    workers = chance.choice([1, 1, 2])
    return {"workers": workers, "memory": workers * chance.choice([16, 48, 4096]) << 10}


def draw_source(chance, tmp_path):
    """The baskets with their copies, and the options that read them, perhaps with weights."""
    baskets, path = draw_baskets(chance), tmp_path / "b.csv"
    weights = [chance.choice([1, 1, 2, 7, 64]) for _ in baskets]
    if chance.random() < 0.5:
        return baskets, {"source": baskets}
    products = sorted(set().union(*baskets))
    lines = [[n, *(int(p in b) for p in products)] for b, n in zip(baskets, weights, strict=True)]
    oracle.write_table(path, ["n", *products], lines)
    copies = [
        basket for basket, weight in zip(baskets, weights, strict=True) for _ in range(weight)
    ]
    return copies, {"source": path, "layout": "onehot", "weight": "n"}


def as_dict(itemsets):
    found = {frozenset(each.items): each.count for each in itemsets}
    assert len(found) == len(itemsets)
    return found


def check_buffers(stats):
    buffer = stats["buffer"]
    assert buffer["m1_peak"] <= buffer["m1_bytes"] and buffer["m2_peak"] <= buffer["m2_bytes"]


@pytest.mark.parametrize("seed", range(40))
def test_rules(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    baskets, reading = draw_source(chance, tmp_path)
    confidence = chance.choice(["0", "0.5", "1"])
    limits = {
        "min_count": chance.choice([1, 3, 9]),
        "max_length": chance.choice([None, None, 1, 3]),
    }
    wanted = chance.choice([None, None, baskets[0][:2]])
    expected = oracle.rules(baskets, confidence, consequents=wanted, **limits)
    options = reading | limits | {"min_confidence": confidence, "consequent": wanted}
    with rulevault.mine(**options, **draw_engine(chance, monkeypatch)) as result:
        assert oracle.as_dict(result) == expected
        assert (result.stats["algorithm"], result.count) == ("families", len(expected))
        assert [rule.count for rule in result.top(3, sort="count")] == sorted(
            (count for count, _ in expected.values()), reverse=True
        )[:3]
        check_buffers(result.stats)
    with rulevault.mine(**options, algorithm="apriori", workers=1) as result:
        assert oracle.as_dict(result) == expected


@pytest.mark.parametrize("seed", range(30))
def test_itemsets(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    baskets, reading = draw_source(chance, tmp_path)
    limits = {
        "min_count": chance.choice([1, 3, 9]),
        "max_length": chance.choice([None, None, 1, 3]),
    }
    engine = draw_engine(chance, monkeypatch)
    for kind in KINDS:
        which = {kind: True} if kind != "frequent" else {}
        with rulevault.itemsets(**reading, **limits, **engine, **which) as found:
            assert as_dict(found) == oracle.itemsets_of_kind(baskets, kind, **limits)
            check_buffers(found.stats)


@pytest.mark.parametrize("memory", ["32KB", "64MB"])
@pytest.mark.parametrize("kind", KINDS)
def test_itemsets_of_a_dense_table(kind, memory, tmp_path):
    header, rows = oracle.random_table(random.Random(1), 2500, [2, 2, 3, 2, 4, 1, 3], 2, 0.05, 0.5)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    which = {kind: True} if kind != "frequent" else {}
    with rulevault.itemsets(path, min_count=12, memory=memory, **which) as found:
        assert as_dict(found) == oracle.itemsets_of_kind(oracle.baskets_of(header, rows), kind, 12)


def test_a_small_budget_reads_the_rows_a_few_times_and_not_once_a_part():
    chance = random.Random(0)
    baskets = [[f"p{n}" for n in chance.sample(range(2000), 5)] for _ in range(20_000)]
    with rulevault.mine(baskets, min_count=2, memory="256KB", workers=1) as result:
        assert oracle.as_dict(result) == oracle.rules(baskets, 0.8, min_count=2)
        io = result.stats["io"]["tuples"]
    # A basket goes to a part for each of its items. Scanning for each of 30 parts would read 30x.
    assert 4 * len(baskets) < io["records_written"] < 8 * len(baskets)
    assert io["records_read"] < 12 * len(baskets)


@pytest.mark.parametrize("memory", ["32KB", "64MB"])
@pytest.mark.parametrize("stop_at", [1, 2])
def test_an_interrupted_search_resumes_with_its_itemsets(tmp_path, monkeypatch, memory, stop_at):
    monkeypatch.setattr(branches, "_TASK_STEPS", 20_000)
    monkeypatch.setattr(branches, "_STEPS_A_CELL", 0)
    monkeypatch.setattr(branches, "_FOUND_BYTES", 2000)
    monkeypatch.setattr("rulevault.mining.checkpoint._WORK_A_SAVE", 0)
    chance, shares = random.Random(0), [1]
    baskets = [[f"p{n}" for n in chance.sample(range(25), 5)] for _ in range(900)]

    def stop(stage, done, total):
        """Halfway through the search for rules, or that for itemsets."""
        if stage == "Searching":
            shares.append(done)
            if done > 0.5 and shares.count(1) == stop_at:
                raise KeyboardInterrupt

    options = {"store": tmp_path / "s", "memory": memory, "itemsets": tmp_path / "i.csv"}
    with pytest.raises(KeyboardInterrupt):
        rulevault.mine(baskets, min_confidence=0.3, progress=stop, **options)
    with rulevault.mine(baskets, min_confidence=0.3, **options) as result:
        assert result.stats["resumed"]
        assert oracle.as_dict(result) == oracle.rules(baskets, 0.3, min_count=2)
        assert as_dict(rulevault.Itemsets(result)) == oracle.itemsets_of_kind(
            baskets, "frequent", 2
        )


def test_on_a_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    chance = random.Random(0)
    baskets = [[f"p{n}" for n in chance.sample(range(90), 5)] for _ in range(1500)]
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", local_directory=str(tmp_path), **settings) as client:
        options = {"cluster": client, "memory": "96KB"}
        with rulevault.mine(baskets, min_confidence=0.3, **options) as result:
            assert oracle.as_dict(result) == oracle.rules(baskets, 0.3, min_count=2)
            assert all(each["tasks"] for each in result.stats["network"]["workers"].values())
        for kind in KINDS[1:]:
            with rulevault.itemsets(baskets, **{kind: True}, **options) as found:
                assert as_dict(found) == oracle.itemsets_of_kind(baskets, kind, 2)


@pytest.mark.parametrize("seed", range(12))
def test_the_default_support_is_the_lowest_round_one_that_gives_few_enough(seed, monkeypatch):
    chance = random.Random(seed)
    baskets = [
        [f"p{n}" for n in chance.sample(range(14), chance.randint(2, 8))] for _ in range(200)
    ]
    baskets = [basket + ["with p0"] * ("p0" in basket) for basket in baskets]
    if seed % 2:
        counts = [n for n, _ in oracle.rules(baskets, 0.5, min_count=2).values()]
    else:
        counts = list(oracle.itemsets_of_kind(baskets, "frequent", 2).values())
    sizes = {least: sum(n >= least for n in counts) for least in (2, 4, 6, 10, 20, 30)}
    most = sizes[chance.choice([2, 4, 6, 10])] - chance.choice([0, 1])
    monkeypatch.setattr("rulevault.mining.run.USEFUL", most)
    least = min(count for count, size in sizes.items() if size <= most)
    engine = draw_engine(chance, monkeypatch)
    find = rulevault.mine if seed % 2 else rulevault.itemsets
    with find(baskets, **({"min_confidence": 0.5} if seed % 2 else {}), **engine) as result:
        assert (result.stored.goal.min_count, result.count) == (least, sizes[least])
        assert result.stats.get("raised_support") == (f"{least // 2}%" if least > 2 else None)


LONG_ORDERS = [[f"p{n}" for n in range(60)]] * 3 + [["tea", "jam"]] * 97


def test_baskets_with_countless_rules_get_a_higher_support_before_any_is_written(tmp_path, cli):
    (tmp_path / "b.dat").write_text("".join(" ".join(basket) + "\n" for basket in LONG_ORDERS))
    done = cli("mine", "b.dat", "--stats", "s.json")
    assert "Found 2 rules" in done.stdout and "raised to 5% (5 baskets)" in done.stdout
    assert json.loads((tmp_path / "s.json").read_text())["io"]["rules"]["records_written"] == 2


@pytest.mark.parametrize("find", ["mine", "itemsets"])
@pytest.mark.parametrize(
    ("name", "low", "high"), [("min_count", 2, 5), ("min_support", "2%", "5%")]
)
def test_a_refusal_offers_a_higher_support(find, name, low, high):
    with pytest.raises(rulevault.TooLargeError, match="on disk") as refusal:
        getattr(rulevault, find)(LONG_ORDERS, max_size="8MB", **{name: low})
    assert refusal.value.remedy == {name: high}


def test_closed_itemsets_stop_at_the_limit_of_time():
    chance = random.Random(0)
    baskets = [[f"p{n}" for n in chance.sample(range(60), 40)] for _ in range(300)]
    with pytest.raises(rulevault.TooLargeError, match="--max-time none") as refusal:
        rulevault.itemsets(baskets, closed=True, min_count=3, max_time="0.2s", workers=1)
    with rulevault.itemsets(baskets, closed=True, **refusal.value.remedy) as found:
        assert found.count > 60


@pytest.mark.parametrize("seed", range(6))
def test_families_stay_whole_under_a_length(seed, tmp_path):
    chance = random.Random(seed)
    header, rows = oracle.random_table(chance, 25, [2, 3, 4] * 3, missing=0.05)
    path, longest = oracle.write_table(tmp_path / "t.csv", header, rows), chance.randint(3, 6)
    expected = oracle.class_rules(header, rows, 0.6, max_length=longest)
    options = {"algorithm": "families", "min_confidence": 0.6, "max_length": longest}
    rulevault.mine(path, store=tmp_path / "s", min_lift=seed % 2 / 100, **options).close()
    with rulevault.open(tmp_path / "s") as result:
        assert oracle.as_dict(result) == expected and result.count == len(expected)
        assert result.stats["families"] < len(expected)
        has = {f"{header[n]}={rows[0][n]}" for n in (3, 6) if rows[0][n] != "?"}
        for shortest in (1, longest):
            some = result.filter(has=has, min_length=shortest)
            kept = {r: n for r, n in expected.items() if has <= r[0] and len(r[0]) >= shortest}
            assert oracle.as_dict(some) == kept and some.count == len(kept)
            assert oracle.as_dict(some.filter(sort="length", top=len(kept) + 9)) == kept
            assert all((frozenset(r.antecedent), r.consequent) in kept for r in some.top(50))
        lines = result.to_arrow(compact=True).to_pylist()
        assert sum(2 ** len(line["optional"]) for line in lines) == len(expected)
