"""The store and the buffer manager against a dictionary: contents, budgets and counters."""

import copy
import math
import shutil
import tempfile

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from rulevault.storage import BudgetError, BufferManager, Extent, PageStore

PER_PAGE = 29  # records of 8 bytes in a page of 256
M2, HEADROOM = 2000, 500
names = st.integers(0, 3)
values = st.lists(st.integers(-9, 9), max_size=120)


def pages(records):
    return math.ceil(records / PER_PAGE)


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.mkdtemp()
        self.model, self.committed = {}, {}
        self.attach(PageStore.create(self.folder, 256))

    def attach(self, store):
        self.store, self.buffers = store, BufferManager(store, 400, M2, HEADROOM)
        self.kept, self.read, self.written, self.hits = {}, 0, 0, 0
        self.m1_peak = self.m2_peak = 0

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    def choose(self, data):
        name = data.draw(st.sampled_from(sorted(self.model)))
        return name, self.store.bucket("k", 0, name)

    @rule(name=names, records=values, scratch=st.booleans())
    def write(self, name, records, scratch):
        self.store.write("k", 0, name, np.array(records, np.int64), scratch=scratch)
        self.model[name] = records
        self.written += pages(len(records))

    @rule(name=names, records=values)
    def append(self, name, records):
        self.store.append("k", 0, name, np.array(records, np.int64))
        tail = len(self.model.get(name, [])) % PER_PAGE
        self.model[name] = self.model.get(name, []) + records
        self.read += tail > 0
        self.written += pages(tail + len(records))

    @rule(name=names, parts=st.lists(values, max_size=4))
    def write_in_steps(self, name, parts):
        writer = self.store.writer("k", 0, name, np.empty(0, np.int64))
        for part in parts:
            writer.append(np.array(part, np.int64))
        writer.close()
        self.model[name] = [value for part in parts for value in part]
        self.written += pages(len(self.model[name]))

    @precondition(lambda self: self.model)
    @rule(data=st.data())
    def drop(self, data):
        name, bucket = self.choose(data)
        self.store.drop(bucket)
        del self.model[name]

    @precondition(lambda self: self.model)
    @rule(data=st.data())
    def read_part(self, data):
        name, bucket = self.choose(data)
        start, stop = sorted(data.draw(st.integers(0, bucket.records)) for _ in range(2))
        assert self.store.read(Extent(bucket, start, stop)).tolist() == self.model[name][start:stop]
        self.read += len({record // PER_PAGE for record in range(start, stop)})

    @precondition(lambda self: self.model)
    @rule(data=st.data())
    def scan(self, data):
        name, bucket = self.choose(data)
        parts = [part.tolist() for part in self.buffers.scan(bucket)]
        assert [n for part in parts for n in part] == self.model[name]
        self.m1_peak = max([self.m1_peak, *(8 * len(part) for part in parts)])
        self.read += pages(len(self.model[name]))

    @precondition(lambda self: self.model)
    @rule(data=st.data(), keep=st.booleans())
    def pin(self, data, keep):
        name, bucket = self.choose(data)
        size, hit = 8 * len(self.model[name]), self.kept.pop(bucket, None) is not None
        if size + sum(self.kept.values()) > M2:
            with pytest.raises(BudgetError), self.buffers.pinned(bucket, keep=keep):
                pass
            return
        with self.buffers.pinned(bucket, keep=keep) as records:
            assert records.tolist() == self.model[name]
        self.hits += hit
        self.m2_peak = max(self.m2_peak, size + sum(self.kept.values()))
        self.read += 0 if hit else pages(len(self.model[name]))
        if keep and size + sum(self.kept.values()) <= M2 - HEADROOM:
            self.kept[bucket] = size

    @rule()
    def commit(self):
        self.store.commit()
        self.committed = copy.deepcopy(self.model)

    @rule()
    def crash_and_reopen(self):
        self.store.close(commit=False)
        self.model = copy.deepcopy(self.committed)
        self.attach(PageStore.open(self.folder, writable=True))

    @invariant()
    def agrees(self):
        sizes = {bucket.id: bucket.records for bucket in self.store.buckets()}
        assert sizes == {name: len(records) for name, records in self.model.items()}
        io, stats = self.store.io(), self.buffers.stats()
        assert (io.pages_read, io.pages_written, stats.hits) == (self.read, self.written, self.hits)
        assert (self.buffers.m1.used, self.buffers.m2.used) == (0, sum(self.kept.values()))
        assert (stats.m1_peak, stats.m2_peak) == (self.m1_peak, self.m2_peak)


TestMachine = Machine.TestCase
TestMachine.settings = settings(
    max_examples=80, stateful_step_count=40, deadline=None, derandomize=True, database=None
)
