"""A model as one SQL CASE expression. A NULL meets no condition, as a missing cell meets none."""

import itertools

from ...ingest.cells import text_of
from ...ingest.numbers import number_of
from ...ingest.schema import Column
from ..export.quoting import sql_name, sql_string
from .model import Condition, Model, Rule, is_truth

_TERMS = 30  # in one bracket of a sum, as databases limit an expression's depth
_EXACT_DIGITS = 15


def to_sql(model: Model) -> str:
    labels, features = list(map(sql_string, model.classes)), model.features
    default = labels[model.rules[-1].label]
    rules = [(rule, _antecedent(features, rule)) for rule in model.rules[:-1]]
    if not rules:
        return f"CASE WHEN 1 = 1 THEN {default} END\n"
    if not model.is_vote:
        cases = "".join(f"  WHEN {test} THEN {labels[rule.label]}\n" for rule, test in rules)
        return f"CASE\n{cases}  ELSE {default}\nEND\n"

    terms = [[str(points)] for points in model.start]
    for rule, test in rules:
        terms[rule.label].append(f"CASE WHEN {test} THEN {rule.points} ELSE 0 END")
    scores, n = list(map(_sum, terms)), len(labels)
    if n == 2:
        return (
            f"CASE WHEN\n  {scores[0]}\n>=\n  {scores[1]}\nTHEN {labels[0]} ELSE {labels[1]} END\n"
        )
    # GREATEST is not in every database. A score's remainder names its class, and settles ties.
    taken = {name.casefold() for name in features}
    score = next(name for k in itertools.count() if (name := "score" + "_" * k) not in taken)
    votes = "\nUNION ALL\n".join(
        f"SELECT {n - 1 - k} + {n} * CAST(\n  {each} AS BIGINT) AS {score}"
        for k, each in enumerate(scores)
    )
    cases = "".join(f"  WHEN {n - 1 - k} THEN {label}\n" for k, label in enumerate(labels))
    return f"CASE (SELECT MAX({score}) % {n} FROM (\n{votes}\n) AS votes)\n{cases}END\n"


def _sum(terms: list[str]) -> str:
    if len(terms) > _TERMS:
        return _sum([_sum(terms[at : at + _TERMS]) for at in range(0, len(terms), _TERMS)])
    return "(" + "\n  + ".join(terms) + ")"


def _antecedent(features: dict[str, Column], rule: Rule) -> str:
    return " AND ".join(_test(features[each.column], each) for each in rule.conditions)


def _test(column: Column, condition: Condition) -> str:
    name = sql_name(column.name)
    if not condition.values:
        bounds = ((">=", condition.low), ("<", condition.high))
        tests = [f"{name} {sign} {_number(bound)}" for sign, bound in bounds if bound is not None]
        return " AND ".join(tests) or f"{name} IS NOT NULL"
    if is_truth(column):  # which a database may hold as text, as a boolean, or as 0 and 1
        spellings = "'true', '1'" if condition.values[0].lower() == "true" else "'false', '0'"
        return f"LOWER(CAST({name} AS VARCHAR)) IN ({spellings})"
    values = [_number(number_of(v)) if column.numeric else sql_string(v) for v in condition.values]
    return f"{name} = {values[0]}" if len(values) == 1 else f"{name} IN ({', '.join(values)})"


def _number(value: float) -> str:
    """An exponent makes a long literal a double, where it would be a decimal that rounds otherwise."""
    text = text_of(value).replace("inf", "9e999")
    return text + "e0" if len(text) > _EXACT_DIGITS and "e" not in text else text
