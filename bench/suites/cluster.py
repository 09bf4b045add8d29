"""Dask workers on 127.0.0.1, and what they suggest about a real cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from harness import Harness, Job
from process import Run

_WORTH_JUDGING = 10  # seconds with two local workers
_LINK = 1.25e9  # bytes a second at the driver: 10 Gbit/s
_MANY = 8  # workers that are really started, to count the bytes that so many move


def cluster(harness: Harness) -> None:
    """Two Dask workers against two local workers, file to store. Jobs under 10 s are not judged"""
    inputs, report, rows, projections = harness.inputs, harness.report, [], []
    jobs = [
        Job(inputs.paper(1_000_000, 12)),
        Job(inputs.paper(10_000_000, 12), ("--algorithm", "confidence")),
        Job(inputs.quest(20, 8, 1_000_000), ("--min-confidence", "0.5", "--min-count", 250)),
    ]
    for job in harness.chosen(jobs):
        with _dask(harness, 2) as on_dask:
            harness.once(job.command(*on_dask))  # the workers import the product and its kernels
            local, two, one = harness.timed(
                job.command("--workers", 2),
                job.command(*on_dask),
                job.command(*on_dask, "--workers", 1),
            )
        with _dask(harness, _MANY) as on_dask:
            many = harness.once(job.command(*on_dask, "--memory", f"{256 * _MANY}MB"))
        harness.same(job.name, [run.stats["rules"] for run in (local, two, one, many)])
        times = {"2 local s": local.seconds, "2 Dask s": two.seconds, "1 Dask s": one.seconds}
        rows.append({"Job": job.name, "Algorithm": local.stats["algorithm"]} | times)
        gains = {count: _projected(one, many, count) for count in (_MANY, 64)}
        projections.append(
            {
                "Job": job.name,
                "Serial share": f"{_serial(one) / one.seconds:.1%}",
                "Driver's share": f"{one.stats['network']['driver_seconds'] / one.seconds:.1%}",
                "Driver MB, 1": _moved(one) / 2**20,
                f"Driver MB, {_MANY}": _moved(many) / 2**20,
            }
            | {f"{count} workers": gain for count, gain in gains.items()}
        )
        if local.seconds >= _WORTH_JUDGING:
            ratio = two.seconds / local.seconds
            report.at_most(f"{job.name}: Dask's time / local", ratio, 1.5, "x")
            report.at_least(f"{job.name}: projected for {_MANY} workers", gains[_MANY], 4, "x")
    report.table(rows)
    if rows:
        report.say(
            "Projected speed-up over one Dask worker. The serial share is the time in which no "
            "task runs. The rest takes the longest of: the workers' part, divided evenly; the "
            "driver's part, growing with the bytes that it moves; and those bytes at 10 Gbit/s. "
            f"The bytes are measured with 1 and {_MANY} workers, and extended in a line."
        )
        report.table(projections)


@contextmanager
def _dask(harness: Harness, workers: int) -> Iterator[tuple[str, str]]:
    """The options that use a new cluster."""
    from distributed import LocalCluster

    with harness.folder() as folder:
        with mock.patch.dict(os.environ):  # Dask sets variables that would slow the local runs
            dask = LocalCluster(
                host="127.0.0.1",
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=None,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                local_directory=str(folder),
                silence_logs=logging.ERROR,
            )
        with dask:
            yield "--cluster", dask.scheduler_address


def _serial(run: Run) -> float:
    return run.seconds - run.stats["network"]["parallel_seconds"]


def _moved(run: Run) -> int:
    return run.stats["network"]["bytes_sent"] + run.stats["network"]["bytes_received"]


def _projected(one: Run, many: Run, workers: int) -> float:
    network = one.stats["network"]
    moved = _moved(one) + max(_moved(many) - _moved(one), 0) * (workers - 1) / (_MANY - 1)
    on_workers = (network["parallel_seconds"] - network["driver_seconds"]) / workers
    on_driver = network["driver_seconds"] * moved / _moved(one)
    return one.seconds / (_serial(one) + max(on_workers, on_driver, moved / _LINK))
