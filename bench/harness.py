"""What every suite measures with: the product's command line, its library, and other programs."""

import json
import statistics
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from digest import digest
from inputs import Input, Inputs
from printout import Report
from process import Run, execute

ROOT = Path(__file__).resolve().parent.parent
TO_CSV = ("-o", "rules.csv")
COMPILING = "compiling"  # in the note that the product prints as it does so

_PRODUCT_LIMIT = 900  # seconds
_ALLOWANCE = 100  # MB a process, beyond --memory


class Failed(Exception):
    """The product failed on a job that it should do."""


class Job(NamedTuple):
    input: Input
    options: Sequence[object] = ()

    @property
    def name(self) -> str:
        return " ".join([self.input.name, *map(str, self.options)])

    def command(self, *more: object) -> list[object]:
        return product("mine", self.input.path, *self.options, *more, "--stats", "stats.json")


def product(*arguments: object) -> list[object]:
    return [sys.executable, ROOT / "cli.py", *arguments]


def median(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]


@dataclass
class Harness:
    inputs: Inputs
    repeat: int = 1
    only: str = ""
    limit: float = 120  # seconds, for a peer
    report: Report = field(default_factory=Report)

    def wants(self, name: str) -> bool:
        wanted = self.only.lower() in name.lower()
        if wanted:
            print(f"  next: {name}", file=sys.stderr)
        return wanted

    def chosen(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in filter(lambda job: self.wants(job.name), jobs):
            if job.input.location is None:
                self.report.say(f"Skipped {job.name}: no such file under --data.")
            else:
                yield job

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """An empty folder that is deleted afterwards, so no run meets another's output."""
        self.inputs.cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="run-", dir=self.inputs.cache) as folder:
            yield Path(folder)

    def run(
        self,
        command: Sequence[object],
        *,
        limit: float = _PRODUCT_LIMIT,
        watch: bool = False,
        check: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> Run:
        """Run any command once. With `check`, take the digest of the CSV files that it wrote."""
        with self.folder() as folder:
            run = execute(command, folder, limit, watch, env)
            if run.status == 0:
                files = [file for file in folder.rglob("*") if file.is_file()]
                run.written = sum(file.stat().st_size for file in files) / 2**20
                if (folder / "stats.json").exists():
                    run.stats = json.loads((folder / "stats.json").read_text())
                run.digest = digest(folder) if check else None
            return run

    def once(self, command: Sequence[object], **how: Any) -> Run:
        """A run that must succeed. One that had to compile a kernel does not count."""
        run = self.run(command, **how)
        if COMPILING in run.err.lower():
            run = self.run(command, **how)
        if run.status != 0:
            raise Failed(f"`{' '.join(map(str, command))}`: {run.time_text}. {run.err[-2000:]}")
        return run

    def timed(self, *commands: Sequence[object], at_least: int = 1) -> list[Run]:
        """Each command's median run. They take turns, so that a drift in speed is shared."""
        rounds = [list(map(self.once, commands)) for _ in range(max(self.repeat, at_least))]
        return [median(runs) for runs in zip(*rounds, strict=True)]

    def profiled(self, command: Sequence[object]) -> Run:
        """The median run, with the peak memory of one more, since sampling it takes time."""
        watched, [run] = self.once(command, watch=True), self.timed(command)
        run.peak, run.processes = watched.peak, watched.processes
        return run

    def call(self, expression: str, setup: str = "import rulevault") -> tuple[float, Any]:
        """The seconds and the value of a Python expression, in a process that has run it before."""
        script = ROOT / "bench" / "call.py"
        run = self.once([sys.executable, script, setup, expression, self.repeat + 1])
        seconds, value = json.loads(run.out)
        return statistics.median(seconds[1:]), value

    @contextmanager
    def store(self, job: Job) -> Iterator[Path]:
        with self.folder() as folder:
            self.once(job.command("--store", folder / "store"))
            yield folder / "store"

    def same(self, what: str, results: Iterable[object]) -> None:
        first, *others = results
        if any(other != first for other in others):
            self.report.fault(f"{what}: the results differ: {[first, *others]}.")

    def inside_budget(self, what: str, run: Run, megabytes: int) -> None:
        allowed = megabytes + _ALLOWANCE * run.processes
        self.report.at_most(f"{what}: peak with a {megabytes} MB budget", run.peak, allowed, " MB")
