"""Questions to a large stored result."""

from pathlib import Path

from harness import TO_CSV, Harness, Job, product

# The measure to sort by, the library's filter, and the same filter in SQL.
QUERIES = {
    "one class": ("count", {"consequent": "group=3"}, "consequent = 'group=3'"),
    "one item": ("lift", {"has": "car=7"}, "list_contains(antecedent, 'car=7')"),
    "five rows or more": ("confidence", {"min_count": 5}, "count >= 5"),
    "short, without an item": (
        "count",
        {"max_length": 5, "lacks": "loan=0"},
        "len(antecedent) <= 5 AND NOT list_contains(antecedent, 'loan=0')",
    ),
}
_SORTED = "sorted export"


def queries(harness: Harness) -> None:
    """The paper's table with 12 attributes: a filtered top 20 against DuckDB over Parquet"""
    names = list(filter(harness.wants, [*QUERIES, _SORTED]))
    if not names:
        return
    with harness.store(Job(harness.inputs.paper(attributes=12))) as store:
        parquet = store.with_name("rules.parquet")
        if names != [_SORTED]:
            harness.once(product("rules", store, "-o", parquet))
            harness.report.table([_top(harness, n, store, parquet) for n in names if n != _SORTED])
        if _SORTED in names:
            command = product("rules", store, "--sort", "lift", "--memory", "64MB", *TO_CSV)
            run = harness.profiled(command)
            harness.inside_budget("Sorted export", run, 64)
            harness.report.say(
                f"All the rules sorted by lift, with --memory 64MB: {run.written:,.0f} MB of CSV "
                f"in {run.seconds:.2f} s, with a peak of {run.peak:.0f} MB."
            )


def _top(harness: Harness, name: str, store: Path, parquet: Path) -> dict[str, object]:
    """Ties leave the rules open, so the measures are compared."""
    sort, options, condition = QUERIES[name]
    opened, top = f"rulevault.open({str(store)!r})", f"top(20, {sort!r}, **{options})"
    from_closed, _ = harness.call(f"len({opened}.{top})")
    ours, our_values = harness.call(
        f"[rule.{sort} for rule in rules.{top}]", f"import rulevault; rules = {opened}"
    )
    sql = f"SELECT {sort}, * FROM '{parquet}' WHERE {condition} ORDER BY 1 DESC LIMIT 20"
    theirs, their_values = harness.call(
        f"[row[0] for row in database.execute({sql!r}).fetchall()]",
        "import duckdb; database = duckdb.connect(); "
        "database.execute('SET enable_progress_bar = false')",
    )
    harness.same(name, [[round(v, 9) for v in each] for each in (our_values, their_values)])
    harness.report.at_most(
        f"Top 20, {name}: time with opening / DuckDB's", from_closed / theirs, 1, "x"
    )
    times = {"RuleVault s": ours, "With opening s": from_closed, "DuckDB s": theirs}
    return {"Filter": name, "Sorted by": sort} | times
