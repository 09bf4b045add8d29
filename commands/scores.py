"""A classifier's score in the terminal."""

import math
from typing import TYPE_CHECKING

from ..text import printable
from .console import Console
from .tables import number_text, print_table

if TYPE_CHECKING:
    from ..classifier.model import Model
    from ..classifier.score import Score

_WIDEST_MATRIX = 20  # classes
_UNSEEN = "(not in training)"


def print_score(out: Console, model: "Model", score: "Score", where: str) -> None:
    """Each class's figures, and then the accuracy, beside what guessing gives."""
    found, common = score.confusion.diagonal().tolist(), model.commonest
    actual, predicted = (score.confusion.sum(axis=axis).tolist() for axis in (1, 0))
    total, table = sum(actual), []
    for k, name in enumerate(model.classes):
        shares = [_share(found[k], predicted[k]), _share(found[k], actual[k])]
        if score.ranks:
            shares += [_share(score.average_precision(k), 1), _share(actual[k], total)]
        table.append([printable(name), rows_text(found[k], actual[k]), *shares])
    if actual[-1]:
        table.append([_UNSEEN, rows_text(0, actual[-1]), *["-"] * (len(table[0]) - 2)])
    ranking = ["average precision", "by guessing"] * score.ranks
    out.paragraph(f"{where}, by class:")
    print_table(out, ["class", "found", "precision", "recall", *ranking], table)
    out.paragraph(
        f"Accuracy {_share(sum(found), total)} ({rows_text(sum(found), total)}); always guessing "
        f"{printable(model.classes[common])} gives {_share(actual[common], total)}."
    )
    if any(2 * found[k] < actual[k] for k in range(len(found)) if k != common):
        out.paragraph(
            "A lower --threshold in `predict` finds more of a rare class, less precisely."
        )


def print_confusion(out: Console, model: "Model", score: "Score") -> None:
    names = list(map(printable, model.classes))
    if len(names) <= _WIDEST_MATRIX:
        lines = zip([*names, _UNSEEN], score.confusion.tolist(), strict=True)
        table = [[name, *map(rows_text, line)] for name, line in lines]
        table = table if score.confusion[-1].any() else table[:-1]
        out.paragraph("Confusion matrix, with a line for each true class:")
        # As a heading, a class would lose its underscores.
        print_table(out, ["class", *[""] * len(names)], [["predicted:", *names], *table])


def rows_text(*counts: float) -> str:
    """Sample weights make fractions of rows."""
    return "/".join(f"{count:,.1f}".removesuffix(".0") for count in counts)


def _share(part: float, whole: float) -> str:
    return number_text("precision", part / whole if whole else math.nan)
