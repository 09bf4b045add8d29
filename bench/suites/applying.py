"""Rules put to work on new rows."""

import csv
import random
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from harness import Harness, Job, product

import rulevault

_SUGGESTED = 5
_TO_FILE = ("-o", "rows.csv")


def applying(harness: Harness) -> None:
    """`apply` on many rows and on many rules, and the speed and the hit rate of `recommend`"""
    if harness.wants("rows and rules"):
        _rows_and_rules(harness)
    if harness.wants("one basket"):
        _one_basket(harness)
    files = (harness.inputs.public(name) for name in ("groceries.csv", "retail-france.csv"))
    harness.report.table([_hit_rate(job.input.path) for job in harness.chosen(map(Job, files))])


def _rows_and_rules(harness: Harness) -> None:
    """The rows are a fresh draw. `--violations` leaves most of them to try every rule."""
    later, lines = replace(harness.inputs, seed=harness.inputs.seed + 1), []
    with harness.store(Job(harness.inputs.paper(attributes=11))) as store:

        def timed(rules: int, rows: int, *more: str) -> float:
            """The rules with the highest counts."""
            export = store.with_name(f"{rules}.parquet")
            if not export.exists():
                harness.once(
                    product("rules", store, "--sort", "count", "--top", rules, "-o", export)
                )
            with rulevault.open(store) as whole:
                rules = min(rules, whole.count)
            source = later.paper(rows, attributes=11).path
            [run] = harness.timed(product("apply", export, source, *more, *_TO_FILE))
            sizes = {"Rules": rules, "Rows": later.scaled(rows)}
            lines.append({"Job": " ".join(["apply", *more]), **sizes, "Seconds": run.seconds})
            return run.seconds

        million, doubled = timed(1000, 1_000_000), timed(1000, 2_000_000)
        many = [timed(2_000_000, 100_000, *more) for more in ((), ("--violations",))]
    harness.report.table(lines)
    harness.report.at_most("A million rows against a thousand rules", million, 1.2, " s")
    harness.report.at_most("Twice the rows: time", doubled / million, 2, "x")
    harness.report.at_most("100,000 rows against two million rules", max(many), 10, " s")


def _one_basket(harness: Harness) -> None:
    source, calls = harness.inputs.quest(10, 4), 1000
    with harness.store(Job(source, ("--min-confidence", 0.5, "--min-support", "0.05%"))) as store:
        setup = (
            f"import rulevault; whole = rulevault.open({str(store)!r}); "
            "rules = whole.filter(sort='count', top=100_000); "
            f"baskets = [line.split() for line in open({str(source.path)!r})][:{calls}]"
        )
        seconds, (rules, baskets) = harness.call(
            f"len(rules), len([rules.recommend(basket, {_SUGGESTED}) for basket in baskets])", setup
        )
    what = f"One recommend on an open result of {rules:,} rules"
    harness.report.at_most(what, 1000 * seconds / baskets, 1, " ms")


def _hit_rate(path: Path) -> dict[str, object]:
    """A fifth of the baskets is held out. Each hides a product for the suggestions to find."""
    baskets, chance = _baskets(path), random.Random(1)
    chance.shuffle(baskets)
    held, mined = baskets[: len(baskets) // 5], baskets[len(baskets) // 5 :]
    sellers = [name for name, _ in Counter(name for each in mined for name in each).most_common()]
    trials = [
        chance.sample(basket, len(basket)) for basket in held if len(basket) > 1 for _ in range(5)
    ]
    hits = Counter[str]()
    with rulevault.mine(mined, min_confidence=0.05, min_count=5, max_length=2) as rules:
        for hidden, *shown in trials:
            hits["Rules"] += hidden in (
                rule.consequent for rule in rules.recommend(shown, _SUGGESTED)
            )
            hits["Best-sellers"] += hidden in [n for n in sellers if n not in shown][:_SUGGESTED]
    rates = {f"{name}, hits in {_SUGGESTED}": f"{n / len(trials):.1%}" for name, n in hits.items()}
    return {"Baskets": path.name, "Trials": len(trials), **rates}


def _baskets(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        lines = [[cell.strip() for cell in line] for line in csv.reader(file)]
    if lines[0][0] == "InvoiceNo":
        orders = defaultdict(list)
        for order, name, *_ in lines[1:]:
            orders[order].append(name)
        lines = list(orders.values())
    return [sorted(set(line) - {""}) for line in lines]
