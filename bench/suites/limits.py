"""What memory and cores buy."""

from harness import TO_CSV, Harness, Job
from process import Run

from rulevault.options.engine import SMALLEST_SHARE

_FLAT = 1.25  # the most that the peak may grow while the job grows tenfold or more
_BASKET_RULES = ("--min-confidence", "0.5", "--min-count")


def memory(harness: Harness) -> None:
    """Peak memory and time with --memory 64MB, CSV to CSV"""
    inputs, report = harness.inputs, harness.report
    few_rules, many_rules = inputs.paper(), inputs.paper(attributes=12)
    few_rows, many_rows = inputs.paper(1_000_000), inputs.paper(10_000_000)
    tables = [few_rules, few_rows, inputs.paper(3_000_000), many_rows, many_rules]
    runs: dict[str, Run] = {}
    for job in harness.chosen(map(Job, tables)):
        runs[job.name] = harness.profiled(job.command("--memory", "64MB", *TO_CSV))
        harness.inside_budget(job.name, runs[job.name], 64)
    report.table(
        [
            {
                "Job": name,
                "Rules": run.stats["rules"],
                "Seconds": run.seconds,
                "Peak MB": run.peak,
                "Processes": run.processes,
            }
            for name, run in runs.items()
        ]
    )
    for what, pair in [("rows", (few_rows, many_rows)), ("rules", (few_rules, many_rules))]:
        small, large = (runs.get(table.name) for table in pair)
        if small and large:
            span = f"from {small.stats[what]:,} to {large.stats[what]:,} {what}"
            report.at_most(f"Growth of the peak {span}", large.peak / small.peak, _FLAT, "x")
            if what == "rows":
                report.at_most(f"Growth of the time {span}", large.seconds / small.seconds, 10, "x")


def workers(harness: Harness) -> None:
    """Two workers against one, whole process"""
    inputs, rows = harness.inputs, []
    jobs = [
        Job(inputs.paper(6_000_000, 10)),
        Job(inputs.paper(attributes=12), TO_CSV),
        Job(inputs.paper(attributes=12), ("-o", "rules.parquet/")),
        Job(inputs.paper(1_000_000, 12), ("--algorithm", "confidence")),
        Job(inputs.untuned("many-classes", 3_000_000), TO_CSV),
        Job(inputs.untuned("wide", 3000)),
        Job(inputs.quest(20, 8), (*_BASKET_RULES, 100, *TO_CSV)),
        Job(inputs.quest(20, 8, 1_000_000), (*_BASKET_RULES, 1000, *TO_CSV)),
    ]
    for job in harness.chosen(jobs):
        one, two = harness.timed(*(job.command("--workers", count) for count in (1, 2)))
        harness.same(job.name, [one.stats["rules"], two.stats["rules"]])
        gain = one.seconds / two.seconds
        figures = {"One s": one.seconds, "Two s": two.seconds, "Speed-up": gain}
        rows.append(_described(job, one) | figures)
        harness.report.at_least(f"{job.name}: two workers against one", gain, 1.8, "x")
    harness.report.table(rows)


def budget(harness: Harness) -> None:
    """A tenth of the working set (the store that an ample run leaves) against 4GB, file to CSV"""
    inputs, rows = harness.inputs, []
    jobs = [
        Job(inputs.paper_100k()),
        Job(inputs.paper(1_000_000)),
        Job(inputs.paper(attributes=12)),
        Job(inputs.untuned("skewed", 30_000)),
        Job(inputs.quest(10, 4), (*_BASKET_RULES, 5)),
    ]
    for job in harness.chosen(jobs):
        working_set = harness.once(job.command("--memory", "4GB", "--store", "store")).written
        tenth = f"{max(round(working_set * 1024 / 10), SMALLEST_SHARE >> 10)}KB"
        ample, tight = harness.timed(*(job.command("--memory", m, *TO_CSV) for m in ("4GB", tenth)))
        harness.same(job.name, [ample.stats["rules"], tight.stats["rules"]])
        figures = {"A tenth": tenth, "Ample s": ample.seconds, "Tight s": tight.seconds}
        rows.append(_described(job, ample) | figures)
        cost = tight.seconds / ample.seconds
        harness.report.at_most(f"{job.name}: time in a tenth of the working set", cost, 1.5, "x")
    harness.report.table(rows)


def _described(job: Job, run: Run) -> dict[str, object]:
    return {"Job": job.name, "Algorithm": run.stats["algorithm"], "Rules": run.stats["rules"]}
