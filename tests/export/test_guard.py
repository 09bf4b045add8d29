"""No output replaces an input, the mined data, a part of a store or another output."""

import os
import shutil
import sys

import pytest

import rulevault
from rulevault.cli import main


@pytest.fixture
def folder(small_table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rulevault.mine("small.csv", store="s").close()
    shutil.copytree("s", "other")
    (tmp_path / "empty").mkdir()
    (tmp_path / "later.csv").write_text("c0,c1,c2,c3,y,note\n" + "v0,v0,v0,v0,k0,x\n" * 3)
    os.link("small.csv", "hard.csv")
    for name in "soft.csv", "soft.html", "soft.sql":
        os.symlink("small.csv", name)
    os.symlink("s/data.mdb", "pages.csv")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("info s --stats small.csv", "was mined"),
        ("info s --stats hard.csv", "was mined"),
        ("info s --stats s/data.mdb", "inside the store"),
        ("info s --stats other/data.mdb", "inside the store"),
        ("mine - -o small.csv", "different files"),
        ("mine - --stats soft.csv", "different files"),
        ("mine small.csv -o hard.csv", "different files"),
        ("mine soft.csv --itemsets small.csv --min-count 9", "different files"),
        ("mine small.csv -o new.csv --stats ./new.csv", "different files"),
        ("mine small.csv --store empty --stats empty/data.mdb", "inside the store"),
        ("mine small.csv --store new.csv -o new.csv", "inside the store"),
        ("rules s -o soft.csv", "was mined"),
        ("rules s -o pages.csv", "inside the store"),
        ("rules s --holdout later.csv -o later.csv", "different files"),
        ("report s -o soft.html", "was mined"),
        ("report s -o s/report.html", "inside the store"),
        ("train - -o soft.sql", "different files"),
        ("train small.csv -o s/m.json", "inside the store"),
        ("predict m.json - -o small.csv", "different files"),
    ],
)
def test_a_verb_is_refused_and_changes_nothing(folder, command, words, monkeypatch, capsys):
    before = contents(folder)
    with open("small.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert main(command.split()) == 2
    assert words in capsys.readouterr().err
    assert contents(folder) == before


def test_mining_again_spares_the_data(folder):
    before = (folder / "small.csv").read_bytes()
    assert main(["mine", "--store", "s", "--stats", "small.csv"]) == 2
    assert (folder / "small.csv").read_bytes() == before


def test_standard_output_is_not_the_input(folder, monkeypatch):
    before = contents(folder)
    with open("small.csv", "a") as file:
        monkeypatch.setattr(sys, "stdout", file)
        assert main(["mine", "small.csv", "-o", "-"]) == 2
    assert contents(folder) == before


def test_the_library_is_guarded_too(folder):
    (folder / "b.dat").write_text("tea jam\ntea\n" * 3)
    with rulevault.open("s") as rules, rulevault.mine("b.dat") as baskets:
        os.rename("b.dat", "moved.txt")
        before = contents(folder)
        for write in (
            lambda: rules.filter(holdout="later.csv").write("later.csv"),
            lambda: rules.write("s/rules.csv"),
            lambda: rules.report("soft.html"),
            lambda: baskets.write("moved.txt"),
            lambda: rulevault.mine("soft.csv", itemsets="small.csv", min_count=9),
        ):
            with pytest.raises(rulevault.UsageError, match=r"different files|store|was mined"):
                write()
    assert contents(folder) == before


def test_earlier_outputs_are_replaced(folder):
    for command in ["info s --stats out.json", "rules s -o out.csv", "report s -o out.html"] * 2:
        assert main(command.split()) == 0
