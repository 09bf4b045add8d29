"""Loads a file as a result with no rules, so that `explain` can count any rule on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ..ingest.load import load
from ..ingest.readers.source import default_layout
from ..model.conditions import DATE_PARTS, Condition, subject_of
from ..model.goal import Goal
from ..model.notation import sides
from ..model.raw import ConditionRows, RawTable
from ..model.stored import StoredResult
from ..options.engine import JobOptions, Resources
from ..options.input import Input
from ..storage import scratch_store


@contextmanager
def rows_for(
    rule: str, source: Any, options: Input, resources: Resources
) -> Iterator[StoredResult]:
    """The consequent's column is the target, so rows that lack it are skipped as in a search."""
    _, consequent = [("", ""), *sides(rule)][-1]
    subject = subject_of(consequent)
    is_table = (options.layout or default_layout(source, options)) == "table"
    is_about_gaps = consequent.endswith((" is missing", " is present"))
    is_date_part = subject.lower().startswith(tuple(f"{part}(" for part in DATE_PARTS))
    if is_table and subject != consequent and not (is_about_gaps or is_date_part):
        options = replace(options, target=options.target or subject)
    with scratch_store() as store:
        engine, wants_class = JobOptions(**vars(resources)), subject == consequent
        schema, rows, reading = load(
            source, options, store, engine, want_class=wants_class, raw=True
        )
        if isinstance(rows, RawTable):
            schema = replace(schema, conditions=(Condition(schema.columns[-1].name),))
            rows = ConditionRows.of(store, rows, schema.columns, schema.conditions)
        yield StoredResult(store, schema, rows, Goal(Fraction(0)), [], [], reading, {}, resources)
