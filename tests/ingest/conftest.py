import itertools
from typing import NamedTuple

import pytest

from rulevault.ingest.load import load
from rulevault.options.engine import JobOptions
from rulevault.options.input import Input
from rulevault.storage import PageStore


class Read(NamedTuple):
    """What `load` stored, with each row spelled out as its labels."""

    schema: object
    reading: dict
    rows: list
    weights: list
    numbers: list
    item_counts: dict
    io: object

    def column(self, name):
        return self.schema.columns[self.schema.find_column(name)]

    @property
    def notes(self):
        return " ".join(self.reading["notes"])

    @property
    def left_out(self):
        return {entry["column"]: entry for entry in self.reading["left_out"]}


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a new file."""
    counter = itertools.count()

    def write(content, name="data.csv"):
        path = tmp_path / f"input{next(counter)}" / name
        path.parent.mkdir()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(tmp_path):
    counter = itertools.count()

    def read(source, *, page_bytes=65536, memory=512 << 20, want_class=True, **options):
        search = {key: options.pop(key, None) for key in ("min_support", "min_count")}
        engine = JobOptions(memory=memory, workers=options.pop("cores", None))
        with PageStore.create(tmp_path / f"store{next(counter)}", page_bytes) as store:
            schema, stored, reading = load(
                source, Input(**options), store, engine, want_class=want_class, **search
            )
            assert sorted(store.buckets()) == sorted(stored.buckets), "scratch was left behind"
            io, rows, weights, numbers = store.io(), [], [], []
            for batch in stored.batches(store, 1 << 16):
                items = batch.items.tolist()
                for start, stop in itertools.pairwise(batch.starts.tolist()):
                    assert items[start:stop] == sorted(set(items[start:stop]))
                    rows.append({schema.labels[item] for item in items[start:stop]})
                weights += batch.weights.tolist()
                numbers += batch.numbers.tolist()
        assert stored.total == sum(weights) == reading["total"]
        counts = dict(zip(schema.labels, stored.item_counts.tolist(), strict=True))
        recounted = dict.fromkeys(schema.labels, 0)
        for row, weight in zip(rows, weights, strict=True):
            for label in row:
                recounted[label] += weight
        assert counts == recounted
        return Read(schema, reading, rows, weights, numbers, counts, io)

    return read


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Makes a few hundred rows take every path that millions do."""
    for name, value in {
        "readers.delimited.BLOCK_CHARACTERS": 300,
        "readers.delimited._SAMPLE_CHARACTERS": 300,
        "encode.spill.HELD_BYTES": 500,
        "encode.staging.GROUP_VALUES": 16,
        "readers.longform.SORT_BYTES": 1000,
    }.items():
        monkeypatch.setattr(f"rulevault.ingest.{name}", value)
