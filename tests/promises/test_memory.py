"""Anonymous memory, summed over the processes, on results many times the budget."""

import os
import random
import re
import time
from contextlib import suppress
from pathlib import Path

import oracle
import psutil
import pytest

from rulevault.jit.kernel import CHECKED

pytestmark = pytest.mark.skipif(CHECKED, reason="checked kernels load Numba into every process")
BUDGET, ALLOWANCE = 8 << 20, 100 << 20


def anonymous(process):
    with suppress(OSError, TypeError):
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        return int(re.search(r"Pss_Anon: +(\d+)", rollup)[1]) << 10
    return 0


def within_budget(cli, *arguments):
    """The first run may have to compile, which the promise leaves out."""
    for _ in range(2):
        process = cli.start(*arguments, "--memory", BUDGET, "--workers", 2, stdout=None)
        driver, excess, seen = psutil.Process(process.pid), 0, 0
        while process.poll() is None:
            family = [driver, *driver.children()]
            used = sum(map(anonymous, family))
            excess, seen = max(excess, used - BUDGET - ALLOWANCE * len(family)), max(seen, used)
            time.sleep(0.003)
        assert process.returncode == 0, process.stderr.read()
        assert seen > BUDGET
        if not excess:
            return
    pytest.fail(f"{excess >> 20} MB too much for {arguments}")


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_every_miner_and_verb(cli, tmp_path, algorithm):
    header, rows = oracle.random_table(random.Random(0), 32_000, [9, 8, 7, 6, 6, 5, 5, 4, 4, 3])
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    within_budget(cli, "mine", path, "--algorithm", algorithm, "--store", "s", "-o", os.devnull)
    assert (tmp_path / "s/data.mdb").stat().st_size > 12 * BUDGET
    if algorithm == "families":
        within_budget(cli, "rules", "s", "--min-count", 2, "--sort", "lift", "-o", "r.parquet")
        within_budget(cli, "rules", "s", "--cover", "--min-count", 2)
        within_budget(cli, "report", "s", "-o", "r.html")
