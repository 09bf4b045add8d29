"""Findings in the terminal: each with its rows, its rate beside the base rate, and what it adds."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..model.column import Column
from ..model.findings import Coverage, Findings
from ..model.notation import spell
from ..model.rule import Rule
from ..text import average_text, plural, printable
from .console import Console
from .tables import counts_text, number_text, print_table

if TYPE_CHECKING:
    from ..result import Rules

_MOST_MEMBERS = 8
_MOST_EMPTY = 5  # classes with no finding that each get a line


def print_findings(out: Console, result: "Rules") -> None:
    stored, rules = result.stored, list(result)
    findings, figures = stored.findings, stored.stats["discovery"]
    assert findings is not None
    if not stored.schema.columns and not findings.groups:
        _print_associations(out, findings, rules)
    total, noun = stored.rows.total, "rows" if stored.schema.columns else "baskets"
    empty = []
    for group in findings.groups:
        label = stored.schema.label(group.consequent)
        count = int(stored.rows.item_counts[group.consequent])
        heading = (
            f"{printable(label)} is in {count:,} of {total:,} {noun} ({_percent(count / total)})."
        )
        if places := [place for place, rule in enumerate(rules) if rule.consequent == label]:
            out.paragraph(
                f"{heading} It is more likely {'where' if noun == 'rows' else 'with'}:", bold=True
            )
            _print_group(out, findings, rules, places, group)
            out.paragraph(_together(group, count, total, noun, len(places)) + "\n")
        else:
            more = "more " * (2 * count > total)
            empty.append(
                heading + f" Nothing {more}makes it likelier, beyond chance." * bool(rules)
            )
    if len(empty) > _MOST_EMPTY:
        empty = [f"{len(empty):,} of the classes have no finding."]
    if empty:
        out.paragraph("\n".join(empty) + "\n")
    for line in _remarks(stored.stats, figures, stored.schema.columns):
        out.paragraph(printable(line))


def _print_group(
    out: Console, findings: Findings, rules: Sequence[Rule], places: list[int], group: Coverage
) -> None:
    table = []
    for place, depth in _nested(findings, places):
        rule = rules[place]
        cells = [
            counts_text(rule.count, rule.antecedent_count),
            _percent(rule.confidence),
            _lift(rule),
        ]
        cells += [average_text(rule.extra[name]) for name in group.averages]
        table.append(
            [
                _indent(depth) + spell(map(_shortened, rule.antecedent)),
                *cells,
                _adds(findings, rules, place),
            ]
        )
    if group.averages:
        first = rules[places[0]]
        counts = (
            counts_text(first.consequent_count, first.rows),
            _percent(first.consequent_count / first.rows),
        )
        table.append([spell([]), *counts, "", *map(average_text, group.averages.values()), ""])
    print_table(out, ["finding", "rows", "rate", "lift", *group.averages, "adds"], table)


def _print_associations(out: Console, findings: Findings, rules: Sequence[Rule]) -> None:
    table = [
        [
            _indent(depth) + (rule := rules[place]).text,
            counts_text(rule.count, rule.antecedent_count),
            _percent(rule.confidence),
            _percent(rule.consequent_count / rule.rows),
            _lift(rule),
            _adds(findings, rules, place),
        ]
        for place, depth in _nested(findings, range(len(rules)))
    ]
    if table:
        out.paragraph("Products that go together more than the baskets' sizes explain:", bold=True)
        print_table(out, ["finding", "baskets", "rate", "base rate", "lift", "adds"], table)
        out.paragraph("")


def _nested(
    findings: Findings, places: Sequence[int], parent: int | None = None, depth: int = 0
) -> Iterator[tuple[int, int]]:
    """Each finding with its depth, followed by those that sharpen it."""
    for place in places:
        if findings.parents[place] == parent:
            yield place, depth
            yield from _nested(findings, places, place, depth + 1)


def _adds(findings: Findings, rules: Sequence[Rule], place: int) -> str:
    """The rows that it is the first to be right about, or how much surer it is than its parent."""
    rule, parent = rules[place], findings.parents[place]
    if parent is not None:
        return f"+{100 * (rule.confidence - rules[parent].confidence):.0f} points"
    new = rule.extra["new_count"]
    return f"+{plural(new, 'row')}" if new else "a higher rate"


def _together(group: Coverage, count: int, total: int, noun: str, findings: int) -> str:
    subject = "Together they cover" if findings > 1 else "It covers"
    text = (
        f"{subject} {group.right:,} of the {count:,} ({_percent(group.right / count)}), "
        f"in {group.matched:,} {noun}."
    )
    if others := total - group.matched:
        text += f" In the other {others:,} the rate is {_percent((count - group.right) / others)}."
    return text


def _remarks(
    stats: dict[str, Any], figures: dict[str, Any], columns: Sequence[Column]
) -> Iterator[str]:
    count, alpha = stats["rules"], f"{100 * figures['alpha']:g}%"
    if leaks := figures["giveaways"]:
        subject = f"{leaks[0]} alone gives" if len(leaks) == 1 else f"{', '.join(leaks)} give"
        yield (
            f"{subject} the target away. If that is known only afterwards, run again with "
            f"--ignore {shlex.join(leaks)}."
        )
    if count:
        yield (
            f"{plural(count, 'finding')} in {stats['seconds']:.2f} s. Pure noise gives "
            f"any in at most {alpha} of runs."
            + " There may be more: raise --top."
            * figures["is_full"]
        )
    else:
        yield f"No findings: nothing stands out from chance at the {alpha} level."
    if not columns:
        return
    length, longest = figures["exhaustive_length"], figures["max_length"]
    tried = f"Every rule of up to {length} condition{'s' * (length != 1)} was tried"
    if figures["paired_share"] < 1:
        share = _percent(figures["paired_share"])
        tried = f"Every pair of conditions with one on the strongest {share} of columns was tried"
    tried += " with numbers in bins" * any(column.dtype for column in columns)
    if figures["searched_rows"] < stats["rows"]:
        tried += f" on a sample of {figures['searched_rows']:,} rows that favours the rarer classes"
    yield (
        tried
        + f", and the most promising up to {longest}." * (length < longest)
        + "." * (length >= longest)
    )
    if figures["tested_rows"] < stats["rows"]:
        yield (
            f"Cuts and tests used {figures['tested_rows']:,} random rows, as --memory holds no "
            "more. The counts are of all rows."
        )


def _shortened(condition: str) -> str:
    """A long set shows its first members. Exports and `rules` have them all."""
    members = condition.split(", ")
    if len(members) <= _MOST_MEMBERS + 1 or not condition.endswith("}"):
        return condition
    return f"{', '.join(members[:_MOST_MEMBERS])} and {len(members) - _MOST_MEMBERS} more}}"


def _indent(depth: int) -> str:
    return "  " * (depth - 1) + "- " if depth else ""


def _percent(share: float) -> str:
    return number_text("confidence", share)


def _lift(rule: Rule) -> str:
    return f"{rule.lift:,.{0 if rule.lift >= 100 else 1 if rule.lift >= 2 else 2}f}x"
