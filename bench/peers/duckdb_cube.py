"""Class rules of a table with no missing cells, by DuckDB's CUBE, at a confidence above 0.5."""

import itertools
import sys
from fractions import Fraction

import duckdb

CUBE_WIDTH = 9  # a wider table is done in batches of grouping sets, which takes far less memory


def main(path: str, confidence: Fraction, min_count: int) -> None:
    assert confidence > 0.5, "only the commonest class of an antecedent is tried"
    database = duckdb.connect(config={"preserve_insertion_order": False})
    run = database.execute
    run("CREATE TABLE rows AS SELECT *, count(*) AS n FROM read_csv(?) GROUP BY ALL", [path])
    *names, target, _ = database.table("rows").columns

    def label(name: str) -> str:
        return f"""('{name}=' || "{name}")"""

    classes = [row[0] for row in run(f"SELECT DISTINCT {label(target)} FROM rows").fetchall()]
    for at, name in enumerate(names):
        run(f"CREATE TYPE t{at} AS ENUM (SELECT DISTINCT {label(name)} FROM rows)")
    columns = [f"a{at}" for at in range(len(names))]
    counts = [f"c{at}" for at in range(len(classes))]
    enums = [f"{label(name)}::t{at} AS a{at}" for at, name in enumerate(names)]
    tallies = [
        f"sum(if({label(target)} = '{each}', n, 0))::INTEGER AS {count}"
        for each, count in zip(classes, counts, strict=True)
    ]
    run(f"CREATE TABLE tuples AS SELECT {', '.join(enums + tallies)} FROM rows GROUP BY ALL")

    sums = ", ".join(f"sum({count})::INTEGER AS {count}" for count in counts)
    winner = " ".join(f"WHEN c{at} THEN '{each}'" for at, each in enumerate(classes))
    outer, cube = columns[:-CUBE_WIDTH], columns[-CUBE_WIDTH:]
    for batch, kept in enumerate(itertools.product([False, True], repeat=len(outer))):
        fixed = list(itertools.compress(outer, kept))
        items = ", ".join(fixed + cube)
        grouping = ", ".join([*fixed, f"CUBE({', '.join(cube)})"])
        run(f"""
            COPY (
                WITH groups AS (SELECT {items}, {sums} FROM tuples GROUP BY {grouping}),
                confident AS (
                    SELECT *, greatest({", ".join(counts)}) AS count,
                        {" + ".join(counts)} AS antecedent_count
                    FROM groups
                    WHERE count >= {min_count} AND count::BIGINT * {confidence.denominator}
                        >= antecedent_count::BIGINT * {confidence.numerator}
                )
                SELECT concat_ws(' & ', {items}) AS antecedent,
                    CASE count {winner} END AS consequent, count, antecedent_count
                FROM confident
                WHERE {" OR ".join(f"{column} IS NOT NULL" for column in fixed + cube)}
            ) TO 'rules-{batch}.csv'
        """)


if __name__ == "__main__":
    main(sys.argv[1], Fraction(sys.argv[2]), int(sys.argv[3]))
