"""What the verbs that search share: their files, and the summary of the run."""

import argparse
import os
from contextlib import ExitStack
from typing import Any

from .. import export
from ..options.base import size_text
from ..options.query import Output
from .console import console, note, progress_bar


def add_arguments(parser: argparse.ArgumentParser, noun: str) -> None:
    parser.usage = "%(prog)s [FILE] [options]"
    parser.add_argument(
        "source",
        metavar="FILE",
        nargs="?",
        help="the data, or - for standard input; leave it out to search a store's rows again",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"write the {noun} to a file ({', '.join(export.FORMATS)}), or - for standard output",
    )
    parser.add_argument("--stats", metavar="FILE", help="write the run's figures as JSON")


def run(values: dict[str, Any], verb: str, noun: str) -> None:
    """`verb` is the function of `api` to call, and `noun` is what it finds."""
    for listed in values.values():  # as in `--ignore id data.csv`, which lists the file too
        if isinstance(listed, list) and listed[1:] and os.path.isfile(listed[-1]):
            values["source"] = values["source"] or listed.pop()
    target, stats = values.pop("output"), values.pop("stats")
    output = Output.take(values)
    outputs = target, stats, values.get("itemsets")
    export.check_outputs(*outputs, inputs=[values["source"]], store=values["store"])
    if target:
        export.check_target(target, compact=output.compact)

    from .. import api
    from .summary import bytes_moved, print_summary, write_stats

    with ExitStack() as stack:
        with progress_bar() as progress:
            rules = stack.enter_context(getattr(api, verb)(progress=progress, **values))
            export.check_outputs(*outputs, result=rules.stored)
            if target:
                rules.write(target, progress=progress, **vars(output))
        exported = rules.stored.store.io().total().bytes_read
        if stats:
            write_stats(rules, stats)
        print_summary(console(stderr="-" in outputs), rules)
        if target or values.get("itemsets"):
            total = size_text(bytes_moved(rules.stats) + exported)
            note(f"The export read {size_text(exported)} of pages, which makes {total} in all.")
    if target and target != "-":
        note(f"Wrote the {noun} to {target}.")
