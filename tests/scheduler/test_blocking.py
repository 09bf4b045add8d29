import itertools
import random

import numpy as np
import pytest

from rulevault.scheduler import (
    Budget,
    Hypergraph,
    Partition,
    Vertex,
    balanced_hash,
    plan_partition,
    plan_schedules,
)
from rulevault.storage import Bucket


def graph_of(sizes, records):
    """Every T-bucket and every cell of a partition. Also each cell's digits."""
    partition = Partition.of(dict(enumerate(sizes)), [np.ones(size, int) for size in sizes])
    digits = dict(enumerate(itertools.product(*(range(size + 1) for size in sizes))))
    vertices = [
        Vertex(cell, Bucket("tuples", 0, cell, np.dtype("u1"), (), records(), 99, True, 0).whole())
        for cell in digits
        if all(digits[cell])
    ]
    return Hypergraph(partition, vertices, dict.fromkeys(digits, 1)), digits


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


def test_hashing_evens_out_skewed_values():
    frequencies = np.array([50, 1, 25, 24, 0])
    assert np.bincount(balanced_hash(frequencies, 2), frequencies).tolist() == [50, 50]


def test_the_plan_cuts_the_most_even_attribute_into_blocks():
    frequencies = [np.array([97, 1, 1, 1]), np.full(5, 20), np.full(10, 10)]
    partition = plan_partition(frequencies, blocks=4, buckets=12)
    assert (partition.attributes, partition.sizes) == ((2, 1), (4, 3))
    assert plan_partition(frequencies, blocks=1, buckets=1).sizes == ()
