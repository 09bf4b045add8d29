"""How a classifier is built, and how it is applied."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from .base import Options, one_of, option, positive, share, switch

STRATEGIES = ("vote", "list", "cba")
BALANCED = "balanced"


class Threshold(NamedTuple):
    """A class is predicted from this probability on. With no name, each but the commonest is."""

    name: str | None
    probability: float


def _class_weight(value: Any) -> str | dict[str, float]:
    texts = [value] if isinstance(value, str) else value
    if texts == [BALANCED]:
        return BALANCED
    try:
        pairs = value.items() if isinstance(value, Mapping) else (t.rsplit("=", 1) for t in texts)
        weights = {str(name): float(weight) for name, weight in pairs}
        if all(0 <= weight < math.inf for weight in weights.values()):
            return weights
    except (ValueError, TypeError, AttributeError):
        pass
    raise ValueError("balanced, or classes with weights of 0 or more, such as yes=2.5")


def _threshold(value: Any) -> Threshold:
    if isinstance(value, Threshold):
        return value
    name, equals, probability = str(value).rpartition("=")
    return Threshold(name if equals else None, float(share(probability)))


class Training(Options):
    """classifier"""

    strategy: str = option(
        "vote",
        one_of(*STRATEGIES),
        "a weighted vote (default: the most accurate), a short decision list, or CBA's list",
        metavar="|".join(STRATEGIES),
    )
    max_rules: int | None = option(None, positive, "most rules in the model", metavar="N")
    max_length: int | None = option(None, positive, "most conditions in a rule", metavar="K")
    class_weight: str | dict[str, float] | None = option(
        None,
        _class_weight,
        "how much an error on a class costs (default 1), or balanced for classes that count alike",
        metavar="CLASS=WEIGHT",
        nargs="+",
        action="extend",
    )
    sample_weight: str | None = option(
        None, str, "the column that says how much each row matters, in any unit", metavar="COLUMN"
    )


class Predicting(Options):
    """prediction"""

    probabilities: bool = switch("add a column with the probability of each class")
    threshold: Threshold | None = option(
        None,
        _threshold,
        "predict the class, or else any but the commonest, once its probability reaches P",
        metavar="[CLASS=]P",
    )
