"""`report`: a store's result as one HTML page."""

import argparse
from typing import Any

from ..export import STANDARD_OUTPUT
from ..options.engine import Resources
from .arguments import add_options
from .console import note, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "store", metavar="STORE", help="a folder that `mine` or `discover` wrote with --store"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="report.html",
        help="the page to write (default report.html), or - for standard output",
    )
    add_options(parser, Resources)


def run(values: dict[str, Any]) -> None:
    from .. import api

    target = values.pop("output")
    with api.open(**values) as rules, progress_bar():
        rules.report(target)
    if target != STANDARD_OUTPUT:
        note(f"Wrote {target}; open it in a browser.")
