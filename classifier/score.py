"""How well predictions match the true classes, in memory that does not grow with the rows."""

import math

import numpy as np

from ..jit import Array
from .model import Model
from .predictor import Predictions

MOST_RANKED = 20  # classes; with more, no average precision is worked out

_LEVELS, _LOG_ODDS = 1 << 15, 16  # probabilities tie if their log-odds are within 0.001


class Score:
    """A confusion matrix, and the histograms that give each class's average precision.

    The last line of `confusion` is for true classes that training never saw.
    """

    def __init__(self, model: Model) -> None:
        classes = len(model.classes)
        self.ranks = classes <= MOST_RANKED
        self.confusion = np.zeros((classes + 1, classes))  # [true class, predicted class]
        self._levels = np.zeros((classes * self.ranks, _LEVELS, 2))  # [class, level, is it true]

    def add(self, labels: Array, weights: Array, made: Predictions) -> None:
        """A label is -1 for an unseen class. If the score `ranks`, it needs the probabilities."""
        weights = weights.astype(float)
        np.add.at(self.confusion, (labels, made.labels), weights)
        for label, levels in enumerate(self._levels):
            shares = made.probabilities[:, label]
            log_odds = np.log((shares + 1e-12) / (1 - shares + 1e-12))
            level = np.clip((1 - log_odds / _LOG_ODDS) * (_LEVELS / 2), 0, _LEVELS - 1)
            np.add.at(levels.ravel(), 2 * level.astype(np.int64) + (labels == label), weights)

    def average_precision(self, label: int) -> float:
        """The mean, over the class's rows, of the precision among the rows ranked as high."""
        if not self.ranks or not self.confusion[label].any():
            return math.nan
        hits, rows = self._levels[label, :, 1], self._levels[label].sum(axis=1)
        precisions = np.cumsum(hits)[hits > 0] / np.cumsum(rows)[hits > 0]
        return float(np.average(precisions, weights=hits[hits > 0]))
