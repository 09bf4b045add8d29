"""Redraws Figures 3 to 7 of the confident-rules paper from this engine, and prints their numbers.

Every run has one worker. Times are CPU seconds from the CSV file to the stored result.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import Any

from harness import ROOT
from inputs import Input, Inputs
from plots import Panel, draw
from printout import Row, markdown
from projection import projections
from suites.traffic import pages_moved

import rulevault

_PARTITIONS = [(1, 1, 1), (10, 1, 1), (10, 5, 1), (10, 5, 2), (10, 4, 3), (10, 5, 3), (10, 5, 4)]
_BLOCKINGS = {"Random": "random", "Heuristic I": "heuristic-1", "Heuristic II": "heuristic-2"}
_OURS = "Our blocking"
_BOTTOM_UP = "Our Apriori, in Dense-Miner's place"
_SPACES = ["Proj+Inter", "Confident rules", "Proj", _BOTTOM_UP]
_PHASES = ["All", "Generating", "Counting"]
_COSTS = {"(a) Candidates read": "Read", "(b) All pages moved": "Pages", "(c) CPU seconds": "All"}


def pruning(inputs: Inputs) -> tuple[Panel, Panel]:
    table = inputs.paper_100k()
    levels = {percent: _search_space(table, percent) for percent in (60, 70, 80, 90, 100)}
    totals = [
        {"Minimum confidence, %": percent}
        | {space: sum(level[space] for level in rows) for space in _SPACES}
        for percent, rows in levels.items()
    ]
    return (
        Panel("(a) Search space", totals, _SPACES),
        Panel("(b) Search space by level, at 80%", levels[80], _SPACES, log=True),
    )


def _search_space(table: Input, percent: int) -> list[Row]:
    def mine(algorithm: str) -> rulevault.Rules:
        return rulevault.mine(table.path, min_confidence=f"{percent}%", algorithm=algorithm)

    with mine("confidence") as down, mine("apriori") as up:
        assert down.count == up.count
        projected = projections(down.stored)
        upward = {level["length"]: level["candidates"] for level in up.stats["levels"]}
        downward = {level["length"]: level for level in down.stats["levels"]}
    rows = []
    for length in range(max(downward), 0, -1):
        level = downward.get(length, {"candidates": 0, "rules": 0})
        # The longest rules are not projections, so both prunings start from the same seeds.
        alone = level["candidates"] if length == max(downward) else projected.get(length, 0)
        sizes = level["candidates"], level["rules"], alone, upward.get(length, 0)
        rows.append({"Length": length, **dict(zip(_SPACES, sizes, strict=True))})
    return rows


def buffers(inputs: Inputs) -> list[Panel]:
    shares = {percent: {"m1": f"{percent}%"} for percent in (5, 10, 20, 30, 50, 70, 90)}
    return _cost(inputs, "M1, % of 1 MB", shares, _BLOCKINGS | {_OURS: "auto"})


def partitioning(inputs: Inputs) -> list[Panel]:
    plans = {a * b * c: {"partition": _partition(a, b, c)} for a, b, c in _PARTITIONS}
    return _cost(inputs, "Buckets", plans, {"Heuristic I": "heuristic-1", _OURS: "auto"})


def _cost(
    inputs: Inputs, across: str, plans: dict[int, dict[str, Any]], blockings: dict[str, str]
) -> list[Panel]:
    panels = {title: Panel(title, [], list(blockings)) for title in _COSTS}
    for position, plan in plans.items():
        runs = {
            name: _measure(inputs.paper_100k(), memory="1MB", blocking=blocking, **plan)
            for name, blocking in blockings.items()
        }
        for title, figure in _COSTS.items():
            costs = {name: run[figure] for name, run in runs.items()}
            panels[title].rows.append({across: position} | costs)
    return list(panels.values())


def rows(inputs: Inputs) -> tuple[Panel, Panel]:
    sizes = (10_000, 50_000, 100_000, 250_000, 500_000, 750_000, 1_000_000)
    return _growth("Rows", [inputs.paper(size) for size in sizes], log=False)


def attributes(inputs: Inputs) -> tuple[Panel, Panel]:
    widths = range(8 if inputs.quick else 5, 13)  # quick tables have three attributes fewer
    return _growth("Attributes", [inputs.paper(attributes=n) for n in widths], log=True)


def _growth(across: str, tables: list[Input], log: bool) -> tuple[Panel, Panel]:
    runs = [_measure(table, memory="10MB") for table in tables]
    runs = [{across: run[across]} | run for run in runs]
    return (
        Panel("(a) Search space", runs, _SPACES[:2], log),
        Panel("(b) CPU seconds", runs, _PHASES, log),
    )


def _partition(car: int, zipcode: int, commission: int) -> dict[str, int]:
    return {"car": car, "zipcode": zipcode, "commission": commission}


def _measure(table: Input, **changes: Any) -> Row:
    """One run at confidence 0.8, of the paper's plan with some changes."""
    plan = {"m1": "10%", "partition": _partition(10, 5, 2), "blocking": "heuristic-1"} | changes
    path, phases = table.path, Counter()
    started = last = time.process_time()

    def progress(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        now = time.process_time()
        if done:  # the call that opens a stage closes the planning before it
            phases[stage.rpartition(" ")[2]] += now - last
        last = now

    with rulevault.mine(
        path, algorithm="confidence", workers=1, progress=progress, **plan
    ) as found:
        stats = found.stats
        return {
            "Rows": stats["rows"],
            "Attributes": stats["levels"][0]["length"],
            "Proj+Inter": sum(level["candidates"] for level in stats["levels"]),
            "Confident rules": stats["rules"],
            "Read": stats["io"]["candidates"]["records_read"],
            "Pages": pages_moved(stats),
            "All": time.process_time() - started,
            "Generating": float(phases["generating"]),
            "Counting": float(phases["counting"]),
        }


FIGURES = {"3": pruning, "4": buffers, "5": partitioning, "6": rows, "7": attributes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--figure", nargs="+", choices=FIGURES, default=FIGURES, help="default: all of them")
    add("--output", type=Path, metavar="FOLDER", help="default: docs/images, or with --quick none")
    Inputs.add_arguments(parser)
    given = parser.parse_args()
    inputs = Inputs.of(parser, given)
    output = given.output or (None if inputs.quick else ROOT / "docs" / "images")

    _measure(inputs.paper(10_000), memory="1MB")  # loads the kernels
    for number in given.figure:
        panels = FIGURES[number](inputs)
        for panel in panels:
            shown = [next(iter(panel.rows[0])), *panel.lines]
            table = markdown([{name: row[name] for name in shown} for row in panel.rows])
            print(f"Figure {number}{panel.title}\n\n{table}\n", flush=True)
        if output:
            output.mkdir(parents=True, exist_ok=True)
            draw(output / f"figure-{number}.png", *panels)


if __name__ == "__main__":
    main()
