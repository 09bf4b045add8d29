"""Races against the miners that pip can install."""

import math
import statistics

from harness import Harness, Job
from race import Race, race

_WORTH_JUDGING = 3  # seconds that the peer takes
_CAREN_SUPPORTS = (0.02, 0.01, 0.005, 0.0025, 0.001)


def classes(harness: Harness) -> None:
    """Class rules at confidence 0.8 with no minimum support, CSV to CSV"""
    inputs, report = harness.inputs, harness.report
    tables = [
        inputs.paper_100k(),
        inputs.paper(1_000_000),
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
        if best.seconds >= _WORTH_JUDGING:
            _judge(harness, each, 2)
    if finishes:
        report.at_least(
            f"Class rules against the faster peer: geometric mean of {len(finishes)}",
            statistics.geometric_mean(each.ratio(best) for each, best in finishes),
            4,
            "x",
            over=any(best.status is None for _, best in finishes),
        )


def baskets(harness: Harness) -> None:
    """Basket rules at confidence 0.5, file to CSV"""
    inputs = harness.inputs
    files = [
        (inputs.public("T10I4D100K.dat"), 5),
        (inputs.public("retail.dat"), 5),
        (inputs.public("chess.dat"), 1598),
        (inputs.quest(10, 4), 5),
    ]
    jobs = harness.chosen(Job(file, ("--min-count", count)) for file, count in files)
    races = [race(harness, job, "0.5", job.options[1], ["rusket", "pyfim"]) for job in jobs]
    harness.report.table([each.row() for each in races])
    for each in races:
        _judge(harness, each, 4, "pyfim")
        _judge(harness, each, 2, "rusket")


def caren(harness: Harness) -> None:
    """CAREN's experiment: time and rules against falling support, at confidence 0.5"""
    total, rows = harness.inputs.scaled(100_000), []
    for size, pattern in [(10, 4), (10, 8), (20, 4), (20, 8)]:
        file = harness.inputs.quest(size, pattern)
        for support in _CAREN_SUPPORTS:
            count = math.ceil(support * total)
            job = Job(file, ("--min-support", support))
            if count >= 10 and harness.wants(job.name):
                rows.append(race(harness, job, "0.5", count, ["rusket", "pyfim"]).row())
    harness.report.table(rows)


def _judge(harness: Harness, result: Race, goal: float, *names: str) -> None:
    if peer := result.best(*names):
        what = f"{result.job.name}: against {' '.join(names) or 'the faster peer'}"
        harness.report.at_least(what, result.ratio(peer), goal, "x", over=peer.status is None)
