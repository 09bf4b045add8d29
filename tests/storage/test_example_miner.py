import itertools
import runpy
from collections import Counter, defaultdict
from pathlib import Path

from rulevault.storage import PageStore

EXAMPLE = Path(__file__).parents[2] / "examples/pair_miner.py"


def test_the_example_miner_counts_right_and_reads_each_page_once(tmp_path):
    example = runpy.run_path(str(EXAMPLE))
    seen = defaultdict(set)
    for views in example["made_up_views"]():
        for visitor, page in views.tolist():
            seen[visitor].add(page)
    counts = Counter(
        pair for pages in seen.values() for pair in itertools.combinations(sorted(pages), 2)
    )

    with PageStore.create(tmp_path / "s", 4096) as store:
        example["load"](store, example["made_up_views"]())
        before = store.io()
        pairs = example["mine_pairs"](store, 40, 100)
        assert (store.io() - before).pages_read == sum(
            map(store.page_count, store.buckets("views"))
        )
        found = {(first, second): n for first, second, n in store.read(pairs).tolist()}
    assert found == {pair: n for pair, n in counts.items() if n >= 100} != {}
    assert len(EXAMPLE.read_text().splitlines()) < 80
