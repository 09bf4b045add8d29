"""`predict`: classify a table's rows, and score the result if the table has the class."""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import export
from ..errors import UsageError
from ..files import whole_file
from ..options.input import Format
from ..text import printable
from .arguments import add_options
from .console import console, note, progress_bar
from .tables import counts_text, number_text, print_table

if TYPE_CHECKING:
    from rich.console import Console

    from ..classifier.predictions import Confusion

_WIDEST_MATRIX = 20  # classes; with more, each has one line of totals


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL FILE [options]"
    parser.add_argument("model", metavar="MODEL", help="a .json file that train wrote")
    parser.add_argument("source", metavar="FILE", help="a table, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default=export.STANDARD_OUTPUT,
        help="write the predictions to a .csv file (default: standard output)",
    )
    parser.add_argument(
        "--keep",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        default=[],
        help="copy these columns, such as an id, to the output",
    )
    add_options(parser, Format)


def run(values: dict[str, Any]) -> None:
    source, target, options = values["source"], values["output"], Format.take(values)
    is_piped = target == export.STANDARD_OUTPUT
    export.check_outputs(target, inputs=[source, values["model"]])
    if not export.is_stream(target) and Path(target).suffix.lower() != ".csv":
        raise UsageError(f"Predictions are written as CSV; end the name {target} in .csv.")

    from ..classifier.modelfile import read_model
    from ..classifier.predictions import write_predictions

    model = read_model(values["model"])
    spell = printable if is_piped and sys.stdout.isatty() else str
    with (
        nullcontext(sys.stdout.buffer) if is_piped else whole_file(target) as file,
        progress_bar() as progress,
    ):
        rows, confusion = write_predictions(
            model, source, options, file, keep=values["keep"], spell=spell, progress=progress
        )
        file.flush()
    if confusion:
        _print_score(console(stderr=export.is_stream(target)), model.classes, confusion)
    if not is_piped:
        note(f"Wrote {rows:,} prediction{'s' * (rows != 1)} to {target}.")


def _print_score(out: "Console", classes: tuple[str, ...], confusion: "Confusion") -> None:
    from ..classifier.predictions import UNSEEN

    right, total = sum(confusion[k, k] for k in range(len(classes))), confusion.total()
    out.print(f"Accuracy {number_text('confidence', right / total)} ({counts_text(right, total)}).")
    totals = Counter[int]()
    for (actual, _), rows in confusion.items():
        totals[actual] += rows
    names = dict(enumerate(map(printable, classes)))
    shown = list(names) if len(classes) <= _WIDEST_MATRIX else []
    if totals[UNSEEN]:
        names[UNSEEN] = "(not in training)"
    table = [
        [name, *(f"{confusion[k, j]:,}" for j in shown), counts_text(confusion[k, k], totals[k])]
        for k, name in names.items()
    ]
    if shown:
        # As a heading, a class would lose its underscores.
        out.print("Confusion matrix, with a line for each true class:")
        table.insert(0, ["predicted:", *(names[guess] for guess in shown), ""])
    print_table(out, ["class", *[""] * len(shown), "right"], table)
