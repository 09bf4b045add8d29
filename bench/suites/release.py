"""Today's code against version 0.1.0, which is taken from the repository's history."""

import compileall
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import COMPILING, ROOT, TO_CSV, Harness, Job, median, product

_COMMIT = "27d8131"
_RUNS = 5  # at least, as the two differ by little
# Twice LCM's speed on poker, where LCM took 2.4 s and version 0.1.0 took 1.8 s.
_TWICE_LCM = 0.67
_BASKET_RULES = ("--min-confidence", "0.5", "--min-count")
_SURE = ("--min-confidence", "0.9")


def release(harness: Harness) -> None:
    """The jobs that version 0.1.0 could do, against that version"""
    inputs, report, rows = harness.inputs, harness.report, []
    jobs = [
        Job(inputs.public("titanic.csv"), TO_CSV),
        Job(inputs.paper_100k(), TO_CSV),
        Job(inputs.paper(1_000_000), TO_CSV),
        Job(inputs.public("poker-hand-train.csv"), TO_CSV),
        Job(inputs.untuned("correlated", 200_000), TO_CSV),
        Job(inputs.public("mushroom.csv"), _SURE),
        Job(inputs.public("adult.csv"), _SURE),
        Job(inputs.public("mushroom.csv"), (*_SURE, "--general", *TO_CSV)),
        Job(inputs.paper_100k(), (*_SURE, "--general", *TO_CSV)),
        Job(inputs.public("retail.dat"), (*_BASKET_RULES, 5, *TO_CSV)),
        Job(inputs.public("chess.dat"), (*_BASKET_RULES, 1598, *TO_CSV)),
    ]
    with _first_release(harness) as earlier:
        for job in harness.chosen(jobs) if earlier else ():
            commands = (job.command(), {}), ([*earlier, *job.command()[2:]], _path_of(earlier))
            rounds = [
                [harness.once(command, env=env) for command, env in commands]
                for _ in range(max(harness.repeat, _RUNS))
            ]
            now, then = map(median, zip(*rounds, strict=True))
            harness.same(job.name, [now.stats["rules"], then.stats["rules"]])
            rows.append({"Job": job.name, "Now s": now.seconds, "0.1.0 s": then.seconds})
            ratio = now.seconds / then.seconds
            report.at_most(f"{job.name}: time / 0.1.0's", ratio, 1, "x")
            if job.input.name.startswith("poker"):
                report.at_most(
                    f"{job.name}: the same, for twice LCM's speed", ratio, _TWICE_LCM, "x"
                )
        report.table(rows)
        if earlier and harness.wants("first runs"):
            _first_runs(harness, earlier)


def _first_runs(harness: Harness, earlier: list[object]) -> None:
    """Eight ordinary commands on a machine with no compiled kernels."""
    table, baskets = ROOT / "examples" / "deployments.csv", harness.inputs.quest(10, 4, 5000).path

    def eight(program: list[object], cache: Path, env: dict[str, str]) -> tuple[float, bool]:
        with harness.folder() as folder:
            store, model = folder / "store", folder / "model.json"
            commands = [
                ("train", table, "-o", model),
                ("predict", model, table, "-o", "rows.csv"),
                ("mine", table, "--store", store, *TO_CSV),
                ("rules", store, "--sort", "lift", "--significant", "-o", "rules.parquet"),
                ("rules", store, "--cover"),
                ("report", store, "-o", "report.html"),
                ("mine", table, "--general", *TO_CSV),
                ("mine", baskets, *_BASKET_RULES, 5, *TO_CSV),
            ]
            env = env | {"NUMBA_CACHE_DIR": str(cache)}
            runs = [harness.run([*program, *command], env=env) for command in commands]
        harness.same("The eight commands' status", [0, *(run.status for run in runs)])
        return sum(run.seconds for run in runs), any(COMPILING in r.err.lower() for r in runs)

    with harness.folder() as folder:
        now, _ = eight(product(), folder / "now", {})
        then, _ = eight(earlier, folder / "then", _path_of(earlier))
        ahead = harness.run(product("compile"), env={"NUMBA_CACHE_DIR": str(folder / "ahead")})
        after, compiles = eight(product(), folder / "ahead", {})
    times = {"Now s": now, "0.1.0 s": then, "`compile` s": ahead.seconds, "After it s": after}
    harness.report.table([{"Job": "Eight first commands", **times}])
    harness.report.at_most("Eight first commands: time / 0.1.0's", now / then, 0.5, "x")
    harness.report.holds("After `compile`, none of them compiles", not (ahead.status or compiles))


@contextmanager
def _first_release(harness: Harness) -> Iterator[list[object]]:
    """The start of its commands. Empty without the history."""
    with harness.folder() as folder:
        archive = ["git", "-C", ROOT, "archive", "-o", folder / "source.tar", _COMMIT]
        if subprocess.run(archive, capture_output=True, check=False).returncode:
            harness.report.say(f"Skipped: this copy has no commit {_COMMIT}.")
            yield []
            return
        with tarfile.open(folder / "source.tar") as source:
            source.extractall(folder / "rulevault", filter="data")
        compileall.compile_dir(folder / "rulevault", quiet=1)
        yield [sys.executable, folder / "rulevault" / "cli.py"]


def _path_of(earlier: list[object]) -> dict[str, str]:
    return {"PYTHONPATH": str(Path(str(earlier[1])).parent.parent)}
