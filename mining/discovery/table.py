"""A table's findings: each consequent in turn, with its share of the list."""

from collections.abc import Sequence

import numpy as np

from ...model.conditions import Condition
from ...model.raw import RawTable
from ...options.discovery import Discovery
from ...scheduler import Pool
from .baseline import Baseline
from .beam import Proposer
from .bins import FEWEST_ROWS, BinnedSample
from .discovered import DiscoveryResult, FoundRule
from .features import RankedSample
from .prior import Prior
from .rounds import ConsequentSearch
from .targets import Consequent, averages, consequents_of, leaking_columns

_USUAL = 2 / 3  # a class with this share of the rows is what happens when nothing else does
_USUAL_SHARE = 0.1  # of the significance level, beside 1 for each other class


def discover_table(
    pool: Pool, table: RawTable, named: Sequence[Condition], options: Discovery, memory: int
) -> DiscoveryResult:
    sample = RankedSample(pool.store, table, memory)
    weights, consequents = sample.weights, consequents_of(sample, named)
    total = int(weights.sum())
    found = DiscoveryResult(
        exhaustive_length=min(3, options.max_length), tested_rows=total, searched_rows=total
    )
    unusual = {each for each in consequents if each.weight < _USUAL * total}
    shares = {each: 1 if each in unusual else _USUAL_SHARE for each in consequents}
    all_shares = sum(shares.values())
    strata = np.zeros(len(weights), np.int32)  # those of all the findings so far
    binned: dict[int, BinnedSample] = {}
    leaks = []
    for place, consequent in enumerate(sorted(consequents, key=lambda each: each not in unusual)):
        room = -((len(found.rules) - options.top) // max(1, len(unusual) - place))
        if not room:
            found.is_full = True
            break
        column, hits = consequent.column, consequent.hits(sample)
        if column not in binned:
            binned[column] = _binned(pool, sample, column, consequents)
        found.consequents[consequent.condition] = averages(sample, column, ())
        if not binned[column].lines or not FEWEST_ROWS <= consequent.weight < total:
            continue
        # The usual class has only to add to what the others' findings say, or it would mirror them.
        start = Baseline.of(weights, hits, strata * (consequent not in unusual))
        share = shares[consequent] / all_shares
        prior = Prior(sample, len(sample.features(column)), options.max_length, share)
        proposer = Proposer(pool, binned[column], options.max_length)
        stage = f"Searching for {consequent.condition.text}"
        rounds = ConsequentSearch(
            proposer, binned[column], prior, start, options.alpha, stage, consequent not in unusual
        )
        findings, baseline = rounds.run(room)
        strata = np.where(baseline.strata > 0, baseline.strata + strata.max(), strata)
        found.rules += [
            FoundRule(
                tuple(each.conditions.values()),
                consequent.condition,
                each.log_p,
                averages(sample, column, tuple(each.conditions)),
            )
            for each in findings
        ]
        found.is_full |= len(findings) == room
        reached = proposer.exhaustive_length if len(findings) < room else 2
        found.exhaustive_length = min(found.exhaustive_length, reached)
        found.paired_share = min(found.paired_share, proposer.anchors / len(binned[column].lines))
        found.searched_rows = min(found.searched_rows, int(binned[column].weights.sum()))
        if consequent in unusual:
            leaks.append(
                leaking_columns(sample, consequent, [tuple(f.conditions) for f in findings])
            )
    if all(leaks):
        found.giveaways = [table.columns[index].name for index in sorted(set().union(*leaks))]
    pool.store.drop(*(each.bins for each in binned.values()))
    return found


def _binned(
    pool: Pool, sample: RankedSample, column: int, consequents: list[Consequent]
) -> BinnedSample:
    classes = np.zeros(len(sample.weights), np.int64)
    on_column = [each for each in consequents if each.column == column]
    for number, consequent in enumerate(on_column, 1):
        classes[(classes == 0) & consequent.hits(sample)] = number
    return BinnedSample.of(sample, column, classes, pool.budget.m1, pool.progress)
