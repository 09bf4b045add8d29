"""What the verbs that search share: their files, and the summary of the run."""

import argparse
import io
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .. import export
from ..export.formats import RULES_ONLY
from ..files import check_not_folder
from ..options.base import size_text
from ..options.query import Output
from ..threads import beside
from .console import console, note, progress_bar


def add_arguments(parser: argparse.ArgumentParser, noun: str) -> None:
    parser.usage = "%(prog)s [FILE...] [options]"
    parser.add_argument(
        "source",
        metavar="FILE",
        nargs="*",
        help="the data: files, a folder, a glob, or - for standard input; leave it out to search "
        "a store's rows again",
    )
    formats = [each for each in export.FORMATS if noun != "itemsets" or each not in RULES_ONLY]
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"write the {noun} to a file ({', '.join(formats)}), or - for standard output",
    )
    parser.add_argument("--stats", metavar="FILE", help="write the run's figures as JSON")


def _listed_files(values: dict[str, Any]) -> list[str]:
    """Take them from the end of an option's list, as in `--ignore id a.csv b.csv`."""
    files: list[str] = []
    for listed in (each for each in values.values() if isinstance(each, list)):
        if listed[1:] and (os.path.isdir(listed[-1]) or re.search(r"\*.*\.\w+$", listed[-1])):
            return [listed.pop()]
        while listed[1:] and os.path.isfile(listed[-1]):
            files.insert(0, listed.pop())
        if files:
            break
    return files


def run(values: dict[str, Any], verb: str, noun: str) -> None:
    """`verb` is the function of `api` to call, and `noun` is what it finds."""
    sources = values.pop("source") or _listed_files(values)
    values["source"] = [*map(Path, sources)] if sources[1:] else sources[0] if sources else None
    target, stats = values.pop("output"), values.pop("stats")
    output = Output.take(values)
    outputs = target, stats, values.get("itemsets")
    export.check_outputs(*outputs, inputs=[values["source"]], store=values["store"])
    if stats and stats != export.STANDARD_OUTPUT:
        check_not_folder(stats)
    if target:
        shape = {"compact": output.compact, "counts_only": output.counts_only}
        export.check_target(target, **shape, itemsets=noun == "itemsets")

    is_file = bool(target) and not export.is_folder_of_parts(target)
    if verb == "mine":  # workers can keep the rules, unless the driver is to write them
        values["fetch"] = is_file or bool(values["itemsets"])

    from .. import api
    from .summary import bytes_moved, print_summary, write_stats

    with ExitStack() as stack:
        with progress_bar() as progress:
            rules = stack.enter_context(getattr(api, verb)(progress=progress, **values))
            export.check_outputs(*outputs, result=rules.stored)
            screen = console(stderr="-" in outputs)
            summary = screen._replace(file=(text := io.StringIO()))
            overlaps = is_file and rules.stored.resources.cores > 1
            with beside(lambda: print_summary(summary, rules), on_thread=overlaps):
                if target:
                    rules.write(target, progress=progress, **vars(output))
        exported = rules.stored.store.io().total().bytes_read
        if stats:
            write_stats(rules, stats)
        screen.file.write(text.getvalue())
        if target or values.get("itemsets"):
            total = size_text(bytes_moved(rules.stats) + exported)
            note(f"The export and the summary read {size_text(exported)}, for {total} in all.")
    if target and target != "-":
        note(f"Wrote the {noun} to {target}.")
