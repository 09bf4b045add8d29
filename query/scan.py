"""Reads the families that meet some criteria, and skips the buckets that cannot hold any."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..jit import Array
from ..model.families import Families
from ..model.rules import RuleBatch, RuleBucket
from .criteria import Criteria
from .stream import RuleStream

_READ_BYTES = 1 << 20


def scan(criteria: Criteria) -> Iterator[Families]:
    """In the order of the store. None is empty."""
    criteria = _quickest(criteria)
    for chunk in RuleStream.of_buckets(criteria.stored, _buckets(criteria), 0).chunks():
        yield from criteria.passing(chunk.batch, criteria.least_counts)


def search(criteria: Criteria, least_counts: Callable[[int], Array]) -> Iterator[Families]:
    """The same under a rising threshold, so the buckets with the highest counts come first.

    `least_counts(level)` is asked before each read, for the count that a rule of a bucket at that
    level now needs, by consequent. It is never below the criteria's own.
    """
    criteria = _quickest(criteria)
    store = criteria.stored.store
    for each in sorted(_buckets(criteria), key=lambda each: (-each.max_count, each.bucket.level)):
        for piece in each.bucket.pieces(_READ_BYTES):
            least = least_counts(each.bucket.level)
            if each.max_count < least.min():
                break
            yield from criteria.passing(RuleBatch(each.layout, store.read(piece)), least)


def count(criteria: Criteria) -> int:
    return sum(families.count() for families in scan(criteria))


def _quickest(criteria: Criteria) -> Criteria:
    """The same rules, from a result that has no redundant ones if there is one."""
    mined = criteria.redundancy and criteria.redundancy.mined_again()
    return replace(criteria, stored=mined, redundancy=None) if mined else criteria


def _buckets(criteria: Criteria) -> list[RuleBucket]:
    def may_pass(each: RuleBucket) -> bool:
        level, is_plain = each.bucket.level, each.bucket.shape == (each.layout.words + 1,)
        too_short = is_plain and 0 < level < criteria.shortest
        return each.max_count >= lowest and level <= criteria.longest and not too_short

    lowest = criteria.least_counts.min(initial=1 << 62)
    return list(filter(may_pass, criteria.stored.rules))
