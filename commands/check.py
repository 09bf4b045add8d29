"""`check`: verify a store's structure, its catalog and every page."""

import argparse
from typing import Any

from ..text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a folder that a search's --store wrote")


def run(values: dict[str, Any]) -> None:
    from ..storage import StoreFolder

    with StoreFolder.read(values["store"]) as store:
        pages, buckets = store.check(), len(store.buckets())
    print(printable(f"{values['store']} is intact: {pages:,} pages in {buckets:,} buckets."))
