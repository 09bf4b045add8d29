"""The public result object."""

import dataclasses
import functools
import html
import itertools
import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

from . import export
from .errors import UsageError
from .model.names import listing
from .model.reading_summary import reading_summary
from .model.rule import Rule, RuleList
from .model.stored import StoredResult
from .options.base import reject_unknown
from .options.input import Format
from .options.query import ApplyOptions, Output, Query
from .progress import Progress, silent
from .query.criteria import Criteria
from .query.parallel import cluster_of
from .query.stream import RuleChunk, RuleStream
from .query.view import View

if TYPE_CHECKING:
    from .query.explain import Explanation

_SHOWN = 10  # rules, in a notebook

Measures = str | Sequence[str] | bool


class _OpenStore:
    """Keeps a store open for as long as any view of it lives."""

    def __init__(self, on_close: Callable[[], None]) -> None:
        self.release = weakref.finalize(self, _close_in, os.getpid(), on_close)


def _close_in(process: int, on_close: Callable[[], None]) -> None:
    """A forked child inherits the finalizer, and must leave the parent's store alone."""
    if os.getpid() == process:
        on_close()


class Rules:
    """The rules of a store, or those that a query leaves. docs/rules.md is the guide.

    They stay on disk, and every method streams through them. Closing the result that `mine` or
    `open` returned closes its filtered views too, and removes a temporary store.
    """

    def __init__(self, stored: StoredResult, on_close: Callable[[], None]) -> None:
        self._hold = _OpenStore(on_close)
        self._is_owner = True
        self._view = View(Criteria.everything(stored))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._is_owner:
            self._hold.release()

    def __len__(self) -> int:
        if self.count > sys.maxsize:
            raise OverflowError(f"len() cannot return {self.count:,}; use the count attribute.")
        return self.count

    def __bool__(self) -> bool:
        return self.count > 0

    def __iter__(self) -> Iterator[Rule]:
        yield from self.stream()

    def __repr__(self) -> str:
        if not self._hold.release.alive:
            return "<Rules: closed>"
        dropped = [entry["column"] for entry in self.stored.reading.get("left_out", ())]
        without = f", without {listing(dropped)}" if dropped else ""
        return f"<Rules: {self.count:,} from {self.stored.rows.total:,} rows{without}>"

    def _repr_html_(self) -> str | None:
        if not self._hold.release.alive:
            return None
        shown, reading = self.head(_SHOWN), self.reading
        lines = [f"{len(shown):,} of {self.count:,} rules, from {self.stored.rows.total:,} rows."]
        lines += [f"Left out {each['column']}: {each['reason']}." for each in reading["left_out"]]
        text = "<br>".join(map(html.escape, [*lines, *reading["notes"]][:_SHOWN]))
        return f'{shown._repr_html_()}<p class="tex2jax_ignore mathjax_ignore">{text}</p>'

    @property
    def count(self) -> int:
        """How many rules there are, exactly, however many that is."""
        return self._view.count

    @property
    def stats(self) -> dict[str, Any]:
        """What mining found and cost, as --stats writes it. A filter does not change it."""
        pool = cluster_of(self.stored)
        network = {"network": pool.network_stats()} if pool else {}
        return self.stored.stats | network | {"reading": self.reading}

    @functools.cached_property
    def reading(self) -> dict[str, Any]:
        """What was read: each column's type and cuts, and what was skipped or left out and why."""
        return reading_summary(self.stored)

    @property
    def stored(self) -> StoredResult:
        return self._view.stored

    def filter(self, *, progress: Progress = silent, **options: Any) -> "Rules":
        """A view with the options of the `rules` verb. Input options say how to read a holdout."""
        query = Query.take(options)
        if options and query.holdout is None:
            raise TypeError(f"Unknown option: {', '.join(options)}")
        view = object.__new__(Rules)
        view._hold, view._is_owner = self._hold, False
        view._view = self._open().narrowed(query, options, progress)
        return view

    def top(self, n: int = 20, sort: str | None = None, **options: Any) -> RuleList:
        """The best n rules, or the first n by `sort`, of those that `filter(**options)` leaves."""
        chosen = self.filter(sort=sort, **options) if sort or options else self
        n = Query(top=n).top or 20
        return RuleList(itertools.islice(chosen._open().first(n), n))

    def head(self, n: int = 5) -> RuleList:
        """As `top`."""
        return self.top(n)

    def apply(self, source: Any, **options: Any) -> Any:
        """A pyarrow Table: each row of a frame or file, with the rule that speaks for it.

        The options are those of the `apply` verb. docs/apply.md is the guide.
        """
        from .export.decisions import to_table
        from .ingest.encode.apply import apply_schema
        from .query.apply import decide, wanted_columns

        application, query = ApplyOptions.take(options), Query.take(options)
        reading, view = Format.take(options), self._open()
        reject_unknown(options)
        ranking = (view.narrowed(query, reading.given(), silent) if query.names else view).ranking
        parts = apply_schema(
            source, reading, self.stored.schema, wanted_columns(ranking, application)
        )
        return to_table(decide(ranking, parts, application))

    def recommend(self, basket: Iterable[Any], n: int = 5) -> RuleList:
        """Up to n rules that the basket matches, each for a different product that it lacks."""
        from .query.apply import recommend

        return recommend(self._open().ranking, basket, n)

    def explain(self, rule: "str | Rule", rows: int | None = None) -> "Explanation":
        """Count any rule on the stored rows. `rows` limits how many row numbers are listed."""
        from .query.explain import explain

        return explain(self._open().stored, rule, rows)

    def write(
        self,
        path: export.Target,
        *,
        measures: Measures = (),
        compact: bool = False,
        counts_only: bool = False,
        progress: Progress = silent,
    ) -> None:
        """Write the format that the extension names, or CSV to standard output for "-"."""
        output = self._output(measures, compact, counts_only)
        self._check(path)
        export.check_target(os.path.expanduser(path), compact=compact, counts_only=counts_only)
        export.write(self.stream(), path, **output, progress=progress)

    def write_itemsets(self, path: export.Target, *, progress: Progress = silent) -> None:
        """Write the frequent itemsets of a result that was mined with them."""
        self._check(path)
        export.write_itemsets(self.stored, path, progress=progress)

    def to_arrow(
        self, *, measures: Measures = (), compact: bool = False, counts_only: bool = False
    ) -> Any:
        """A pyarrow Table. Raises TooLargeError if the machine could not hold it."""
        from .export.arrow import to_arrow

        return to_arrow(self.stream(), **self._output(measures, compact, counts_only))

    def to_batches(
        self, *, measures: Measures = (), compact: bool = False, counts_only: bool = False
    ) -> Any:
        """A pyarrow RecordBatchReader, which streams however many rules there are."""
        from .export.arrow import batches

        return batches(self.stream(), **self._output(measures, compact, counts_only))

    def to_pandas(
        self,
        *,
        measures: Measures = (),
        compact: bool = False,
        counts_only: bool = False,
        mlxtend: bool = False,
    ) -> Any:
        """A DataFrame. With `mlxtend`, it has that library's column names and frozensets."""
        from .export.arrow import to_pandas

        return to_pandas(
            self.stream(), **self._output(measures, compact, counts_only), mlxtend=mlxtend
        )

    def report(self, path: export.Target) -> None:
        """Write one offline HTML page about these rules."""
        from .report import write

        self._check(path)
        self.stored.require_rules()
        write(self._view, path)

    def stream(self) -> RuleStream:
        """The rules as an exporter takes them. Its stream keeps the store open."""
        stream, hold = self._open().stream(), self._hold

        def chunks(hold: _OpenStore = hold) -> Iterator[RuleChunk]:
            yield from stream.chunks()

        return dataclasses.replace(stream, chunks=chunks)

    def _check(self, path: export.Target) -> None:
        view = self._open()
        export.check_outputs(path, inputs=[view.holdout and view.holdout.data], result=view.stored)

    def _open(self) -> View:
        if not self._hold.release.alive:
            raise UsageError("This result is closed; use it inside its `with` block.")
        return self._view

    def _output(self, measures: Any, compact: bool, counts_only: bool = False) -> dict[str, Any]:
        if compact and self._view.holdout:
            raise UsageError("A family's rules can differ on a holdout, so leave out --compact.")
        # Only on the command line does an empty list mean every measure.
        return vars(Output(measures=measures or (), compact=compact, counts_only=counts_only))
