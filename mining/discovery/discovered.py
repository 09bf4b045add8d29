"""What a search found, and how it is counted on all the rows and stored."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...jit import Array
from ...model.conditions import Condition
from ...model.findings import Coverage, Findings
from ...model.layout import NO_ITEM, Layout, antecedent_count_of, count_of, pack_counts
from ...model.matching import padded, row_bitmaps
from ...model.raw import ConditionRows
from ...model.rows import Baskets
from ...model.rules import RuleBatch, RuleBucket
from ...storage import PageStore

_BATCH_ITEMS = 1 << 17
_INSIDE = 0.95  # a surer finding with this share of its rows in an earlier one sharpens that


class FoundRule(NamedTuple):
    antecedent: tuple[Condition, ...]
    consequent: Condition
    log_p: float  # corrected
    averages: dict[str, float]  # of an amount, in the rule's rows


@dataclass
class DiscoveryResult:
    """The rules in order, and how far the search went."""

    rules: list[FoundRule] = field(default_factory=list)
    consequents: dict[Condition, dict[str, float]] = field(default_factory=dict)  # with averages
    is_full: bool = False  # `top` cut it short
    giveaways: list[str] = field(default_factory=list)  # columns
    exhaustive_length: int = 0
    paired_share: float = 1.0  # of the columns, for which every pair was tried
    searched_rows: int = 0  # on which rules were proposed
    tested_rows: int = 0

    @property
    def conditions(self) -> set[Condition]:
        return {*self.consequents}.union(*((*r.antecedent, r.consequent) for r in self.rules))

    @property
    def figures(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("rules", "consequents")}

    def write(
        self, store: PageStore, rows: Baskets | ConditionRows, item_of: dict[Condition, int]
    ) -> tuple[list[RuleBucket], Findings]:
        antecedents = [sorted(item_of[each] for each in rule.antecedent) for rule in self.rules]
        consequents = np.array([item_of[rule.consequent] for rule in self.rules], np.int64)
        pairs = np.argwhere(np.tril(consequents == consequents[:, None], -1)).tolist()
        joined = [antecedents[later] + antecedents[earlier] for later, earlier in pairs]
        counts, shared, firsts = _counted(store, rows, padded(antecedents), consequents, joined)
        matched = antecedent_count_of(counts)
        confidences = count_of(counts) / matched
        parents: list[int | None] = [None] * len(self.rules)
        for (later, earlier), both in sorted(
            zip(pairs, shared, strict=True), key=lambda each: -matched[each[0][1]]
        ):
            if both >= _INSIDE * matched[later] and confidences[later] > confidences[earlier]:
                parents[later] = earlier
        columns: dict[str, list[Any]] = {
            "p_value": [math.exp(rule.log_p) for rule in self.rules],
            "new_count": count_of(firsts).tolist(),
        }
        for name in next(filter(None, self.consequents.values()), ()):
            columns[name] = [rule.averages.get(name, math.nan) for rule in self.rules]
        groups = []
        for condition, averages in self.consequents.items():
            together = int(firsts[consequents == item_of[condition]].sum())
            covered = count_of(together), antecedent_count_of(together)
            groups.append(Coverage(item_of[condition], *covered, averages))
        items = np.column_stack([consequents, padded(antecedents)])
        findings = Findings(
            [[i for i in rule if i != NO_ITEM] for rule in items.tolist()], columns, parents, groups
        )
        layout = Layout.of_baskets(len(rows.item_counts), items.shape[1] - 1)
        batch = RuleBatch(layout, np.column_stack([layout.pack(items), counts]))
        return [RuleBucket.write(store, 0, "findings", batch)] * bool(self.rules), findings


def _counted(
    store: PageStore,
    rows: Baskets | ConditionRows,
    antecedents: Array,
    consequents: Array,
    itemsets: list[list[int]],
) -> tuple[Array, Array, Array]:
    """Each rule's counts, each itemset's count, and each rule's counts in the rows that it is the
    first of its consequent to match."""
    counts, firsts = np.zeros((2, len(consequents)), np.int64)
    shared, joined = np.zeros(len(itemsets), np.int64), padded(itemsets)
    for batch in rows.batches(store, _BATCH_ITEMS) if len(consequents) else ():
        for bitmaps in row_bitmaps(batch, len(rows.item_counts)):
            bitmaps.add_counts(antecedents, consequents, counts)
            bitmaps.add_counts(joined, np.full(len(joined), NO_ITEM), shared)
            for item in np.unique(consequents).tolist():
                rules, first = np.flatnonzero(consequents == item), np.full(len(batch.weights), -1)
                bitmaps.mark_first(antecedents[rules], first)
                hits = np.zeros(len(first), np.int64)
                hits[bitmaps.matching([item])] = 1
                words = batch.weights * pack_counts(hits, 1)
                np.add.at(firsts, rules[first[first >= 0]], words[first >= 0])
    return counts, count_of(shared), firsts
