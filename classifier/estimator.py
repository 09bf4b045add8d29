"""The classifier by scikit-learn's conventions."""

import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_array, check_consistent_length, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "RuleClassifier needs scikit-learn: pip install 'rulevault[sklearn]'."
    ) from error

from ..errors import UsageError
from ..ingest.cells import text_of
from ..jit import Array
from ..model import names as naming
from ..options.classifier import Training
from ..options.engine import Resources
from ..options.input import Format, Input
from .exports import write_model
from .predictor import Decisions, Predictor
from .train import train


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies with mined rules, and names the rule behind each prediction.

    `X` is a pandas, polars or Arrow frame, or an array, with any mix of text, numbers and missing
    values. The parameters are the options of the `train` command: `strategy` is "vote", "list" or
    "cba", and `categorical` and `discretize` name columns (those of an array are x0, x1, ...).

    After `fit`, `rules_` lists the rules as text with the default rule last, and `model_` holds
    them with their counts and points.
    """

    def __init__(
        self,
        strategy: str = "vote",
        *,
        max_rules: int | None = None,
        max_length: int | None = None,
        categorical: Any = None,
        discretize: Any = None,
        memory: int | str | None = None,
    ) -> None:
        self.strategy = strategy
        self.max_rules = max_rules
        self.max_length = max_length
        self.categorical = categorical
        self.discretize = discretize
        self.memory = memory

    def fit(self, X: Any, y: Any) -> Self:
        training = Training.take(self.get_params())
        options = Input(categorical=self.categorical, discretize=self.discretize)
        name = getattr(y, "name", None)
        X = _checked(X)
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(range(len(X)), y)
        if y.dtype == object and not all(map(text_of, y[[type(each) is not str for each in y]])):
            raise UsageError("y has missing values; drop those rows.")
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        classes, labels = np.unique(y, return_inverse=True)

        given = getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])])
        *self._names, target = naming.distinct([*given, name or "class"])
        options = replace(options, target=target, categorical=(*options.categorical, target))
        source = _source(X, self._names, {target: labels})
        model = train(source, options, training, Resources.take(self.get_params()).memory).model
        # The engine saw each class as its place, which keeps any kind of label apart and in order.
        target_column = replace(model.target, values=tuple(map(text_of, classes)), numeric=False)
        columns = (*model.schema.columns[:-1], target_column)
        self.model_ = replace(model, schema=replace(model.schema, columns=columns))
        self.classes_, self.rules_ = classes, self.model_.texts
        return self

    def predict(self, X: Any) -> Array:
        rules = self._decide(X).rules
        labels: Array = self.classes_[[rule.label for rule in self.model_.rules]][rules]
        return labels

    def predict_proba(self, X: Any) -> Array:
        return self._decide(X, probabilities=True).probabilities

    def explain(self, X: Any) -> Array:
        """For each row, the text of the rule that decided it. It is one of `rules_`."""
        rules = self._decide(X).rules
        texts: Array = np.array(self.rules_, object)[rules]
        return texts

    def write(self, path: str | os.PathLike[str]) -> None:
        """Save the model as .json (which the `predict` command reads), .pmml or .sql."""
        check_is_fitted(self)
        write_model(self.model_, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _decide(self, X: Any, *, probabilities: bool = False) -> Decisions:
        check_is_fitted(self)
        X = _checked(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        source = _source(X, self._names, {})
        batches = Predictor(self.model_).classify(source, Format(), probabilities=probabilities)
        return Decisions(*map(np.concatenate, zip(*(made for _, made in batches), strict=True)))


def _checked(X: Any) -> Any:
    """A pandas frame, an Arrow table or an array, with at least one row and one column."""
    if hasattr(X, "iloc") and X.ndim == 2 and min(X.shape):
        return X
    if hasattr(X, "__arrow_c_stream__") and len(getattr(X, "shape", ())) == 2 and min(X.shape):
        return pa.table(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # as text, its NaNs would be words
    return check_array(X, dtype=None, ensure_all_finite=False)


def _source(X: Any, names: list[str], more: dict[str, Array]) -> Any:
    if isinstance(X, pa.Table):
        return pa.table(dict(zip(names, X.columns, strict=True)) | more)
    cells = getattr(X, "iloc", X)
    return {name: cells[:, at] for at, name in enumerate(names)} | more
