"""Targets, threads, interruptions, and refusals."""

import errno
import fcntl
import os
import pty
import random
import re
import resource
import subprocess
import sys
import threading
import tracemalloc

import oracle
import pyarrow.compute as pc
import pyarrow.csv
import pytest

import rulevault
from rulevault import export
from rulevault.export import disk
from rulevault.options.base import size


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("rules.xlsx", {}, "end the name in .csv"),
        ("rules", {}, "names no format"),
        ("absent/rules.csv", {}, "no folder"),
        (".", {}, "is a folder"),
        ("rules.sql", {"compact": True}, "cannot hold --compact"),
        ("sets.pmml", {"itemsets": True}, "cannot hold itemsets"),
    ],
)
def test_a_bad_target_is_refused(name, options, words, tmp_path):
    with pytest.raises(rulevault.UsageError, match=words):
        export.check_target(tmp_path / name, **options)


def imported_by(code, folder):
    code += "\nimport sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, check=True)
    return set(done.stdout.decode().split())


def test_checking_a_target_imports_nothing_heavy(tmp_path):
    code = "from rulevault import export; assert export.check_target('a.CSV') == 'csv'"
    assert not imported_by(code, tmp_path) & {"numpy", "pyarrow"}


def test_writing_does_not_import_pandas(large, tmp_path):
    code = f"import rulevault; rules = rulevault.open({str(large)!r}).filter(max_length=2)\n"
    code += "rules.write('a.csv'); rules.write('a.parquet'); rules.to_arrow()"
    assert "pandas" not in imported_by(code, tmp_path)


@pytest.mark.parametrize("sort", [None, "lift"])
def test_threads_keep_the_order(large, sort, tmp_path):
    with rulevault.open(large, workers=4) as rules:
        view = rules.filter(sort=sort)
        view.write(tmp_path / "rules.csv")
        table = view.to_arrow()
    table = table.set_column(0, "antecedent", pc.binary_join(table["antecedent"], " & "))
    assert (tmp_path / "rules.csv").stat().st_size > 10 << 20
    assert pyarrow.csv.read_csv(tmp_path / "rules.csv").equals(table)


@pytest.mark.parametrize("form", ["csv", "pmml", "sql", "parquet"])
def test_memory_does_not_follow_the_file(large, form, tmp_path):
    with rulevault.open(large, memory="8MB") as rules:
        rules.filter(max_length=1).write(tmp_path / f"warm.{form}")
        tracemalloc.start()
        rules.write(tmp_path / f"rules.{form}")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 16 << 20
    assert form == "parquet" or (tmp_path / f"rules.{form}").stat().st_size > peak


def test_an_interrupted_export_keeps_the_old_file(large, tmp_path):
    def interrupt(stage, done, total):
        if done > 50_000:
            raise KeyboardInterrupt

    (tmp_path / "rules.csv").write_text("old")
    running = threading.active_count()
    with rulevault.open(large, workers=3) as rules, pytest.raises(KeyboardInterrupt):
        rules.write(tmp_path / "rules.csv", progress=interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    assert threading.active_count() == running


def test_a_full_disk_leaves_no_file(large, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with rulevault.open(large, workers=3) as rules:
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                rules.write(tmp_path / "rules.csv")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("has_direct", [True, False])
@pytest.mark.parametrize("nbytes", [0, 10, disk.BLOCK_BYTES, 5 * disk.BLOCK_BYTES + 1])
def test_blocks_arrive_whole_either_way(has_direct, nbytes, tmp_path, monkeypatch):
    def refuse_direct(descriptor, command, flags=0, control=fcntl.fcntl):
        if flags & getattr(os, "O_DIRECT", 0):
            raise OSError(errno.EINVAL, "Invalid argument")
        return control(descriptor, command, flags)

    if not has_direct:
        monkeypatch.setattr(fcntl, "fcntl", refuse_direct)
    data = random.Random(1).randbytes(nbytes)
    with open(tmp_path / "file", "wb") as file, disk.block_writer(file.fileno()) as write:
        for start in range(0, nbytes, 3_000_001):
            write(data[start : start + 3_000_001])
    assert (tmp_path / "file").read_bytes() == data


@pytest.fixture(scope="module", params=["table", "baskets"])
def many_items(request, tmp_path_factory):
    """A dictionary of 150,000 items, of which the rules use a few."""
    store = tmp_path_factory.mktemp("many") / "store"
    rare = [f"a rather long and rare value {n}" for n in range(150_000)]
    rows = [[value, "p"] for value in rare] + [["tea", "q"], ["zest", "r"]] * 9
    data = pyarrow.table(list(zip(*rows, strict=True)), names=["a", "y"])
    source, options = (data, {"categorical": "a"}) if request.param == "table" else (rows, {})
    rulevault.mine(source, min_count=5, store=store, **options).close()
    return store


@pytest.mark.parametrize("form", [*export.FORMATS, "html"])
def test_only_the_items_in_use_are_formatted(many_items, form, tmp_path):
    path = tmp_path / f"rules.{form}"
    for _ in range(2):  # the first loads the code
        with rulevault.open(many_items, memory="16MB") as rules:
            tracemalloc.start()
            view = rules.filter(consequent=["q", "r"])
            (view.report if form == "html" else view.write)(path)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert "labels" not in vars(rules.stored.schema)
            assert view.to_arrow()["antecedent"].to_pylist() == [[*r.antecedent] for r in view]
    assert peak < 16 << 20
    assert b"tea" in path.read_bytes()
    assert b"zest" in path.read_bytes()


def test_a_closed_pipe_ends_the_command_quietly(large, cli):
    with cli.start("rules", large, "-o", "-") as process:
        assert process.stdout.readline().startswith("antecedent,consequent,count")
        process.stdout.close()
        assert "Error" not in process.stderr.read()
    assert process.returncode == 0


def test_a_terminal_gets_no_escapes(monkeypatch):
    reader, writer = pty.openpty()
    with open(writer, "w") as terminal, rulevault.mine([["\x1b[2Ja", "b"]] * 2) as rules:
        monkeypatch.setattr(sys, "stdout", terminal)
        rules.write("-")
        shown = b""
        while shown.count(b"\n") < 3:
            shown += os.read(reader, 4096)
    os.close(reader)
    assert b"\\x1b[2Ja" in shown
    assert b"\x1b" not in shown


@pytest.mark.parametrize("form", export.FORMATS)
def test_a_refusal_estimates_the_size_and_its_remedy_works(large, form, tmp_path):
    path = tmp_path / f"rules.{form}"
    with rulevault.open(large, max_size="100KB") as rules:
        with pytest.raises(rulevault.TooLargeError, match=f"{rules.count:,} rules") as refusal:
            rules.write(path)
        assert not list(tmp_path.iterdir())
    with rulevault.open(large, **refusal.value.remedy) as rules:
        rules.write(path)
    estimate = size(re.search(r"about ([\d.]+ .B)", str(refusal.value))[1])
    assert 0.95 < estimate / path.stat().st_size < (4 if form == "parquet" else 1.05)


def test_compact_is_no_remedy_for_a_sorted_export(tmp_path):
    path = oracle.write_table(tmp_path / "t.csv", [*"abcdefghijkl", "y"], [["x"] * 13] * 2)
    with rulevault.mine(path, algorithm="families", store=tmp_path / "store"):
        pass
    with rulevault.open(tmp_path / "store", max_size="200KB") as rules:
        for sort, option in (None, "compact"), ("lift", "max_size"):
            with pytest.raises(rulevault.TooLargeError, match="4,095 rules") as refusal:
                rules.filter(sort=sort).write(tmp_path / "rules.csv")
            assert list(refusal.value.remedy) == [option]


@pytest.fixture(scope="module")
def countless(tmp_path_factory):
    """More rules than any disk holds, in a few families."""
    header, rows = oracle.random_table(random.Random(8), 6, [30] * 70)
    path = oracle.write_table(tmp_path_factory.mktemp("countless") / "data.csv", header, rows)
    with rulevault.mine(path, algorithm="families", max_size="20MB") as rules:
        assert rules.count > 2**64
        yield rules


@pytest.mark.parametrize(
    ("form", "longest", "option"),
    [("csv", None, "compact"), ("pmml", None, "max_length"), ("csv", 30, "max_length")],
)
def test_countless_rules_are_refused_unexpanded(countless, form, longest, option, tmp_path):
    path = tmp_path / f"rules.{form}"
    with pytest.raises(rulevault.TooLargeError) as refusal:
        countless.filter(max_length=longest).write(path)
    remedy = refusal.value.remedy
    assert list(remedy) == [option]
    countless.filter(max_length=remedy.get("max_length")).write(path, compact="compact" in remedy)
    assert 1000 < path.stat().st_size <= 20 << 20


def test_countless_rules_are_not_loaded(countless):
    with pytest.raises(rulevault.TooLargeError, match="compact=True"):
        countless.to_pandas()
    assert len(countless.to_arrow(compact=True)) == countless.stats["families"]
