"""`train`: build a classifier, print its rules, and save it."""

import argparse
import math
from typing import TYPE_CHECKING, Any

from ..classifier.exports import format_of, write_model
from ..export import check_outputs
from ..options.classifier import Training
from ..options.engine import Resources
from ..options.input import Input
from ..text import plural, printable
from .arguments import add_options
from .console import Console, console, note, progress_bar
from .scores import print_score, rows_text
from .tables import number_text, print_table

if TYPE_CHECKING:
    from ..classifier.model import Model

_STRONGEST = 20  # of a vote's rules, which are shown unless all are asked for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [options]"
    parser.add_argument("source", metavar="FILE", help="a table, or - for standard input")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        action="append",
        default=[],
        help="save the model as .json (for predict), .pmml or .sql; may be given again",
    )
    parser.add_argument("--all", action="store_true", help="print every rule of a vote")
    memory = Resources.__dataclass_fields__["memory"].metadata
    parser.add_argument("--memory", help=memory["help"], **memory["argparse"])
    add_options(parser, Training, Input)


def run(values: dict[str, Any]) -> None:
    source, targets = values["source"], values["output"]
    training, options, resources = Training.take(values), Input.take(values), Resources.take(values)
    check_outputs(*targets, inputs=[source])
    for target in targets:
        format_of(target)

    from ..classifier.train import training_run
    from .reading import print_reading

    with (
        progress_bar() as progress,
        training_run(source, options, training, resources.memory, progress) as trained,
    ):
        (model, rows, reading, sampled), score = trained, trained.score()
    for target in targets:
        write_model(model, target)
    out = console()
    print_reading(out, rows.schema, reading)
    if sampled < rows.total:
        out.paragraph(f"The rules were chosen on a sample of {sampled:,} rows, and counted on all.")
    out.print()
    _print_model(out, model, len(model.rules) if values["all"] or not model.is_vote else _STRONGEST)
    out.print()
    print_score(out, model, score, "On the training rows")
    out.paragraph(
        "These figures flatter the model; `predict` on other rows with the class tests it."
    )
    for target in targets:
        note(f"Wrote the model to {target}.")
    if not targets:
        note("The model was not saved; -o model.json saves it.")


def _print_model(out: Console, model: "Model", most: int) -> None:
    size = len(model.rules) - 1
    rules = plural(size, "rule")
    if model.is_vote:
        out.paragraph(
            f"A vote of {rules}. Each one that matches a row adds its points to its class:"
        )
    else:
        counted = "takes" if model.strategy == "list" else "matches"
        out.paragraph(
            f"A list of {rules}, with the training rows that each {counted}. The first match wins:"
        )
    table = []
    for place, (rule, text) in enumerate(zip(model.rules, model.texts, strict=True)):
        if place < most or place == size:
            right, rows = rule.counts[rule.label], sum(rule.counts)
            figures = [
                rows_text(right, rows),
                number_text("confidence", right / (rows or math.nan)),
            ]
            points = [f"{rule.points:,}" if rule.points else "-"] * model.is_vote
            table.append([printable(text), *figures, *points])
    print_table(out, ["rule", "rows", "confidence", *["points"] * model.is_vote], table)
    if not size:
        out.paragraph("No rule tells the classes apart by more than chance could.")
    elif risks := sum(r.label != k for r, k in zip(model.rules, model.outcomes, strict=True)):
        out.paragraph(
            f"In {risks:,} of these, the class is less likely than the default. Such a rule only "
            "ranks its rows by risk, unless `predict` has a lower --threshold."
        )
    if size > most:
        out.paragraph(
            f"These are the strongest {most}; --all prints the other {size - most:,} too."
        )
    if model.is_vote:
        starts = zip(model.classes, model.start, strict=True)
        out.paragraph(
            printable("Starting points: " + ", ".join(f"{k} {n:,}" for k, n in starts) + ".")
        )
