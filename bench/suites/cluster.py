"""Dask workers on 127.0.0.1, and what they suggest about a real cluster."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from harness import Harness, Job
from process import Run

_LINK = 1.25e9  # bytes a second at each machine: 10 Gbit/s
_COUNTS = (1, 2, 8)  # of workers that are really started
_TO_PARTS = ("-o", "rules.parquet/")


def cluster(harness: Harness) -> None:
    """Dask workers on this machine, from a file to Parquet parts"""
    inputs, report, rows, projections = harness.inputs, harness.report, [], []
    jobs = [
        Job(inputs.paper(1_000_000, 12)),
        Job(inputs.paper(10_000_000, 12), ("--algorithm", "confidence")),
        Job(inputs.quest(20, 8, 1_000_000), ("--min-confidence", "0.5", "--min-count", 250)),
    ]
    for job in harness.chosen(jobs):
        runs = {}
        for count in _COUNTS:
            with _dask(harness, count) as on_dask:
                options = *on_dask, "--workers", count, "--memory", f"{256 * count}MB"
                harness.once(_warming(harness).command(*options, *_TO_PARTS))
                [runs[count]] = harness.timed(job.command(*options, *_TO_PARTS))
                if count == 2:
                    local, kept = harness.timed(
                        job.command("--workers", 2, *_TO_PARTS),
                        job.command(*options, "--store", "store"),
                    )
        harness.same(job.name, [run.stats["rules"] for run in (local, kept, *runs.values())])
        row = {"Job": job.name, "Algorithm": local.stats["algorithm"], "2 local s": local.seconds}
        row |= {f"{count} Dask s": runs[count].seconds for count in (2, 1)}
        row |= {"Driver MB, with --store": _moved(kept) / 2**20}
        rows.append(row | {f"MB, {count}": _moved(run) / 2**20 for count, run in runs.items()})
        for count, run in runs.items():
            what = f"{job.name}: the driver's bytes, {count} workers, against those with --store"
            report.at_most(what, 100 * _moved(run) / _moved(kept), 5, "%")
        one, eight = _projected(runs[1]), _projected(runs[8])
        gain = sum(one.values()) / sum(eight.values())
        projections.append(
            {"Job": job.name, "One worker s": sum(one.values()), **eight, "Speed-up": gain}
        )
        report.at_most(
            f"{job.name}: Dask's time / local", runs[2].seconds / local.seconds, 1.5, "x"
        )
        report.at_least(f"{job.name}: projected for 8 workers", gain, 6, "x")
    report.table(rows)
    if rows:
        report.say(
            "Projected seconds with a machine for each of 8 workers, from CPU times. They are the "
            "driver's time while no task runs; plus, for each step, the time of its busiest "
            "process; plus the bytes of the driver and the busiest worker at 10 Gbit/s."
        )
        report.table(projections)


def _warming(harness: Harness) -> Job:
    """After which the workers have imported the product."""
    return Job(harness.inputs.paper(2_000_000, 8))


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


def _moved(run: Run) -> int:
    return run.stats["network"]["bytes_sent"] + run.stats["network"]["bytes_received"]


def _projected(run: Run) -> dict[str, float]:
    network = run.stats["network"]
    busiest = max(worker["bytes_borrowed"] for worker in network["workers"].values())
    return {
        "Driver alone s": run.cpu_seconds - network["driver_seconds"],
        "Steps s": network["critical_seconds"],
        "Network s": (_moved(run) + busiest) / _LINK,
    }
