"""What `mine` and `info` print: the input, the rules found, the best of them, and the I/O cost."""

import json
import math
import sys
from typing import Any

from ..files import whole_file
from ..model.goal import Goal
from ..model.itemsets import ITEMSETS
from ..model.rules import REPORTED_KINDS
from ..options.base import size_text
from ..result import Rules
from ..sets import Itemsets
from ..text import plural, printable
from .console import Console
from .reading import print_reading
from .tables import number_text, print_best, print_rules, print_table

_SHOWN = 20


def print_summary(console: Console, rules: Rules | Itemsets) -> None:
    stored, stats = rules.stored, rules.stats
    print_reading(console, stored.schema, stored.reading, columns=not stored.findings)
    console.print()
    if isinstance(rules, Itemsets) or stored.goal.kind != "rules":
        _print_itemsets(console, rules if isinstance(rules, Itemsets) else Itemsets(rules))
        console.paragraph(" ".join(_resources(stats)))
        return
    if stored.findings:
        from .findings import print_findings

        print_findings(console, rules)
        console.paragraph(" ".join(_resources(stats)))
        return
    for line in _outcome(stats, stored.goal):
        console.print(line)
    if stats["rules"]:
        console.print()
        if stored.goal.top:
            console.print("The first of them, by Fisher's p:")
            print_rules(console, rules.top(sort="fisher"), ["fisher"])
        else:
            print_best(console, rules)
    console.print()
    _print_io(console, stats)
    for line in _resources(rules.stats):
        console.print(line)


def write_stats(rules: Rules | Itemsets, path: str) -> None:
    text = json.dumps(rules.stats, indent=2) + "\n"
    if path == "-":
        sys.stdout.write(text)
    else:
        with whole_file(path) as file:
            file.write(text.encode())


def _print_itemsets(console: Console, itemsets: Itemsets) -> None:
    stats, goal = itemsets.stats, itemsets.stored.goal
    limits = [f"count {goal.min_count:,} or more"]
    limits += [f"length {goal.max_length} or less"] * (goal.max_length is not None)
    found = plural(stats["itemsets"], f"{goal.kind} itemset")
    lines = [f"Found {found} ({', '.join(limits)}) in {stats['seconds']:.2f} s."]
    lines += _default_support(stats, goal, "row" if itemsets.stored.schema.columns else "basket")
    if itemsets.count != stats["itemsets"]:
        lines.append(f"The filters leave {itemsets.count:,}.")
    elif not itemsets.count:
        lines.append("No itemset passes; try a lower --min-count.")
    for line in lines:
        console.print(line)
    if itemsets.order:
        heading, shown = f"The first, by {itemsets.order}:", itemsets.top(_SHOWN)
    elif shown := itemsets.top(_SHOWN, min_length=2):
        heading = "The commonest that have two items or more:"
    else:
        heading, shown = "The commonest:", itemsets.top(_SHOWN)
    if shown:
        console.print(f"\n{heading}")
        cells = [
            (printable(s.text), f"{s.count:,}", number_text("support", s.support)) for s in shown
        ]
        print_table(console, ["itemset", "count", "support"], cells)
    console.print()


def _default_support(stats: dict[str, Any], goal: Goal, row: str) -> list[str]:
    rows = plural(goal.min_count, row)
    if support := stats.get("raised_support"):
        what = {"rules": "rules", "frequent": "itemsets"}.get(goal.kind, "closed itemsets")
        return [
            f"No limit was given, and a support of 0.1% would give over ten million {what}, so "
            f"the support was raised to {support} ({rows}); --min-support sets it."
        ]
    if stats["default_support"]:
        return [
            f"No limit was given, so the support is 0.1% ({rows}, never under 2); "
            "--min-count 1 lifts it."
        ]
    return []


def _outcome(stats: dict[str, Any], goal: Goal) -> list[str]:
    limits = [f"the best {goal.top:,} by Fisher's p"] if goal.top else []
    if goal.min_confidence or not goal.top:
        limits.append(f"confidence {float(goal.min_confidence):.6g} or more")
    limits += [f"lift {float(goal.min_lift):.6g} or more"] * bool(goal.min_lift)
    limits += [f"count {goal.min_count:,} or more"] * (goal.min_count > 1)
    limits += [f"length {goal.max_length} or less"] * (goal.max_length is not None)
    limits += ["general"] * goal.general
    if goal.min_improvement is not None:
        least = float(goal.min_improvement)
        limits.append(f"improvement {least:.6g} or more" if least else "improvement above 0")
    lines = [
        f"Found {plural(stats['rules'], 'rule')} ({', '.join(limits)}) "
        f"in {stats['seconds']:.2f} s.",
        f"Algorithm: {stats['algorithm']}, {plural(stats['workers'], 'worker')}"
        + (", resumed from an unfinished run." if stats["resumed"] else "."),
    ]
    lines += _default_support(stats, goal, "basket")
    if stats["families"] != stats["rules"]:
        hint = "." if goal.max_length else "; --compact writes those."
        lines.append(f"They are stored as {stats['families']:,} families{hint}")
    if goal.itemsets:
        lines.append(f"Found {plural(stats['itemsets'], 'frequent itemset')}.")
    if not stats["rules"]:
        lower = ["--min-confidence"] * bool(goal.min_confidence or not goal.top)
        lower += ["--min-count"] * (goal.min_count > 1) + ["--min-lift"] * bool(goal.min_lift)
        lines.append(
            f"No rule passes; try a lower {' or '.join(lower)}." if lower else "No rule passes."
        )
    elif goal.top and stats["rules"] < goal.top:
        lines.append("No other rule passes and has a smaller p than every shorter version.")
    return lines


def _print_io(console: Console, stats: dict[str, Any]) -> None:
    """A store of version 0.1.0 counted only pages."""
    whole = stats["io"]
    measure, unit, scale = "pages", f"pages of {size_text(whole['page_bytes'])}", 1
    if "bytes_read" in whole:
        is_large = bytes_moved(stats) >= 100 << 20
        measure, unit, scale = ("bytes", "MB", 1 << 20) if is_large else ("bytes", "KB", 1 << 10)
    kinds = [*REPORTED_KINDS, *[ITEMSETS] * bool(stats["itemsets"] and ITEMSETS in whole)]
    headings = "length", "candidates", "rules", *(f"{kind[:-1]} I/O" for kind in kinds)

    def moved(io: dict[str, int]) -> str:
        read, written = (math.ceil(io[f"{measure}_{way}"] / scale) for way in ("read", "written"))
        return f"{read:,} / {written:,}" if read or written else "-"

    candidates = sum(level["candidates"] for level in stats["levels"])
    totals: dict[str, Any] = stats | {"length": "whole run", "candidates": candidates}
    lines = [
        [str(row["length"]), f"{row['candidates']:,}", f"{row['rules']:,}"]
        + [moved(row["io"][kind]) for kind in kinds]
        for row in [*stats["levels"], totals]
    ]
    console.print(f"I/O in {unit}, read / written:")
    print_table(console, headings, lines)


def bytes_moved(stats: dict[str, Any]) -> int:
    return int(stats["io"]["bytes_read"] + stats["io"]["bytes_written"])


def _resources(stats: dict[str, Any]) -> list[str]:
    buffer = stats["buffer"]
    peaks = (
        f"M{n} {size_text(buffer[f'm{n}_peak'])} of {size_text(buffer[f'm{n}_bytes'])}"
        for n in "12"
    )
    pins = f"{buffer['hits']:,} hits, {buffer['misses']:,} misses"
    lines = [f"Buffers at their peak: {', '.join(peaks)}; {pins}."]
    if "bytes_read" in stats["io"]:
        lines.insert(0, f"Loading and mining moved {size_text(bytes_moved(stats))} of pages.")
    if network := stats.get("network"):
        for name, part in {"Cluster": network, **network["workers"]}.items():
            sent, received = size_text(part["bytes_sent"]), size_text(part["bytes_received"])
            work = f"{plural(part['tasks'], 'task')} in {part['busy_seconds']:.1f} s"
            between = f"{size_text(part['bytes_borrowed'])} from other workers"
            lines.append(f"{name}: {sent} sent, {received} received, {between}, {work}.")
        if repeated := network.get("repeated_tasks"):
            lines.append(f"Lost buckets were made again, by {plural(repeated, 'task')}.")
    return lines
