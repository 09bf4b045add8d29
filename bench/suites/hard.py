"""Tables with too many confident rules to list, at confidence 0.9 with no minimum support."""

import dataclasses
import shlex

from harness import TO_CSV, Harness, Job, product

_SURE = ("--min-confidence", "0.9")
_DEFAULT_BUDGET = 512  # MB


def wide(harness: Harness) -> None:
    """Wide tables at confidence 0.9, kept as families in a store"""
    inputs, report, rows = harness.inputs, harness.report, []
    goals = {"mushroom.csv": 5, "german-credit.csv": 15, "adult.csv": 15}
    for job in harness.chosen(map(Job, [*map(inputs.public, goals), inputs.untuned("wide", 1000)])):
        run = harness.profiled(job.command(*_SURE, "--store", "store"))
        rows.append(
            {
                "Job": job.name,
                "Algorithm": run.stats["algorithm"],
                "Rules": run.stats["rules"],
                "Families": run.stats["families"],
                "Seconds": run.seconds,
                "Peak MB": run.peak,
                "Store MB": run.written,
            }
        )
        if job.name in goals:
            report.at_most(f"{job.name}: time", run.seconds, goals[job.name], " s")
        if job.name == "mushroom.csv":
            report.at_most(f"{job.name}: store", run.written, 100, " MB")
        harness.inside_budget(job.name, run, _DEFAULT_BUDGET)
    report.table(rows)
    at_full_size = dataclasses.replace(inputs, quick=False)
    for job in harness.chosen([Job(at_full_size.untuned("random", 10_000))]):
        _refusal(harness, job)


def _refusal(harness: Harness, job: Job) -> None:
    report, command = harness.report, product("mine", job.input.path)
    harness.run(command, limit=60)  # compiles what it needs
    refusal = harness.run(command, limit=60)
    _, offered, advice = refusal.err.partition("This fits:")
    report.holds("60 random columns: refused, with a command to paste", bool(offered))
    report.at_most("60 random columns: time to refuse", refusal.seconds, 10, " s")
    if offered:
        words = shlex.split(advice)
        run = harness.run(product(*words[words.index("mine") :]))
        report.holds("60 random columns: that command works", run.status == 0)
        report.say(
            f"{job.name}, 60 columns: refused in {refusal.seconds:.2f} s. Seconds with the "
            f"suggested `{' '.join(words[words.index('mine') + 2 :])}`: {run.time_text}."
        )


def filters(harness: Harness) -> None:
    """General rules and improvement at confidence 0.9 with no minimum support, to CSV"""
    inputs, rows = harness.inputs, []
    public = [inputs.public("mushroom.csv"), inputs.public("vote.csv")]
    tables = [*public, inputs.untuned("wide", 1000), inputs.paper_100k()]
    options = [("--general",), ("--min-improvement", 0)]
    for job in harness.chosen(Job(table, each) for table in tables for each in options):
        run = harness.profiled(job.command(*_SURE, *TO_CSV))
        rules = run.stats["rules"]
        rows.append({"Job": job.name, "Rules": rules, "Seconds": run.seconds, "Peak MB": run.peak})
        if job.input in public:
            harness.report.at_most(f"{job.name}: time", run.seconds, 3, " s")
    harness.report.table(rows)
