"""Single rules, as Python objects."""

import dataclasses
import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import UsageError
from ..jit import Array
from . import measures
from .notation import ARROW, spell


class _Measure:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, rule: "Rule | None", owner: type) -> float:
        if rule is None:
            raise AttributeError(self._name)
        counts = np.array([[rule.count], [rule.antecedent_count], [rule.consequent_count]])
        return float(measures.compute(self._name, counts[0], counts[1], counts[2], rule.rows)[0])


@dataclass(frozen=True, repr=False)
class Rule:
    """Each measure is an attribute. `extra` holds the columns that a cover or a holdout adds."""

    antecedent: tuple[str, ...]
    consequent: str
    count: int
    antecedent_count: int
    consequent_count: int
    rows: int
    extra: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)
    # Knows how the result read its data. It is no field, so it is neither compared nor listed.
    matcher: dataclasses.InitVar[Callable[..., Array] | None] = None

    support = _Measure()
    coverage = _Measure()
    confidence = _Measure()
    lift = _Measure()
    leverage = _Measure()
    conviction = _Measure()
    odds_ratio = _Measure()
    laplace = _Measure()
    wilson = _Measure()
    chi_squared = _Measure()
    fisher = _Measure()
    jaccard = _Measure()
    cosine = _Measure()
    kulczynski = _Measure()
    all_confidence = _Measure()
    zhang = _Measure()

    def __post_init__(self, matcher: Callable[..., Array] | None) -> None:
        self.__dict__["matcher"] = matcher

    def mask(self, source: Any, **options: Any) -> Array:
        """A boolean for each row or basket of a frame or file: whether it has the antecedent."""
        matcher: Callable[..., Array] | None = self.__dict__["matcher"]
        if matcher is None:
            raise UsageError("This rule belongs to no result; take one from `top` or `explain`.")
        return matcher(self.antecedent, source, options)

    @property
    def length(self) -> int:
        return len(self.antecedent)

    @property
    def text(self) -> str:
        """The rule on one line that is safe to print, and that `explain` reads back."""
        return spell(self.antecedent) + ARROW + spell([self.consequent])

    def __str__(self) -> str:
        figures = f"{self.count} of {self.antecedent_count}, confidence {self.confidence:.4g}"
        others = dict(self.extra)
        doubt = "" if others.pop("significant", True) else "; could be chance"
        extra = "".join(f", {name} {_number(value)}" for name, value in others.items())
        return f"{self.text}  ({figures}, lift {self.lift:.4g}{extra}{doubt})"

    def __repr__(self) -> str:
        return f"<Rule {self}>"


class RuleList(list[Rule]):
    """A list that prints one rule a line, and shows as a table in a notebook."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def _repr_html_(self) -> str:
        names = ["count", "antecedent_count", "confidence", "lift", "wilson"]
        table = [["antecedent", "consequent", *names, *(self[0].extra if self else ())]]
        for rule in self:
            numbers = [*(getattr(rule, name) for name in names), *rule.extra.values()]
            texts = [spell(rule.antecedent), spell([rule.consequent])]
            table.append([*texts, *map(_number, numbers)])
        lines = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for row, tag in zip(table, ["th"] + ["td"] * len(self), strict=True)
        )
        # The classes keep a notebook from typesetting the text between two dollar signs.
        rows = "".join(f"<tr>{line}</tr>" for line in lines)
        return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def _number(value: float) -> str:
    """To four places, unless that would hide a small one, such as a p-value."""
    return f"{value:.3g}" if 0 < abs(value) < 0.001 else str(round(value, 4))
