"""Races against the miners that pip can install."""

import math
import statistics
import sys

from harness import TO_CSV, Harness, Job, product
from race import PEERS, Race, race

_LONG_ENOUGH = 2  # seconds that the peer takes, from which the higher target holds
_PYFIM_ITEMSETS = PEERS["pyfim"].with_name("pyfim_itemsets.py")
CAREN_SUPPORTS = (0.02, 0.01, 0.005, 0.0025, 0.001)


def classes(harness: Harness) -> None:
    """Class rules at confidence 0.8 with no minimum support, CSV to CSV"""
    inputs, report = harness.inputs, harness.report
    tables = [
        inputs.paper_100k(),
        inputs.paper(1_000_000),
        inputs.paper(2_000_000, 8),
        inputs.paper(10_000_000),
        inputs.paper(attributes=12),
        inputs.public("poker-hand-train.csv"),
        inputs.untuned("skewed", 30_000),
        inputs.untuned("correlated", 200_000),
        inputs.untuned("many-values", 200_000),
        inputs.untuned("many-classes", 40_000),
    ]
    jobs = harness.chosen(map(Job, tables))
    races = [race(harness, job, "0.8", 1, ["DuckDB", "pyfim"]) for job in jobs]
    report.table([each.row() for each in races])
    finishes = [(each, best) for each in races if (best := each.best())]
    for each, best in finishes:
        is_long = (each.best("DuckDB") or best).seconds >= _LONG_ENOUGH
        _judge(harness, each, 2)
        if is_long:
            _judge(harness, each, 4, "DuckDB")
    if finishes:
        report.at_least(
            f"Class rules against the faster peer: geometric mean of {len(finishes)}",
            statistics.geometric_mean(each.ratio(best) for each, best in finishes),
            4,
            "x",
            over=any(best.status is None for _, best in finishes),
        )


def baskets(harness: Harness) -> None:
    """Basket rules at confidence 0.5, file to CSV with the two counts"""
    inputs = harness.inputs
    files = [
        (inputs.public("T10I4D100K.dat"), 5),
        (inputs.public("retail.dat"), 5),
        (inputs.public("chess.dat"), 1598),
        (inputs.public("mushroom.dat"), 813),
        (inputs.unpacked("connect.dat.gz"), 54046),
        (inputs.quest(10, 4), 5),
        (inputs.quest(20, 8), 100),
    ]
    jobs = harness.chosen(
        Job(file, ("--min-count", count, "--counts-only")) for file, count in files
    )
    races = [race(harness, job, "0.5", job.options[1], ["rusket", "pyfim"]) for job in jobs]
    harness.report.table([each.row() for each in races])
    for each in races:
        _judge(harness, each, 4, "pyfim")
        _judge(harness, each, 2, "rusket")


def itemsets(harness: Harness) -> None:
    """Closed and maximal itemsets against pyfim, file to CSV"""
    inputs, rows = harness.inputs, []
    files = [
        (inputs.public("chess.dat"), 1000),
        (inputs.public("retail.dat"), 5),
        (inputs.public("T10I4D100K.dat"), 5),
        (inputs.unpacked("connect.dat.gz"), 30000),
        (inputs.public("mushroom.dat"), 5),
        (inputs.quest(10, 4), 5),
    ]
    jobs = (
        Job(file, (f"--{kind}", "--min-count", count))
        for file, count in files
        for kind in ("closed", "maximal")
    )
    for job in harness.chosen(jobs):
        kind, _, count = job.options
        output = "--counts-only", "-o", "itemsets.csv", "--stats", "stats.json"
        [ours] = harness.timed(product("itemsets", job.input.path, *job.options, *output))
        peer = [sys.executable, _PYFIM_ITEMSETS, job.input.path, str(kind)[2:], count]
        theirs = harness.run(peer, limit=harness.limit)
        found = ours.stats["itemsets"]
        rows.append(
            {
                "Job": job.name,
                "Itemsets": found,
                "RuleVault s": ours.time_text,
                "pyfim s": theirs.time_text,
            }
        )
        if theirs.status == 0:
            rows[-1]["pyfim's"] = int(theirs.out)
            # It leaves out the closed itemset of the items that every basket has.
            if found - int(theirs.out) not in ((0, 1) if kind == "--closed" else (0,)):
                harness.report.fault(f"{job.name}: {found} itemsets, and pyfim has {theirs.out}")
        if not theirs.status:
            goal = 3 if theirs.seconds >= _LONG_ENOUGH else 2
            ratio, what = theirs.seconds / ours.seconds, f"{job.name}: against pyfim"
            harness.report.at_least(what, ratio, goal, "x", over=theirs.status is None)
    harness.report.table(rows)


def small_budget(harness: Harness) -> None:
    """Basket rules in a small budget: the pages moved, and the time against an ample one"""
    files = harness.inputs.public("retail.dat"), harness.inputs.quest(10, 4)
    options = "--min-count", 5, "--min-confidence", "0.5"
    for job in harness.chosen(Job(file, options) for file in files):
        peaks = harness.once(job.command()).stats["buffer"]
        tenth = (peaks["m1_peak"] + peaks["m2_peak"]) // 10
        commands = (job.command("--memory", size, *TO_CSV) for size in ("512MB", tenth, "4MB"))
        ample, tight, small = harness.timed(*commands)
        harness.same(job.name, (run.stats["rules"] for run in (ample, tight, small)))
        io = small.stats["io"]
        moved = io["bytes_read"] + io["bytes_written"] + io["rules"]["bytes_written"]
        harness.report.at_most(
            f"{job.name}: moved in 4 MB, with the export", moved >> 20, 800, " MB"
        )
        what = f"{job.name}: time in a tenth of the buffers' peak, {tenth / 2**20:.1f} MB"
        harness.report.at_most(what, tight.seconds / ample.seconds, 1.5, "x")


def caren(harness: Harness) -> None:
    """CAREN's experiment: time and rules against falling support, at confidence 0.5"""
    total, rows = harness.inputs.scaled(100_000), []
    for size, pattern in [(10, 4), (10, 8), (20, 4), (20, 8)]:
        file = harness.inputs.quest(size, pattern)
        for support in CAREN_SUPPORTS:
            count = math.ceil(support * total)
            job = Job(file, ("--min-support", support))
            if count >= 10 and harness.wants(job.name):
                rows.append((each := race(harness, job, "0.5", count, ["rusket", "pyfim"])).row())
                _judge(harness, each, 2)
    harness.report.table(rows)


def _judge(harness: Harness, result: Race, goal: float, *names: str) -> None:
    if peer := result.best(*names):
        what = f"{result.job.name}: against {' '.join(names) or 'the faster peer'}"
        harness.report.at_least(what, result.ratio(peer), goal, "x", over=peer.status is None)
