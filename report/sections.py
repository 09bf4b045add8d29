"""The parts of the page, from top to bottom."""

import itertools
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from .. import __version__
from ..model.rule import Rule
from ..model.rules import REPORTED_KINDS
from ..options.base import size_text
from .facts import COUNT_STEPS, Facts
from .markup import Content, amount, bar, many, note, percent, share_bar, short, table, tag
from .plot import plot

_MOST_COLUMNS = 60
_MOST_PRODUCTS = 15
_MOST_LEVELS = 64
_MOST_REMARKS = 20
_RULE_COLUMNS = {
    "If": "the antecedent; sorts by its length",
    "Then": "the consequent",
    "Count": "rows that match the antecedent and have the consequent",
    "Of": "rows that match the antecedent",
    "Confidence": "the share of those rows that have the consequent",
    "At least": "the Wilson lower bound on confidence, at 95%",
    "Lift": "confidence over the consequent's share of all rows",
}


def everything(facts: Facts) -> Iterator[Element]:
    yield _header(facts)
    if facts.rules:
        legend = "Squares hold all the rules, on a log scale of shade. Dots are the table's rules."
        chart = _card("Confidence against count", plot(facts), note(legend))
        beside = tag("div", _consequents(facts), _evidence(facts), class_="stack")
        yield tag("div", chart, beside, class_="pair wide-first")
        yield _best(facts)
    else:
        yield _card("No rules", note("No rule passes; try a lower confidence or count."))
    yield _data(facts)
    yield tag("div", _pruning(facts.stored.stats), _io(facts.stored.stats), class_="pair")
    yield tag("footer", f"RuleVault {__version__}")


def _card(title: str, *content: Content, id: str = "") -> Element:
    return tag("section", tag("h2", title), *content, id=id or title.lower().replace(" ", "-"))


def _header(facts: Facts) -> Element:
    stored, stats = facts.stored, facts.stored.stats
    goal, scope = stored.goal, "Every rule"
    if goal.top:
        scope = f"The {many(stats['rules'], 'non-redundant rule')} of smallest Fisher p"
    if facts.rules != stats["rules"]:
        scope = f"A selection from the {many(stats['rules'], 'rule')}"
    found = scope
    if goal.min_confidence or not goal.top:
        found += f" with a confidence of at least {100 * float(goal.min_confidence):.6g}%"
    if goal.min_lift:
        found += f", with a lift of at least {float(goal.min_lift):.6g}"
    possible = (
        stored.schema.columns[-1].values if stored.schema.has_class else stored.rows.item_counts
    )
    if goal.consequents is not None and len(goal.consequents) != len(possible):
        found += f", for {many(len(goal.consequents), 'chosen consequent')}"
    if goal.min_count > 1:
        found += f", right about at least {goal.min_count:,} rows"
    if goal.max_length:
        found += f", with at most {many(goal.max_length, 'item')} in its antecedent"
    if goal.general:
        found += ", of which no shorter version is confident"
    if goal.min_improvement is not None:
        by = f" by {float(goal.min_improvement):.6g} or more" if goal.min_improvement else ""
        found += f", that beats every shorter version{by}"
    tiles = [
        (amount(facts.rules), "rules"),
        (amount(stored.rows.total), "rows" if stored.schema.columns else "baskets"),
        (percent(facts.spread.by_count[0] / max(1, facts.rules)), "of the rules rest on one row"),
        (f"{stats['seconds']:.2f} s", f"to mine ({stats['algorithm']} miner)"),
    ]
    return tag(
        "header",
        tag("h1", "Rules in ", tag("b", short(facts.source))),
        tag("p", found + "."),
        tag("div", *(tag("div", tag("b", big), small) for big, small in tiles), class_="tiles"),
    )


def _consequent(facts: Facts, item: int) -> Element:
    colour = list(facts.best).index(item)
    return tag("span", short(facts.stored.schema.label(item)), class_=f"class c{colour}")


def _consequents(facts: Facts) -> Element:
    rows, by_consequent = facts.stored.rows, facts.spread.by_consequent
    lines = [
        (
            _consequent(facts, item),
            amount(rows.item_counts[item]),
            percent(rows.item_counts[item] / rows.total),
            amount(by_consequent[item]),
        )
        for item in facts.best
    ]
    notes = []
    if others := int(np.count_nonzero(by_consequent)) - len(facts.best):
        rest = amount(np.delete(by_consequent, list(facts.best)).sum())
        notes.append(f"Left out: {many(others, 'more consequent')}, with {rest} of the rules.")
    if facts.stored.schema.has_class and not others:
        column = facts.stored.schema.columns[-1]
        counts = by_consequent[len(by_consequent) - len(column.values) :]
        if lacking := [short(column.values[n]) for n in np.flatnonzero(counts == 0)]:
            more = f" and {len(lacking) - 5:,} more" if len(lacking) > 5 else ""
            notes.append(f"No rule predicts {', '.join(lacking[:5])}{more}.")
    headings = ("Consequent", "Rows", "Share", "Rules")
    return _card("What they predict", table(headings, lines, texts=1), *map(note, notes))


def _evidence(facts: Facts) -> Element:
    spans = [f"{low} to {high - 1}" for low, high in itertools.pairwise(COUNT_STEPS[1:])]
    spans = ["1", *spans, f"{COUNT_STEPS[-1]:,}+"]
    lines = [
        (span, amount(rules), share_bar(rules / facts.spread.by_count.sum()))
        for span, rules in zip(spans, facts.spread.by_count, strict=True)
        if rules
    ]
    return _card("How many rows they rest on", table(("Count", "Rules", "Share"), lines, texts=1))


def _best(facts: Facts) -> Element:
    shown = sum(map(len, facts.best.values()))
    choices = [tag("button", "All", data_class="", aria_pressed="true")] + [
        tag("button", _consequent(facts, item), data_class=item, aria_pressed="false")
        for item in facts.best
    ]
    search = tag("input", type="search", placeholder="Search these rules", aria_label="Search")
    headings = (
        tag("th", tag("button", name, title=meaning), class_="text" if n < 2 else "number")
        for n, (name, meaning) in enumerate(_RULE_COLUMNS.items())
    )
    rows = (
        _rule(facts, item, rank, rule)
        for item, rules in facts.best.items()
        for rank, rule in enumerate(rules)
    )
    grid = tag("table", tag("thead", tag("tr", *headings)), tag("tbody", *rows))
    scope = f"This table has {shown:,} of the {many(facts.rules, 'rule')}"
    if shown < facts.rules:
        scope += (
            f" and leaves out {amount(facts.rules - shown)}: it has the best for each consequent, "
            "by the Wilson lower bound, without those that add nothing to a shorter one. "
            "The rules command searches them all"
        )
    return _card(
        "The best rules",
        tag("div", *choices, tag("div", search, tag("output")), class_="controls"),
        tag("div", grid, class_="scroll tall"),
        note(scope + "."),
        id="rules",
    )


def _rule(facts: Facts, item: int, rank: int, rule: Rule) -> Element:
    items = (part for label in rule.antecedent for part in (tag("code", short(label)), " "))
    confidence, wilson, lift = rule.confidence, rule.wilson, rule.lift
    numbers = [
        (rule.count, f"{rule.count:,}"),
        (rule.antecedent_count, f"{rule.antecedent_count:,}"),
        (confidence, percent(confidence)),
        (wilson, percent(wilson)),
        (lift, f"{lift:,.2f}"),
    ]
    return tag(
        "tr",
        tag("td", *items, data_key=rule.length),
        tag("td", _consequent(facts, item), data_key=item),
        *(tag("td", text, data_key=f"{key:.12g}", class_="number") for key, text in numbers),
        data_class=item,
        data_rank=rank,
    )


def _data(facts: Facts) -> Element:
    schema, rows = facts.stored.schema, facts.stored.rows
    lines: list[tuple[Content, ...]] = []
    if not schema.columns:
        for item in np.argsort(-rows.item_counts, kind="stable")[:_MOST_PRODUCTS]:
            count = rows.item_counts[item]
            lines.append(
                (short(schema.products[item]), amount(count), share_bar(count / rows.total))
            )
        grid = table(("Product", "Baskets", "Share"), lines, texts=1)
        left = len(schema.products) - len(lines), "rarer product"
    else:
        ends = np.cumsum([len(column.values) for column in schema.columns])
        for column, counts in zip(schema.columns, np.split(rows.item_counts, ends), strict=False):
            kind = (
                "numbers, in ranges"
                if column.cuts is not None
                else "numbers"
                if column.numeric
                else "text"
            )
            kind = "the class" if schema.has_class and column is schema.columns[-1] else kind
            commonest = short(column.values[counts.argmax()]) if len(counts) else ""
            figures = amount(len(counts)), amount(column.missing), commonest
            share = share_bar(counts.max(initial=0) / rows.total)
            lines.append((short(column.name), kind, *figures, share))
        left = max(0, len(lines) - _MOST_COLUMNS), "more column"
        del lines[_MOST_COLUMNS - 1 : -1]
        headings = ("Column", "Kind", "Values", "Missing", "Commonest value", "Its share")
        grid = table(headings, lines, texts=2)
    notes = [*_account(facts.stored.reading), *[f"Not listed: {many(*left)}."] * bool(left[0])]
    return _card("The data", grid, *map(note, notes))


def _account(reading: dict[str, Any]) -> Iterator[str]:
    for reason, rows in reading.get("skipped", {}).items():
        yield f"Skipped {many(rows, 'row')} ({reason})."
    remarks = [
        f"Left out {short(e['column'])}: {e['reason']}." for e in reading.get("left_out", [])
    ]
    remarks += reading.get("notes", [])
    yield from remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        yield f"The info command has {many(len(remarks) - _MOST_REMARKS, 'more remark')}."


def _pruning(stats: dict[str, Any]) -> Element:
    levels = stats["levels"][:_MOST_LEVELS]
    most = {key: max([1, *(level[key] for level in levels)]) for key in ("candidates", "rules")}
    if stats["families"] == stats["rules"]:
        most = dict.fromkeys(most, max(most.values()))
    lines: list[tuple[Content, ...]] = [
        (
            str(level["length"]),
            *(tag("span", amount(level[key]), bar(level[key] / most[key], key)) for key in most),
        )
        for level in levels
    ]
    candidates = sum(level["candidates"] for level in stats["levels"])
    text = (
        f"Pruning left {many(candidates, 'candidate')} to count, for {many(stats['rules'], 'rule')}"
    )
    if stats["families"] != stats["rules"]:
        text += f", which are stored as {amount(stats['families'])} families"
    if left := len(stats["levels"]) - len(levels):
        text += f". Not listed: {many(left, 'more level')}"
    grid = table(("Length", "Candidates", "Rules"), lines)
    return _card("Pruning by level", grid, note(text + "."))


def _io(stats: dict[str, Any]) -> Element:
    def pages(name: str, io: dict[str, Any]) -> list[str]:
        return [
            name,
            *(f"{io[k]['pages_read']:,} / {io[k]['pages_written']:,}" for k in REPORTED_KINDS),
        ]

    lines = [
        pages(str(level["length"]), level["io"])
        for level in stats["levels"][:_MOST_LEVELS]
        if any(any(level["io"][kind].values()) for kind in REPORTED_KINDS)
    ]
    buffer = stats["buffer"]
    m1, m2 = (
        f"{size_text(buffer[f'{name}_peak'])} of {size_text(buffer[f'{name}_bytes'])}"
        for name in ("m1", "m2")
    )
    text = (
        f"Logical pages of {size_text(stats['io']['page_bytes'])}, read / written, with "
        f"{many(stats['workers'], 'worker')}. The buffers peaked at {m1} (M1) and {m2} (M2)."
    )
    grid = table(("Length", *map(str.title, REPORTED_KINDS)), [*lines, pages("all", stats["io"])])
    return _card("I/O cost", grid, note(text))
