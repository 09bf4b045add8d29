"""The product's loading phase alone: a CSV file into a store's tuple pages."""

import tempfile

from rulevault.ingest.load import load as load_into
from rulevault.options.engine import Engine, JobOptions
from rulevault.options.input import Input
from rulevault.scheduler import page_bytes_for
from rulevault.storage import StoreFolder


def load(path: str) -> int:
    memory = Engine().memory
    with (
        tempfile.TemporaryDirectory() as folder,
        StoreFolder(folder) as vault,
        vault.incoming(page_bytes_for(memory)) as store,
    ):
        return load_into(path, Input(), store, JobOptions(memory=memory)).rows.total
