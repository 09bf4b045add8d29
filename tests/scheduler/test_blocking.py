import itertools
import random

import numpy as np
import pytest

from rulevault.errors import BudgetError
from rulevault.mining.confidence.generation import BothBuffers
from rulevault.scheduler import (
    Block,
    Budget,
    Hypergraph,
    Partition,
    Vertex,
    balanced_hash,
    plan_partition,
    plan_schedules,
)
from rulevault.storage import Bucket, BufferManager


def graph_of(sizes, records, weight=1):
    """Every T-bucket and every cell of a partition. Also each cell's digits."""
    partition = Partition.of(dict(enumerate(sizes)), [np.ones(size, int) for size in sizes])
    digits = dict(enumerate(itertools.product(*(range(size + 1) for size in sizes))))
    vertices = [
        Vertex(cell, Bucket("tuples", 0, cell, np.dtype("u1"), (), records(), 99, True, 0).whole())
        for cell in digits
        if all(digits[cell])
    ]
    return Hypergraph(partition, vertices, dict.fromkeys(digits, weight)), digits


@pytest.mark.parametrize("blocking", ["auto", "random", "heuristic-1", "heuristic-2"])
@pytest.mark.parametrize("seed", range(8))
def test_blocks_are_disjoint_fit_m1_and_match_the_right_tuples(blocking, seed):
    chance = random.Random(seed)
    sizes = [chance.randint(2, 4) for _ in range(chance.randint(1, 3))]
    graph, digits = graph_of(sizes, lambda: chance.randint(1, 30))
    budget = Budget(chance.randint(1, 3), chance.choice([30, 100, 10_000]), 0)
    schedules = plan_schedules(graph, blocking, budget)
    blocks = [block for schedule in schedules for block in schedule]
    assert len(schedules) <= budget.workers
    assert sorted(e.bucket.id for b in blocks for e in b.extents) == [
        v.cell for v in graph.vertices
    ]
    for block in blocks:
        owners = [extent.bucket.id for extent in block.extents for _ in range(extent.records)]
        assert len(owners) <= budget.m1
        for cell, wanted in digits.items():
            matching = [
                at
                for at, owner in enumerate(owners)
                if all(want in (0, has) for want, has in zip(wanted, digits[owner], strict=True))
            ]
            assert [at for run in block.matches.get(cell, []) for at in range(*run)] == matching


def test_the_default_blocks_follow_the_first_attribute():
    graph, digits = graph_of([4, 3], lambda: 10)
    schedules = plan_schedules(graph, "auto", Budget(2, 35, 0))
    firsts = [
        [{digits[e.bucket.id][0] for e in block.extents} for block in schedule]
        for schedule in schedules
    ]
    assert firsts == [[{1}, {2}], [{3}, {4}]]


def test_a_seed_chooses_the_random_blocks():
    graph, _ = graph_of([4, 3], lambda: 10)

    def order(seed):
        [schedule] = plan_schedules(graph, "random", Budget(1, 30, 0), seed)
        return tuple(extent.bucket.id for block in schedule for extent in block.extents)

    assert order(1) == order(1)
    assert len({order(seed) for seed in range(5)}) == 5


@pytest.mark.parametrize(
    ("room", "weight", "left"),
    [
        (120, 1, set()),
        (40, 100, {(0, 0)}),
        (40, 1, {(0, 0), (0, 1), (0, 2), (0, 3)}),  # cheaper to store than to read T again
        (30, 100, {(0, 0), (0, 1), (0, 2), (0, 3)}),
    ],
)
def test_whole_blocks_hold_all_that_their_cells_match(room, weight, left):
    graph, digits = graph_of([4, 3], lambda: 10, weight)
    held = []
    for block in Block.with_whole_edges(graph, room, workers=1):
        assert block.nbytes <= room
        for cell, runs in block.matches.items():
            first, second = digits[cell]
            assert np.diff(runs).sum() == 10 * (1 if first else 4) * (1 if second else 3)
            held.append(digits[cell])
    assert sorted(held) == sorted(set(digits.values()) - left)


def test_both_buffers_charge_m1_for_what_m2_cannot_hold():
    buffers = BufferManager(None, 100, 50)
    with buffers.m1.hold(30):
        both = BothBuffers(buffers)
        with both.hold(40), both.hold(70):
            assert (buffers.m1.used, buffers.m2.used) == (90, 50)
            with pytest.raises(BudgetError):
                both.take(11)
        assert (buffers.m1.used, buffers.m2.used) == (30, 0)


def test_the_papers_hash_is_the_remainder():
    partition = Partition.of({0: 3}, [np.array([0, 90, 1, 1, 1, 1, 1, 1])], "remainder")
    assert partition.cells(lambda _: np.arange(1, 8), 7).tolist() == [1, 2, 3, 1, 2, 3, 1]


def test_a_fine_partition_cuts_fewer_attributes():
    frequencies = [np.full(20, 9), np.full(9, 20), np.full(5, 36), np.full(4, 45)]
    assert plan_partition(frequencies, 2, 100).sizes == (2, 4, 4, 4)
    assert plan_partition(frequencies, 2, 100, fine=True).sizes == (10, 9)


def test_hashing_evens_out_skewed_values():
    frequencies = np.array([50, 1, 25, 24, 0])
    assert np.bincount(balanced_hash(frequencies, 2), frequencies).tolist() == [50, 50]


def test_the_plan_cuts_the_most_even_attribute_into_blocks():
    frequencies = [np.array([97, 1, 1, 1]), np.full(5, 20), np.full(10, 10)]
    partition = plan_partition(frequencies, blocks=4, buckets=12)
    assert (partition.attributes, partition.sizes) == ((2, 1), (4, 3))
    assert plan_partition(frequencies, blocks=1, buckets=1).sizes == ()
