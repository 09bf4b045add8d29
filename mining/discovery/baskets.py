"""The distinct associations among products, chosen from the best rules by Fisher's p.

A large basket holds more of everything, which alone makes any two best-sellers look associated. So
a rule is judged within baskets of about one size. Findings link their products into groups, and a
rule inside a group is left out, unless it sharpens a finding.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...jit import Array
from ...model.conditions import Condition
from ...model.layout import NO_ITEM, antecedent_count_of, count_of
from ...model.matching import count_itemsets, padded
from ...model.rows import Baskets
from ...model.rules import RuleBucket
from ...options.discovery import Discovery
from ...storage import PageStore
from .discovered import DiscoveryResult, FoundRule
from .exact import stratified_log_p
from .prior import length_share, penalized_gain

_SIZES = np.unique(np.ceil(1.3 ** np.arange(1, 28)))  # where each stratum of baskets starts
_BATCH_ITEMS = 1 << 20

CodedRule = tuple[int, tuple[int, ...]]  # a consequent, and the antecedent's items


def candidates_for(options: Discovery) -> int:
    """How many of the best rules the findings are chosen from."""
    return 2000 + 50 * options.top


def discover_baskets(
    store: PageStore,
    rows: Baskets,
    products: Sequence[str],
    best: list[RuleBucket],
    named: Sequence[int],
    options: Discovery,
) -> DiscoveryResult:
    rules: list[CodedRule] = [
        (consequent, tuple(item for item in antecedent if item != NO_ITEM))
        for each in best
        for consequent, *antecedent in each.layout.unpack(store.read(each.bucket)).tolist()
    ]
    counts = _Counts(store, rows)
    counts.add([(c, part) for c, whole in rules for part in (whole, *_shorter(whole), ())])
    items, log_alpha = len(products), math.log(options.alpha)

    def cost(rule: CodedRule) -> float:
        ways = math.comb(items - 1, len(rule[1])) * (len(named) or items)
        return math.log(ways) - math.log(length_share(len(rule[1]), options.max_length))

    merits = counts.merits(rules, np.array([*map(cost, rules)]))
    chosen: dict[CodedRule, float] = {}
    group = np.arange(items)
    for place in np.argsort(-merits, kind="stable"):
        consequent, antecedent = rule = rules[place]
        if len(chosen) == options.top or merits[place] < log_alpha:
            break
        earlier = [other for item, other in chosen if item == consequent]
        if group[consequent] in group[[*antecedent]] and not any(
            set(other) < set(antecedent) for other in earlier
        ):
            continue
        log_p = counts.log_p(rule, ()) + cost(rule)
        needed = log_alpha - math.log(items)  # of each item, and beside each earlier finding
        within = (counts.log_p(rule, part) for part in _shorter(antecedent) if part)
        apart = (counts.log_p_outside(rule, o) for o in earlier if not set(o) < set(antecedent))
        if log_p <= log_alpha and all(each <= needed for each in itertools.chain(within, apart)):
            chosen[rule] = log_p
            group[np.isin(group, group[[*antecedent]])] = group[consequent]

    def product(item: int) -> Condition:
        return Condition(None, (products[item],))

    return DiscoveryResult(
        [FoundRule((*map(product, a),), product(c), p, {}) for (c, a), p in chosen.items()],
        {product(item): {} for item in named},
        is_full=len(chosen) == options.top,
        exhaustive_length=options.max_length,
        searched_rows=rows.total,
        tested_rows=rows.total,
    )


def _shorter(antecedent: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    return itertools.combinations(antecedent, len(antecedent) - 1)


class _Counts:
    """Rules' counts in each stratum of baskets, as [count | antecedent count, stratum]."""

    def __init__(self, store: PageStore, rows: Baskets) -> None:
        self._store, self._rows = store, rows
        self._known: dict[CodedRule, Array] = {}

    def add(self, rules: Sequence[CodedRule]) -> None:
        rules = [rule for rule in dict.fromkeys(rules) if rule not in self._known]
        antecedents = padded([antecedent for _, antecedent in rules])
        consequents = np.array([consequent for consequent, _ in rules], np.int64)
        items = len(self._rows.item_counts)
        words = np.zeros((len(rules), len(_SIZES) + 1), np.int64)
        for batch in self._rows.batches(self._store, _BATCH_ITEMS) if rules else ():
            strata = _SIZES.searchsorted(np.diff(batch.starts), "right")
            for stratum in np.unique(strata):
                some = [batch.where(strata == stratum)]
                words[:, stratum] += count_itemsets(some, items, antecedents, consequents)
        counts = np.stack([count_of(words), antecedent_count_of(words)], axis=1)
        self._known.update(zip(rules, counts, strict=True))

    def merits(self, rules: Sequence[CodedRule], costs: Array) -> Array:
        """The gain is that of the rule's count over what its baskets' sizes predict."""
        shape = len(rules), 2, len(_SIZES) + 1
        own = np.array([self._known[rule] for rule in rules]).reshape(shape)
        base = np.array([self._known[consequent, ()] for consequent, _ in rules]).reshape(shape)
        expected = (own[:, 1] * base[:, 0] / np.maximum(base[:, 1], 1)).sum(axis=1)
        (hits, matched), (all_hits, total) = own.sum(axis=2).T, base.sum(axis=2).T

        def cells(both: Array) -> Array:
            rest = total - matched - all_hits + both
            return np.maximum([both, matched - both, all_hits - both, rest], 1e-9)

        gains = (cells(hits) * np.log(cells(hits) / cells(expected))).sum(axis=0) * (
            hits > expected
        )
        return penalized_gain(
            gains, hits / matched, costs, np.array([len(rule[1]) for rule in rules])
        )

    def log_p(self, rule: CodedRule, within: tuple[int, ...]) -> float:
        """Among the baskets that have these of its items."""
        return stratified_log_p(*self._known[rule], *self._known[rule[0], within])

    def log_p_outside(self, rule: CodedRule, other: tuple[int, ...]) -> float:
        """Among the baskets that lack some of the other items."""
        consequent, known = rule[0], self._known
        both = consequent, tuple(sorted({*rule[1], *other}))
        if both not in known:  # one pass serves every rule that may meet this finding
            alike = [a for c, a in known if c == consequent]
            self.add([(consequent, tuple(sorted({*a, *other}))) for a in [rule[1], *alike[:200]]])
        rest = known[consequent, ()] - known[consequent, other]
        return stratified_log_p(*(known[rule] - known[both]), *rest)
