"""A query's filters in codes and counts, and their effect on a batch of families."""

import dataclasses
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from ..errors import UsageError
from ..jit import Array, kernel
from ..model import measures
from ..model.bounds import NEVER, counts_to_reach
from ..model.conditions import subject_of
from ..model.families import Families, bases, lengths, optional_counts
from ..model.goal import Goal
from ..model.layout import BASE, MASK, MAX_ROWS, Layout, count_of, low_of
from ..model.rules import RuleBatch, take
from ..model.schema import Schema
from ..model.stored import StoredResult
from ..options.query import MEASURES, Query
from .significance import critical_scores

ANY_LENGTH = 1 << 19
# The other measures are bounded exactly, by counts and ratios, or from above.
_FLOAT_BOUNDS = [
    name
    for name in MEASURES
    if name not in ("support", "coverage", "confidence", "laplace", "fisher")
]

RuleTest = Callable[[RuleBatch], Array]  # bool[rule], of plain rules

_log = logging.getLogger(__name__)


class RatioBound(NamedTuple):
    """(count + above) / (antecedent_count + below) must reach `lowest`, exactly."""

    lowest: Fraction
    above: int = 0
    below: int = 0

    def holds(self, batch: RuleBatch) -> Array:
        kind = np.int64 if self.lowest.denominator <= MAX_ROWS else object
        counts = (batch.counts + self.above).astype(kind, copy=False)
        others = (batch.antecedent_counts + self.below).astype(kind, copy=False)
        return np.asarray(counts * self.lowest.denominator >= others * self.lowest.numerator, bool)


class Redundancy(NamedTuple):
    """`--general` and `--min-improvement`, which of a family only the base can pass."""

    goal: Goal  # of a search that finds the rules that pass
    test: RuleTest
    mined_again: Callable[[], StoredResult | None]  # that search's result, if it is the quicker way


@dataclass(frozen=True, eq=False)
class Criteria:
    """What a rule must meet to pass. A range of items is one item, or the values of one column."""

    stored: StoredResult
    least_counts: Array  # int64[item]: for a rule with this consequent
    has: tuple[range, ...] = ()
    lacks: tuple[range, ...] = ()
    shortest: int = 1
    longest: int = ANY_LENGTH
    least_antecedent_count: int = 0
    ratios: tuple[RatioBound, ...] = ()
    scores: tuple[tuple[str, float], ...] = ()  # the lowest that each measure may have
    critical: Array | None = None  # see `critical_scores`
    alpha: float | None = None  # for findings, which have a corrected p-value of their own
    highest_lift: float = math.inf
    redundancy: Redundancy | None = None
    rule_tests: tuple[RuleTest, ...] = ()  # for which a family is expanded

    @classmethod
    def everything(cls, stored: StoredResult) -> Self:
        """Asks only that a consequent is one that the search allowed."""
        least = np.ones(len(stored.rows.item_counts), np.int64)
        return cls(stored, least).predicting(stored.goal.consequents)

    def predicting(self, items: tuple[int, ...] | None) -> Self:
        if items is None:
            return self
        least = np.full_like(self.least_counts, NEVER)
        least[list(items)] = self.least_counts[list(items)]
        return dataclasses.replace(self, least_counts=least)

    def narrowed(self, query: Query) -> Self:
        """These criteria and the query's, but for those that `without_redundant` adds."""
        stored, total = self.stored, self.stored.rows.total
        least = max(query.min_count or 1, math.ceil((query.min_support or 0) * total))
        _note_what_was_not_mined(stored, query, least)
        ratios = [RatioBound(query.min_confidence or Fraction())]
        ratios.append(RatioBound(query.min_laplace or Fraction(), 1, 2))
        bounds = ((name, getattr(query, f"min_{name}")) for name in _FLOAT_BOUNDS)
        scores = [(name, float(lowest)) for name, lowest in bounds if lowest is not None]
        if query.max_fisher is not None:
            # The slack is the p-value's own rounding error, so that the bound is inclusive.
            scores.append(("fisher", -math.log(query.max_fisher) - 1e-12))
        critical, alpha = self.critical, self.alpha
        if query.significant is not None and stored.findings:
            alpha = min(query.significant, alpha or 1)
        elif query.significant is not None:
            own = critical_scores(stored, query.significant)
            critical = own if critical is None else np.maximum(own, critical)
        least_counts = np.maximum(self.least_counts, min(least, NEVER))
        easiest = [] if critical is None else [("fisher", score) for score in critical[:1]]
        for name, lowest in scores + easiest:
            least_counts = counts_to_reach(stored, least_counts, name, lowest)
        consequents = tuple(_consequent(stored, text) for text in query.consequent)
        return dataclasses.replace(
            self,
            least_counts=least_counts,
            has=(*self.has, *(_antecedent_items(stored, text) for text in query.has)),
            lacks=(*self.lacks, *(_antecedent_items(stored, text) for text in query.lacks)),
            shortest=min(max(self.shortest, query.min_length or 1), ANY_LENGTH),
            longest=min(self.longest, query.max_length or ANY_LENGTH),
            least_antecedent_count=max(
                self.least_antecedent_count, math.ceil((query.min_coverage or 0) * total)
            ),
            ratios=(*self.ratios, *(ratio for ratio in ratios if ratio.lowest)),
            scores=(*self.scores, *scores),
            critical=critical,
            alpha=alpha,
            highest_lift=min(
                self.highest_lift, math.inf if query.max_lift is None else query.max_lift
            ),
        ).predicting(consequents or None)

    def passing(self, batch: RuleBatch, least_counts: Array) -> Iterator[Families]:
        """The rules that pass, with `least_counts` for the criteria's own. None is empty."""
        families = self._apply(batch, least_counts)
        if not len(families.batch.records):
            return
        if not (tests := self.rule_tests) and not self.redundancy:
            yield families
            return
        if self.redundancy:
            tests = self.redundancy.test, *tests
            families = Families(bases(families.rows(families.window()[0] == 0).batch))
        for rules in families.members():
            for test in tests:
                rules = _kept(rules, test(rules))
            if len(rules.records):
                yield Families(rules)

    def _apply(self, batch: RuleBatch, least_counts: Array) -> Families:
        """The cheap tests come first, and each test sees only what the last one left."""
        batch = _frequent(batch, least_counts)
        if not len(batch.records):
            return Families(batch)
        for items in self.has:
            batch = _having(batch, items)
        for items in self.lacks:
            batch = _lacking(batch, items)
        if self.least_antecedent_count:
            batch = _kept(batch, batch.antecedent_counts >= self.least_antecedent_count)
        for ratio in self.ratios:
            batch = _kept(batch, ratio.holds(batch))
        for name, lowest in self.scores:
            batch = _kept(batch, scores_of(name, batch, self.stored) >= lowest)
        if self.highest_lift < math.inf:
            batch = _kept(batch, scores_of("lift", batch, self.stored) <= self.highest_lift)
        if self.alpha and self.stored.findings:
            batch = _kept(batch, self.stored.findings.column("p_value", batch) <= self.alpha)
        return self._within_lengths(batch)

    def _within_lengths(self, batch: RuleBatch) -> Families:
        if self.critical is None and (self.shortest, self.longest) == (1, ANY_LENGTH):
            return Families(batch)
        longest: Array | int = self.longest
        if self.critical is not None:
            scores = scores_of("fisher", batch, self.stored)
            longest = np.minimum(longest, np.searchsorted(self.critical, scores, "right"))
        base = lengths(batch)
        fewest = np.maximum(self.shortest - base, 0)
        most = np.minimum(longest - base, optional_counts(batch))
        families = Families(batch, fewest, most) if batch.has_optional else Families(batch)
        return families.rows(fewest <= most)


def scores_of(name: str, batch: RuleBatch, stored: StoredResult) -> Array:
    """A measure on a scale where higher is better, which for `fisher` is -log p."""
    consequent_counts = stored.rows.item_counts[batch.consequents]
    return measures.sort_score(
        name, batch.counts, batch.antecedent_counts, consequent_counts, stored.rows.total
    )


def _kept(batch: RuleBatch, chosen: Array) -> RuleBatch:
    rows = np.flatnonzero(chosen)
    return batch if len(rows) == len(chosen) else batch.rows(rows)


def _frequent(batch: RuleBatch, least_counts: Array) -> RuleBatch:
    layout, records = batch.layout, np.ascontiguousarray(batch.records)
    rows = np.empty(len(records), np.int64)
    found = _find_frequent(records, layout.fields, least_counts, rows)
    return batch if found == len(rows) else RuleBatch(layout, take(records, rows[:found]))


@kernel
def _find_frequent(records: Array, fields: Array, least_counts: Array, rows: Array) -> int:
    found, last, mask = 0, records.shape[1] - 1, fields[0, MASK]
    by_code = least_counts[fields[0, BASE] + 1 :]
    for row in range(len(records)):
        rows[low_of(found)] = row
        found += (
            count_of(records[row, low_of(last)]) >= by_code[low_of((records[row, 0] & mask) - 1)]
        )
    return found


def _fields(layout: Layout, items: range) -> list[int]:
    """The antecedent's fields that can hold these items."""
    spans = enumerate(zip(layout.first, layout.sizes, strict=True))
    return [
        f for f, (first, size) in spans if f and first < items.stop and items.start < first + size
    ]


def _holds(layout: Layout, keys: Array, items: range) -> Array:
    found = np.zeros(len(keys), bool)
    for field in _fields(layout, items):
        codes, lowest = layout.codes(keys, field), items.start - layout.first[field] + 1
        found |= (codes >= max(lowest, 1)) & (codes < lowest + len(items))
    return found


def _having(batch: RuleBatch, items: range) -> RuleBatch:
    """Where the item is optional, it joins the base."""
    found = _holds(batch.layout, batch.keys, items)
    if not batch.has_optional:
        return _kept(batch, found)
    found |= _holds(batch.layout, batch.optional, items)
    return _without_option(_kept(batch, found), items, into_base=True)


def _lacking(batch: RuleBatch, items: range) -> RuleBatch:
    batch = _kept(batch, ~_holds(batch.layout, batch.keys, items))
    return _without_option(batch, items, into_base=False) if batch.has_optional else batch


def _without_option(batch: RuleBatch, items: range, into_base: bool) -> RuleBatch:
    layout, records = batch.layout, batch.records.copy()
    found = _holds(layout, batch.optional, items)
    for word, shift, mask, _ in layout.fields[_fields(layout, items)]:
        bits = (records[:, layout.words + word] & mask << shift) * found
        records[:, layout.words + word] ^= bits
        if into_base:
            records[:, word] |= bits
    return RuleBatch(layout, records)


def _items(schema: Schema, text: str) -> range:
    """The item that the text names, or else the values of the column that it names."""
    is_column = subject_of(text) == text or any(each.name == text for each in schema.columns)
    if schema.columns and is_column:
        return schema.column_items(schema.find_column(text))
    item = schema.find_item(text)
    return range(item, item + 1)


def _antecedent_items(stored: StoredResult, text: str) -> range:
    items = _items(stored.schema, text)
    if stored.goal.predicts_class(stored.rows) and items.start >= stored.schema.first_items[-2]:
        raise UsageError(f"{text} is the class, which no antecedent has; use --consequent.")
    return items


def _consequent(stored: StoredResult, text: str) -> int:
    item = stored.schema.find_item(text)
    if Criteria.everything(stored).least_counts[item] == NEVER:
        _log.info(f"This result was not mined for rules that predict {text}, so it has none.")
    return item


def _note_what_was_not_mined(stored: StoredResult, query: Query, least_count: int) -> None:
    """A filter that is looser than the search cannot bring back what the search left out."""
    goal = stored.goal
    asks_count = query.min_count is not None or query.min_support is not None
    limits = []
    if query.min_confidence is not None and query.min_confidence < goal.min_confidence:
        limits.append(f"a confidence of {float(goal.min_confidence):g} or more")
    if query.min_lift is not None and query.min_lift < float(goal.min_lift):
        limits.append(f"a lift of {float(goal.min_lift):g} or more")
    if asks_count and least_count < goal.min_count:
        limits.append(f"a count of {goal.min_count:,} or more")
    if query.max_length and goal.max_length and query.max_length > goal.max_length:
        limits.append(f"a length of {goal.max_length} or less")
    if limits:
        _log.info(f"This result has only rules with {' and '.join(limits)}; mine again for more.")
