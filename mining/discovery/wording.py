"""From a rule on ranks to its conditions, with each cut in the fewest digits that keep its rows."""

import math
from collections.abc import Mapping
from decimal import ROUND_FLOOR, Decimal
from typing import Any

import numpy as np

from ...model.column import DATES, INTEGERS
from ...model.conditions import Condition, Cut, cut_text
from .features import FEW_NUMBERS, Antecedent, RankCondition, RankedFeature, RankedSample

_COMMON = 0.01  # a number that so many rows have is written as `=`, as in `tip=0`


def equivalent_cuts(sample: RankedSample, antecedent: Antecedent) -> list[float]:
    """For each condition, how many placements give the rule the same rows, all at once."""
    selectors, ways = list(antecedent), []
    for place, selector in enumerate(antecedent):
        low, high = _gaps(sample, selectors, place)
        ways.append(float(len(low) * len(high)))
        selectors[place] = selector._replace(low=low[0], high=high[-1])
    return ways


def printed_conditions(
    sample: RankedSample, antecedent: Antecedent, known: Mapping[RankCondition, Condition]
) -> dict[RankCondition, Condition]:
    """Each selector's condition, with its ranks moved to the printed cuts. `known` ones stay."""
    selectors, conditions = list(antecedent), []
    for place, selector in enumerate(antecedent):
        if selector in known:
            conditions.append(known[selector])
        else:
            ranked = sample.ranked(selector.feature)
            selectors[place], fields = _worded(ranked, selector, *_gaps(sample, selectors, place))
            name = sample.table.columns[selector.feature.column].name
            conditions.append(Condition(name, part=selector.feature.part, **fields))
    return dict(zip(selectors, conditions, strict=True))


def shortest_cut(below: Any, above: Any) -> Cut:
    """The roundest number or date above `below` and at most `above`; of several, the midmost."""
    if isinstance(above, np.datetime64):
        floors = (above.astype(f"datetime64[{u}]").astype(DATES) for u in (*"YMDhms", "ms", "us"))
        return next(floor for floor in floors if floor > below).item()  # type: ignore[no-any-return]
    if math.isinf(below) or math.isinf(above):
        finite = next((float(end) for end in (below, above) if math.isfinite(end)), 0.0)
        below, above = max(below, finite - abs(finite) - 1), min(above, finite + abs(finite) + 1)
    low, high = Decimal(str(below)), Decimal(str(above))
    step = Decimal(10) ** (max(abs(low), abs(high)).adjusted() + 1)
    while (last := (high / step).to_integral_value(ROUND_FLOOR)) * step <= low:
        step /= 10
    first = (low / step).to_integral_value(ROUND_FLOOR) + 1
    cut = min(max(((low + high) / 2 / step).to_integral_value(), first), last) * step
    if isinstance(above, np.integer):
        return int(cut)
    return float(cut) + 0.0 if below < float(cut) <= above else float(above)


def _gaps(sample: RankedSample, selectors: list[RankCondition], place: int) -> tuple[range, range]:
    """The lows and the highs that one condition could have, with the same rows for the rule."""
    selector = selectors[place]
    low, high = range(selector.low, selector.low + 1), range(selector.high, selector.high + 1)
    if not selector.is_range:
        return low, high
    ranked = sample.ranked(selector.feature)
    ranks = ranked.ranks[sample.matching((*selectors[:place], *selectors[place + 1 :]))]
    inside = ranks[ranked.mask(selector, ranks)]
    if selector.low > 0:
        low = range(ranks.max(initial=0, where=ranks < selector.low) + 1, inside.min() + 1)
    if selector.high < ranked.size:
        first_above = ranks.min(initial=ranked.size - 1, where=ranks >= selector.high)
        high = range(inside.max() + 1, first_above + 1)
    return low, high


def _worded(
    ranked: RankedFeature, selector: RankCondition, lows: range, highs: range
) -> tuple[RankCondition, dict[str, Any]]:
    column, values = ranked.column, ranked.values
    if selector.members:
        texts = [_text(ranked, rank) for rank in selector.members]
        return selector, {"values": tuple(texts), "negated": selector.negated}
    if not selector.is_range:
        return selector, {"missing": True}
    if column.cuts is not None:
        edges = (None, *column.cuts, None)
        return selector, {"low": edges[selector.low], "high": edges[selector.high]}
    if highs[0] - lows[-1] == 1 and column.dtype != DATES and np.isfinite(values[lows[-1]]):
        alone = selector._replace(low=lows[-1], high=highs[0])
        if ranked.size <= FEW_NUMBERS or ranked.mask(alone).mean() >= _COMMON:
            return alone, {"values": (_text(ranked, alone.low),)}
    cuts: dict[str, Any] = {}
    if selector.low > 0:
        cuts["low"] = shortest_cut(values[lows[0] - 1], values[lows[-1]])
    if selector.high < ranked.size:
        cuts["high"] = shortest_cut(values[highs[0] - 1], values[highs[-1]])
    if not cuts:  # it asks only that the cell is not missing
        is_whole = column.dtype in (DATES, INTEGERS)
        below = values[0] - 1 if is_whole else -math.inf
        cuts["low"] = shortest_cut(below, values[0]) if below < values[0] else -math.inf
    ends = {end: int(values.searchsorted(np.array(cut, values.dtype))) for end, cut in cuts.items()}
    return selector._replace(**ends), cuts  # type: ignore[arg-type]


def _text(ranked: RankedFeature, rank: int) -> str:
    if ranked.column.dtype is None:
        return ranked.column.values[rank]
    return cut_text(ranked.values[rank].item())
