import datetime
import decimal
import subprocess
import sys

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from rulevault import UsageError

DATA = {"city": ["Oslo", None, "Köln"], "n": [1.0, 2.5, None], "y": [True, False, True]}
ROWS = [{"city=Oslo", "n=1", "y=True"}, {"n=2.5", "y=False"}, {"city=Köln", "y=True"}]

FRAMES = {
    "pandas": lambda: pd.DataFrame(DATA, index=[7, 3, 5]),
    "pandas objects": lambda: pd.DataFrame(DATA).astype(object),
    "pandas nullable": lambda: pd.DataFrame(DATA).convert_dtypes(),
    "pandas categories": lambda: pd.DataFrame(DATA).astype("category"),
    "polars": lambda: pl.DataFrame(DATA),
    "polars lazy": lambda: pl.LazyFrame(DATA),
    "polars categories": lambda: pl.DataFrame(DATA).cast({"city": pl.Categorical}),
    "arrow": lambda: pa.table(DATA),
    "arrow stream": lambda: pa.table(DATA).to_reader(max_chunksize=1),
    "arrow slice": lambda: pa.table({name: [v[2], *v] for name, v in DATA.items()}).slice(1),
    "duckdb": lambda: duckdb.from_arrow(pa.table(DATA)),
    "columns": lambda: DATA,
    "records": lambda: pa.table(DATA).to_pylist(),
    "structured array": lambda: pd.DataFrame(DATA).to_records(index=False),
}


@pytest.mark.parametrize("make", FRAMES.values(), ids=FRAMES)
def test_a_frame_is_read_by_its_rows(read, make):
    assert read(make()).rows == ROWS


def test_arrays_and_lists_have_numbered_columns(read):
    expected = [{"column1=1", "column2=2"}, {"column2=4"}]
    rows = [[1, 2], [np.nan, 4]]
    for source in (np.array(rows), np.array(rows, np.float32), np.array(rows, object), rows):
        assert read(source, layout="table").rows == expected
    assert read(np.array([["p", "q"]])).rows == [{"column1=p", "column2=q"}]


def test_typed_values_are_spelled_as_a_file_would(read):
    frame = pd.DataFrame(
        {
            "big": [1e10, -0.0],
            "small": np.array([0.1, 3], np.float32),
            "mixed": [7, "seven"],
            "day": pd.to_datetime(["2024-01-15", None]),
            "price": [decimal.Decimal("1.50"), None],
            "sparse": pd.arrays.SparseArray([0, 1]),
            "band": pd.cut([1, 9], [0, 5, 10]),
        }
    )
    assert read(frame).rows == [
        {"big=10000000000", "small=0.1", "mixed=7", "day=2024-01-15", "price=1.50"}
        | {"sparse=0", "band=(0, 5]"},
        {"big=0", "small=3", "mixed=seven", "sparse=1", "band=(5, 10]"},
    ]


def test_declared_categories_are_not_cut(read):
    frame = pd.DataFrame(
        {"a": pd.Categorical([n // 4 for n in range(120)]), "y": [0] * 60 + [1] * 60}
    )
    assert len(read(frame).column("a").values) == 30


def test_sources_that_cannot_be_read(read):
    with pytest.raises(UsageError, match="type int cannot be read"):
        read(5)
    with pytest.raises(UsageError, match=r"'a' holds list.*--ignore"):
        read(pa.table({"a": [[1]], "y": [1]}))
    with pytest.raises(UsageError, match="no rows"):
        read(pd.DataFrame({"a": [], "y": []}))


def test_parquet_and_arrow_files(read, write, tmp_path):
    pd.DataFrame(DATA, index=[7, 3, 5]).to_parquet(tmp_path / "data.parquet")
    pyarrow.feather.write_feather(pa.table(DATA), tmp_path / "data.arrow")
    assert read(tmp_path / "data.parquet").rows == read(tmp_path / "data.arrow").rows == ROWS
    with pytest.raises(UsageError, match="cannot be read"):
        read(write("a,y\n1,2\n", "text.parquet"))


def test_workbooks(read, tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (["Churn"], [], list(DATA), *zip(*DATA.values(), strict=True)):
        sheet.append(row)
    sheet = book.create_sheet("Other")
    for row in (["code", "day"], ["007", datetime.date(2024, 1, 15)]):
        sheet.append(row)
    book.save(path)
    assert read(path).rows == ROWS
    assert "--sheet" in read(path).notes
    assert (
        read(path, sheet="other").rows
        == read(path, sheet=3).rows
        == [{"code=007", "day=2024-01-15"}]
    )
    with pytest.raises(UsageError, match="There is no sheet 'x'"):
        read(path, sheet="x")


ARFF = """% A comment
@RELATION\ttest
@attribute 'home town' {Oslo, 'São Paulo'}
@attribute n integer
@attribute day date "yyyy-MM-dd"
@attribute y {no, yes}
@data
'São Paulo', 1.5, 2024-01-15, yes
?, 2, ?, no
{2 2024-02-01, 3 yes}
"""


def test_arff_dense_and_sparse(read, write):
    assert read(write(ARFF, "data.arff")).rows == [
        {"home town=São Paulo", "n=1.5", "day=2024-01-15", "y=yes"},
        {"n=2", "y=no"},
        {"home town=Oslo", "n=0", "day=2024-02-01", "y=yes"},
    ]
    with pytest.raises(UsageError, match="line 11"):
        read(write(ARFF + "Bern, 1, ?, no\n", "data.arff"))


def test_files_are_read_without_pandas(write, tmp_path):
    rows = range(3000)
    pyarrow.parquet.write_table(pa.table(DATA), tmp_path / "data.parquet")
    paths = [
        write("a,b,y\n" + "".join(f"{n / 7},k{n},{n > 900}\n" for n in rows)),
        write("1 2\n3\n", "data.dat"),
        tmp_path / "data.parquet",
    ]
    script = """
import sys
from rulevault.ingest.load import load
from rulevault.options.engine import JobOptions
from rulevault.options.input import Input
from rulevault.storage import PageStore
for path in sys.argv[1:]:
    with PageStore.create(path + ".store") as store:
        load(path, Input(), store, JobOptions(memory=1 << 20))
print("pandas" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, *paths], cwd=tmp_path)
    assert output.strip() == b"False"


def test_a_frames_default_labels_name_its_columns(read):
    frame = pd.DataFrame([["p", "q", "r"]])
    assert read(frame, target=1, ignore=[0]).rows == [{"column2=q", "column3=r"}]
    assert read(frame, target=1).schema.columns[-1].values == ("q",)
    assert read(frame, target="column1").schema.columns[-1].values == ("p",)


def test_an_array_of_three_dimensions_is_refused(read):
    with pytest.raises(UsageError, match="3 dimensions"):
        read(np.zeros((2, 2, 2)))


def test_a_wide_frames_column_may_change_type_between_batches(read, monkeypatch):
    monkeypatch.setattr("rulevault.ingest.readers.frame.BATCH_CELLS", 1)
    columns = {f"c{at}": [1] * 64 + ["p"] * 64 for at in range(200)}
    first, last = ({f"{name}={value}" for name in columns} for value in "1p")
    assert read(columns).rows == [first] * 64 + [last] * 64


def test_names_joined_by_commas_get_a_hint(read):
    with pytest.raises(UsageError, match="with spaces"):
        read({"a": [1], "b": [1], "y": [1]}, ignore="a,b")


def test_closed_standard_input_is_refused(read, monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(UsageError, match="closed"):
        read("-")


def test_parquet_is_read_a_few_columns_at_a_time_if_all_do_not_fit(read, tmp_path, monkeypatch):
    rows = np.arange(500)
    frame = pd.DataFrame({"a": rows % 7, "b": pd.Categorical(rows % 3), "c": "k", "y": rows % 2})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=200)
    monkeypatch.setattr("rulevault.ingest.readers.frame.BATCH_CELLS", 1)
    monkeypatch.setattr("rulevault.ingest.readers.formats._PARQUET_COLUMN_BYTES", 100)
    monkeypatch.setattr("rulevault.options.engine.SMALLEST_SHARE", 1)
    widths, iter_batches = set(), pyarrow.parquet.ParquetFile.iter_batches

    def watched(*arguments, **options):
        for batch in iter_batches(*arguments, **options):
            widths.add(batch.num_columns)
            yield batch

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "iter_batches", watched)
    assert read(tmp_path / "t.parquet", memory=400).rows == read(frame).rows
    assert widths == {2}
