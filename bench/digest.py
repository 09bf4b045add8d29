"""A fingerprint of a set of rules that ignores the order of rules and of an antecedent's items."""

from pathlib import Path

import duckdb

# One hash covers the whole rule, so that parts cannot be swapped between rules.
# The sum, unlike an XOR, also notices a rule that is there twice.
_QUERY = """
    WITH rules AS (
        SELECT *, list_sum([hash(item) >> 8 FOR item IN antecedent.split(' & ')])::BIGINT AS items
        FROM read_csv(?, header = true, all_varchar = true, delim = ',', quote = '"')
    )
    SELECT count(*), sum(hash(concat_ws(',', items, consequent, count, antecedent_count)))
    FROM rules
"""


def digest(folder: Path) -> tuple[int, int]:
    """The number of rules in the folder's CSV files, and the sum of their hashes."""
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        [(rules, hashes)] = database.execute(_QUERY, [str(folder / "*.csv")]).fetchall()
    return rules, hashes or 0
