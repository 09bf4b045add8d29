"""A model as one SQL CASE expression on a row's raw columns.

A subquery reads each cell once, as RuleVault reads it, and works out the place of the class. A
missing cell is NULL there, and so meets only `is missing`.
"""

import itertools

from ..export.predicates import sql_cell, sql_predicate
from ..export.quoting import sql_name, sql_string
from .model import Model, with_export_dtype

_TERMS = 30  # in one bracket of a sum, as databases limit an expression's depth


def to_sql(model: Model) -> str:
    features, markers = model.features, model.schema.markers
    taken = {name.casefold() for name in features}
    suffixes = ("_" * length for length in itertools.count(1))
    suffix = next(s for s in suffixes if taken.isdisjoint(name + s for name in taken))
    cells = {name: sql_name(name + suffix) for name in features}
    sql_of = {name: sql_predicate(features[name], cell) for name, cell in cells.items()}
    tests = [
        " AND ".join(sql_of[c.column or ""](c) for c in r.conditions) for r in model.rules[:-1]
    ]
    place = str(model.outcomes[-1])
    if tests:
        read = (
            f"{sql_cell(with_export_dtype(c), markers)} AS {cells[c.name]}"
            for c in features.values()
        )
        source = "(SELECT\n  " + ",\n  ".join(read) + "\n) AS cells"
        place = f"(\n{(_vote if model.is_vote else _list)(model, tests, source)}\n)"
    cases = "".join(f"  WHEN {k} THEN {sql_string(name)}\n" for k, name in enumerate(model.classes))
    return f"CASE {place}\n{cases}END\n"


def _list(model: Model, tests: list[str], source: str) -> str:
    pairs = zip(tests, model.outcomes, strict=False)
    cases = "".join(f"  WHEN {test} THEN {label}\n" for test, label in pairs)
    return f"SELECT CASE\n{cases}  ELSE {model.outcomes[-1]}\nEND FROM {source}"


def _vote(model: Model, tests: list[str], source: str) -> str:
    """The remainder of the highest score names its class, and gives a tie to the first."""
    terms, n = [[str(points)] for points in model.start], len(model.classes)
    for test, rule in zip(tests, model.rules, strict=False):
        terms[rule.label].append(f"CASE WHEN {test} THEN {rule.points} ELSE 0 END")
    scores = "".join(f"WHEN {k} THEN {_sum(each)}\n" for k, each in enumerate(terms))
    places = ", ".join(f"({k})" for k in range(n))
    return (
        f"SELECT {n - 1} - MAX({n - 1} - place + {n} * CAST(CASE place\n{scores}END AS BIGINT))"
        f" % {n}\nFROM {source},\n"
        f"(WITH places(place) AS (VALUES {places}) SELECT place FROM places) AS classes"
    )


def _sum(terms: list[str]) -> str:
    if len(terms) > _TERMS:
        return _sum([_sum(terms[at : at + _TERMS]) for at in range(0, len(terms), _TERMS)])
    return "(" + "\n  + ".join(terms) + ")"
