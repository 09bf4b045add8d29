"""Several files as one input, and the guard's knowledge of each."""

import gzip
import io
import os
import sys

import pandas as pd
import pytest

import rulevault
from rulevault import UsageError
from rulevault.cli import main

ROWS = [{"a=p", "y=s"}, {"a=q", "y=t"}, {"a=p", "y=s"}]


@pytest.fixture
def parts(tmp_path):
    folder = tmp_path / "sales"
    folder.mkdir()
    (folder / "part-1.csv").write_text("a,y\np,s\n")
    (folder / "part-2.csv").write_text("Y;a\nt;q\n")
    (folder / "part-3.csv").write_text("")
    (folder / "part-10.csv").write_text("a,y\np,s\n")
    for other in ("_SUCCESS", ".part-1.csv.crc", "README.txt", "plot.png"):
        (folder / other).write_text("no data")
    return folder


def test_a_folder_a_glob_and_a_list_are_one_input(read, parts):
    paths = [parts / f"part-{number}.csv" for number in (1, 2, 10)]
    for source in (parts, f"{parts}/p*.csv", paths, [*map(str, paths), paths[0]]):
        result = read(source)
        assert (result.rows, result.numbers) == (ROWS, [1, 2, 3])
    with rulevault.mine(paths[0]) as rules:
        assert [rule.extra["holdout_count"] for rule in rules.filter(holdout=parts)] == [2]


def test_a_file_whose_name_looks_like_a_glob_is_that_file(read, write):
    assert read(write("a,y\np,s\n", "sales [1].csv")).rows == ROWS[:1]


def test_formats_may_be_mixed(read, parts):
    pd.DataFrame({"y": ["u"], "a": [5]}).to_parquet(parts / "part-11.parquet")
    assert read(parts).rows == [*ROWS, {"a=5", "y=u"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,z\np,s\n", r"part-2.csv does not .* part-1.csv: it lacks 'y' and also has 'z'"),
        ("a,y,z\np,s,t\n", "part-2.csv .* also has 'z'"),
        ("a,y\np,s\np,s\np\n", "part-2.csv: Line 4"),
        ("a,y\n\udce9,s\n", "part-2.csv is not utf-8"),
    ],
)
def test_the_file_that_differs_is_named(read, parts, text, message):
    (parts / "part-2.csv").write_text(text, errors="surrogateescape")
    with pytest.raises(UsageError, match=message):
        read(parts)


def test_key_value_folders_are_columns(read, tmp_path):
    frame = pd.DataFrame({"town": ["a/b", None], "year": [2023, 2024], "a": "p", "y": "s"})
    frame.to_parquet(folder := tmp_path / "run=1", partition_cols=["town", "year"])
    expected = [{"year=2024", *ROWS[0]}, {"town=a/b", "year=2023", *ROWS[0]}]
    for source in (folder, f"{folder}/**/*.parquet", sorted(folder.rglob("*.parquet"))):
        result = read(source)
        assert (result.rows, result.schema.columns[-1].name) == (expected, "y")


def test_baskets_in_parts(read, write):
    lists = [write("ale,rye bread\n"), write("rye bread\n")]
    assert read(lists, layout="baskets").rows == [{"ale", "rye bread"}, {"rye bread"}]
    lines = [write("id,item\n1,ale\n2,egg\n"), write("item,id\nnut,1\n")]
    assert read(lines, layout="long").rows == [{"ale", "nut"}, {"egg"}]


def test_the_command_takes_several_files_and_spares_each(parts, capsys):
    paths = [str(parts / f"part-{number}.csv") for number in (1, 2)]
    assert main(["mine", "--missing", "x", "--missing", "z", *paths]) == 0
    assert "(2 files): 2 rows" in capsys.readouterr().out
    for sources in (paths, [str(parts)], [f"{parts}/*.csv"]):
        assert main(["mine", *sources, "-o", paths[1]]) != 0
        assert "also an input" in capsys.readouterr().err
    assert (parts / "part-2.csv").read_text() == "Y;a\nt;q\n"


@pytest.mark.parametrize("way", ["renamed", "compressed", "redirected", "piped", "a part"])
def test_a_store_knows_its_data_under_any_name(tmp_path, write, monkeypatch, way):
    data = b"1,2,3\n1,2,3\n4,5,6\n"
    saved = gzip.compress(data) if way == "compressed" else data
    source = path = write(saved, "data.csv.gz" if way == "compressed" else "data.csv")
    if way == "a part":
        source = [write("7,8,9\n7,8,9\n"), path]
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with open(reading, "rb") as pipe, open(path, "rb") as file:
        if way in ("piped", "redirected"):
            source = "-"
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pipe if way == "piped" else file))
        rulevault.mine(source, store=tmp_path / "store").close()
    moved = path.rename(tmp_path / "moved.csv")
    with rulevault.open(tmp_path / "store") as rules:
        with pytest.raises(UsageError, match="the data that was mined"):
            rules.write(moved)
        rules.write(write("1,2,4\n", "other.csv"))
    assert moved.read_bytes() == saved
