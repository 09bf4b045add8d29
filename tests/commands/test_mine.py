import csv
import json
import os
import pty
import subprocess
import sys

import oracle
import pytest


def test_summary_output_and_stats_agree(cli, small_table, tmp_path):
    path, expected = small_table
    options = ["--min-confidence", "60%", "--store", "s", "--stats", "stats.json", "-o", "r.csv"]
    done = cli("mine", path, *options)
    assert done.returncode == 0
    with open(tmp_path / "r.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert (
        ",".join(header) == "antecedent,consequent,count,antecedent_count,support,confidence,lift"
    )
    assert len(rows) == len(expected)
    assert {(frozenset(r[0].split(" & ")), r[1]): (int(r[2]), int(r[3])) for r in rows} == expected

    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["rows"], stats["rules"], stats["algorithm"]) == (400, len(expected), "confidence")
    assert f"Found {len(expected):,} rules" in done.stdout and "candidate I/O" in done.stdout
    assert cli("info", "s").stdout == done.stdout
    assert json.loads(cli("info", "s", "--stats", "-").stdout) == stats
    assert not list((tmp_path / "tmp").iterdir())


def test_standard_output_carries_only_the_csv(cli, small_table):
    done = cli("mine", small_table[0], "--min-confidence", 0.6, "-o", "-")
    assert len(done.stdout.splitlines()) == len(small_table[1]) + 1
    assert "Found" in done.stderr


def test_the_file_may_follow_an_option_that_takes_many_values(cli, small_table):
    assert "400 rows, 3 columns" in cli("mine", "--ignore", "c0", "c1", "small.csv").stdout


def test_no_rules_is_a_header_and_a_hint(cli, tmp_path):
    (tmp_path / "b.dat").write_text("a\nb\n")
    done = cli("mine", "b.dat", "--min-count", 1, "--min-confidence", 0, "-o", "r.csv")
    assert done.returncode == 0 and "No rule" in done.stdout
    assert len((tmp_path / "r.csv").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.csv"], "absent.csv"),
        (["empty.csv"], "empty.csv"),
        ([], "Give a file"),
        (["small.csv", "--target", "nope"], "nope"),
        (["small.csv", "--consequent", "y=nope"], "nope"),
        (["small.csv", "--min-confidence", "80"], "write 80%"),
        (["small.csv", "--min-confidence", "-1"], "from 0 to 1"),
        (["small.csv", "--min-confidence", "nan"], "from 0 to 1"),
        (["small.csv", "--min-count", "0"], "1 or more"),
        (["small.csv", "--min-count", "2", "--min-support", "0.1"], "not both"),
        (["small.csv", "--memory", "1KB"], "too small"),
        (["small.csv", "--memory", "lots"], "512MB"),
        (["small.csv", "--partition", "c0"], "car=10"),
        (["small.csv", "--partition", "y=2"], "target"),
        (["small.csv", "--bogus"], "--help"),
        (["small.csv", "-o", "small.csv"], "different files"),
        (["small.csv", "-o", "r.xyz"], ".parquet"),
        (["small.csv", "-o", "nowhere/r.csv"], "nowhere"),
        (["small.csv", "--store", "."], "not a RuleVault store"),
        (["absent.csv", "--store", "new"], "absent.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(cli, small_table, tmp_path, arguments, words):
    (tmp_path / "empty.csv").touch()
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    done = cli("mine", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr and done.stderr.count("\n") == 1
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_values_cannot_drive_the_terminal(cli, tmp_path):
    oracle.write_table(tmp_path / "t.csv", ["a", "y"], [["\x1b[2J[bold]x", "1"]] * 3 + [["z", "0"]])
    shown = cli("mine", "t.csv").stdout
    assert "\x1b" not in shown and "[bold]x" in shown


def test_an_ascii_terminal_gets_escapes(cli, tmp_path):
    oracle.write_table(tmp_path / "t.csv", ["a", "y"], [["thé", "1"], ["z", "0"]])
    assert r"a=th\xe9" in cli("mine", "t.csv", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_terminal_gets_a_progress_bar(small_table):
    script = (
        "import sys; from rulevault import cli; from rulevault.commands import console\n"
        "console._PATIENCE = 0; cli.main(sys.argv[1:])"
    )
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", script, "mine", small_table[0]]
    env = {**os.environ, "TERM": "xterm"}
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, env=env, check=True)
    assert "━" in os.read(ours, 4096).decode(errors="ignore")


@pytest.mark.parametrize(
    "verb", ["", "mine", "rules", "explain", "report", "train", "predict", "info", "check"]
)
def test_help_imports_nothing_heavy(cli, verb):
    done = cli(*verb.split(), "--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "argparse" in imported
    assert not imported & {"numpy", "numba", "pyarrow"}


def test_a_warm_run_imports_neither_numba_nor_pandas(cli, small_table):
    for _ in range(2):
        env = {"PYTHONPROFILEIMPORTTIME": "1", "NUMBA_BOUNDSCHECK": "0"}
        done = cli("mine", small_table[0], "-o", "r.csv", env=env)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"numba", "pandas", "scipy"}


def test_the_library_is_silent_in_a_script_with_no_main_guard(small_table, tmp_path):
    for name in ("storage", "cli", "rules", "api"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user\\'s own module ran')")
    (tmp_path / "use.py").write_text(
        "import rulevault\nprint(len(rulevault.mine('small.csv', min_confidence=0.6, workers=2)))"
    )
    done = subprocess.run([sys.executable, "use.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"{len(small_table[1])}\n", "")
