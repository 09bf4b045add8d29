"""Says which rules the page is about: what was searched for, and what a filter kept of that."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from ..model.bounds import NEVER
from ..model.stored import StoredResult
from ..query.criteria import ANY_LENGTH
from ..query.significance import critical_scores
from ..query.view import View
from .facts import PageData
from .markup import many, tag


def header(facts: PageData) -> Element:
    stored = facts.stored
    rows = many(stored.rows.total, "row" if stored.schema.columns else "basket")
    lines = [tag("p", f"{rows}. {_search(stored)}.")]
    if options := filter_options(facts.view) + order_options(facts.view):
        text = ", ".join(f"{name.replace('-', ' ')} {value}".strip() for name, value in options)
        share = f"{many(facts.rules, 'rule')} of the {many(stored.stats['rules'], 'rule')}"
        lines.append(tag("p", "Filtered to ", tag("b", text), f": {share}.", class_="caution"))
    return tag("header", tag("h1", "Rules in ", tag("b", facts.source)), *lines)


def filter_options(view: View) -> list[tuple[str, str]]:
    """Options of the `rules` verb, with their values, that keep the rules that the view does."""
    return [(name, str(value)) for name, value in _filters(view)]


def order_options(view: View) -> list[tuple[str, str]]:
    """As `filter_options`, for a sort, a top or a cover, after which nothing can filter."""
    options = {"cover": view.cover, "sort": view.sort, "top": view.limit}
    return [(name, "" if value is True else str(value)) for name, value in options.items() if value]


def _filters(view: View) -> Iterator[tuple[str, object]]:
    criteria, stored, schema = view.criteria, view.stored, view.stored.schema
    if "consequent" in view.filters:
        for item in np.flatnonzero(criteria.least_counts < NEVER).tolist():
            yield "consequent", schema.label(item)
    for name, ranges in ("has", criteria.has), ("lacks", criteria.lacks):
        for items in filter(None, ranges):
            first = schema.condition(items[0])
            yield name, schema.label(items[0]) if len(items) == 1 else first.column
    if criteria.shortest > 1:
        yield "min-length", criteria.shortest
    if criteria.longest < ANY_LENGTH:
        yield "max-length", criteria.longest
    if view.filters & {"min_count", "min_support"}:
        yield "min-count", criteria.least_counts.min()
    if criteria.least_antecedent_count:
        yield "min-coverage", f"{criteria.least_antecedent_count}/{stored.rows.total}"
    for ratio in criteria.ratios:
        is_decimal = 10**9 % ratio.lowest.denominator == 0
        name = "min-laplace" if ratio.above else "min-confidence"
        yield name, f"{float(ratio.lowest):.9g}" if is_decimal else ratio.lowest
    for name, lowest in criteria.scores:
        if name == "fisher":
            yield "max-fisher", f"{math.exp(-lowest):.10g}"
        else:
            yield f"min-{name.replace('_', '-')}", str(lowest).removesuffix(".0")
    if criteria.alpha:
        yield "significant", criteria.alpha
    elif criteria.critical is not None and len(criteria.critical):
        alpha = math.exp(critical_scores(stored, 1)[0] - criteria.critical[0])
        yield "significant", f"{alpha:.10g}"


def _search(stored: StoredResult) -> str:
    goal, rules = stored.goal, stored.stats["rules"]
    if stored.findings:
        alpha = 100 * stored.stats["discovery"]["alpha"]
        return f"{many(rules, 'finding')}, where noise gives any in at most {alpha:g}% of searches"
    limits = []
    if goal.min_confidence:
        limits.append(f"are right at least {100 * float(goal.min_confidence):.6g}% of the time")
    if goal.min_lift:
        limits.append(f"have a lift of at least {float(goal.min_lift):.6g}")
    if goal.min_count > 1:
        limits.append(f"hold at least {goal.min_count:,} times")
    if goal.max_length:
        limits.append(f"have at most {many(goal.max_length, 'condition')}")
    if goal.general:
        limits.append("have no shorter version that passes")
    if goal.min_improvement is not None:
        by = f" by {float(goal.min_improvement):.6g} or more" if goal.min_improvement else ""
        limits.append(f"beat every shorter version{by}")
    columns = stored.schema.columns
    possible = columns[-1].values if stored.schema.has_class else stored.rows.item_counts
    if goal.consequents is not None and len(goal.consequents) != len(possible):
        limits.append(f"predict {many(len(goal.consequents), 'chosen item')}")
    which = "least likely to be chance" if goal.top else "in all"
    return f"{many(rules, 'rule')} {which}" + f": those that {' and '.join(limits)}" * bool(limits)
