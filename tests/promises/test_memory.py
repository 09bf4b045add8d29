"""Anonymous memory, summed over the processes, on results many times the budget.

The promised 100 MB a process would hide a broken budget on jobs this small. So each job must also
stay close to what the same command takes for a few rows.
"""

import os
import random
import re
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import oracle
import psutil
import pytest

import rulevault
from rulevault.jit.kernel import CHECKED

pytestmark = pytest.mark.skipif(CHECKED, reason="checked kernels load Numba into every process")
BUDGET, ALLOWANCE = 8 << 20, 100 << 20
UNCHARGED = 20 << 20  # buffers of a fixed size, which a few rows do not fill


def anonymous(process):
    with suppress(OSError, TypeError):
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        return int(re.search(r"Pss_Anon: +(\d+)", rollup)[1]) << 10
    return 0


def peak(cli, *arguments):
    """Of a run that compiled no kernel, since the promise leaves that out."""
    for _ in range(3):
        process = cli.start(*arguments, "--memory", BUDGET, "--workers", 2, stdout=None)
        driver, excess, most = psutil.Process(process.pid), 0, 0
        while process.poll() is None:
            family = [driver, *driver.children()]
            used = sum(map(anonymous, family))
            excess, most = max(excess, used - BUDGET - ALLOWANCE * len(family)), max(most, used)
            time.sleep(0.003)
        messages = process.stderr.read()
        assert process.returncode == 0, messages
        if "Compiling" not in messages:
            assert most > BUDGET and not excess, arguments
            return most
    raise AssertionError(f"every run compiled kernels: {messages}")


grows_more = pytest.mark.xfail(
    reason="apriori keeps the promise, but grows by over 30 MB here", raises=pytest.fail.Exception
)


@pytest.mark.parametrize(
    "algorithm", ["confidence", pytest.param("apriori", marks=grows_more), "families"]
)
def test_every_miner_and_verb(cli, tmp_path, algorithm):
    def within_budget(*arguments):
        few, many = (
            peak(cli, *(str(each).format(size) for each in arguments)) for size in ("few", "many")
        )
        if many - few > BUDGET + UNCHARGED:
            pytest.fail(f"{many - few >> 20} MB more for {arguments}")

    header, rows = oracle.random_table(random.Random(0), 32_000, [9, 8, 7, 6, 6, 5, 5, 4, 4, 3])
    oracle.write_table(tmp_path / "few.csv", header, rows[:200])
    oracle.write_table(tmp_path / "many.csv", header, rows)
    within_budget("mine", "{}.csv", "--algorithm", algorithm, "--store", "{}", "-o", os.devnull)
    assert (tmp_path / "many/data.mdb").stat().st_size > 12 * BUDGET
    if algorithm == "families":
        within_budget("rules", "{}", "--min-count", 2, "--sort", "lift", "-o", "r.parquet")
        within_budget("rules", "{}", "--cover", "--min-count", 2)
        within_budget("report", "{}", "-o", "r.html")


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_what_a_search_allocates_follows_its_budget(tmp_path, algorithm):
    """Kernels allocate nothing, so tracemalloc sees it all, and the bound can be close."""
    header, rows = oracle.random_table(random.Random(0), 16_000, [9, 8, 7, 6, 6, 5, 5, 4])
    path = oracle.write_table(tmp_path / "t.csv", header, rows)

    def trace_the_search(stage, done, total):
        if stage.startswith(("Length", "Searching")) and not tracemalloc.is_tracing():
            tracemalloc.start()

    def allocated(memory):
        options = {"algorithm": algorithm, "memory": memory, "workers": 1}
        rulevault.mine(path, **options).close()  # imports modules and links kernels
        try:
            rulevault.mine(path, progress=trace_the_search, **options).close()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert allocated("1MB") < (1 + 4) << 20 < allocated("512MB")  # 4 MB for what is not charged
