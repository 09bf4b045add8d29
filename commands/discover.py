"""`discover`: the few true, distinct rules of a table or of baskets."""

import argparse
from typing import Any

from ..options.discovery import Discovery
from ..options.engine import JobOptions
from ..options.input import Input
from ..options.query import Output
from . import searching
from .arguments import add_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    searching.add_arguments(parser, "findings")
    add_options(parser, Discovery, Input, Output, JobOptions)


def run(values: dict[str, Any]) -> None:
    searching.run(values, "discover", "findings")
