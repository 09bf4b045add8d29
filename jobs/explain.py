"""Loads a file as a result with no rules, so that `explain` can count any rule on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any

from ..ingest.load import load
from ..ingest.readers.source import default_layout
from ..model.conditions import Condition, subject_of
from ..model.goal import Goal
from ..model.notation import sides
from ..model.raw import ConditionRows, RawTable
from ..model.stored import Stored
from ..options.engine import Resources
from ..options.input import Input
from ..storage import scratch_store


@contextmanager
def rows_for(rule: str, source: Any, options: Input, resources: Resources) -> Iterator[Stored]:
    """The consequent's column is the target, so rows that lack it are skipped as in a search."""
    consequent = next((right for _, right in sides(rule)), "")
    subject = subject_of(consequent)
    is_table = (options.layout or default_layout(source, options)) == "table"
    names_a_column = subject != consequent and not consequent.endswith(" is missing")
    if is_table and names_a_column and not subject.startswith(("weekday(", "hour(", "month(")):
        options = replace(options, target=options.target or subject)
    with scratch_store() as store:
        settings: dict[str, Any] = {"memory": resources.memory, "cores": resources.cores}
        wants_class = subject == consequent
        schema, rows, reading = load(
            source, options, store, want_class=wants_class, raw=True, **settings
        )
        if isinstance(rows, RawTable):
            schema = replace(schema, conditions=(Condition(schema.columns[-1].name),))
            rows = ConditionRows.of(store, rows, schema.columns, schema.conditions)
        yield Stored(store, schema, rows, Goal(Fraction(0)), [], [], reading, {}, resources)
