"""A model as a PMML 4.4 RuleSetModel: firstHit for a list, and weightedSum for a vote.

A field lists no values, so that an unseen one is valid and merely meets no condition.
"""

from collections.abc import Iterator

from .. import __version__
from ..export.quoting import PMML_NAMESPACE, xml_attribute
from ..model.column import Column
from ..model.conditions import Condition, Cut, cut_text, exact_number
from .model import Model, exported


def to_pmml(model: Model) -> str:
    return "".join(f"{line}\n" for line in _lines(model))


def _lines(model: Model) -> Iterator[str]:
    features, target = model.features, xml_attribute(model.target.name)
    labels, default = list(map(xml_attribute, model.classes)), model.rules[-1]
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
    yield '<RuleSetModel functionName="classification">\n<MiningSchema>'
    yield from (f"<MiningField name={xml_attribute(name)}/>" for name in features)
    yield f'<MiningField name={target} usageType="target"/>\n</MiningSchema>'
    confidence = default.counts[default.label] / sum(default.counts)
    yield f'<RuleSet defaultScore={labels[default.label]} defaultConfidence="{confidence}">'
    yield f'<RuleSelectionMethod criterion="{"weightedSum" if model.is_vote else "firstHit"}"/>'
    for number, rule in enumerate(model.rules[:-1], 1):
        rows, right = sum(rule.counts), rule.counts[rule.label]
        tests = [test for each in rule.conditions for test in _tests(features[each.subject], each)]
        yield (
            f'<SimpleRule id="{number}" score={labels[rule.label]} recordCount="{rows}" '
            f'nbCorrect="{right}" confidence="{right / rows}" weight="{rule.points or 1}">'
            f"{_joined('and', tests)}</SimpleRule>"
        )
    # The fractions settle ties as we do, whatever a reader's own way is.
    for place, (label, points) in enumerate(zip(labels, model.start, strict=False)):
        weight = points + (len(labels) - place) / (len(labels) + 1)
        yield f'<SimpleRule id="start-{place + 1}" score={label} weight="{weight}">'
        yield "<True/></SimpleRule>"
    yield "</RuleSet>\n</RuleSetModel>\n</PMML>"


def _data_type(column: Column) -> str:
    return "integer" if exported(column).dtype else "double" if column.numeric else "string"


def _tests(column: Column, condition: Condition) -> list[str]:
    field = xml_attribute(column.name)

    def test(operator: str, value: str | Cut) -> str:
        text = value if isinstance(value, str) else cut_text(value).replace("inf", "INF")
        return f'<SimplePredicate field={field} operator="{operator}" value={xml_attribute(text)}/>'

    if not condition.values:
        bounds = (("greaterOrEqual", condition.low), ("lessThan", condition.high))
        tests = [test(operator, bound) for operator, bound in bounds if bound is not None]
        return tests or [f'<SimplePredicate field={field} operator="isNotMissing"/>']
    values = condition.values
    if sorted(map(str.lower, column.values)) == ["false", "true"]:  # read in any letter case
        values = tuple(dict.fromkeys(f(values[0]) for f in (str, str.lower, str.title, str.upper)))
    return [
        _joined("or", [test("equal", exact_number(v) if column.numeric else v) for v in values])
    ]


def _joined(operator: str, tests: list[str]) -> str:
    if len(tests) == 1:
        return tests[0]
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(tests)}</CompoundPredicate>'
