import csv
import importlib.util
import sys
from collections import Counter

import oracle
import pytest
from digest import digest
from harness import Harness, Job
from inputs import Inputs
from printout import Report
from projection import projections
from race import PEERS, race

import rulevault

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")


@pytest.fixture
def harness(tmp_path):
    return Harness(Inputs(tmp_path / "cache", quick=True))


def test_the_digest_ignores_order_and_nothing_else(tmp_path):
    def of(*lines):
        header = "antecedent,consequent,count,antecedent_count"
        (tmp_path / "rules.csv").write_text("\n".join([header, *lines, ""]))
        return digest(tmp_path)

    original = of("a & b,x,2,3", "c,y,4,5")
    assert of("c,y,4,5", "b & a,x,2,3") == original
    changed = [
        of("a & b,y,2,3", "c,x,4,5"),
        of("a & c,x,2,3", "b,y,4,5"),
        of("a & b,x,3,3", "c,y,4,5"),
        of("a & b,x,2,5", "c,y,4,3"),
        of("a & b,x,2,3", "c,y,4,5", "c,y,4,5", "c,y,4,5"),
        of(),
    ]
    assert len({original[1], *(hashes for _, hashes in changed)}) == 7


def test_a_race_notices_a_peer_with_other_rules(harness, tmp_path):
    miscounting = tmp_path / "miscounting.py"
    source = PEERS["DuckDB"].read_text()
    miscounting.write_text(source.replace("AS consequent, count,", "AS consequent, 1 AS count,"))
    peers = {"right": PEERS["DuckDB"], "wrong": miscounting}
    result = race(harness, Job(harness.inputs.paper(10_000)), "0.8", 1, list(peers), peers)
    right, wrong = (run.digest for run in result.peers.values())
    assert result.ours.digest == right != wrong
    assert right[0] == wrong[0] == result.ours.stats["rules"] > 1000
    assert result.row()["Same rules"] == "NO"
    [fault] = harness.report.faults
    assert "wrong" in fault
    assert not list(harness.inputs.cache.glob("run-*"))


@pytest.mark.parametrize(("peer", "module"), [("pyfim", "fim"), ("rusket", "rusket")])
def test_the_basket_peers_agree(peer, module, harness):
    if not importlib.util.find_spec(module):
        pytest.skip(f"{peer} comes with the bench extra")
    job = Job(harness.inputs.quest(10, 4), ("--min-count", 6))
    row = race(harness, job, "0.5", 6, [peer]).row()
    assert row["Same rules"] == "yes"
    assert row["Rules"] > 1000


def test_a_run_is_stopped_at_its_limit(harness):
    run = harness.run([sys.executable, "-c", "import time; time.sleep(600)"], limit=0.2)
    assert run.status is None
    assert run.time_text.startswith("over")


def test_memory_is_summed_over_processes_and_shared_pages_count_once(harness):
    script = """
import os, time
shared = b"s" * (100 << 20)
child = os.fork()
if not child:
    own = b"o" * (50 << 20)
    time.sleep(0.5)
else:
    os.wait()
"""
    run = harness.run([sys.executable, "-c", script], watch=True)
    assert run.processes == 2
    assert 150 < run.peak < 180


def test_verdicts():
    report = Report()
    report.at_least("", 2.0, 2, "x")
    report.at_least("", 1.9, 2, "x")
    report.at_least("", 1.9, 2, "x", over=True)
    report.at_most("", 1.6, 1.5, "x")
    assert [target[""] for target in report.targets] == ["met", "missed", "unknown", "missed"]


def test_projection_alone_is_counted_as_sets_would_count_it(harness):
    path = harness.inputs.paper(10_000).path
    header, *rows = csv.reader(path.read_text().splitlines())
    shorter = {
        (frozenset(antecedent) - {item}, consequent)
        for antecedent, consequent in oracle.class_rules(header, rows, 0.8)
        for item in antecedent
    }
    with rulevault.mine(path, algorithm="confidence") as rules:
        assert projections(rules.stored) == Counter(len(items) for items, _ in shorter if items)
