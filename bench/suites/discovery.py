"""`discover` and `mine --top`: how quick they are, and how true the findings are."""

import io
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import planted
from harness import ROOT, Harness, Job, product
from inputs import Input
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

import rulevault

_PUBLIC = {
    "ai4i.csv": (),
    "telco.csv": (),
    "AmesHousing.csv": (),
    "taxis.csv": ("--target", "tip"),
    "retail-france.csv": ("--id-column", "InvoiceNo", "--item-column", "Description"),
}
_RARE = ("ai4i.csv", "telco.csv", "bank.csv")
_OTHERS = ("adult.csv", "german-credit.csv", "pima-diabetes.csv", "breast-cancer.csv")
_BACKGROUNDS = (0.01, 0.05, 0.1, 0.2)


def speed(harness: Harness) -> None:
    """`discover` and `mine --top 100`, from the file to the screen"""
    inputs, example = harness.inputs, Input("deployments.csv", ROOT / "examples/deployments.csv")
    limits = {Job(example): 3} | {Job(inputs.public(n), more): 3 for n, more in _PUBLIC.items()}
    for rows, limit in (30_000, 10), (1_000_000, 60):
        limits[Job(_planted_file(harness, inputs.scaled(rows)))] = limit
    table = []
    for job in harness.chosen(limits):
        command = product("discover", job.input.path, *job.options, "--stats", "stats.json")
        [run] = harness.timed(command)
        harness.report.at_most(f"discover {job.input.name}", run.seconds, limits[job], " s")
        table.append({"Job": f"discover {job.name}", "Rules": run.stats["rules"], "s": run.seconds})
    names = "chess.dat", "T10I4D100K.dat", "retail.dat"
    for job in harness.chosen(Job(inputs.public(name), ("--top", 100)) for name in names):
        [run] = harness.timed(job.command())
        harness.report.at_most(f"mine {job.name}", run.seconds, 3, " s")
        table.append({"Job": f"mine {job.name}", "Rules": run.stats["rules"], "s": run.seconds})
    harness.report.table(table)


def quality(harness: Harness) -> None:
    """Planted causes, noise, and held-out rare cases beside a tree and pysubgroup"""
    for name, part in {
        "planted": _recovery,
        "noise": _noise,
        "ranking": _ranking,
        "causes": _causes,
    }.items():
        if harness.wants(name):
            part(harness)


def _planted_file(harness: Harness, rows: int) -> Input:
    seed, rows = harness.inputs.seed, max(rows, 10_000)

    def write(path: Path) -> None:
        import polars

        polars.from_pandas(planted.planted(seed, 0.05, rows).frame).write_csv(path)

    path = harness.inputs.cache / f"planted-{rows}-{seed}.csv"
    return Input(f"{rows:,} generated rows of 100 columns", path, write)


def _matches(findings: rulevault.Rules, frame: pd.DataFrame) -> list[np.ndarray]:
    return [rule.mask(frame) for rule in findings]


def _recovery(harness: Harness) -> None:
    table, seeds = [], 1 if harness.inputs.quick else 4
    for place, background in enumerate(_BACKGROUNDS):
        recovered, others = [], []
        for seed in range(seeds):
            frame, causes = planted.planted(
                1000 * harness.inputs.seed + 10 * place + seed, background
            )
            found = _matches(rulevault.discover(frame), frame)
            same = np.array([[planted.overlap(c, f) >= 0.8 for f in found] for _, c in causes])
            recovered += same.any(axis=1).tolist()
            others.append(int((~same.any(axis=0)).sum()))
        table.append(
            {
                "Background": f"{background:.0%}",
                "Causes": len(recovered),
                "Recovered": sum(recovered),
                "Most other findings": max(others),
            }
        )
    harness.report.table(table)
    share = sum(row["Recovered"] for row in table) / sum(row["Causes"] for row in table)
    harness.report.at_least("Planted causes recovered", 100 * share, 90, "%")
    harness.report.at_most(
        "Other findings a table", max(row["Most other findings"] for row in table), 1, ""
    )


def _noise(harness: Harness) -> None:
    first = 1000 * harness.inputs.seed
    seeds = range(first, first + (10 if harness.inputs.quick else 200))
    runs = sum(bool(rulevault.discover(planted.noise(seed))) for seed in seeds)
    harness.report.say(f"Noise gave a finding in {runs} of {len(seeds)} tables.")
    harness.report.at_most("Noise tables with a finding", 100 * runs / len(seeds), 5, "%")


def _ranking(harness: Harness) -> None:
    """Three folds by index. A row scores the best training confidence of its rules."""
    jobs = [Job(harness.inputs.public(name)) for name in (*_RARE, *_OTHERS)]
    table = [_ranked(harness, job.input) for job in jobs if job.input.location]
    harness.report.table(table)
    for title, names in ("three tables", _RARE), ("other tables", _OTHERS):
        if rows := [row for row in table if row["Table"] in names]:
            ours, tree, peer = (
                np.mean([row[k] for row in rows]) for k in ("Ten findings", "Tree", "pysubgroup")
            )
            harness.report.at_least(
                f"Average precision, {title}", round(ours, 3), round(tree, 3), ""
            )
            harness.report.at_least(f"The same over pysubgroup's, {title}", ours / peer, 2, "x")


def _ranked(harness: Harness, table: Input) -> dict[str, object]:
    frame = pd.read_csv(table.path, sep=None, engine="python", na_values=[" ", "?"])
    target, classes = frame.columns[-1], frame.iloc[:, -1].astype(str)
    rare = classes.value_counts().idxmin()
    hits, dummies = (classes == rare).to_numpy(), pd.get_dummies(frame.iloc[:, :-1]).astype(float)
    peer = [
        _peer_python(harness),
        ROOT / "bench/peers/pysubgroup_beam.py",
        table.path,
        target,
        rare,
    ]
    folds = []
    for fold in range(3):
        seen = np.arange(len(frame)) % 3 != fold
        started = time.perf_counter()
        findings = rulevault.discover(frame[seen], top=10).filter(consequent=f"{target}={rare}")
        between = time.perf_counter()
        theirs = subprocess.run([*peer, str(fold)], capture_output=True, check=True).stdout
        seconds = between - started, time.perf_counter() - between
        scores = [
            np.max([np.zeros(len(frame)), *(rows * hits[rows & seen].mean() for rows in each)], 0)
            for each in (_matches(findings, frame), np.load(io.BytesIO(theirs)))
        ]
        tree = DecisionTreeClassifier(max_leaf_nodes=16, random_state=0)
        scores.append(tree.fit(dummies[seen], hits[seen]).predict_proba(dummies)[:, 1])
        precisions = [average_precision_score(hits[~seen], each[~seen]) for each in scores]
        folds.append([len(findings), *precisions, *seconds])
    names = "Findings", "Ten findings", "pysubgroup", "Tree", "Call s", "pysubgroup's process s"
    return {"Table": table.name} | dict(zip(names, np.mean(folds, axis=0).tolist(), strict=True))


def _peer_python(harness: Harness) -> Path:
    python = harness.inputs.cache / "pysubgroup/bin/python"
    if not python.with_name("ready").exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "pysubgroup"], check=True)
        python.with_name("ready").touch()
    return python


def _causes(harness: Harness) -> None:
    """ai4i2020.csv marks the cause of each failure, and ai4i.csv has the same rows without that."""
    plain, marked = map(harness.inputs.public, ("ai4i.csv", "ai4i2020.csv"))
    if plain.location and marked.location:
        frame, causes = pd.read_csv(plain.path), pd.read_csv(marked.path)
        findings = rulevault.discover(frame).filter(consequent="1", min_confidence=0.5)
        covered = np.any(_matches(findings, frame), axis=0)
        for cause in "HDF", "PWF", "OSF":
            share = 100 * covered[causes[cause] == 1].mean()
            harness.report.at_least(f"ai4i's {cause} failures covered", share, 70, "%")
