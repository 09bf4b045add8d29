"""Finds one consequent's rules in a table, a round for each, until no rule adds enough."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...jit import Array
from ...model.conditions import Condition
from .baseline import GAIN, Baseline
from .beam import Proposer
from .bins import BinnedSample
from .features import Antecedent, RankCondition
from .prior import Prior
from .refine import Refiner
from .scan import NONE
from .wording import equivalent_cuts, printed_conditions

_REFINED_ROWS = 60_000  # times the proposals that are refined in a round
_FEWEST_REFINED, _MOST_REFINED = 3, 8
_ROUND_WORK = 1e7  # a quick round's, to weigh against trying every pair again
_CLEAR = 15.0  # a penalized gain that makes it pointless to refine the weaker proposals
_HOPELESS = -8.0  # a gain this far below its cost cannot be significant


class Finding(NamedTuple):
    conditions: dict[RankCondition, Condition]
    log_p: float  # corrected


@dataclass(eq=False)
class ConsequentSearch:
    """Finds one consequent's rules. `start` is the baseline before any of them."""

    proposer: Proposer
    binned: BinnedSample
    prior: Prior
    start: Baseline
    alpha: float
    stage: str
    is_usual: bool = False  # a rule for what usually happens is never rare and sure
    _seen: set[Antecedent] = field(default_factory=set)
    _exhausted: set[Antecedent] = field(default_factory=set)
    _masks: dict[RankCondition, tuple[int, int] | None] = field(default_factory=dict)

    def run(self, most: int) -> tuple[list[Finding], Baseline]:
        """The findings in the order found, and the baseline after them."""
        findings: list[Finding] = []
        baseline, longest = self.start, self.proposer.deepest
        longest = min(longest, self.proposer.exhaustive_length) if self.is_usual else longest
        length, quick_rounds = min(2, longest), 0
        while True:
            finding = self._next(findings, baseline, length) if len(findings) < most else None
            if finding:
                findings.append(finding)
                baseline = baseline.with_rule(self._rows(finding))
                quick_rounds = quick_rounds + 1 if length == 1 else 0
                is_due = (quick_rounds + 1) * _ROUND_WORK >= self.proposer.pair_work
                length = min(1 + is_due, longest)
            elif length < longest and len(findings) < most:
                length = longest
            else:
                was_full, count = len(findings) == most, len(findings)
                findings, baseline = self._pruned(findings)
                if len(findings) == count or not was_full:
                    return findings, baseline

    def _next(self, findings: list[Finding], baseline: Baseline, length: int) -> Finding | None:
        sample, binned, known = self.prior.sample, self.binned, _known(findings)
        cells = baseline.cells[binned.rows]
        self.proposer.set_baseline(self.stage, cells & 1, cells >> 1)
        beam = self.proposer.propose(length, [*map(self._on_bins, findings)])
        proposals = (
            tuple(binned.selector(sample, line, mask) for line, mask, _ in rule if line != NONE)
            for rule in beam.rules[beam.values > _HOPELESS].tolist()
        )
        count = min(max(_REFINED_ROWS // len(sample.weights), _FEWEST_REFINED), _MOST_REFINED)
        prior = self._prior_after(findings)
        refine = Refiner(baseline, prior).refine
        merits = dict(map(refine, itertools.islice(proposals, count)))
        if max(merits.values(), default=0) < _CLEAR:
            merits |= dict(map(refine, proposals))
            for rule in prior.earlier:  # which may be sharpened by narrowing their own conditions
                if rule not in self._exhausted:
                    antecedent, merits[antecedent] = refine(rule)
                    self._exhausted |= {rule} if merits[antecedent] < 0 else set()
        for antecedent in sorted(merits, key=merits.__getitem__, reverse=True):
            if antecedent and merits[antecedent] > _HOPELESS and antecedent not in self._seen:
                finding = self._tested(
                    printed_conditions(sample, antecedent, known), baseline, findings
                )
                if finding:
                    self._seen.add(antecedent)
                    return finding
        return None

    def _tested(
        self, conditions: dict[RankCondition, Condition], baseline: Baseline, earlier: list[Finding]
    ) -> Finding | None:
        """It must stand out against the baseline, and against the base rate too."""
        sample, antecedent = self.prior.sample, tuple(conditions)
        rows = sample.matching(antecedent)
        cost = self._prior_after(earlier).cost(antecedent, equivalent_cuts(sample, antecedent))
        if baseline.gain(rows)[GAIN] - cost < _HOPELESS:
            return None
        plain = Baseline(baseline.weights, baseline.cells & 1, baseline.totals.sum(axis=0)[None])
        log_p = max(baseline.log_p(rows), plain.log_p(rows)) + cost
        return Finding(conditions, log_p) if log_p <= math.log(self.alpha) else None

    def _pruned(self, findings: list[Finding]) -> tuple[list[Finding], Baseline]:
        """Drop each finding that the others explain, and test the rest again in order."""
        before = self.start
        for finding in list(findings):
            place, baseline = findings.index(finding), before
            for later in findings[place + 1 :]:
                baseline = baseline.with_rule(self._rows(later))
            if self._tested(finding.conditions, baseline, findings[:place]):
                before = before.with_rule(self._rows(finding))
            else:
                findings = findings[:place] + findings[place + 1 :]
        kept: list[Finding] = []
        baseline = self.start
        for finding in findings:
            if tested := self._tested(finding.conditions, baseline, kept):
                kept.append(tested)
                baseline = baseline.with_rule(self._rows(tested))
        return kept, baseline

    def _on_bins(self, finding: Finding) -> list[tuple[int, int]]:
        for selector in finding.conditions.keys() - self._masks.keys():
            self._masks[selector] = self.binned.line_and_mask(self.prior.sample, selector)
        return sorted(filter(None, map(self._masks.get, finding.conditions)))

    def _prior_after(self, findings: list[Finding]) -> Prior:
        return replace(self.prior, earlier=[tuple(each.conditions) for each in findings])

    def _rows(self, finding: Finding) -> Array:
        return self.prior.sample.matching(tuple(finding.conditions))


def _known(findings: list[Finding]) -> dict[RankCondition, Condition]:
    return {key: value for finding in findings for key, value in finding.conditions.items()}
