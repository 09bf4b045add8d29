"""`mine`: find the rules, write them, and summarize the run."""

import argparse
from typing import Any

from ..options.engine import Engine
from ..options.input import Input
from ..options.query import Output
from ..options.search import Search
from . import searching
from .arguments import add_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    searching.add_arguments(parser, "rules")
    add_options(parser, Search, Input, Output, Engine)


def run(values: dict[str, Any]) -> None:
    searching.run(values, "mine", "rules")
