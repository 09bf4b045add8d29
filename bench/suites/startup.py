"""What a small job costs."""

from harness import COMPILING, ROOT, TO_CSV, Harness, Job, product
from inputs import Input

_RUNS = 5  # at least, of anything so short


def startup(harness: Harness) -> None:
    """Start-up, small files, and the first run on a machine"""
    report, rows = harness.report, []

    def record(what: str, seconds: float, goal: float) -> None:
        rows.append({"Job": what, "Seconds": seconds})
        report.at_most(what, seconds, goal, " s")

    for arguments in filter(harness.wants, ["--help", "mine --help"]):
        [run] = harness.timed(product(*arguments.split()), at_least=_RUNS)
        record(arguments, run.seconds, 0.2)
    example = Input("deployments.csv", ROOT / "examples" / "deployments.csv")
    for job in harness.chosen(map(Job, [example, harness.inputs.public("titanic.csv")])):
        [run] = harness.timed(job.command(*TO_CSV), at_least=_RUNS)
        record(f"{job.name} to CSV", run.seconds, 1)
        seconds, _ = harness.call(f"len(rulevault.mine({str(job.input.path)!r}))")
        record(f"{job.name}: a second call in one process", seconds, 0.05)
    baskets = Job(harness.inputs.quest(10, 4), ("--min-count", 10))
    for job in harness.chosen([Job(example), baskets]):
        with harness.folder() as empty:
            run = harness.run(job.command(*TO_CSV), env={"NUMBA_CACHE_DIR": str(empty)})
        record(f"{job.name}: first run, with no compiled kernels", run.seconds, 20)
        says_so = run.status == 0 and COMPILING in run.err.lower()
        report.holds(f"{job.name}: the first run works, and says that it compiles", says_so)
    report.table(rows)
