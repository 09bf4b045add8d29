"""Tells when later data is mostly values that the rules were not mined from."""

import logging
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...jit import Array
from ...model.names import folded, listing
from ..texts import Texts

_EXAMPLES = 5


class UnseenTally:
    """Counts the filled cells of one column, or the items of baskets, and those never seen.

    `known` is empty for numbers and dates, of which a cell is unseen if it cannot be read. If it is
    `partial`, other values are to be expected, and only another letter case is worth a word.
    """

    def __init__(self, subject: str, known: Sequence[str], partial: bool = False) -> None:
        self._subject, self._known, self._is_partial = subject, known, partial
        self.filled = self._unseen = 0
        self._examples = Counter[str]()

    def add(self, values: Texts, codes: Array | None, filled: Array, unseen: Array) -> None:
        """`filled` and `unseen` are bool[value]. With no `codes`, each value is one cell."""
        if filled.all() and not unseen.any():
            self.filled += values.size if codes is None else len(codes)
            return
        cells = (
            np.ones(values.size, int) if codes is None else np.bincount(codes, None, len(filled))
        )
        self.filled += int(cells[filled].sum())
        self._unseen += int(cells[unseen].sum())
        places = np.flatnonzero(unseen & (cells > 0))
        for at in places[np.argsort(-cells[places], kind="stable")[:_EXAMPLES]]:
            self._examples[values.at(at)] += int(cells[at])

    def warn(self) -> None:
        """Logs it if someone listens to the package's logger, as the command line does."""
        if 2 * self._unseen <= self.filled:
            return
        examples = [value for value, _ in self._examples.most_common(_EXAMPLES)]
        forms = set(map(folded, examples))
        alike = [value for value in self._known if folded(value) in forms]
        if self._is_partial and not alike:
            return
        if alike:
            advice = f"The rules have {listing(alike)}; letter case and spacing must be the same."
        elif self._known:
            advice = f"The rules know {listing(self._known[:_EXAMPLES])}; check that it is right."
        else:
            advice = "The rules compare it as numbers or dates, and take these as missing."
        message = (
            f"{self._subject} mostly values that were never seen, such as {listing(examples)} "
            f"({self._unseen:,} of {self.filled:,}). {advice}"
        )
        if (logger := logging.getLogger("rulevault")).handlers:
            logger.warning(message)
        else:
            warnings.warn(message, UserWarning, stacklevel=2)
