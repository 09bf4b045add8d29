"""Dask workers on 127.0.0.1, and what they suggest about a real cluster."""

import logging

from harness import Harness, Job
from process import Run

_WORTH_JUDGING = 10  # seconds with two local workers
_LINK = 1.25e9  # bytes a second at the driver: 10 Gbit/s


def cluster(harness: Harness) -> None:
    """Two Dask workers against two local workers, file to store. Jobs under 10 s are not judged"""
    from distributed import LocalCluster

    inputs, report, rows, projections = harness.inputs, harness.report, [], []
    jobs = [
        Job(inputs.paper(1_000_000, 12)),
        Job(inputs.paper(10_000_000, 12), ("--algorithm", "confidence")),
        Job(inputs.quest(20, 8, 1_000_000), ("--min-confidence", "0.5", "--min-count", 500)),
    ]
    for job in harness.chosen(jobs):
        with (
            harness.folder() as folder,
            LocalCluster(
                host="127.0.0.1",
                n_workers=2,
                threads_per_worker=1,
                memory_limit=None,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                local_directory=str(folder),
                silence_logs=logging.ERROR,
            ) as dask,
        ):
            on_dask = ("--cluster", dask.scheduler_address)
            harness.once(job.command(*on_dask))  # the workers import the product and its kernels
            local, two, one = harness.timed(
                job.command("--workers", 2),
                job.command(*on_dask),
                job.command(*on_dask, "--workers", 1),
            )
        harness.same(job.name, [run.stats["rules"] for run in (local, two, one)])
        rows.append(
            {
                "Job": job.name,
                "Algorithm": local.stats["algorithm"],
                "2 local s": local.seconds,
                "2 Dask s": two.seconds,
                "1 Dask s": one.seconds,
                "MB moved, 2": _moved(two) / 2**20,
                "MB moved, 1": _moved(one) / 2**20,
            }
        )
        gains = {count: _projected(one, two, count) for count in (8, 64)}
        serial = f"{1 - _busy(one) / one.seconds:.1%}"
        projections.append(
            {"Job": job.name, "Serial share": serial}
            | {f"{count} workers": gain for count, gain in gains.items()}
        )
        if local.seconds >= _WORTH_JUDGING:
            report.at_most(
                f"{job.name}: Dask's time / local", two.seconds / local.seconds, 1.5, "x"
            )
            report.at_least(f"{job.name}: projected for 8 workers", gains[8], 4, "x")
    report.table(rows)
    if rows:
        report.say(
            "Projected speed-up over one Dask worker. The serial share is all of that run outside "
            "the worker's tasks: start-up, loading, planning and moving pages. Each further worker "
            "is taken to add the bytes that the second did, over the driver's 10 Gbit/s link."
        )
        report.table(projections)


def _busy(run: Run) -> float:
    return run.stats["network"]["busy_seconds"]


def _moved(run: Run) -> int:
    return run.stats["network"]["bytes_sent"] + run.stats["network"]["bytes_received"]


def _projected(one: Run, two: Run, workers: int) -> float:
    more_bytes = max(_moved(two) - _moved(one), 0) * (workers - 1)
    serial = one.seconds - _busy(one) + more_bytes / _LINK
    return one.seconds / (serial + _busy(one) / workers)
