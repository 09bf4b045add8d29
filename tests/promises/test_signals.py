"""Real processes, killed and interrupted in loading, mining and export."""

import json
import random
import signal
import subprocess
import time

import faults
import oracle
import pytest

import rulevault

MINING = {"confidence": "Length", "apriori": "Length", "families": "Searching"}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A table, and the digest of its rules as CSV, which agree with the oracle."""
    folder = tmp_path_factory.mktemp("signals")
    header, rows = oracle.random_table(random.Random(5), 2000, [6, 5, 4, 4, 3, 3, 3], classes=3)
    path = oracle.write_table(folder / "t.csv", header, rows)
    with rulevault.mine(path) as result:
        assert oracle.as_dict(result) == oracle.class_rules(header, rows, 0.8)
        result.write(folder / "right.csv")
    return path, faults.digest(folder / "right.csv")


def command(data, algorithm="confidence", *more):
    engine = ["--algorithm", algorithm, "--workers", 2, "--memory", "1MB"]
    return ["mine", data[0], *engine, "-o", "out.csv", "--stats", "stats.json", *more]


def finish(arguments, data, folder):
    done = faults.run(arguments, folder)
    assert done.returncode == 0, done.stderr
    assert faults.digest(folder / "out.csv") == data[1]
    return json.loads((folder / "stats.json").read_text())


@pytest.mark.parametrize("algorithm", MINING)
def test_a_killed_run_resumes(data, tmp_path, algorithm):
    arguments = command(data, algorithm, "--store", "s")
    nth = 45 if algorithm == "confidence" else 9
    done = faults.signalled(arguments, tmp_path, MINING[algorithm], nth, signal.SIGKILL)
    assert done.returncode == -signal.SIGKILL and not (tmp_path / "out.csv").exists()
    unfinished = faults.run(["info", "s"], tmp_path)
    assert unfinished.returncode == 2 and "no finished result" in unfinished.stderr
    assert finish(arguments, data, tmp_path)["resumed"]
    assert sorted(path.name for path in (tmp_path / "s").iterdir()) == [
        "data.mdb",
        "rulevault.lock",
    ]


@pytest.mark.parametrize("algorithm", MINING)
def test_kills_at_seeded_moments(data, tmp_path, algorithm):
    started = time.monotonic()
    finish(command(data, algorithm), data, tmp_path)
    whole, chance = time.monotonic() - started, random.Random(algorithm)
    arguments = command(data, algorithm, "--store", "s")
    moments = sorted(chance.uniform(0.1, 1) * whole for _ in range(4))
    assert any([faults.killed_after(arguments, tmp_path, moment) for moment in moments])  # noqa: C419
    assert faults.digest(tmp_path / "out.csv") == data[1]
    finish(arguments, data, tmp_path)


@pytest.mark.parametrize("stage", ["reading", "Writing"])
def test_a_kill_while_loading_or_exporting(data, tmp_path, stage):
    arguments = command(data, "confidence", "--store", "s")
    faults.signalled(arguments, tmp_path, stage, 1, signal.SIGKILL)
    assert not list(tmp_path.glob("*out.csv*"))
    finish(arguments, data, tmp_path)


@pytest.mark.parametrize("algorithm", MINING)
def test_a_killed_worker_changes_nothing(data, tmp_path, algorithm):
    arguments = command(data, algorithm)
    done = faults.signalled(arguments, tmp_path, MINING[algorithm], 8, signal.SIGKILL, "worker")
    assert done.returncode == 0 and len(done.stderr.splitlines()[0].split()) > 1
    assert faults.digest(tmp_path / "out.csv") == data[1]


@pytest.mark.parametrize(("number", "whom"), [(signal.SIGINT, "group"), (signal.SIGTERM, "driver")])
@pytest.mark.parametrize(("stage", "nth"), [("reading", 1), ("Length", 20), ("Writing", 1)])
def test_an_interrupted_run_leaves_nothing(data, tmp_path, stage, nth, number, whom):
    done = faults.signalled(command(data), tmp_path, stage, nth, number, whom)
    assert done.returncode == 128 + number
    assert [path.name for path in tmp_path.rglob("*")] == ["tmp"]


def test_a_changed_option_or_input_is_never_mixed_in(data, tmp_path):
    def interrupt(source, *more):
        arguments = ["mine", source, "--store", "s", *more]
        faults.signalled(arguments, tmp_path, "Length", 15, signal.SIGINT)

    arguments = command(data, "confidence", "--store", "s")
    interrupt(data[0], "--min-confidence", 1, *arguments[2:8])
    assert not finish(arguments, data, tmp_path)["resumed"]

    (tmp_path / "other.csv").write_text("\n".join(data[0].read_text().splitlines()[:-1]))
    interrupt("other.csv", "--overwrite", *arguments[2:8])
    with rulevault.open(tmp_path / "s") as result:
        assert result.stats["rows"] == 2000
    assert not finish(arguments, data, tmp_path)["resumed"]


def test_a_closed_pipe_is_quiet(data, cli, tmp_path):
    process = cli.start("mine", data[0], "-o", "-", stdout=subprocess.PIPE)
    assert process.stdout.readline().startswith("antecedent,")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)
    assert not list((tmp_path / "tmp").iterdir())
