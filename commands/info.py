"""`info`: a kept store's summary, as `mine` printed it."""

import argparse
from typing import Any

from ..export import check_outputs
from .console import console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a folder that a search's --store wrote")
    parser.add_argument(
        "--stats", metavar="FILE", help="write the run's figures as JSON; - prints only those"
    )


def run(values: dict[str, Any]) -> None:
    from .. import api
    from .summary import print_summary, write_stats

    with api.open(values["store"]) as rules:
        if values["stats"]:
            check_outputs(values["stats"], result=rules.stored)
            write_stats(rules, values["stats"])
        if values["stats"] != "-":
            print_summary(console(), rules)
