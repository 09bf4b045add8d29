import itertools
import random
from dataclasses import replace
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulevault import UsageError
from rulevault.ingest.encode.apply import apply_schema
from rulevault.ingest.load import load
from rulevault.model.column import DATES, FLOATS, INTEGERS, TIME_OF_DAY, UNSEEN
from rulevault.model.conditions import parse_condition
from rulevault.options.engine import JobOptions
from rulevault.options.input import Format, Input
from rulevault.storage import PageStore


@pytest.fixture
def raw(tmp_path):
    """Loads a raw table, and checks that `apply_schema` reads the same cells from its source."""
    counter = itertools.count()

    def raw(source, **options):
        with PageStore.create(tmp_path / f"raw{next(counter)}") as store:
            schema, table, reading = load(source, Input(**options), store, JobOptions(), raw=True)
            assert sorted(store.buckets()) == sorted(table.buckets)
            assert table.columns == schema.columns
            ((cells, _, numbers),) = table.slices(store, range(len(table.columns)), 1 << 20)
        batches = list(apply_schema(source, Format(), schema))
        for index, stored in enumerate(cells):
            again = np.concatenate([batch.cells[index] for batch in batches])
            np.testing.assert_array_equal(again[numbers - 1], stored)
        names = [column.name for column in schema.columns]
        return schema, dict(zip(names, cells, strict=True)), reading

    return raw


def csv(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(";".join(map(str, row)) + "\n" for row in rows)


def test_numbers_stay_raw_and_the_rest_is_coded(raw, write, tiny_chunks):
    rng = random.Random(0)
    floats = [rng.gauss(0, 1) for _ in range(300)]
    columns = {
        "long": floats,
        "gaps": ["NA" if n % 7 == 0 else f"{n / 8:.2f}" for n in range(300)],
        "flag": [n % 2 for n in range(300)],
        "huge": [2**60 + n % 9 for n in range(300)],
        "late": ["1.50"] * 299 + ["none"],
        "kept": [n % 200 for n in range(300)],
        "cut": floats,
        "y": ["NA", *[0, 1] * 149, 1],
    }
    schema, cells, _ = raw(write(csv(**columns)), categorical="kept", discretize="cut=cuts:0")
    assert [column.dtype for column in schema.columns] == [FLOATS] * 3 + [INTEGERS] + [None] * 4
    assert cells["long"].tolist() == floats[1:]
    assert cells["huge"].tolist() == columns["huge"][1:]
    assert np.isnan(cells["gaps"]).sum() == schema.columns[1].missing == 42
    assert schema.columns[4].values == ("1.50", "none")
    assert [cells[name].dtype for name in ("late", "kept")] == [np.int8, np.int16]
    assert cells["cut"].tolist() == [number >= 0 for number in floats[1:]]


def test_a_point_follows_the_other_columns(raw, write):
    _, cells, _ = raw(write(csv(a=["1.200", "3.400"], b=["0,5", "1,5"], y="pq")))
    assert (cells["a"].tolist(), cells["b"].tolist()) == ([1200, 3400], [0.5, 1.5])


def test_typed_columns(raw):
    moment = datetime(2024, 3, 1, 23, 30)
    table = {
        "small": pa.array([1, None, -999], pa.int16()),
        "huge": pa.array([2**60 + 1, None, 2**60]),
        "zoned": pa.array([moment] * 3, pa.timestamp("ns", "UTC")).cast(
            pa.timestamp("ns", "+02:00")
        ),
        "day": [date(2024, 3, 1), None, date(1960, 1, 1)],
        "clock": [time(9, 5)] * 3,
        "took": [timedelta(minutes=2)] * 3,
        "y": list("ppq"),
    }
    schema, cells, _ = raw(pa.table(table), missing="-999")
    np.testing.assert_array_equal(cells["small"], [1, np.nan, np.nan])
    assert cells["huge"][::2].tolist() == [2**60 + 1, 2**60]
    assert cells["zoned"][0] == moment + timedelta(hours=2)
    assert cells["day"].tolist() == [datetime(2024, 3, 1), None, datetime(1960, 1, 1)]
    assert (schema.columns[4].date_order, cells["took"][0]) == (TIME_OF_DAY, 120)


def test_a_float32_is_the_number_that_it_prints_as(raw):
    rng = np.random.default_rng(0)
    numbers = np.append(rng.normal(size=5000) * 10.0 ** rng.integers(-6, 6, 5000), [0.7, 0])
    numbers = numbers.astype(np.float32)
    _, cells, _ = raw(pd.DataFrame({"a": numbers, "y": "p"}))
    assert cells["a"].tolist() == [float(str(number)) for number in numbers]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f+05:30", "%Y/%m/%d %H:%M"),
        *("%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"),
    ],
)
def test_written_dates(raw, write, form):
    texts = [(datetime(2023, 12, 1) + timedelta(hours=31.01 * n)).strftime(form) for n in range(60)]
    schema, cells, _ = raw(write(csv(at=[*texts, "", "NA"], y="pq" * 31)))
    assert schema.columns[0].dtype == DATES
    assert cells["at"].tolist() == [datetime.strptime(text, form) for text in texts] + [None] * 2


@pytest.mark.parametrize(
    ("texts", "noted"),
    [
        (["01/02/2024", "03/04/2024"], True),
        (["1.2.10", "1.13.11"], False),
        (["2024-02-30"] * 2, False),
    ],
)
def test_what_is_not_surely_a_date_stays_text(raw, write, texts, noted):
    schema, _, reading = raw(write(csv(at=texts, y="pq")), header=True)
    assert set(schema.columns[0].values) == set(texts)
    assert any("which the month" in note for note in reading["notes"]) == noted


def test_identifiers_and_row_counters_are_left_out_until_asked_for(raw):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"first": rng.permutation(200), "line": range(7, 207)})
    frame["PID"], frame["area"] = rng.choice(10**9, (2, 200), replace=False)
    frame["sorted"], frame["y"] = np.sort(frame["area"]), ["p", "q", None, "q"] * 50
    _, cells, reading = raw(frame.fillna("p"))
    assert list(cells) == ["area", "sorted", "y"]
    remedies = [entry["remedy"].removeprefix("--discretize ") for entry in reading["left_out"]]
    schema, _, _ = raw(frame, discretize=remedies)
    assert [column.dtype for column in schema.columns] == [FLOATS] * 5 + [None]
    assert "line" not in raw(frame)[1]


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "numbers", "is_amount"),
    [
        ("y", RNG.gamma(3, 8, 3000).astype(int), True),
        ("y", RNG.normal(15, 5, 3000).clip(0).astype(int), True),
        ("y", RNG.integers(18, 90, 3000), True),
        ("minutes", RNG.integers(1, 84, 3000), True),
        ("y", RNG.integers(0, 10, 3000), False),
        ("y", RNG.integers(1, 27, 3000), False),
        ("y", np.repeat(np.arange(1, 27), RNG.integers(2, 300, 26)), False),
        ("fault_code", RNG.integers(1, 40, 3000) * 10, False),
    ],
)
def test_a_target_of_whole_numbers(raw, read, name, numbers, is_amount):
    table = {"a": numbers % 2, name: numbers}
    assert raw(table)[0].columns[-1].dtype == (FLOATS if is_amount else None)
    assert (read(table).column(name).cuts is not None) == is_amount


def test_the_columns_whose_cuts_looked_at_the_class_are_recorded(read):
    rows = np.arange(200)
    table = {"good": rows, "noise": rows % 50, "few": rows % 3, "even": rows, "y": rows >= 100}
    reading = read(table, discretize="even=width:2").reading
    assert reading["supervised_cuts"] == {"good": 200, "noise": 50}


def test_later_rows_meet_conditions(raw):
    days = ["13/01/2024", "14/01/2024"]
    schema, _, _ = raw({"n": [1, 2], "c": ["r", "g"], "at": days, "other": [1, 2], "y": ["p", "q"]})
    texts = ["n>=2", "c!=r", "c is missing", "month(at)=2", "y=p"]
    schema = replace(schema, conditions=tuple(parse_condition(schema.columns, t) for t in texts))
    later = {"n": [5, None, 1], "c": ["new", "", "r"], "at": ["01/02/2024", "2024-02-03", ""]}
    (applied,) = apply_schema(later, Format(), schema)
    assert applied.cells[1].tolist() == [UNSEEN, -1, 1]
    assert applied.cells[3:] == [None, None]
    assert applied.rows.starts.tolist() == [0, 3, 5, 5]
    assert applied.rows.items.tolist() == [0, 1, 3, 2, 3]
    with pytest.raises(UsageError, match="lacks the column 'at'"):
        list(apply_schema({"n": [1], "c": ["r"]}, Format(), schema))
    with pytest.raises(UsageError, match="'01/13/2024'"):
        list(apply_schema(later | {"at": ["01/13/2024"] * 3}, Format(), schema))
