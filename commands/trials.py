"""Small jobs that between them call every kernel.

Each function needs mostly kernels of its own, so that they can run side by side.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .. import api
from ..classifier.train import training_run
from ..ingest.cells import arrow_numbers
from ..jit import compile_other_widths
from ..options.classifier import Training
from ..options.engine import Resources
from ..options.input import Input
from ..storage import sorting, temporary_folder

_ROWS = 1500
_TIGHT: dict[str, Any] = {"memory": "32KB", "workers": 1}


def run_trial(trial: Callable[[Path], None]) -> None:
    with temporary_folder() as folder, warnings.catch_warnings(action="ignore"):
        trial(folder)
    compile_other_widths()


def _table(columns: int, rows: int = _ROWS) -> Any:
    cells = np.random.default_rng(0).integers(0, 6, (rows, columns + 1))
    cells[:, -1] = (cells[:, 0] < 2) & (cells[:, 1] > 2)
    return cells


def _baskets(items: int = 40) -> list[list[int]]:
    chance = np.random.default_rng(0)
    return [[0, 1, 2][: row % 4] + chance.integers(0, items, 5).tolist() for row in range(_ROWS)]


def _mixed_file(folder: Path) -> Path:
    """With quotes, spaces, gaps, and each way to write a number or a date."""
    lines = ["name,size,large,small,day,class"]
    for row in range(_ROWS):
        size = "" if row % 97 == 0 else row * 37 % 1000 / 8
        day = f"2024-{row % 12 + 1:02}-{row % 28 + 1:02}"
        kind = "rare" if row * 37 % 1000 < 100 or row % 53 == 0 else "usual"
        lines.append(f'"a, {row % 5}", {size},{2**60 + row % 50},{row % 40}e-3,{day},{kind}')
    (folder / "mixed.csv").write_text("\n".join(lines))
    return folder / "mixed.csv"


def _class_rules(folder: Path) -> None:
    for algorithm in "confidence", "families":
        for plan in {"workers": 1}, _TIGHT:
            api.mine(_table(5), algorithm=algorithm, min_count=2, min_lift=1.1, **plan).close()
    api.mine(_table(5, 4 * _ROWS) % [2, 6, 6, 6, 6, 6], algorithm="families", **_TIGHT).close()
    api.mine(_table(20), min_count=99, workers=1).close()  # which is estimated first


def _basket_rules(folder: Path) -> None:
    for plan in {"workers": 1}, _TIGHT:
        api.mine(_baskets(), min_confidence=0.5, **plan).close()
        api.itemsets(_baskets(), closed=True, **plan).top(5, min_length=2)
    api.mine(_baskets(400) * 4, min_count=2, memory="64KB", workers=1).close()  # sparse and large
    with api.mine(_baskets(), top=20, workers=1) as rules:
        rules.recommend([0])
    api.discover(_baskets(), workers=1).close()


def _apriori(folder: Path) -> None:
    options: dict[str, Any] = {"algorithm": "apriori", "min_count": 3, **_TIGHT}
    api.mine(_baskets(), itemsets=str(folder / "sets.csv"), **options).close()
    api.mine(_baskets(), general=True, **options).close()
    api.mine(_table(5), min_improvement=0, **options).close()


def _findings(folder: Path) -> None:
    with api.discover(file := _mixed_file(folder), workers=1) as findings:
        findings.apply(file, violations=True)
    api.mine(file, memory="1MB", workers=1).close()
    orders = folder / "orders.txt"
    orders.write_text("".join(f"order{row // 3} item{row % 7}\n" for row in range(_ROWS)))
    api.mine(orders, id_column="column1", item_column="column2", workers=1).close()
    sizes = arrow_numbers(np.ones(64, np.float32))
    api.discover(pa.table({"size": sizes, "n": np.arange(64), "class": np.arange(64) % 2}))


def _classifiers(folder: Path) -> None:
    file = _mixed_file(folder)
    for strategy in "list", "vote", "cba":
        with training_run(file, Input(), Training(strategy=strategy), 64 << 20) as trained:
            trained.score()


def _queries(folder: Path) -> None:
    with api.mine(_table(5), algorithm="families", workers=1) as rules:
        for ending in "csv", "parquet":
            rules.write(folder / f"rules.{ending}")
        rules.report(folder / "report.html")
        rules.filter(general=True, significant=0.05, holdout=_table(5)).top(5, "lift")
        rules.filter(cover=True).top()
        rules.filter(holdout=_table(5), broken=0.05).top()
        rules.apply(_table(5))
    for words in 1, 2:  # more keys than the least budget holds
        keys = np.arange(600_000).reshape(-1, words)
        list(sorting.sort([keys], len(keys), words, Resources(**_TIGHT)))


TRIALS = [_classifiers, _basket_rules, _findings, _apriori, _class_rules, _queries]
