"""Seeded data: the paper's table, tables that nothing was tuned on, and Quest-style baskets."""

import argparse
import inspect
import itertools
import random
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

Columns = dict[str, np.ndarray]

_CHUNK = 1_000_000  # rows
_DROPPED_FIRST = ("hyears", "loan", "age", "salary")  # as in section 4.6 of the paper
_QUEST_ITEMS, _QUEST_PATTERNS = 1000, 2000

# Attributes, the range of their numbers of values, Zipf exponent, correlation, classes, noise.
SHAPES = {
    "skewed": (10, (4, 16), 1.5, 0.0, 4, 0.1),
    "correlated": (10, (3, 10), 0.0, 0.7, 3, 0.1),
    "many-values": (6, (20, 3000), 0.7, 0.0, 5, 0.1),
    "many-classes": (8, (4, 14), 0.3, 0.0, 40, 0.05),
    "wide": (22, (2, 8), 1.0, 0.9, 2, 0.0),
    "random": (60, (4, 4), 0.0, 0.0, 2, 1.0),
}


def paper(path: Path, rows: int = 100_000, attributes: int = 9, seed: int = 1) -> None:
    """Table 1 of the confident-rules paper in equal-width bins, with 5 to 12 attributes."""
    if not 5 <= attributes <= 12:
        raise ValueError("The paper's table has 5 to 12 attributes.")
    rng = np.random.default_rng(seed)
    sizes = (min(_CHUNK, rows - done) for done in range(0, rows, _CHUNK))
    _write_table(path, (_people(rng, size, attributes) for size in sizes))


def _people(rng: np.random.Generator, rows: int, attributes: int) -> Columns:
    def bins(shares: np.ndarray, count: int) -> np.ndarray:
        return (shares * count).astype(np.int8)

    def uniform(count: int) -> np.ndarray:
        return rng.integers(count, size=rows, dtype=np.int8)

    salary, age, loan = rng.random((3, rows))
    earns_commission = 20_000 + 130_000 * salary < 75_000
    zipcode = uniform(9)
    house = rng.uniform(0.5, 1.5, rows) * (zipcode + 1)
    columns = {
        "salary": bins(salary, 3),
        "commission": bins(earns_commission * rng.uniform(10, 75, rows) / 75, 8),
        "age": bins(age, 4),
        "elevel": uniform(5),
        "car": uniform(20),
        "zipcode": zipcode,
        "hvalue": bins((house - 0.5) / 13, 5),
        "hyears": uniform(3),
        "loan": bins(loan, 2),
    }
    for name in _DROPPED_FIRST[: max(9 - attributes, 0)]:
        del columns[name]
    columns |= {f"extra{n + 1}": uniform(2) for n in range(attributes - 9)}
    # The paper says only that the class follows from intervals of these three.
    return columns | {"group": (7 * bins(age, 3) + 3 * bins(salary, 3) + 5 * bins(loan, 2)) % 10}


def untuned(path: Path, shape: str = "skewed", rows: int = 100_000, seed: int = 1) -> None:
    """A table whose columns' sizes, frequencies and class function all follow from the seed."""
    attributes, (fewest, most), exponent, correlation, classes, noise = SHAPES[shape]
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log(fewest), np.log(most), attributes)).round().astype(int)
    columns: list[np.ndarray] = []
    for size in sizes:
        weights = np.arange(1.0, size + 1) ** -exponent
        values = rng.choice(size, rows, p=weights / weights.sum())
        if columns:
            parent = columns[rng.integers(len(columns))]
            implied = rng.permutation(max(sizes))[parent] % size
            values = np.where(rng.random(rows) < correlation, implied, values)
        columns.append(values)
    causes = rng.choice(attributes, 3, replace=False)
    label = sum(rng.integers(classes, size=sizes[at])[columns[at]] for at in causes) % classes
    label = np.where(rng.random(rows) < noise, rng.integers(classes, size=rows), label)
    # Values are words, so that no miner takes a column for numbers to be cut into intervals.
    words = np.array([f"v{n}" for n in range(max(*sizes, classes))])
    table = {f"a{n}": words[values] for n, values in enumerate(columns)}
    _write_table(path, [table | {"class": words[label]}])


def quest(path: Path, rows: int = 100_000, size: int = 10, pattern: int = 4, seed: int = 1) -> None:
    """Baskets of mean `size` (T), made of damaged patterns of mean size `pattern` (I)."""
    rng, dice = np.random.default_rng(seed), random.Random(seed)
    patterns = _patterns(rng, dice, pattern)
    weights = rng.exponential(size=len(patterns))
    damage = rng.normal(0.5, 0.1, len(patterns)).clip(0, 0.9).tolist()
    draws = itertools.chain.from_iterable(
        rng.choice(len(patterns), 10_000, p=weights / weights.sum()).tolist()
        for _ in itertools.count()
    )
    held: list[int] = []  # a pattern that did not fit, and starts the next basket
    with path.open("w") as file:
        for room in (rng.poisson(size - 1, rows) + 1).tolist():
            basket, held = set(held), []
            while len(basket) < room and not held:
                drawn = next(draws)
                kept = len(patterns[drawn])
                while kept and dice.random() < damage[drawn]:
                    kept -= 1
                items = dice.sample(patterns[drawn], kept)
                if basket and len(basket) + kept > room and dice.random() < 0.5:
                    held = items
                else:
                    basket.update(items)
            print(*sorted(basket), file=file)


def _patterns(rng: np.random.Generator, dice: random.Random, mean: int) -> list[list[int]]:
    """Each takes some of its items from the one before."""
    popularity = rng.exponential(size=_QUEST_ITEMS).cumsum().tolist()
    patterns: list[list[int]] = [[]]
    for size in (rng.poisson(mean - 1, _QUEST_PATTERNS) + 1).tolist():
        shared = min(round(size * rng.exponential(0.5)), size, len(patterns[-1]))
        items = set(dice.sample(patterns[-1], shared))
        while len(items) < size:
            items.update(dice.choices(range(_QUEST_ITEMS), cum_weights=popularity))
        patterns.append(sorted(items))
    return patterns[1:]


def _write_table(path: Path, chunks: Iterable[Columns]) -> None:
    with path.open("wb") as file:
        for number, chunk in enumerate(chunks):
            options = pyarrow.csv.WriteOptions(
                include_header=number == 0, quoting_style="none", quoting_header="none"
            )
            pyarrow.csv.write_csv(pa.table(chunk), file, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kinds = parser.add_subparsers(required=True)
    for generator in (paper, untuned, quest):
        kind = kinds.add_parser(generator.__name__, help=generator.__doc__)
        kind.set_defaults(generator=generator)
        kind.add_argument("path", type=Path, help="the file to write")
        for each in list(inspect.signature(generator).parameters.values())[1:]:
            kind.add_argument(
                f"--{each.name}",
                type=each.annotation,
                default=each.default,
                choices=SHAPES if each.name == "shape" else None,
                help="default %(default)s",
            )
    values = vars(parser.parse_args())
    try:
        values.pop("generator")(**values)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
