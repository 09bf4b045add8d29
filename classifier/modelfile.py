"""The model file: JSON with a format name, a version and a checksum, and one rule a line."""

import hashlib
import json
import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import UsageError
from ..model.column import DATES, Column
from ..model.conditions import Condition
from ..model.schema import Schema
from .model import Model, ModelRule
from .predictor import Predictor

FORMAT = "rulevault-classifier"
VERSION = 2  # which only adds fields, and kinds of column and condition, to version 1

_GLIMPSE = 4096  # bytes, in which a model file names its format


def _body(model: Model) -> dict[str, Any]:
    return {
        "strategy": model.strategy,
        "schema": model.schema.to_plain(),
        "start": model.start,
        "class_weights": model.class_weights,
        "class_counts": model.class_counts,
        "rules": [
            {**vars(rule), "conditions": [each.to_plain() for each in rule.conditions]}
            for rule in model.rules
        ],
    }


def to_json(model: Model) -> str:
    body = _body(model)
    head: dict[str, Any] = {"format": FORMAT, "version": VERSION, "sha256": _digest(body), **body}
    rules = ",\n".join(f"  {json.dumps(rule)}" for rule in head.pop("rules"))
    fields = "".join(f' "{key}": {json.dumps(value)},\n' for key, value in head.items())
    return f'{{\n{fields} "rules": [\n{rules}\n ]\n}}\n'


def read_model(path: str | os.PathLike[str]) -> Model:
    name = os.fspath(path)
    foreign = UsageError(f"{name} is not a RuleVault model; make one with `train -o model.json`.")
    damaged = UsageError(f"The model {name} is damaged or was edited; restore it or train again.")
    try:
        with open(path, "rb") as file:
            text = file.read(_GLIMPSE)
            if FORMAT.encode() not in text:
                raise foreign
            text += file.read()
    except OSError as error:
        raise UsageError(f"{name} cannot be read ({error.strerror}); name a model file.") from None
    try:
        body = dict(json.loads(text))
        form, version, digest = body.pop("format"), body.pop("version"), body.pop("sha256", None)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged from None
    if form != FORMAT:
        raise foreign
    if version not in (1, VERSION):
        raise UsageError(
            f"The model {name} has format version {version}, and this RuleVault reads up to "
            f"version {VERSION}; upgrade RuleVault, or train again."
        )
    try:
        if digest == _digest(body) and _is_sound(model := _model_of(body, version)):
            return model
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, UsageError):
        pass
    raise damaged


def from_version_1(model: Model) -> Model:
    """A model that came out of a pickle of 0.1.0, as its file would be read."""
    return _model_of(_body(model), 1)


def _digest(body: dict[str, Any]) -> str:
    """Of the content, so that new line ends or indents do no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _model_of(body: dict[str, Any], version: int) -> Model:
    if version == 1:
        body = json.loads(json.dumps(body), parse_float=_version_1_cut)
    rules = []
    for rule in body["rules"]:
        conditions = tuple(map(Condition.from_plain, rule["conditions"]))
        rules.append(ModelRule(conditions, rule["label"], rule["points"], tuple(rule["counts"])))
    schema = Schema.from_plain(body["schema"])
    by_class = (tuple(body.get(name, ())) for name in ("start", "class_weights", "class_counts"))
    return Model(body["strategy"], schema, tuple(rules), *by_class)


def _version_1_cut(text: str) -> float:
    """Version 1 rounded a 64-bit integer before it met a cut. This exact cut parts them alike."""
    cut = float(text)
    if not 2**53 < abs(cut) <= 2**64:
        return cut
    middle = (int(math.nextafter(cut, -math.inf)) + int(cut)) // 2
    return middle if float(middle) == cut else middle + 1


def _is_sound(model: Model) -> bool:
    """What the kernels rely on, for a file that another program wrote with a right checksum."""
    classes, features = len(model.classes), model.features
    conditions = {each for rule in model.rules for each in rule.conditions}
    by_class = model.start, model.class_weights, model.class_counts
    Predictor(model)  # which looks up every bound
    return (
        model.schema.has_class
        and all(_fits(each, features[each.column or ""]) for each in conditions)
        and not model.rules[-1].conditions
        and all(len(each) in (0, classes) for each in by_class)
        and all(rule.label in range(classes) for rule in model.rules)
        and all(len(rule.counts) == classes for rule in model.rules)
        and all(c.cuts is None or len(c.values) == len(c.cuts) + 1 for c in model.schema.columns)
    )


def _fits(condition: Condition, column: Column) -> bool:
    """Raises an error if the condition cannot even be tested on such a column."""
    if condition.part and column.dtype != DATES:
        return False
    condition.mask(column, np.zeros(1, column.dtype or int))
    if column.dtype or condition.missing:
        return True
    return len(replace(condition, negated=False).places(column)) >= max(len(condition.values), 1)
