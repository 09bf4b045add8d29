"""Puts rules to work on new rows: the rule that decides each, violations, and recommendations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import UsageError
from ..ingest.cells import Cells, cells_of, text_of
from ..ingest.encode.apply import CodedBatch, WantedColumns
from ..ingest.encode.passthrough import arrow_indices
from ..ingest.texts import Dictionary, Texts
from ..jit import Array
from ..model import names as naming
from ..model.layout import NO_ITEM
from ..model.notation import AND, ARROW, spell
from ..model.rows import RowBatch
from ..model.rule import RuleList
from ..model.rules import RuleBatch
from ..model.schema import Schema
from ..options.query import ApplyOptions
from ..storage import in_batches
from ..threads import read_ahead
from .ranking import Ranking
from .stream import RuleChunk, rules_of

_MATCHED_TOGETHER = 1 << 15  # rows, over which the cost of reading the rules is spread
_MOST_DESCRIBED = 1 << 13  # rules whose text is held at a time
_MOST_RECOMMENDED = 1 << 16  # lines at a time


class Decisions(NamedTuple):
    """Some lines of the output. A line has one of the rules that the three lists describe."""

    kept: dict[str, Any]  # Arrow arrays, with a value for each line
    numbers: Array  # int64[line]: its row's place in the source, from 1
    places: Array  # int64[line]: its rule's place in the lists, or -1
    predictions: list[str]
    confidences: Array
    rules: list[str]
    actual: Cells | None  # for violations

    @property
    def names(self) -> list[str]:
        """Of the output's columns. A kept one gives way where a name is taken."""
        own = ["row", "prediction", "confidence", "rule", *["actual"] * (self.actual is not None)]
        return [*naming.distinct([*own, *self.kept])[len(own) :], *own]


def wanted_columns(ranking: Ranking, application: ApplyOptions) -> WantedColumns:
    """What the rows must have. Raises UsageError if the rules cannot be put to this use."""
    schema, items = ranking.stored.schema, ranking.antecedent_items.tolist()
    if application.recommend:
        _check_baskets(schema)
    if application.violations and not schema.has_class:
        items += ranking.consequents.tolist()
    return WantedColumns({schema.condition(item).column for item in items}, application.keep)


def decide(
    ranking: Ranking, parts: Iterable[CodedBatch], application: ApplyOptions
) -> Iterator[Decisions]:
    """Apply the rules to the rows. It yields at least one batch, which may have no lines."""
    stored, is_empty = ranking.stored, True
    most_bytes = stored.resources.memory // 16
    parts = read_ahead(map(_with_rows, parts), on_thread=stored.resources.cores > 1)

    def share(part: CodedBatch) -> float:
        nbytes = part.batch.nbytes if part.batch else 0
        return float(max(len(part.numbers) / _MATCHED_TOGETHER, nbytes / most_bytes))

    if application.recommend:
        made = (d for part in parts for d in _recommended(ranking, part, application.recommend))
    else:
        groups = in_batches(parts, 1, share)
        made = (d for group in groups for d in _first(ranking, group, application.violations))
    for decisions in made:
        is_empty = False
        yield decisions
    if is_empty:
        none, texts = np.zeros(0, np.int64), Texts.of([])
        kept = dict.fromkeys(application.keep, texts.to_arrow())
        actual = Cells(texts, none) if application.violations else None
        yield Decisions(kept, none, none, [], np.zeros(0), [], actual)


def _with_rows(part: CodedBatch) -> CodedBatch:
    _ = part.rows  # which it keeps
    return part


def recommend(ranking: Ranking, basket: Iterable[Any], n: int) -> RuleList:
    """The rules for one basket. A product that was never seen is passed over."""
    stored, n = ranking.stored, ApplyOptions(recommend=n).recommend or 0
    _check_baskets(stored.schema)
    products = [basket] if isinstance(basket, str) else basket
    known = map(stored.schema.product_items.get, (naming.tidy(text_of(p)) for p in products))
    items, one = np.array([item for item in known if item is not None], np.int32), np.ones(1, int)
    rules, places = ranking.recommend(RowBatch(np.array([0, len(items)]), items, one, one), n)
    return RuleList(rules_of(stored, RuleChunk(rules).rows(places[places >= 0])))


def _check_baskets(schema: Schema) -> None:
    if schema.columns:
        raise UsageError("Only baskets get recommendations, and these rules are about a table.")


def _first(ranking: Ranking, group: Sequence[CodedBatch], violations: bool) -> Iterator[Decisions]:
    schema, batches, conditions = ranking.stored.schema, [part.rows for part in group], None
    if violations:
        # An empty cell contradicts nothing, so each rule also needs its consequent's cell filled.
        conditions = np.full(schema.item_count, NO_ITEM, np.int32)
        if schema.columns:
            columns = _columns_of(schema, ranking.consequents)
            tested, places = np.unique(columns, return_inverse=True)
            conditions[ranking.consequents] = schema.item_count + places
            batches = [_with_filled(*pair, tested) for pair in zip(group, batches, strict=True)]
    rules, places = ranking.first(RowBatch.joined(batches), conditions)
    for part in group:
        own, places = np.split(places, [len(part.numbers)])
        rows = np.flatnonzero(own >= 0) if violations else np.arange(len(own))
        yield from _lines(part, rows, rules, own[rows], violations)


def _lines(
    part: CodedBatch, rows: Array, rules: RuleBatch, places: Array, with_actual: bool = False
) -> Iterator[Decisions]:
    """A line for each of the part's `rows`, with the rule at its place."""
    step = _MOST_DESCRIBED if len(rules.records) > _MOST_DESCRIBED else max(1, len(rows))
    for start in range(0, max(1, len(rows)), step):
        some, own = rows[start : start + step], places[start : start + step]
        is_used = np.bincount(own + 1, minlength=len(rules.records) + 1)[1:] > 0
        used = rules.rows(is_used)
        own = np.append(np.cumsum(is_used) - 1, -1)[own]
        kept = {name: array.take(arrow_indices(some)) for name, array in part.kept.items()}
        actual = _actual(part, some, used.consequents[own]) if with_actual else None
        yield Decisions(kept, part.numbers[some], own, *_described(part.schema, used), actual)


def _recommended(ranking: Ranking, part: CodedBatch, n: int) -> Iterator[Decisions]:
    baskets, step = part.rows, max(1, _MOST_RECOMMENDED // min(n, len(ranking.consequents) + 1))
    for start in range(0, len(part.numbers), step):
        some = slice(start, start + step)
        starts = baskets.starts[start : start + step + 1]
        found = ranking.recommend(
            RowBatch(starts, baskets.items, baskets.weights[some], baskets.numbers[some]), n
        )
        rows, places = start + np.nonzero(found.places >= 0)[0], found.places[found.places >= 0]
        yield from _lines(part, rows, found.rules, places)


def _described(schema: Schema, rules: RuleBatch) -> tuple[list[str], Array, list[str]]:
    """Each rule's prediction, confidence and text. A prediction is bare if it is a value."""
    items = rules.layout.unpack(rules.records)
    spelled = {item: spell([schema.label(item)]) for item in np.unique(items[items >= 0]).tolist()}
    values = {item: schema.value(item) for item in np.unique(items[:, 0]).tolist()}
    texts = [
        AND.join([spelled[item] for item in antecedent if item != NO_ITEM])
        + ARROW
        + spelled[consequent]
        for consequent, *antecedent in items.tolist()
    ]
    predictions = [values[item] for item in items[:, 0].tolist()]
    return predictions, rules.counts / rules.antecedent_counts, texts


def _columns_of(schema: Schema, items: Array) -> Array:
    distinct, places = np.unique(items, return_inverse=True)
    return np.array([*map(schema.column_of, distinct.tolist())], np.int64)[places]


def _with_filled(part: CodedBatch, rows: RowBatch, columns: Array) -> RowBatch:
    """With an item beyond the dictionary for each of these columns that the row fills."""
    filled = np.empty((len(columns), len(rows.numbers)), bool)
    for line, index in zip(filled, columns.tolist(), strict=True):
        column, cells = part.schema.columns[index], part.cells[index]
        if cells is None:
            raise UsageError(f"The rows lack the column {column.name!r}, which the rules predict.")
        line[:] = ~column.is_missing(cells)
    more = RowBatch.of_masks(filled, rows.weights, rows.numbers)
    ends = rows.starts[1:].repeat(np.diff(more.starts))
    items = np.insert(rows.items, ends, more.items + part.schema.item_count)
    return rows._replace(starts=rows.starts + more.starts, items=items)


def _actual(part: CodedBatch, rows: Array, consequents: Array) -> Cells:
    """What each of the rows has in its consequent's column. A basket has nothing in its place."""
    values, codes = Dictionary(Texts.of([""])), np.zeros(len(rows), np.int32)
    if part.schema.columns:
        columns = _columns_of(part.schema, consequents)
        for index in np.unique(columns).tolist():
            lines = columns == index
            cells = cells_of(part.batch.column(part.places[index]).take(arrow_indices(rows[lines])))
            codes[lines] = values.add(cells.values)[cells.codes]
    return Cells(values.values(), codes)
