"""Carries out a query: filters, then an order or a cover, then any counts on other data."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

from ..errors import TooLargeError, UsageError
from ..model.families import Families
from ..model.stored import StoredResult
from ..options.base import flag
from ..options.query import DEFAULT_COVER, HOLDOUT_COLUMNS, Query
from ..progress import Progress, silent
from . import scan
from .best import are_significant, best
from .criteria import Criteria
from .order import Order
from .stream import RuleChunk, RuleStream
from .top import capacity, top

if TYPE_CHECKING:
    from .holdout import Holdout
    from .ranking import Ranking

_MOST_TESTED = 1 << 30  # rules, each of which is counted on a holdout
_ARRANGING = {"sort", "top", "cover", "holdout"}


@dataclass(frozen=True, eq=False)
class View:
    """A result under a query. Nothing is read until `stream`, `count` or `first` is asked for."""

    criteria: Criteria
    filters: frozenset[str] = frozenset()  # the names of those that were given
    sort: str | None = None
    limit: int | None = None
    cover: bool = False
    holdout: "Holdout | None" = None
    progress: Progress = silent
    tested: int | None = None  # how many rules were tried for being broken
    sorted_on: "Holdout | None" = None  # the one in use when the order was chosen

    @property
    def stored(self) -> StoredResult:
        return self.criteria.stored

    def narrowed(self, query: Query, reading: dict[str, Any], progress: Progress) -> Self:
        """`reading` holds the input options for the query's holdout."""
        given = set(query.names)
        if (self.limit or self.cover) and given - {"top", "holdout"}:
            raise UsageError("Filter and sort before taking top or cover, or in the same call.")
        holdout = self.holdout
        if query.holdout is not None:
            from .holdout import Holdout

            holdout = Holdout(self.stored, query.holdout, reading)
        criteria, tested = self.criteria.narrowed(query), self.tested
        if query.general or query.min_improvement is not None:
            from .redundancy import without_redundant

            criteria = without_redundant(criteria, query, progress)
        on_holdout = [*query.holdout_bounds, *["broken"] * bool(query.broken)]
        if on_holdout := on_holdout + ["sort"] * (query.sort in HOLDOUT_COLUMNS):
            if holdout is None:
                raise UsageError(
                    f"This {flag(on_holdout[0])} needs later data; add --holdout FILE."
                )
            if (count := scan.count(criteria)) > _MOST_TESTED:
                raise TooLargeError(
                    f"{count:,} rules are too many to count on a holdout; add a filter.",
                    {"general": True},
                )
            tests = (*criteria.rule_tests, holdout.test(query, count))
            criteria = dataclasses.replace(criteria, rule_tests=tests)
            tested = count if query.broken else tested
        return dataclasses.replace(
            self,
            criteria=criteria,
            tested=tested,
            sorted_on=holdout if query.sort or query.broken else self.sorted_on,
            filters=self.filters | given - _ARRANGING,
            sort=query.sort or ("broken" if query.broken else self.sort),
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
        return self.holdout.added_to(stream, self.cover, self.tested) if self.holdout else stream

    @functools.cached_property
    def ranking(self) -> "Ranking":
        """The same rules, ready to be applied."""
        from .ranking import Ranking

        def families() -> Iterator[Families]:
            is_chosen = self.limit or self.cover
            return self._arranged.families() if is_chosen else scan.scan(self.criteria)

        return Ranking(self.stored, families, self.progress)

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

    @property
    def _arranged(self) -> RuleStream:
        """Python 3.11's `cached_property` would make every other view's thread wait meanwhile."""
        if "stream_made" not in vars(self):
            vars(self)["stream_made"] = self._arrange()
        return cast(RuleStream, vars(self)["stream_made"])

    def _arrange(self) -> RuleStream:
        if self.cover:
            from .cover import COLUMNS, cover

            most, named = self.limit or DEFAULT_COVER, "consequent" in self.filters
            return self._held(cover(self.criteria, most, named, self.progress), COLUMNS)
        if self.sort:
            scores = None
            if self.sorted_on and self.sort in (*HOLDOUT_COLUMNS, "broken"):
                scores = functools.partial(self.sorted_on.scores, self.sort)
            order = Order(self.stored, self.sort, scores)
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
        sorting.check_room(matching, order.words, self.stored.resources)

        def chunks() -> Iterator[RuleChunk]:
            plain = (rules for families in scan.scan(criteria) for rules in families.members())
            left = wanted
            for rules in order.sorted(plain, matching, self.progress):
                yield RuleChunk(rules).rows(slice(left))
                left -= len(rules.records)
                if left <= 0:
                    return

        unsorted = functools.partial(scan.scan, criteria) if wanted == matching else None
        return RuleStream(self.stored, chunks, wanted, unsorted=unsorted, expanded=True)
