"""`predict`: classify a table's rows, and score the result if the table has the class."""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .. import export
from ..errors import UsageError
from ..files import whole_file
from ..options.classifier import Predicting
from ..options.input import Format
from ..text import plural, printable
from .arguments import add_options
from .console import console, note, progress_bar
from .scores import print_confusion, print_score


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
    add_options(parser, Predicting, Format)


def run(values: dict[str, Any]) -> None:
    source, target, options = values["source"], values["output"], Format.take(values)
    asked = Predicting.take(values)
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
        rows, score = write_predictions(
            model, source, options, asked, file, keep=values["keep"], spell=spell, progress=progress
        )
        file.flush()
    if score.confusion.any():
        out = console(stderr=export.is_stream(target))
        print_score(out, model, score, "On these rows")
        print_confusion(out, model, score)
    if not is_piped:
        note(f"Wrote {plural(rows, 'prediction')} to {target}.")
