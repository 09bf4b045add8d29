"""The public result of `itemsets`."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from . import export
from .errors import UsageError
from .model.layout import NO_ITEM
from .model.notation import AND, joinable
from .model.stored import StoredResult
from .options.base import reject_unknown
from .options.query import Output
from .options.search import ItemsetQuery
from .progress import Progress, silent
from .query.itemsets import ItemsetView
from .result import Rules

_OBJECTS_AT_A_TIME = 1024


class Itemset(NamedTuple):
    items: tuple[str, ...]
    count: int  # type: ignore[assignment]
    support: float

    @property
    def text(self) -> str:
        return AND.join(map(joinable, self.items))


class Itemsets:
    """The itemsets of a store, or those that a filter leaves. docs/itemsets.md is the guide.

    They stay on disk, and every method streams through them. Closing the result that `itemsets`
    returned closes its filtered views too, and removes a temporary store.
    """

    def __init__(self, result: Rules, view: ItemsetView | None = None, owns: bool = True) -> None:
        """`result` keeps the store open."""
        self._result, self._view, self._owns = result, view or ItemsetView(result.stored), owns
        self._closed: list[bool] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns:
            self._closed.append(True)
            self._result.close()

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Itemset]:
        label, total = self.stored.schema.label, self.stored.rows.total
        for batch in self._open().batches():
            for at in range(0, len(batch.records), _OBJECTS_AT_A_TIME):
                some = batch._replace(records=batch.records[at : at + _OBJECTS_AT_A_TIME])
                for items, count in zip(some.items().tolist(), some.counts.tolist(), strict=True):
                    labels = tuple(label(item) for item in items if item != NO_ITEM)
                    yield Itemset(labels, count, count / total)

    def __repr__(self) -> str:
        if self._closed:
            return "<Itemsets: closed>"
        return f"<Itemsets: {self.count:,} from {self.stored.rows.total:,} rows>"

    @property
    def count(self) -> int:
        return self._open().count

    @property
    def order(self) -> str | None:
        """What they are sorted by, if anything."""
        return self._view.sort

    @property
    def stats(self) -> dict[str, Any]:
        """What mining found and cost, as --stats writes it. A filter does not change it."""
        return self.stored.stats

    @property
    def stored(self) -> StoredResult:
        return self._view.stored

    def filter(self, **options: Any) -> "Itemsets":
        """A view, by has, lacks, min_length, max_length, min_count, min_support, sort and top."""
        query = ItemsetQuery.take(options)
        reject_unknown(options)
        view = Itemsets(self._result, self._open().narrowed(query), owns=False)
        view._closed = self._closed
        return view

    def top(self, n: int = 20, **options: Any) -> list[Itemset]:
        """The n commonest, or the first n by `sort`, of those that `filter(**options)` leaves."""
        return list(self.filter(top=n, **options))

    def write(self, path: export.Target, *, progress: Progress = silent, **output: Any) -> None:
        """Write the format that the extension names. `counts_only` leaves out the support."""
        if set(Output(**output).given()) - {"counts_only"}:
            raise UsageError("Itemsets have neither measures nor families.")
        counts_only = bool(output.get("counts_only"))
        export.write_itemsets(self._open(), path, counts_only=counts_only, progress=progress)

    def to_arrow(self) -> Any:
        """A pyarrow Table. Raises TooLargeError if the machine could not hold it."""
        from .export.arrow import table
        from .export.listing import ItemsetListing

        return table(ItemsetListing(self._open()))

    def to_pandas(self, *, mlxtend: bool = False) -> Any:
        """A DataFrame. With `mlxtend`, it is what that library's `association_rules` takes."""
        from .export.arrow import itemsets_to_pandas

        return itemsets_to_pandas(self._open(), mlxtend)

    def _open(self) -> ItemsetView:
        if self._closed:
            raise UsageError("This result is closed; use it inside its `with` block.")
        return self._view
