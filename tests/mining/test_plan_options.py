"""The options for studying I/O change the pages that move, and never the rules."""

import random

import oracle
import pytest

import rulevault

PLAN = {"min_confidence": 0.7, "memory": "64KB", "workers": 1, "algorithm": "confidence"}
PAPERS = {"m1": "15%", "partition": "c0=5,c1=4"}


@pytest.fixture(scope="module")
def io_of(tmp_path_factory):
    header, rows = oracle.random_table(random.Random(5), 3000, [12, 10, 4, 3, 3], classes=4)
    path = oracle.write_table(tmp_path_factory.mktemp("plan") / "t.csv", header, rows)
    rules = oracle.class_rules(header, rows, 0.7)

    def mine(**options):
        with rulevault.mine(path, **PLAN | options) as result:
            assert oracle.as_dict(result) == rules
            return result.stats["io"]

    return mine


def test_the_page_size_holds_at_any_budget(io_of):
    for memory in ("64KB", "512MB"):
        assert io_of(memory=memory, page_size="4KB")["page_bytes"] == 4096
    small, large = (io_of(page_size=size)["rules"]["pages_written"] for size in (300, "4KB"))
    assert small > 2 * large


def test_a_seed_repeats_its_random_blocking(io_of):
    first, again, other = (io_of(blocking="random", blocking_seed=n, **PAPERS) for n in (1, 1, 2))
    assert first == again != other


def test_the_hash_by_remainder_makes_other_buckets(io_of):
    assert io_of(hash="remainder", **PAPERS) != io_of(**PAPERS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"page_size": 100}, "from 256 bytes to 1MB"),
        ({"page_size": "8KB"}, "fewer than 16 pages"),
        ({"blocking_seed": 3}, "add --blocking random"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(io_of, options, message):
    with pytest.raises(rulevault.UsageError, match=message):
        io_of(**options)
