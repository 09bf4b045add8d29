"""Tables with known causes, and tables with none, for judging `discover`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

Mask = np.ndarray
KINDS = ("normal", "skewed", "whole", "text", "many", "gappy", "date")
_SHARES = (0.3, 0.12, 0.12, 0.28, 0.05, 0.1, 0.03)


class Planted(NamedTuple):
    frame: pd.DataFrame  # the last column is `outcome`: yes or no
    causes: list[tuple[str, Mask]]


def features(rng: np.random.Generator, rows: int, kinds: list[str]) -> pd.DataFrame:
    return pd.DataFrame({f"{kind}{n}": _column(rng, rows, kind) for n, kind in enumerate(kinds)})


def noise(seed: int) -> pd.DataFrame:
    """Tall or wide, of one kind of column or all, with two to five classes or an amount."""
    rng = np.random.default_rng(seed)
    rows, columns = [(70, 150), (200, 40), (1000, 15), (5000, 6), (30, 10)][seed % 5]
    kinds = rng.choice(KINDS, columns) if seed % 3 else [rng.choice(KINDS)] * columns
    frame = features(rng, rows, list(kinds))
    shares = [(0.5, 0.5), (0.1, 0.9), (0.03, 0.97), (0.1, 0.15, 0.2, 0.25, 0.3)][seed % 4]
    classes = np.array(list("abcde"))[rng.choice(len(shares), rows, p=shares)]
    classes[:2] = "a", "b"
    return frame.assign(outcome=rng.lognormal(size=rows) if seed % 7 == 0 else classes)


def planted(seed: int, background: float, rows: int = 30_000, columns: int = 100) -> Planted:
    """Two causes of three conditions and about 60 rows that are always right, and three broader."""
    rng = np.random.default_rng(seed)
    frame = features(rng, rows, list(rng.choice(KINDS, columns, p=_SHARES)))
    chances, causes = np.full(rows, background), []
    unused = list(rng.permutation(frame.columns))
    for length, size, rate in (3, 60, 1), (3, 60, 1), (2, 300, 0.8), (1, 600, 0.6), (2, 150, 0.9):
        wanted = size * max(1, rows / 30_000)
        while True:
            names = rng.choice(unused, length, replace=False)
            parts = [
                _condition(rng, frame[name], (wanted / rows) ** (1 / length)) for name in names
            ]
            mask = np.all([mask for _, mask in parts], axis=0)
            if 0.85 * wanted <= mask.sum() <= 1.2 * wanted:
                break
        unused = [name for name in unused if name not in names]
        chances[mask] = np.maximum(chances[mask], rate)
        causes.append((" & ".join(text for text, _ in parts), mask))
    return Planted(frame.assign(outcome=np.where(rng.random(rows) < chances, "yes", "no")), causes)


def overlap(first: Mask, second: Mask) -> float:
    return (first & second).sum() / (first | second).sum()


def _column(rng: np.random.Generator, rows: int, kind: str) -> np.ndarray:
    def words(count: int) -> np.ndarray:
        shares = rng.dirichlet(np.full(count, 3.0))
        return np.array([f"v{k}" for k in range(count)], object)[rng.choice(count, rows, p=shares)]

    makers: dict[str, Callable[[], np.ndarray]] = {
        "normal": lambda: rng.normal(50, 10, rows).round(3),
        "skewed": lambda: rng.lognormal(3, 1, rows).round(2),
        "whole": lambda: rng.integers(0, rng.choice([8, 30, 100]), rows),
        "text": lambda: words(rng.integers(2, 13)),
        "many": lambda: words(rng.integers(20, 80)),
        "gappy": lambda: np.where(rng.random(rows) < 0.12, np.nan, rng.random(rows).round(4)),
        "date": lambda: np.datetime64("2023-01-01", "s") + rng.integers(0, 730 * 86400, rows),
    }
    return makers[kind]()


def _condition(rng: np.random.Generator, cells: pd.Series, share: float) -> tuple[str, Mask]:
    """A random condition that about this share of the rows meets."""
    name, form = str(cells.name), rng.random()
    if name.startswith("gappy") and form < 0.6:
        return f"{name} is missing", cells.isna().to_numpy()
    if name.startswith("date") and form < 0.8:
        part = rng.choice(["weekday", "hour", "month"])
        cells, name = getattr(cells.dt, part.replace("weekday", "day_of_week")), f"{part}({name})"
    if name.startswith(("text", "many", "weekday")):
        shares = cells.value_counts(normalize=True).sample(frac=1, random_state=rng)
        if form < 0.2:
            return f"{name}!={shares.idxmax()}", (cells != shares.idxmax()).to_numpy()
        chosen = shares.index[: min(4, 1 + int((shares.cumsum() - share).abs().argmin()))]
        return f"{name} in {list(chosen)}", cells.isin(chosen).to_numpy()
    start = rng.choice([0, 1 - share, rng.uniform(0.05, 0.95 - share)])
    low, high = cells.quantile([start, min(1, start + share)], interpolation="lower")
    return f"{name} from {low} to {high}", cells.between(low, high).to_numpy()
