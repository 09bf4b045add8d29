"""Today's code against version 0.1.0, which is taken from the repository's history."""

import compileall
import logging
import os
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from harness import COMPILING, ROOT, TO_CSV, Harness, Job, product
from inputs import Input, Inputs
from process import Run

from rulevault.export import FORMATS

from .formats import CONVERSIONS, forms, light_call, light_job
from .queries import QUERIES
from .rivals import CAREN_SUPPORTS

_COMMIT = "27d8131"
_RUNS, _ENOUGH = 5, 3  # as the two differ by little; or the seconds after which fewer will do
# Twice LCM's speed on poker, where LCM took 2.4 s and version 0.1.0 took 1.8 s.
_TWICE_LCM = 0.67
_BASKET_RULES = ("--min-confidence", "0.5", "--min-count")
_SURE = ("--min-confidence", "0.9")
_EXAMPLE = Input("deployments.csv", ROOT / "examples" / "deployments.csv")

# Runs a job with one version, and gives the seconds and what both versions must agree on.
Timing = Callable[[Harness], tuple[float, object]]


@dataclass
class _FirstRelease(Harness):
    """Runs the same commands and calls on the source in `package`."""

    package: Path = ROOT

    def run(
        self, command: Sequence[object], *, env: Mapping[str, str] | None = None, **how: Any
    ) -> Run:
        command = [self.package / "cli.py" if word == ROOT / "cli.py" else word for word in command]
        return super().run(command, env={**_environment(self), **(env or {})}, **how)


def release(harness: Harness) -> None:
    """The timed jobs of the benchmark of version 0.1.0, against that version"""
    with _first_release(harness) as earlier:
        if not earlier:
            harness.report.say(f"Skipped: this copy has no commit {_COMMIT}.")
            return
        rows = []
        for name, timing in _timings(harness, earlier):
            rounds = [(timing(harness), timing(earlier))]
            while len(rounds) < harness.repeat or (
                len(rounds) < _RUNS and sum(now[0] for now, _ in rounds) < _ENOUGH
            ):
                rounds.append((timing(harness), timing(earlier)))
            harness.same(name, [result for _, result in rounds[0]])
            now, then = (statistics.median(each[n][0] for each in rounds) for n in (0, 1))
            rows.append({"Job": name, "Now s": now, "0.1.0 s": then, "Ratio": now / then})
            print(f"    {now:.3f} s against {then:.3f} s", file=sys.stderr)
            if name.startswith("poker"):
                what = f"{name}: time / 0.1.0's, for twice LCM's speed"
                harness.report.at_most(what, now / then, _TWICE_LCM, "x")
        harness.report.table(rows)
        if ratios := [row["Ratio"] for row in rows]:
            harness.report.say(f"The geometric mean is {statistics.geometric_mean(ratios):.2f}.")
            harness.report.at_most(f"The worst of {len(rows)}: time / 0.1.0's", max(ratios), 1, "x")
        if harness.wants("first runs"):
            _first_runs(harness, earlier)


def _timings(harness: Harness, earlier: Harness) -> Iterator[tuple[str, Timing]]:
    inputs = harness.inputs
    for job in harness.chosen(_searches(inputs)):
        yield job.name, partial(_command, job.command())
    for words in filter(harness.wants, ["--help", "mine --help"]):
        yield words, partial(_command, product(*words.split()))
    for file in _EXAMPLE, inputs.public("titanic.csv"):
        if file.location and harness.wants(name := f"mine({file.name})"):
            yield (
                name,
                partial(_call, f"len(rulevault.mine({str(file.path)!r}))", "import rulevault"),
            )
    for plain, files, objects in forms(inputs):
        sources = {file.name: (file, options) for file, options in [(plain, {}), *files]}
        for form, source in (sources | {n: (plain, {}, s) for n, s in objects.items()}).items():
            if harness.wants(name := f"mine({form}), to length 1"):
                yield name, partial(_call, *light_call(*source))
    yield from _on_stores(harness, earlier, Job(inputs.paper_100k()), _exports())
    yield from _on_stores(harness, earlier, Job(inputs.paper(attributes=12)), _queries())
    on_dask = [
        Job(inputs.paper(1_000_000, 12)),
        Job(inputs.paper(10_000_000, 12), ("--algorithm", "confidence")),
        Job(inputs.quest(20, 8, 1_000_000), (*_BASKET_RULES, 250)),
    ]
    for job in on_dask:
        if harness.wants(name := f"{job.name}, on Dask"):
            yield name, partial(_on_dask, job)


def _searches(inputs: Inputs) -> Iterator[Job]:
    paper, million, twelve = (
        inputs.paper_100k(),
        inputs.paper(1_000_000),
        inputs.paper(attributes=12),
    )
    ten_million, skewed = inputs.paper(10_000_000), inputs.untuned("skewed", 30_000)
    tables = [_EXAMPLE, *map(inputs.public, ["titanic.csv", "poker-hand-train.csv"])]
    tables += [paper, million, ten_million, twelve, skewed, inputs.untuned("many-classes", 40_000)]
    tables += [inputs.untuned(shape, 200_000) for shape in ("correlated", "many-values")]
    yield from (Job(table, TO_CSV) for table in tables)

    counts = {"T10I4D100K.dat": 5, "retail.dat": 5, "chess.dat": 1598}
    yield from (Job(inputs.public(n), (*_BASKET_RULES, counts[n], *TO_CSV)) for n in counts)
    quest = Job(inputs.quest(10, 4), (*_BASKET_RULES, 5, *TO_CSV))
    yield quest
    for shape in (10, 4), (10, 8), (20, 4), (20, 8):
        for support in CAREN_SUPPORTS:
            if support * inputs.scaled(100_000) >= 10:
                options = "--min-confidence", "0.5", "--min-support", support, *TO_CSV
                yield Job(inputs.quest(*shape), options)

    mushroom, wide = inputs.public("mushroom.csv"), inputs.untuned("wide", 1000)
    for table in mushroom, inputs.public("german-credit.csv"), inputs.public("adult.csv"), wide:
        yield Job(table, (*_SURE, "--store", "store"))
    for table in mushroom, inputs.public("vote.csv"), wide, paper:
        yield Job(table, (*_SURE, "--general", *TO_CSV))
        yield Job(table, (*_SURE, "--min-improvement", 0, *TO_CSV))

    for table in paper, million, inputs.paper(3_000_000), ten_million, twelve:
        yield Job(table, ("--memory", "64MB", *TO_CSV))
    for table, tenth in (paper, "3MB"), (million, "6MB"), (twelve, "54MB"), (skewed, "9MB"):
        yield Job(table, ("--memory", tenth, *TO_CSV))
    yield Job(quest.input, (*quest.options, "--memory", "8MB"))
    for workers in 1, 2:
        own = "--workers", workers
        yield Job(twelve, (*own, *TO_CSV))
        yield Job(inputs.paper(1_000_000, 12), (*own, "--algorithm", "confidence"))
        yield Job(inputs.untuned("many-classes", 3_000_000), (*own, *TO_CSV))
        yield Job(inputs.untuned("wide", 3000), own)
        yield Job(inputs.quest(20, 8), (*own, *_BASKET_RULES, 100, *TO_CSV))

    yield light_job(inputs.untuned("many-values", 10_000_000), {})
    for plain, files, _ in forms(inputs):
        yield from (light_job(*source) for source in [(plain, {}), *files])


def _exports() -> Iterator[tuple[str, Sequence[object] | str]]:
    """Each job's name, and a verb with what follows the store, or else an expression."""
    for name in (f"rules.{ending}" for ending in (*FORMATS, "html")):
        verb, method = ("report", "report") if name.endswith("html") else ("rules", "write")
        yield f"{verb} -o {name}", (verb, "-o", name)
        yield f"{method}({name})", f"rules.{method}({name!r})"
    yield from CONVERSIONS.items()


def _queries() -> Iterator[tuple[str, Sequence[object] | str]]:
    for name, (sort, options, _) in QUERIES.items():
        top = f"top(20, {sort!r}, **{options})"
        yield f"top 20, {name}", f"[rule.{sort} for rule in rules.{top}]"
        yield f"top 20, {name}, with opening", f"len(rulevault.open(store).{top})"
    yield "sorted export", ("rules", "--sort", "lift", "--memory", "64MB", *TO_CSV)


def _on_stores(
    harness: Harness, earlier: Harness, job: Job, uses: Iterator[tuple[str, Sequence[object] | str]]
) -> Iterator[tuple[str, Timing]]:
    """Each version uses a store that it made itself."""
    with ExitStack() as stack:
        stores: dict[int, Path] = {}

        def timing(use: Sequence[object] | str, version: Harness) -> tuple[float, object]:
            store = stores[id(version)]
            if isinstance(use, str):
                setup = f"import rulevault; store = {str(store)!r}; rules = rulevault.open(store)"
                return _call(use, setup, version)
            return _command(product(use[0], store, *use[1:]), version)

        for name, use in uses:
            if harness.wants(name):
                for version in () if stores else (harness, earlier):
                    stores[id(version)] = stack.enter_context(version.store(job))
                yield name, partial(timing, use)


def _command(command: Sequence[object], version: Harness) -> tuple[float, object]:
    run = version.once(command)
    return run.seconds, run.stats.get("rules")


def _call(expression: str, setup: str, version: Harness) -> tuple[float, object]:
    return version.call(expression, setup)


def _on_dask(job: Job, version: Harness) -> tuple[float, object]:
    """Two workers, in processes that start afresh and so import this version."""
    from distributed import SubprocessCluster

    with version.folder() as folder:
        with mock.patch.dict(os.environ, _environment(version)):
            dask = SubprocessCluster(
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                n_workers=2,
                threads_per_worker=1,
                worker_kwargs={"memory_limit": None, "local_directory": str(folder)},
                silence_logs=logging.ERROR,
            )
        with dask:
            options = "--cluster", dask.scheduler_address
            version.once(Job(version.inputs.paper(2_000_000, 8)).command(*options))
            return _command(job.command(*options), version)


def _first_runs(harness: Harness, earlier: Harness) -> None:
    """Eight ordinary commands on a machine with no compiled kernels."""
    table, baskets = _EXAMPLE.path, harness.inputs.quest(10, 4, 5000).path

    def eight(version: Harness, cache: Path) -> tuple[float, bool]:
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
            env = {"NUMBA_CACHE_DIR": str(cache)}
            runs = [version.run(product(*command), env=env) for command in commands]
        harness.same("The eight commands' status", [0, *(run.status for run in runs)])
        return sum(run.seconds for run in runs), any(COMPILING in r.err.lower() for r in runs)

    with harness.folder() as folder:
        now, _ = eight(harness, folder / "now")
        then, _ = eight(earlier, folder / "then")
        ahead = harness.run(product("compile"), env={"NUMBA_CACHE_DIR": str(folder / "ahead")})
        after, compiles = eight(harness, folder / "ahead")
    times = {"Now s": now, "0.1.0 s": then, "`compile` s": ahead.seconds, "After it s": after}
    harness.report.table([{"Job": "Eight first commands", **times}])
    harness.report.at_most("Eight first commands: time / 0.1.0's", now / then, 0.5, "x")
    harness.report.holds("After `compile`, none of them compiles", not (ahead.status or compiles))


@contextmanager
def _first_release(harness: Harness) -> Iterator[Harness | None]:
    """None without the history."""
    with harness.folder() as folder:
        archive = ["git", "-C", ROOT, "archive", "-o", folder / "source.tar", _COMMIT]
        if subprocess.run(archive, capture_output=True, check=False).returncode:
            yield None
            return
        with tarfile.open(folder / "source.tar") as source:
            source.extractall(folder / "rulevault", filter="data")
        compileall.compile_dir(folder / "rulevault", quiet=1)
        yield _FirstRelease(**vars(harness), package=folder / "rulevault")


def _environment(version: Harness) -> dict[str, str]:
    is_earlier = isinstance(version, _FirstRelease)
    return {"PYTHONPATH": str(version.package.parent)} if is_earlier else {}
