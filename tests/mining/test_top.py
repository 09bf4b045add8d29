"""The best K rules equal brute force with exact p-values, whatever the budget and the workers."""

import functools
import itertools
import math
import random
from collections import Counter
from contextlib import closing, contextmanager
from fractions import Fraction

import numpy as np
import oracle
import pytest

import rulevault
from rulevault.errors import BudgetError, TooLargeError, UsageError
from rulevault.ingest.load import load
from rulevault.mining.checkpoint import Checkpoint
from rulevault.mining.estimate import SizeEstimator
from rulevault.mining.planner import Limits
from rulevault.mining.top import TopMiner, miner
from rulevault.model.goal import Goal
from rulevault.model.rows import Table
from rulevault.model.rules import CANDIDATES, RuleBatch
from rulevault.options.engine import Engine
from rulevault.options.input import Input
from rulevault.progress import silent
from rulevault.scheduler import Budget, open_pool, open_workers
from rulevault.storage import PageStore


@functools.cache
def exact_p(count, matched, size, total):
    tail = range(count, min(matched, size) + 1)
    ways = sum(math.comb(size, n) * math.comb(total - size, matched - n) for n in tail)
    return Fraction(ways, math.comb(total, matched))


def brute_force(baskets, top, consequents=None, confidence=0, count=1, lift=0, length=None):
    """{(consequent, *antecedent): (count, antecedent_count)} from {item numbers: weight}."""
    counts = Counter()
    for basket, weight in baskets.items():
        for size in range(min(len(basket), (length or len(basket)) + 1) + 1):
            for items in itertools.combinations(basket, size):
                counts[items] += weight
    total, lowest, rules = counts[()], {}, []
    for items in sorted(counts, key=len):
        for at, consequent in enumerate(items):
            if consequents is not None and consequent not in consequents:
                continue
            antecedent = items[:at] + items[at + 1 :]
            right, matched, size = counts[items], counts[antecedent], counts[consequent,]
            p = exact_p(right, matched, size, total)
            parts = itertools.combinations(antecedent, len(antecedent) - 1) if antecedent else ()
            shorter = min((lowest[consequent, part] for part in parts), default=1)
            lowest[consequent, antecedent] = min(p, shorter)
            least = max(confidence, lift * Fraction(size, total))
            if p < shorter and right >= count and Fraction(right, matched) >= least:
                rules.append((p, len(antecedent), (consequent, *antecedent), (right, matched)))
    return {rule: both for _, _, rule, both in sorted(rules)[:top]}


class Data:
    """A source in a store, and the searches of it."""

    def __init__(self, store, source, **options):
        self.store, self.durable, self.max_seconds = store, False, math.inf
        self.schema, self.rows, _ = load(source, Input(**options), store, Engine(workers=1))

    def numbered(self, baskets, weights=None):
        numbers = {label: number for number, label in enumerate(self.schema.labels)}
        merged = Counter()
        for basket, weight in zip(baskets, weights or [1] * len(baskets), strict=True):
            merged[tuple(sorted(numbers[label] for label in basket))] += weight
        return merged

    def pool(self, workers=1, memory=64 << 20, progress=silent):
        return open_pool(self.store, Budget.split(memory, workers, Fraction(1, 2)), progress)

    def best(self, pool, top, consequents=None, confidence=0, count=1, lift=0, length=None):
        goal = Goal(
            Fraction(confidence), count, length, consequents, min_lift=Fraction(lift), top=top
        )
        search = TopMiner(self.rows, goal, Engine())
        limits = Limits(search, SizeEstimator(pool, self.rows), 1 << 30, self.max_seconds, float)
        limits.check()
        self.checkpoint = Checkpoint(self.store, limits, silent, durable=self.durable)
        self.checkpoint.restore()
        with pool:
            search.run(pool, self.checkpoint)
        assert not [bucket for bucket in self.store.buckets() if bucket.kind == CANDIDATES]
        found = {}
        for bucket, layout, _ in self.checkpoint.rules:
            batch = RuleBatch(layout, self.store.read(bucket))
            counts = zip(batch.counts.tolist(), batch.antecedent_counts.tolist(), strict=True)
            for items, both in zip(layout.unpack(batch.keys).tolist(), counts, strict=True):
                rule = tuple(item for item in items if item >= 0)
                assert rule not in found and len(rule) == bucket.level + 1
                found[rule] = both
        return found


@contextmanager
def stored(folder, source, **options):
    (folder / "store").mkdir()
    with closing(PageStore.create(folder / "store", 4096)) as store:
        yield Data(store, source, **options)


@contextmanager
def stored_baskets(folder, baskets):
    (folder / "b.dat").write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    with stored(folder, str(folder / "b.dat"), layout="baskets") as data:
        yield data, data.numbered(baskets)


def draw_baskets(chance, rows, items, density):
    """Some products go together, one copies another, and one follows the parity of three."""
    themes = [chance.sample(range(items), min(items, 3)) for _ in range(4)]
    baskets = []
    for _ in range(rows):
        basket = {item for item in range(items) if chance.random() < density / (1 + item % 3)}
        basket |= {item for item in chance.choice(themes) if chance.random() < 0.6}
        basket |= {items} if 0 in basket else set()
        basket |= {items + 1} if len(basket & {0, 1, 2}) % 2 else set()
        baskets.append([f"p{item}" for item in basket or {items + 2}])
    return baskets


def draw_limits(chance):
    return {
        "top": chance.choice([1, 3, 10, 40, 200, 10**9]),
        "confidence": chance.choice([0, 0, 0, Fraction(1, 2), Fraction(4, 5), 1]),
        "count": chance.choice([1, 1, 1, 4]),
        "lift": chance.choice([0, 0, 0, 1, Fraction(3, 2), 2]),
        "length": chance.choice([None, None, None, 1, 2, 4]),
    }


def draw_pool(chance, data, monkeypatch):
    monkeypatch.setattr(miner, "TASK_WORK", chance.choice([300_000, 10**8]))
    monkeypatch.setattr(miner, "FRONTIER_BYTES", chance.choice([0, 3000, 1 << 20]))
    workers = chance.choice([1, 1, 1, 2, 3])
    return data.pool(workers, workers * chance.choice([16, 64, 4096]) << 10)


@pytest.mark.parametrize("seed", range(60))
def test_baskets(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    shape = chance.choice([(4, 6, 0.8), (12, 7, 0.9), (30, 7, 0.5), (200, 7, 0.9), (150, 25, 0.05)])
    with stored_baskets(tmp_path, draw_baskets(chance, *shape)) as (data, baskets):
        limits = draw_limits(chance)
        if chance.random() < 0.3:
            items = range(len(data.schema.labels))
            limits["consequents"] = tuple(sorted(chance.sample(items, 2)))
        found = data.best(draw_pool(chance, data, monkeypatch), **limits)
        assert found == brute_force(baskets, **limits)


@pytest.mark.parametrize("seed", range(60))
def test_tables_with_weights(seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    header, rows = oracle.random_table(
        chance,
        chance.choice([6, 20, 120]),
        [chance.choice([1, 2, 2, 3, 5]) for _ in range(chance.randint(1, 6))],
        classes=chance.choice([1, 2, 2, 4]),
        missing=chance.choice([0, 0.1]),
        skew=chance.choice([0, 0.7]),
    )
    choices = chance.choice([[1], [1, 2, 3], [1, 1, 1, 2, 21]])
    weights = [chance.choice(choices) for _ in rows]
    weighted = [[weight, *row] for weight, row in zip(weights, rows, strict=True)]
    path = oracle.write_table(tmp_path / "t.csv", ["w", *header], weighted)
    with stored(tmp_path, str(path), weight="w", header=True, target="y") as data:
        assert isinstance(data.rows, Table)
        classes = tuple(data.rows.classes)
        consequents = chance.choice([classes, classes, classes[-1:], (0, classes[0]), None])
        limits = draw_limits(chance) | {"consequents": consequents}
        baskets = data.numbered(oracle.baskets_of(header, rows), weights)
        found = data.best(draw_pool(chance, data, monkeypatch), **limits)
        assert found == brute_force(baskets, **limits)


@pytest.mark.parametrize("memory", [32 << 10, 64 << 20])
def test_rare_products_which_have_no_full_bitmap(memory, tmp_path):
    chance = random.Random(1)
    baskets = draw_baskets(chance, 60, 20, 0.1) + [["a"], ["a", "b"]] * 2000
    baskets += [["a", *basket] for basket in draw_baskets(chance, 20, 20, 0.1)]
    chance.shuffle(baskets)
    with stored_baskets(tmp_path, baskets) as (data, baskets):
        rare = tuple(range(2, len(data.schema.labels)))
        found = data.best(data.pool(memory=memory), 150, rare)
        assert found == brute_force(baskets, 150, rare) and max(map(len, found)) > 3


def test_a_long_rule_that_no_part_hints_at(tmp_path):
    baskets = [
        [f"{'ny'[bit]}{place}" for place, bit in enumerate(bits)] + ["odd"] * (sum(bits) % 2)
        for bits in itertools.product([0, 1], repeat=7)
    ]
    with stored_baskets(tmp_path, baskets * 3) as (data, baskets):
        odd = (data.schema.labels.index("odd"),)
        found = data.best(data.pool(), 10, odd)
        assert found == brute_force(baskets, 10, odd) and set(map(len, found)) == {8}


def test_equal_p_values_of_different_tables_are_a_tie(tmp_path):
    """Right on 1 of 1 rows and on 2 of 3 both have a p of 1/2, so the longer rule adds nothing."""
    baskets = [["a", "b", "y"], ["a", "y"], ["a"], ["b", "y"], ["b"], ["c"]]
    with stored_baskets(tmp_path, baskets) as (data, _):
        a, b, y = map(data.schema.labels.index, "aby")
        assert data.best(data.pool(), 99, (y,)) == {(y, a): (2, 3), (y, b): (2, 3)}


def test_bitmaps_that_outgrow_the_budget_are_streamed(tmp_path):
    with stored_baskets(tmp_path, draw_baskets(random.Random(2), 20_000, 40, 0.3)) as (data, _):
        expected = data.best(data.pool(), 50, (0, 1, 2), length=2)
        pool, before = data.pool(memory=96 << 10), data.store.io()
        assert data.best(pool, 50, (0, 1, 2), length=2) == expected and len(expected) == 50
        traffic, buffers = (data.store.io() - before).total(CANDIDATES), pool.buffer_stats()
        assert buffers.m1_bytes + buffers.m2_bytes < 20_000 * 40 // 8
        assert traffic.pages_read > 3 * traffic.pages_written
        assert 0 < buffers.m1_peak <= buffers.m1_bytes and 0 < buffers.m2_peak <= buffers.m2_bytes


def test_the_bounds_spare_nearly_all_of_a_dense_table(tmp_path):
    """The 40 common products alone have 2^40 sets, most of which some basket holds."""
    chance = np.random.default_rng(3)
    has = chance.random((2000, 40)) < 0.95
    has[:, :12:3] = has[:, 1:12:3] & has[:, 2:12:3]
    baskets = [[f"p{item}" for item in np.flatnonzero(row)] for row in has]
    with stored_baskets(tmp_path, baskets) as (data, _):
        assert len(data.best(data.pool(), 20)) == 20
        assert sum(counted for counted, _ in data.checkpoint.levels.values()) < 100_000


def test_progress_moves_within_a_length(tmp_path, monkeypatch):
    monkeypatch.setattr(miner, "TASK_WORK", 100_000)
    reports = []
    with stored_baskets(tmp_path, draw_baskets(random.Random(4), 500, 30, 0.8)) as (data, _):
        data.best(data.pool(progress=lambda *report: reports.append(report)), 100, length=3)
    assert len({report for report in reports if report[0].startswith("Length 3")}) > 4


@pytest.mark.parametrize("stage", ["Length 2", "Length 3", "Length 6"])
def test_a_search_resumes_after_its_last_length(stage, tmp_path, monkeypatch):
    def stop(name, *_):
        if name.startswith(stage):
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save_if_due", Checkpoint.save)
    with stored_baskets(tmp_path, draw_baskets(random.Random(7), 200, 8, 0.9)) as (data, baskets):
        data.durable = True
        with pytest.raises(KeyboardInterrupt):
            data.best(data.pool(progress=stop), 150)
        data.store.drop(*(bucket for bucket in data.store.buckets() if bucket.scratch))
        assert data.best(data.pool(), 150) == brute_force(baskets, 150)
        assert data.checkpoint.resume_point[0] == {"2": 1, "3": 2, "6": 3}[stage[-1]]


def test_a_search_that_passes_its_time_names_a_length_that_ends(tmp_path):
    with stored_baskets(tmp_path, draw_baskets(random.Random(5), 100, 20, 0.3)) as (data, _):
        data.max_seconds = 1e-9
        with pytest.raises(TooLargeError, match="--max-time") as raised:
            data.best(data.pool(), 30)
        data.store.drop(*(bucket for bucket in data.store.buckets() if bucket.scratch))
        assert len(data.best(data.pool(), 30, length=raised.value.remedy["max_length"])) == 30


def test_more_rules_than_the_budget_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(miner, "best_bytes", lambda _: 1000)
    baskets = draw_baskets(random.Random(5), 100, 20, 0.3)
    with stored_baskets(tmp_path, baskets) as (data, _), pytest.raises(BudgetError, match="--top"):
        data.best(data.pool(), 500)


@pytest.mark.xdist_group("cluster")
def test_on_a_cluster(tmp_path, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(miner, "TASK_WORK", 300_000)
    settings = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=settings,
            local_directory=str(tmp_path / "dask"),
        ) as cluster,
        Client(cluster) as client,
        stored_baskets(tmp_path, draw_baskets(random.Random(6), 200, 8, 0.9)) as (data, baskets),
        open_workers(data.store, Engine(memory=128 << 10, cluster=client)) as pool,
    ):
        assert data.best(pool, 60) == brute_force(baskets, 60)


@pytest.mark.parametrize("confidence", [None, Fraction(4, 5)])
def test_mine_applies_no_confidence_or_support_unless_given(confidence, tmp_path):
    baskets = [*draw_baskets(random.Random(8), 60, 6, 0.5), ["rare", "scarce"]]
    with stored_baskets(tmp_path, baskets) as (data, numbered):
        labels, best = data.schema.labels, brute_force(numbered, 150, confidence=confidence or 0)
    expected = {(frozenset(labels[i] for i in r[1:]), labels[r[0]]): n for r, n in best.items()}
    with rulevault.mine(baskets, top=150, min_confidence=confidence) as rules:
        assert oracle.as_dict(rules) == expected and (1, 1) in expected.values()


def test_the_summary_says_what_was_asked(cli, small_table):
    run = cli("mine", small_table[0], "--top", 5, "--min-lift", 1.5, "--store", "vault")
    assert "Found 5 rules (the best 5 by Fisher's p, lift 1.5 or more)" in run.stdout
    assert "the best 5 by Fisher's p, lift 1.5" in cli("info", "vault").stdout


@pytest.mark.parametrize(
    "options", [{"general": True}, {"algorithm": "apriori"}, {"min_lift": -1}, {"min_lift": "x"}]
)
def test_options_that_make_no_sense(options, small_table):
    with pytest.raises(UsageError, match=next(iter(options)).replace("_", "-")):
        rulevault.mine(small_table[0], top=5, **options)


@pytest.mark.parametrize("seed", range(24))
def test_every_miner_holds_to_a_lift(seed, tmp_path):
    chance = random.Random(seed)
    header, rows = oracle.random_table(chance, chance.choice([12, 200]), [2, 3, 3, 4], 3, skew=0.4)
    baskets, lift = oracle.baskets_of(header, rows), Fraction(chance.choice(["1", "1.5", "2", "4"]))
    sizes, confidence = Counter(itertools.chain(*baskets)), chance.choice(["0", "0.5"])
    options = [
        *({"algorithm": name} for name in ("confidence", "families", "apriori")),
        {"general": True},
        {"min_improvement": "0"},
        {"any_consequent": True},
    ][seed % 6]
    limits = {name: options[name] for name in ("general", "min_improvement") if name in options}
    limits |= {"consequents": None} if "any_consequent" in options else {}
    expected = {
        rule: (count, matched)
        for rule, (count, matched) in oracle.class_rules(header, rows, confidence, **limits).items()
        if count * len(rows) >= lift * matched * sizes[rule[1]]
    }
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    options |= {"min_confidence": confidence, "min_lift": float(lift), "header": True}
    with rulevault.mine(path, memory=chance.choice(["32KB", "8MB"]), **options) as result:
        assert oracle.as_dict(result) == expected
        levels = {level["length"]: level["rules"] for level in result.stats["levels"]}
    assert +Counter(levels) == Counter(len(antecedent) for antecedent, _ in expected)
