"""The top of the page: for each class its few distinct, significant rules, in plain words."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ..model.layout import NO_ITEM
from ..model.rule import Rule
from ..model.rules import RuleBatch
from ..model.stored import StoredResult
from ..query.stream import RuleChunk, rules_of
from ..text import average_text
from .facts import MOST_CLASSES, ClassRules, PageData
from .graph import graph
from .markup import Content, address, amount, many, note, percent, tag
from .scope import filter_options, order_options
from .words import in_words

_MOST_WITHOUT_RULES = 6


def summary_section(facts: PageData) -> Element:
    stored, groups = facts.stored, {group.consequent: group for group in facts.groups}
    parts = [*_giveaways(stored)]
    if not facts.classes:
        parts.append(_associations(facts, groups.get(None)))
    # Past the last class that there was room for, nothing is known of the others.
    classes = facts.classes
    if len(groups) == MOST_CLASSES:
        classes = classes[: classes.index(facts.groups[-1].consequent or 0) + 1]
    bare = [item for item in classes if item not in groups][:_MOST_WITHOUT_RULES]
    shown = [item for item in classes if item in groups or item in bare]
    parts += [_class(facts, item, groups.get(item)) for item in shown]
    if left := len(facts.classes) - len(shown):
        parts.append(note(f"Not shown here: {amount(left)} more of the classes."))
    return tag("div", *parts, id="answer")


def _giveaways(stored: StoredResult) -> Iterator[Element]:
    for column in stored.stats["discovery"]["giveaways"] if stored.findings else ():
        text = " gives the target away. If it is known only afterwards, leave it out with --ignore."
        yield tag("p", tag("b", column), text, class_="caution")


def _class(facts: PageData, item: int, group: ClassRules | None) -> Element:
    stored, noun = facts.stored, _noun(facts.stored)
    size, total = int(stored.rows.item_counts[item]), stored.rows.total
    base = f"{size:,} of the {many(total, noun)}: a base rate of {percent(size / total)}."
    if stored.findings:
        [averages] = (each.averages for each in stored.findings.groups if each.consequent == item)
        base += f" All rows have {_averages(averages)}." * bool(averages)
    if group:
        base += f" It is more likely {'where' if stored.schema.columns else 'with'}:"
    section = tag("section", tag("h2", *_words(stored, [item])), tag("p", base, class_="base"))
    if group is None:
        section.append(tag("p", _why_none(facts, item)))
        return section
    subject = "Together these cover" if len(group.rules.records) > 1 else "This covers"
    text = f"{subject} {group.right:,} of the {size:,} ({percent(group.right / size)})"
    text += f", in {many(group.matched, noun)}. "
    if left := size - group.right:
        rate = percent(left / (total - group.matched))
        text += f"That leaves {left:,} uncovered, at a rate of {rate} in the other {noun}s."
    else:
        text += "None is left uncovered."
    section.extend([_list(stored, group), tag("p", text, class_="together")])
    section.extend(_singles(stored, group))
    return section


def _associations(facts: PageData, group: ClassRules | None) -> Element:
    stored = facts.stored
    section = tag("section", tag("h2", "What goes together"))
    if group is None:
        section.append(tag("p", _why_none(facts, None)))
        return section
    share = percent(group.matched / stored.rows.total)
    text = f"Together these apply to {many(group.matched, _noun(stored))}, {share} of all."
    parts = [tag("div", _list(stored, group), tag("p", text, class_="together"))]
    if not stored.schema.columns:
        parts.append(graph(rules_of(stored, RuleChunk(group.rules))))
    section.append(tag("div", *parts, class_="beside"))
    return section


def _why_none(facts: PageData, item: int | None) -> str:
    rules = facts.rules if item is None else facts.by_consequent[item]
    for_it = "" if item is None else " for it"
    is_filtered = bool(filter_options(facts.view) or order_options(facts.view))
    if rules and facts.part is not None and order_options(facts.view):
        return f"No rule{for_it} among the first {facts.part:,} stands out from chance."
    if rules:
        kept = " that the filter keeps" * is_filtered
        return f"Nothing stands out: the {many(rules, 'rule')}{for_it}{kept} could be chance."
    if is_filtered:
        return f"The filter of this report leaves no rule{for_it}."
    if facts.stored.findings:
        return "Nothing more stands out from chance."
    return f"No rule{for_it} passes the limits of the search. Lower them, or try discover."


def _list(stored: StoredResult, group: ClassRules) -> Element:
    """A finding that sharpens another is listed under it."""
    findings, outer = stored.findings, tag("ol", class_="rules")
    entries: dict[int | None, Element] = {}
    columns = findings.columns if findings else {}
    values = tuple(findings.column(name, group.rules) for name in columns) if findings else ()
    rules = rules_of(stored, RuleChunk(group.rules, values), columns)
    for items, rule in zip(_items(group.rules), rules, strict=True):
        entry, parent = tag("li", _rule(stored, items, rule, group.consequent is None)), None
        if findings:
            place = findings.rules.index(items)
            entries[place], parent = entry, entries.get(findings.parents[place])
        if parent is not None and len(parent) == 1:
            parent.append(tag("ol", aria_label="Narrower and surer"))
        (outer if parent is None else parent[1]).append(entry)
    return outer


def _rule(stored: StoredResult, items: list[int], rule: Rule, with_consequent: bool) -> Element:
    words, base = _words(stored, items[1:]), rule.consequent_count / rule.rows
    if with_consequent:
        words += [" → ", *_words(stored, items[:1])]
    details = f"{rule.count:,} of {many(rule.antecedent_count, _noun(stored))}"
    details += f" · {rule.lift:,.{1 if rule.lift >= 2 else 2}f}× the base rate"
    details += f" of {percent(base)}" * with_consequent
    fill, mark = f"width:{rule.confidence:.1%}", f"left:{base:.1%}"
    meter = tag("span", tag("i", style=fill), tag("u", style=mark), class_="bar")
    meter.set("title", f"The mark is the base rate, {percent(base)}")
    rate = tag("div", meter, tag("b", percent(rule.confidence)), tag("small", details))
    if "mean" in rule.extra:
        rate.append(tag("small", _averages({key: rule.extra[key] for key in ("mean", "median")})))
    return tag("div", tag("a", *words, href=_link(rule)), " ", rate, class_="rule")


def _singles(stored: StoredResult, group: ClassRules) -> Iterator[Element]:
    """Rules that the list lacks because it covers their rows, but that are the simplest to use."""
    shown = _items(group.rules)
    rules = zip(_items(group.singles), rules_of(stored, RuleChunk(group.singles)), strict=True)
    links = [
        tag(
            "a",
            *_words(stored, items[1:]),
            tag("small", f" {rule.count:,} of {rule.antecedent_count:,}"),
            href=_link(rule),
        )
        for items, rule in rules
        if items not in shown
    ]
    if links:
        yield tag("div", tag("h3", "The surest single conditions"), *links, class_="singles")


def _words(stored: StoredResult, items: list[int]) -> list[Content]:
    parts: list[Content] = []
    for subject, value in (in_words(stored.schema.condition(item)) for item in items):
        parts += [tag("span", " and ", class_="soft"), subject, tag("b", value)]
    return parts[1:]


def _link(rule: Rule) -> str:
    return address(has=rule.antecedent, then=[rule.consequent])


def _items(rules: RuleBatch) -> list[list[int]]:
    """For each rule, the consequent and then the antecedent."""
    return [rule[rule != NO_ITEM].tolist() for rule in rules.layout.unpack(rules.records)]


def _averages(averages: dict[str, float]) -> str:
    return " and ".join(f"{name} {average_text(value)}" for name, value in averages.items())


def _noun(stored: StoredResult) -> str:
    return "row" if stored.schema.columns else "basket"
