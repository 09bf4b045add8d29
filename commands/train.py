"""`train`: build a classifier, print its rules, and save it."""

import argparse
from typing import TYPE_CHECKING, Any

from ..classifier.exports import format_of, write_model
from ..export import check_outputs
from ..options.classifier import Training
from ..options.engine import Resources
from ..options.input import Input
from ..text import printable
from .arguments import add_options
from .console import console, note, progress_bar
from .tables import counts_text, number_text, print_table

if TYPE_CHECKING:
    from rich.console import Console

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
    parser.add_argument("--memory", metavar="SIZE", help="memory budget (default 512MB)")
    add_options(parser, Training, Input)


def run(values: dict[str, Any]) -> None:
    source, targets = values["source"], values["output"]
    training, options, resources = Training.take(values), Input.take(values), Resources.take(values)
    check_outputs(*targets, inputs=[source])
    for target in targets:
        format_of(target)

    from ..classifier.train import train
    from .reading import print_reading

    with progress_bar() as progress:
        model, (schema, rows, reading), sampled = train(
            source, options, training, resources.memory, progress
        )
    for target in targets:
        write_model(model, target)
    out = console()
    print_reading(out, schema, reading)
    if sampled < rows.total:
        out.print(f"The rules were chosen on a sample of {sampled:,} rows, and counted on all.")
    out.print()
    _print_model(out, model, len(model.rules) if values["all"] or not model.is_vote else _STRONGEST)
    for target in targets:
        note(f"Wrote the model to {target}.")
    if not targets:
        note("The model was not saved; -o model.json saves it.")


def _print_model(out: "Console", model: "Model", most: int) -> None:
    size = len(model.rules) - 1
    rules = f"{size:,} rule{'s' * (size != 1)}"
    if model.is_vote:
        out.print(f"A vote of {rules}. Each one that matches a row adds its points to its class:")
    else:
        counted = "decides" if model.strategy == "list" else "matches"
        out.print(f"A list of {rules}, with the rows that each {counted}. The first match decides:")
    table = []
    for place, (rule, text) in enumerate(zip(model.rules, model.texts, strict=True)):
        if place < most or place == size:
            right, rows = rule.counts[rule.label], sum(rule.counts)
            figures = [counts_text(right, rows), number_text("confidence", right / rows)]
            points = [f"{rule.points:,}" if rule.points else "-"] * model.is_vote
            table.append([printable(text), *figures, *points])
    print_table(out, ["rule", "rows", "confidence", *["points"] * model.is_vote], table)
    if size > most:
        out.print(f"These are the strongest {most}; --all prints the other {size - most:,} too.")
    if model.is_vote:
        starts = zip(model.classes, model.start, strict=True)
        out.print(printable("Starting points: " + ", ".join(f"{k} {n:,}" for k, n in starts) + "."))
