"""Carries out a query: filters, then an order or a cover, then any counts on other data."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from ..errors import UsageError
from ..model.stored import Stored
from ..options.query import DEFAULT_COVER, Query
from ..progress import Progress, silent
from . import scan
from .best import are_significant, best
from .criteria import Criteria
from .order import Order
from .stream import RuleChunk, RuleStream
from .top import capacity, top

if TYPE_CHECKING:
    from .holdout import Holdout

_ARRANGING = {"sort", "top", "cover", "holdout"}


@dataclass(frozen=True, eq=False)
class View:
    """Nothing is read until `stream`, `count` or `first` is asked for."""

    criteria: Criteria
    filters: frozenset[str] = frozenset()  # the names of those that were given
    sort: str | None = None
    limit: int | None = None
    cover: bool = False
    holdout: "Holdout | None" = None
    progress: Progress = silent

    @property
    def stored(self) -> Stored:
        return self.criteria.stored

    def narrowed(self, query: Query, reading: dict[str, Any], progress: Progress) -> Self:
        """`reading` holds the input options for the query's holdout."""
        given = {name for name, value in vars(query).items() if _is_given(value)}
        if (self.limit or self.cover) and given - {"top", "holdout"}:
            raise UsageError("Filter and sort before taking top or cover, or in the same call.")
        holdout = self.holdout
        if query.holdout is not None:
            from .holdout import Holdout

            holdout = Holdout(self.stored, query.holdout, reading)
        return dataclasses.replace(
            self,
            criteria=self.criteria.narrowed(query),
            filters=self.filters | given - _ARRANGING,
            sort=query.sort or self.sort,
            limit=min(filter(None, (self.limit, query.top)), default=None),
            cover=self.cover or query.cover,
            holdout=holdout,
            progress=progress,
        )

    @functools.cached_property
    def count(self) -> int:
        if self.cover or (self.limit and not self.sort):
            return self._arranged.rules
        return min(self._matching, self.limit or self._matching)

    def stream(self) -> RuleStream:
        stream, findings = self._arranged, self.stored.findings
        if findings and not self.cover:
            stream = stream.with_columns(
                findings.column_types,
                lambda batch: [findings.column(name, batch) for name in findings.columns],
            )
        return self.holdout.added_to(stream) if self.holdout else stream

    def first(self, n: int) -> RuleStream:
        """The first n of the view's order, or else the best n. A cover stays whole.

        The best have the column `significant`.
        """
        whole = self.cover or (self.limit and self.limit <= n)
        stream = (self if whole else dataclasses.replace(self, limit=n)).stream()
        if self.cover or self.sort or self.stored.findings:
            return stream
        return stream.with_columns(
            {"significant": int}, lambda batch: [are_significant(self.stored, batch)]
        )

    def predicting(self, item: int) -> Self:
        """The rules with this consequent. Only for a view with no limit and no cover."""
        criteria = self.criteria.predicting((item,))
        return dataclasses.replace(self, criteria=criteria, filters=self.filters | {"consequent"})

    @functools.cached_property
    def _matching(self) -> int:
        return scan.count(self.criteria) if self.filters else int(self.stored.stats["rules"])

    @functools.cached_property
    def _arranged(self) -> RuleStream:
        if self.cover:
            from .cover import COLUMNS, cover

            most, named = self.limit or DEFAULT_COVER, "consequent" in self.filters
            return self._held(cover(self.criteria, most, named, self.progress), COLUMNS)
        if self.sort:
            order = Order(self.stored, self.sort)
            if self.limit and self.limit <= capacity(self.criteria, order):
                return self._held([RuleChunk(top(self.criteria, order, self.limit))], {})
            return self._sorted(order)
        if self.limit and self.stored.findings:  # which are stored in order, as one batch
            found = (some.rows(slice(self.limit)).batch for some in scan.scan(self.criteria))
            return self._held([*map(RuleChunk, found)], {})
        if self.limit:
            return self._held([RuleChunk(best(self.criteria, self.limit))], {})
        if not self.filters:
            return RuleStream.of_buckets(self.stored, self.stored.rules, self._matching)
        families = functools.partial(scan.scan, self.criteria)
        return RuleStream(
            self.stored,
            lambda: (RuleChunk(batch) for some in families() for batch in some.batches()),
            self._matching,
            unsorted=families,
        )

    def _held(self, chunks: list[RuleChunk], columns: dict[str, type]) -> RuleStream:
        count = sum(len(chunk.batch.records) for chunk in chunks)
        return RuleStream(self.stored, lambda: iter(chunks), count, columns)

    def _sorted(self, order: Order) -> RuleStream:
        from ..storage import sorting

        criteria, matching, wanted = self.criteria, self._matching, self.count
        resources, progress = self.stored.resources, self.progress
        sorting.check_room(matching, order.words, resources)

        def keys() -> Iterator[Any]:
            done = 0
            for families in scan.scan(criteria):
                for rules in families.members():
                    done += len(rules.records)
                    progress("Sorting", done, matching)
                    yield order.keys(rules)

        def chunks() -> Iterator[RuleChunk]:
            left = wanted
            for block in sorting.sort(keys(), matching, order.words, resources):
                yield RuleChunk(order.rules(block[:left]))
                left -= len(block)
                if left <= 0:
                    return

        unsorted = functools.partial(scan.scan, criteria) if wanted == matching else None
        return RuleStream(self.stored, chunks, wanted, unsorted=unsorted, expanded=True)


def _is_given(value: Any) -> bool:
    """A holdout may be a frame, which cannot be compared with a default."""
    return not (value is None or value is False or (isinstance(value, tuple) and not value))
