"""A model as a PMML 4.4 RuleSetModel: firstHit for a list, and weightedSum for a vote.

A field lists no values, so that an unseen one is valid. Readers differ on PMML's own date types, so
a date is ISO text, from which derived fields take numbers.
"""

import itertools
from collections.abc import Iterator
from datetime import datetime

from .. import __version__
from ..export.predicates import date_range
from ..export.quoting import PMML_NAMESPACE, xml_attribute
from ..model.column import DATES, INTEGERS, TIME_OF_DAY, Column
from ..model.conditions import WEEKDAYS, Condition, Cut, cut_text, exact_number
from .model import Model, with_export_dtype

# Where each derived number has its digits in 2024-03-01 14:30:00.000000: starts and lengths.
_DIGITS = {
    "year": [(1, 4)],
    "month": [(6, 2)],
    "hour": [(12, 2)],
    "day": [(1, 4), (6, 2), (9, 2)],
    "time": [(12, 2), (15, 2), (18, 2), (21, 6)],
}


def to_pmml(model: Model) -> str:
    return "".join(f"{line}\n" for line in _lines(model))


def _lines(model: Model) -> Iterator[str]:
    features, target = model.features, xml_attribute(model.target.name)
    labels, default = list(map(xml_attribute, model.classes)), model.rules[-1]
    outcomes, dates = model.outcomes, [c for c in features.values() if c.dtype == DATES]
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield f'<PMML xmlns="{PMML_NAMESPACE}" version="4.4">'
    yield f'<Header><Application name="RuleVault" version="{__version__}"/></Header>'
    yield f'<DataDictionary numberOfFields="{len(features) + 1}">'
    for name, column in features.items():
        optype, kind = "continuous" if column.numeric else "categorical", _data_type(column)
        yield f'<DataField name={xml_attribute(name)} optype="{optype}" dataType="{kind}"/>'
    yield f'<DataField name={target} optype="categorical" dataType="string">'
    yield from (f"<Value value={label}/>" for label in labels)
    yield "</DataField>\n</DataDictionary>"
    if dates:
        yield "<TransformationDictionary>"
        yield from itertools.chain.from_iterable(map(_date_fields, dates))
        yield "</TransformationDictionary>"
    yield '<RuleSetModel functionName="classification">\n<MiningSchema>'
    yield from (f"<MiningField name={xml_attribute(name)}/>" for name in features)
    yield f'<MiningField name={target} usageType="target"/>\n</MiningSchema>'
    confidence = default.counts[default.label] / (sum(default.counts) or 1)
    yield f'<RuleSet defaultScore={labels[default.label]} defaultConfidence="{confidence}">'
    yield f'<RuleSelectionMethod criterion="{"weightedSum" if model.is_vote else "firstHit"}"/>'
    for number, (rule, label) in enumerate(zip(model.rules[:-1], outcomes, strict=False), 1):
        rows, right = sum(rule.counts), rule.counts[label]
        tests = [test for c in rule.conditions for test in _tests(features[c.column or ""], c)]
        yield (
            f'<SimpleRule id="{number}" score={labels[label]} recordCount="{rows}" '
            f'nbCorrect="{right}" confidence="{right / (rows or 1)}" weight="{rule.points or 1}">'
            f"{_joined('and', tests)}</SimpleRule>"
        )
    # The fractions settle ties as we do, whatever a reader's own way is.
    for place, (text, points) in enumerate(zip(labels, model.start, strict=False)):
        weight = points + (len(labels) - place) / (len(labels) + 1)
        yield f'<SimpleRule id="start-{place + 1}" score={text} weight="{weight}">'
        yield "<True/></SimpleRule>"
    yield "</RuleSet>\n</RuleSetModel>\n</PMML>"


def _data_type(column: Column) -> str:
    if with_export_dtype(column).dtype == INTEGERS:
        return "integer"
    return "double" if column.numeric else "string"


def _tests(column: Column, condition: Condition) -> list[str]:
    """All of them must hold."""
    name, values = condition.subject, condition.values
    bounds = [("greaterOrEqual", condition.low), ("lessThan", condition.high)]
    tests = [_test(name, operator, bound) for operator, bound in bounds if bound is not None]
    present = f'<SimplePredicate field={xml_attribute(column.name)} operator="isNotMissing"/>'
    if condition.missing:
        return [present.replace('operator="isNotMissing"', 'operator="isMissing"')]
    if not values:
        return [present] * (column.dtype == DATES or not tests) + tests
    if column.dtype == DATES and not condition.part:
        days = map(date_range, values)
        if condition.negated:
            outside = (
                [_test(name, "lessThan", a), _test(name, "greaterOrEqual", b)] for a, b in days
            )
            return [present, *(_joined("or", each) for each in outside)]
        inside = ([_test(name, "greaterOrEqual", a), _test(name, "lessThan", b)] for a, b in days)
        return [present, _joined("or", [_joined("and", each) for each in inside])]
    if sorted(map(str.lower, column.values)) == ["false", "true"]:  # read in any letter case
        cases = (f(value) for value in values for f in (str, str.lower, str.title, str.upper))
        values = tuple(dict.fromkeys(cases))
    read = exact_number if column.numeric or condition.part else str
    literals = map(WEEKDAYS.index if condition.part == "weekday" else read, values)
    if condition.negated:
        return [present, *(_test(name, "notEqual", each) for each in literals)]
    either = _joined("or", [_test(name, "equal", each) for each in literals])
    return [present] * (column.dtype == DATES) + [either]


def _test(name: str, operator: str, value: str | Cut) -> str:
    if isinstance(value, datetime):  # one double would round it, so its day and time are apart
        day, time = int(f"{value.year}{value:%m%d}"), int(f"{value:%H%M%S%f}")
        if not time:
            return _test(f"day({name})", operator, day)
        other_day = _test(f"day({name})", operator.replace("OrEqual", "Than"), day)
        same_day = [_test(f"day({name})", "equal", day), _test(f"time({name})", operator, time)]
        return _joined("or", [other_day, _joined("and", same_day)])
    text = xml_attribute(value if isinstance(value, str) else cut_text(value).replace("inf", "INF"))
    return f'<SimplePredicate field={xml_attribute(name)} operator="{operator}" value={text}/>'


def _date_fields(column: Column) -> Iterator[str]:
    def apply(function: str, *terms: str | int) -> str:
        inner = "".join(t if isinstance(t, str) else constant(t, "integer") for t in terms)
        return f'<Apply function="{function}">{inner}</Apply>'

    def constant(value: object, kind: str = "string") -> str:
        return f'<Constant dataType="{kind}">{value}</Constant>'

    def ref(part: str) -> str:
        return f"<FieldRef field={xml_attribute(f'{part}({column.name})')}/>"

    def field(part: str, value: str, kind: str = 'optype="continuous" dataType="double"') -> str:
        name = xml_attribute(f"{part}({column.name})")
        return f"<DerivedField name={name} {kind}>{value}</DerivedField>"

    def whole(number: str, divisor: int) -> str:
        return apply("floor", apply("/", number, divisor))

    text = apply("concat", f"<FieldRef field={xml_attribute(column.name)}/>", constant("0" * 26))
    if column.date_order == TIME_OF_DAY:
        is_short = apply("equal", apply("substring", text, 2, 1), constant(":"))
        day = apply("if", is_short, constant("1970-01-01T0"), constant("1970-01-01T"))
        text = apply("concat", day, text)
    yield field("text", text, 'optype="categorical" dataType="string"')
    for part, places in _DIGITS.items():
        digits = [apply("substring", ref("text"), *place) for place in places]
        yield field(part, apply("concat", *digits) if digits[1:] else digits[0])
    # Zeller's congruence, whose year starts in March.
    months = apply("+", apply("*", ref("year"), 12), apply("-", ref("month"), 3))
    year, month = whole(months, 12), apply("modulo", months, 12)
    days = apply(
        "+", apply("modulo", ref("day"), 100), whole(apply("+", apply("*", month, 13), 7), 5)
    )
    for sign, divisor in ("+", 1), ("+", 4), ("-", 100), ("+", 400):
        days = apply(sign, days, whole(year, divisor))
    yield field("weekday", apply("modulo", days, 7))


def _joined(operator: str, tests: list[str]) -> str:
    if len(tests) == 1:
        return tests[0]
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(tests)}</CompoundPredicate>'
