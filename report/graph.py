"""Which products lead to which, as three columns that cannot overlap: products, rules, products."""

import math
from collections.abc import Sequence
from statistics import mean
from xml.etree.ElementTree import Element

from ..model.rule import Rule
from .markup import address, note, percent, tag

_MOST_RULES = 20
_WIDTH, _LINE = 420, 21
_LEFT, _MIDDLE, _RIGHT = 145, 230, 275
_LONGEST_NAME = 21


def graph(rules: Sequence[Rule]) -> Element:
    """Every name and dot is a link to its rules."""
    caption = "Each dot is a rule, from the products on its left to the one on its right. "
    caption += "A larger dot has more baskets, and a darker one a higher lift."
    caption += f" These are the first {_MOST_RULES}." * (len(rules) > _MOST_RULES)
    sources, rules = _untangled(rules[:_MOST_RULES])
    targets = list(dict.fromkeys(rule.consequent for rule in rules))
    height = _LINE * max(len(sources), len(rules))

    def level(place: int, of: int) -> float:
        return round((place + 0.5) * height / of, 1)

    arrow = tag("marker", tag("path", d="M0 0L6 3L0 6z"), id="arrow", refX=5, refY=3)
    arrow.attrib |= {"markerWidth": "6", "markerHeight": "6"}
    svg = tag("svg", arrow, viewBox=f"0 0 {_WIDTH} {height}", role="group", aria_label=caption)
    most, highest = max(rule.count for rule in rules), max(rule.lift for rule in rules)
    for place, rule in enumerate(rules):
        y, end = level(place, len(rules)), level(targets.index(rule.consequent), len(targets))
        starts = (level(sources.index(name), len(sources)) for name in rule.antecedent)
        radius, shade = 4 + 5 * math.sqrt(rule.count / most), 0.3 + 0.7 * rule.lift / highest
        svg.append(
            tag(
                "a",
                tag("title", f"{rule.text}  ({percent(rule.confidence)}, lift {rule.lift:.2f})"),
                *(tag("path", d=_curve(_LEFT, at, _MIDDLE - radius, y)) for at in starts),
                tag("path", d=_curve(_MIDDLE + radius, y, _RIGHT, end), marker_end="url(#arrow)"),
                tag("circle", cx=_MIDDLE, cy=y, r=f"{radius:.1f}", fill_opacity=f"{shade:.2f}"),
                href=address(has=rule.antecedent, then=[rule.consequent]),
            )
        )
    ends = (sources, "has", _LEFT - 4, "end"), (targets, "then", _RIGHT + 4, "start")
    for names, side, x, anchor in ends:
        for place, name in enumerate(names):
            text = tag("text", _fitted(name), x=x, y=level(place, len(names)), text_anchor=anchor)
            svg.append(tag("a", tag("title", name), text, href=address(**{side: [name]})))
    return tag("figure", svg, note(caption), id="graph")


def _untangled(rules: Sequence[Rule]) -> tuple[list[str], list[Rule]]:
    """Products and rules, each moved in turn to the mean place of its neighbours."""
    rules, names = list(rules), list(dict.fromkeys(n for rule in rules for n in rule.antecedent))
    for _ in range(4):
        own = {rule: mean(map(names.index, rule.antecedent)) for rule in rules}
        shared = {r: mean(own[o] for o in rules if o.consequent == r.consequent) for r in rules}
        rules.sort(key={r: (shared[r], r.consequent, own[r]) for r in rules}.__getitem__)
        places = {n: mean(at for at, r in enumerate(rules) if n in r.antecedent) for n in names}
        names.sort(key=places.__getitem__)
    return names, rules


def _curve(x: float, y: float, to_x: float, to_y: float) -> str:
    middle = (x + to_x) / 2
    return f"M{x:.1f} {y}C{middle:.1f} {y} {middle:.1f} {to_y} {to_x:.1f} {to_y}"


def _fitted(name: str) -> str:
    """Names often differ only at the end, so the middle goes. Capitals are wider."""
    room = _LONGEST_NAME - 3 * name.isupper()
    return name if len(name) <= room else f"{name[: room - 8]}…{name[-7:]}"
