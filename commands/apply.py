"""`apply`: match the rules of a store or an export against new rows."""

import argparse
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import export
from ..errors import UsageError
from ..options.engine import Resources
from ..options.input import Format
from ..options.query import ApplyOptions, Query
from ..progress import Progress
from ..text import plural
from .arguments import add_options
from .console import note, progress_bar

if TYPE_CHECKING:
    from ..ingest.encode.apply import CodedBatch
    from ..query.apply import Decisions

_PARQUET = (".parquet", ".pq")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s RULES FILE [options]"
    parser.add_argument(
        "rules", metavar="RULES", help="a store, or a CSV, JSON Lines or Parquet export"
    )
    parser.add_argument("source", metavar="FILE", help="the new rows, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default=export.STANDARD_OUTPUT,
        help="write to a .csv or .parquet file (default: CSV on standard output)",
    )
    add_options(parser, ApplyOptions, Query, Format, Resources)


def run(values: dict[str, Any]) -> None:
    path, source, target = (os.path.expanduser(values[k]) for k in ("rules", "source", "output"))
    application, query, options = ApplyOptions.take(values), Query.take(values), Format.take(values)
    resources, is_store = Resources.take(values), export.is_store_folder(path)
    if not os.path.exists(path):
        raise UsageError(f"There is no store or file {path}; check the path.")
    inputs = [None if is_store else path, source, query.holdout]
    suffix = Path(target).suffix.lower()
    export.check_outputs(target, inputs=inputs, store=path if is_store else None)
    if not export.is_stream(target) and suffix not in (".csv", *_PARQUET):
        raise UsageError(f"{target} names no format for rows; end the name in .csv or .parquet.")

    from ..api import open as open_store
    from ..export.decisions import write_decisions
    from ..ingest.encode.apply import apply_schema, apply_to_frame
    from ..query.apply import decide, wanted_columns
    from ..query.criteria import Criteria
    from ..query.view import View

    tally = Counter[str]()
    with ExitStack() as stack:
        progress = stack.enter_context(progress_bar())
        if is_store:
            stored = stack.enter_context(open_store(path, **resources.given())).stored
            stored.require_rules()
            export.check_outputs(target, result=stored)
        else:
            from ..export.rebuild import open_export

            stored, frame, log = stack.enter_context(
                open_export(path, source, options, query, resources)
            )
        view = View(Criteria.everything(stored)).narrowed(query, options.given(), progress)
        wanted = wanted_columns(view.ranking, application)
        if is_store:
            parts = apply_schema(source, options, stored.schema, wanted)
        else:
            parts = apply_to_frame(frame, options, stored.schema, log, wanted)
        made = decide(view.ranking, _counting_rows(parts, tally, progress), application)
        write_decisions(_counting_lines(made, tally), target, suffix in _PARQUET)
    if not view.ranking.count:
        note("No rule passes the filters." if query.names else f"There are no rules in {path}.")
    wrote = "" if target == export.STANDARD_OUTPUT else f" Wrote {target}."
    note(_summary(application, tally, "row" if stored.schema.columns else "basket") + wrote)


def _counting_rows(
    parts: Iterable["CodedBatch"], tally: Counter[str], progress: Progress
) -> Iterator["CodedBatch"]:
    for part in parts:
        tally["rows"] += len(part.numbers)
        progress("Applying", tally["rows"], None)
        yield part


def _counting_lines(made: Iterable["Decisions"], tally: Counter[str]) -> Iterator["Decisions"]:
    for decisions in made:
        tally["lines"] += int((decisions.places >= 0).sum())
        yield decisions


def _summary(application: ApplyOptions, tally: Counter[str], unit: str) -> str:
    rows, lines = plural(tally["rows"], unit), tally["lines"]
    if application.recommend:
        return f"Made {plural(lines, 'recommendation')} for {rows}."
    if application.violations:
        advice = " --min-confidence and --min-count keep the sure ones." * (
            5 * lines > tally["rows"]
        )
        return f"Of {rows}, {lines:,} contradict{'s' * (lines == 1)} a rule.{advice}"
    return f"Of {rows}, {lines:,} match{'es' * (lines == 1)} a rule."
