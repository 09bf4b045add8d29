"""What a SQL export asks of the table that it runs on."""

import sqlite3

import duckdb
import pytest

import rulevault


def counts(connect, rules, columns, rows, path):
    rules.write(path)
    database = connect(":memory:")
    database.execute(f"CREATE TABLE data ({columns})")
    database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(rows[0]))})", rows)
    drop, view, *queries, _ = path.read_text().split("\n", 2)[2].split(";")
    database.execute(drop)
    database.execute(view)
    return sorted(database.execute(query).fetchone()[2:] for query in queries)


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect], ids=["sqlite", "duckdb"])
@pytest.mark.parametrize("kind", ["BIGINT", "TEXT"])
@pytest.mark.parametrize(
    ("first", "second", "options"),
    [(2**53 + 1, 2**60 + 1, {}), (10**18 - 1, 10**18, {"discretize": "id=cuts:1e18"})],
)
def test_wide_numbers_and_only_the_columns_used(connect, kind, first, second, options, tmp_path):
    rows = [(first, "p")] * 2 + [(second, "q")] * 3
    data = {"id": [row[0] for row in rows], "spare": [*"ababa"], "y": [row[1] for row in rows]}
    with rulevault.mine(data, **options) as rules:
        used, path = rules.filter(lacks="spare"), tmp_path / "rules.sql"
        assert counts(connect, used, f"id {kind}, y TEXT", rows, path) == [(2, 2), (3, 3)]
