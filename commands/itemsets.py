"""`itemsets`: find the frequent, closed or maximal itemsets, write them, and summarize the run."""

import argparse
from typing import Any

from .. import export
from ..options.engine import JobOptions
from ..options.input import Input
from ..options.search import ItemsetSearch
from . import searching
from .arguments import add_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    searching.add_arguments(parser, "itemsets")
    parser.add_argument("--counts-only", action="store_true", help="write no support")
    add_options(parser, ItemsetSearch, Input, JobOptions)


def run(values: dict[str, Any]) -> None:
    if values["output"]:
        export.check_target(values["output"], counts_only=values["counts_only"], itemsets=True)
    searching.run(values, "itemsets", "itemsets")
