"""Page traffic. These are counts, so they are the same on any machine."""

from typing import Any

from harness import Harness, Job

_PAPERS_PLAN = ("--m1", "10%", "--partition", "car=10,zipcode=5,commission=2", "--blocking")
_PLANS = {
    "default plan": (),
    **{f"paper's plan, {b}": (*_PAPERS_PLAN, b) for b in ("random", "heuristic-1", "heuristic-2")},
}


def pages_moved(stats: dict[str, Any]) -> int:
    """Pages of every kind that a run read or wrote."""
    kinds = [each for each in stats["io"].values() if isinstance(each, dict)]
    return sum(each["pages_read"] + each["pages_written"] for each in kinds)


def io(harness: Harness) -> None:
    """Pages moved, and candidates read for each one generated, with --memory 1MB and one worker"""
    job = Job(harness.inputs.paper_100k(), ("--memory", "1MB", "--workers", 1))
    report, rows, cost, moved = harness.report, [], {}, {}
    for plan in filter(harness.wants, _PLANS):
        stats = harness.once(job.command(*_PLANS[plan])).stats
        # The longest rules come straight from the tuples, so they are not generated.
        generated = sum(level["candidates"] for level in stats["levels"][1:])
        read = stats["io"]["candidates"]["records_read"]
        cost[plan] = read / generated
        moved[plan] = pages_moved(stats) * stats["io"]["page_bytes"] / 2**20
        rows.append(
            {
                f"{job.input.name}": plan,
                "Rules": stats["rules"],
                "Generated": generated,
                "Read": read,
                "Read / generated": cost[plan],
                "All pages moved, MB": moved[plan],
                "Records, MB": (stats["io"]["bytes_read"] + stats["io"]["bytes_written"]) / 2**20,
            }
        )
    report.table(rows)
    if len(cost) == len(_PLANS):
        harness.same("The plans", [row["Rules"] for row in rows])
        default, at_random, *heuristics = cost.values()
        report.at_most("All pages moved, default plan", moved["default plan"], 190, " MB")
        report.at_most("Candidates read per candidate generated, default plan", default, 0.82, "")
        report.holds("Both heuristics read fewer than random blocking", max(heuristics) < at_random)
