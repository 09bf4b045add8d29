"""The classifier by scikit-learn's conventions."""

import os
from collections.abc import Mapping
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
from ..ingest.inference.id_detection import counts_rows
from ..ingest.inference.staged_column import MANY_ROWS, is_id_name
from ..jit import Array
from ..model import names as naming
from ..model.layout import MAX_ROWS
from ..options.classifier import Predicting, Training
from ..options.engine import Resources
from ..options.input import Discretizer, Format, Input
from .exports import write_model
from .modelfile import from_version_1
from .predictor import Predictions, Predictor
from .train import training_run


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies with mined rules, and names the rule behind each prediction.

    `X` is a pandas, polars or Arrow frame, or an array, with any mix of text, numbers and missing
    values. The parameters are the options of the `train` command: `strategy` is "vote", "list" or
    "cba", `class_weight` is "balanced" or a weight for each class, and
    `categorical` and `discretize` name columns (those of an array are x0, x1, ...).

    After `fit`, `rules_` lists the rules as text with the default rule last, and `model_` holds
    them with their counts and points.
    """

    def __init__(
        self,
        strategy: str = "vote",
        *,
        max_rules: int | None = None,
        max_length: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical: Any = None,
        discretize: Any = None,
        memory: int | str | None = None,
    ) -> None:
        self.strategy = strategy
        self.max_rules = max_rules
        self.max_length = max_length
        self.class_weight = class_weight
        self.categorical = categorical
        self.discretize = discretize
        self.memory = memory

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Whole weights repeat their rows. Others say how much each row matters, in any unit."""
        options = Input(categorical=self.categorical, discretize=self.discretize)
        name = getattr(y, "name", None)
        X = _checked(X)
        validate_data(self, X, y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(range(len(X)), y)
        if y.dtype == object and not all(map(text_of, y[[type(each) is not str for each in y]])):
            raise UsageError("y has missing values; drop those rows.")
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        given = getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])])
        *self._names, target, weight = naming.distinct([*given, name or "class", "sample weight"])

        settings, more = self.get_params(), {}
        if sample_weight is not None:
            weights = _checked_weights(sample_weight, len(y))
            kept = np.flatnonzero(weights)
            X, y, more[weight] = _rows_of(X, kept), y[kept], weights[kept]
            if (weights % 1).any() or weights.sum() > MAX_ROWS:
                settings["sample_weight"] = weight
            else:
                options = replace(options, weight=weight)
        classes, more[target] = np.unique(y, return_inverse=True)
        if isinstance(self.class_weight, Mapping):
            settings["class_weight"] = _by_place(self.class_weight, classes)
        source = _source(X, self._names, more)
        options = replace(options, target=target, categorical=(*options.categorical, target))
        options = _with_counters(options, source, self._names)
        training, memory = Training.take(settings), Resources.take(settings).memory
        with training_run(source, options, training, memory) as trained:
            model = trained.model
        # The engine saw each class as its place, which keeps any kind of label apart and in order.
        target_column = replace(model.target, values=tuple(map(text_of, classes)), numeric=False)
        columns = (*model.schema.columns[:-1], target_column)
        self.model_ = replace(model, schema=replace(model.schema, columns=columns))
        self.classes_, self.rules_ = classes, self.model_.texts
        return self

    def predict(self, X: Any, *, threshold: float | str | None = None) -> Array:
        """With a threshold, any class but the commonest is predicted from that probability on."""
        labels = self._decide(X, self._predictor(threshold)).labels
        predicted: Array = self.classes_[labels]
        return predicted

    def predict_proba(self, X: Any) -> Array:
        return self._decide(X, self._predictor(None), probabilities=True).probabilities

    def explain(self, X: Any, *, threshold: float | str | None = None) -> Array:
        """For each row, the text of the rule that decided it."""
        predictor = self._predictor(threshold)
        texts: Array = np.array(predictor.texts, object)[self._decide(X, predictor).rules]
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "class_weight" not in state:  # 0.1.0 pickled it
            state["class_weight"] = None
            if "model_" in state:
                state["model_"] = model = from_version_1(state["model_"])
                state["rules_"] = model.texts
        super().__setstate__(state)

    def _predictor(self, threshold: float | str | None) -> Predictor:
        check_is_fitted(self)
        return Predictor(self.model_, Predicting.take({"threshold": threshold}).threshold)

    def _decide(self, X: Any, predictor: Predictor, *, probabilities: bool = False) -> Predictions:
        X = _checked(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        source = _source(X, self._names, {})
        batches = predictor.classify(source, Format(), probabilities=probabilities)
        return Predictions(*map(np.concatenate, zip(*(made for *_, made in batches), strict=True)))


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


def _rows_of(X: Any, rows: Array) -> Any:
    return X.take(rows) if isinstance(X, pa.Table) else getattr(X, "iloc", X)[rows]


def _checked_weights(sample_weight: Any, rows: int) -> Array:
    weights: Array = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="weight")
    if weights.shape != (rows,) or weights.min() < 0 or not weights.any():
        raise UsageError("sample_weight needs a weight of 0 or more for each row, not all zero.")
    return weights


def _by_place(class_weight: Mapping[Any, float], classes: Array) -> dict[int, float]:
    """As in scikit-learn, a fold may lack a class that has a weight, if no other lacks a weight."""
    weights = {at: class_weight[k] for at, k in enumerate(classes.tolist()) if k in class_weight}
    if len(weights) < min(len(class_weight), len(classes)):
        raise UsageError(f"class_weight names a class that is not among {classes.tolist()}.")
    return weights


def _with_counters(options: Input, source: Any, names: list[str]) -> Input:
    """A file's row numbers are left out, but a column of `X` that counts up is there to use."""
    if any(method.column is None for method in options.discretize):
        return options
    kept = []
    for at, name in enumerate(names):
        if name not in options.columns and not is_id_name(name):
            cells = np.asarray(source[name] if _has_numbers(source[name]) else (), float)
            rows = np.flatnonzero(~np.isnan(cells))
            if len(rows) >= MANY_ROWS and counts_rows([(cells[rows], rows)], at == 0):
                kept.append(Discretizer(name, "none"))
    return replace(options, discretize=(*kept, *options.discretize))


def _has_numbers(column: Any) -> bool:
    if isinstance(column, pa.ChunkedArray):
        return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))
    return column.dtype.kind in "iuf"
