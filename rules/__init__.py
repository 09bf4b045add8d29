"""The modules that an estimator pickled by 0.1.0 names. Only unpickling imports this."""

import sys
from types import ModuleType

from ..classifier.estimator import RuleClassifier
from ..classifier.model import Model, ModelRule
from ..model.column import Column
from ..model.conditions import Condition
from ..model.schema import Schema

_MOVED: dict[str, dict[str, type]] = {
    "rules.classifier": {},
    "rules.classifier.estimator": {"RuleClassifier": RuleClassifier},
    "rules.classifier.model": {"Model": Model, "Rule": ModelRule, "Condition": Condition},
    "ingest.schema": {"Schema": Schema, "Column": Column},
}

for _name, _classes in _MOVED.items():
    _module = sys.modules[f"rulevault.{_name}"] = ModuleType(f"rulevault.{_name}")
    vars(_module).update(_classes, __path__=[])
