"""The product against its peers on one job, file to file, with a check that their rules agree."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import TO_CSV, Harness, Job, median
from printout import Row
from process import Run

# Each takes `FILE CONFIDENCE MIN_COUNT`, and writes CSV files in the current folder.
PEERS = {
    name: Path(__file__).with_name("peers") / script
    for name, script in [
        ("DuckDB", "duckdb_cube.py"),
        ("pyfim", "pyfim_growth.py"),
        ("rusket", "rusket_join.py"),
    ]
}
_PATIENCE = 20  # seconds that a peer gets even after another has finished sooner


@dataclass
class Race:
    job: Job
    ours: Run
    peers: dict[str, Run]

    def best(self, *names: str) -> Run | None:
        """The fastest of these peers, or of all. It may be one that was stopped at its limit."""
        runs = [run for name, run in self.peers.items() if name in (names or self.peers)]
        fit = [run for run in runs if not run.status]
        return min(fit, key=lambda run: (run.status is None, run.seconds), default=None)

    def row(self) -> Row:
        row = {"Job": self.job.name, "Rules": self.ours.stats["rules"]}
        for name, run in {"RuleVault": self.ours, **self.peers}.items():
            row[f"{name} s (MB)"] = f"{run.time_text} ({run.peak:,.0f})"
        if best := self.best():
            row["Ratio"] = "over " * (best.status is None) + f"{self.ratio(best):.1f}x"
        agreed = [run.digest == self.ours.digest for run in self.peers.values() if run.digest]
        return row | {"Same rules": "unchecked" if not agreed else "yes" if all(agreed) else "NO"}

    def ratio(self, peer: Run) -> float:
        return peer.seconds / self.ours.seconds


def race(
    harness: Harness,
    job: Job,
    confidence: str,
    min_count: int,
    names: Sequence[str],
    peers: Mapping[str, Path] = PEERS,
) -> Race:
    """`job.options` must mean `min_count`. Name the peer that is likely to be fastest first."""
    command = job.command("--min-confidence", confidence, *TO_CSV)
    watched = harness.once(command, watch=True, check=True)
    ours: list[Run] = []
    theirs: dict[str, list[Run]] = {name: [] for name in names}
    for _ in range(harness.repeat):
        ours.append(harness.once(command))
        limit = harness.limit
        for name, runs in theirs.items():
            if not runs or runs[0].status == 0:
                peer = [sys.executable, peers[name], job.input.path, confidence, min_count]
                allowed = harness.limit if runs else limit
                runs.append(harness.run(peer, limit=allowed, watch=True, check=not runs))
            limit = min(limit, max(runs[0].seconds, _PATIENCE)) if not runs[0].status else limit

    result = Race(job, median(ours), {name: median(runs) for name, runs in theirs.items()})
    result.ours.peak, result.ours.digest = watched.peak, watched.digest
    for name, (first, *_) in theirs.items():
        result.peers[name].digest = first.digest
        if first.status:
            reason = first.err.strip().rpartition("\n")[2]
            harness.report.say(f"{name} failed on {job.name} (status {first.status}). {reason}")
        elif first.digest:
            harness.same(f"{job.name}, RuleVault and {name}", [watched.digest, first.digest])
    return result
