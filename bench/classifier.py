"""The classifier beside its peers: accuracy, average precision for a rare class, and speed.

    python bench/classifier.py [FOLDER_OR_CSV ...] [--rare]

A CSV file has a header, its class last, and `?` or nothing for a missing cell. With no argument the
tables are scikit-learn's bundled ones. A row's fold is its index modulo 10, or with --rare
modulo 3. Times are CPU seconds.
"""

import argparse
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would count as CPU time

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score
from sklearn.tree import DecisionTreeClassifier

from rulevault import RuleClassifier
from rulevault.options.classifier import STRATEGIES

PEERS = {"tree": DecisionTreeClassifier, "forest": RandomForestClassifier}
RARE_PEERS = {"vote": "lightgbm", "list": "tree16"}  # the peer that each must be level with


def lightgbm(random_state):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(learning_rate=0.05, n_jobs=1, verbose=-1, random_state=random_state)


MAKERS = PEERS | {"lightgbm": lightgbm, "tree16": partial(PEERS["tree"], max_leaf_nodes=16)}


class Score(NamedTuple):
    merit: float  # accuracy, or average precision
    rules: float  # in a model, on average; for trees, leaves
    seconds: float  # for all the fits


def tables(paths, rare):
    files = [f for path in paths for f in (sorted(path.glob("*.csv")) if path.is_dir() else [path])]
    for file in files:
        with file.open() as lines:
            delimiter = max(",;", key=next(lines).count)
        frame = pd.read_csv(file, sep=delimiter, na_values=["", " ", "?"], keep_default_na=False)
        yield file.stem, frame.dropna(subset=frame.columns[-1])
    for name in () if paths else ("iris", "wine", "breast_cancer", "digits")[3 * rare :]:
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        yield name, frame.assign(target=frame["target"] == 8) if rare else frame


def size_of(model):
    if isinstance(model, RuleClassifier):
        return len(model.rules_) - 1
    if hasattr(model, "booster_"):
        return sum(tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"])
    return sum(tree.get_n_leaves() for tree in getattr(model, "estimators_", [model]))


def cross_validate(name, frame, rare):
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    rarest = frame.iloc[:, -1].value_counts().idxmin()
    if name in MAKERS:
        X = pd.DataFrame(pd.get_dummies(X).to_numpy(float))
    folds, count = [], 3 if rare else 10
    for fold in range(count):
        model = MAKERS[name](random_state=0) if name in MAKERS else RuleClassifier(name)
        held = np.arange(len(y)) % count == fold
        started = time.process_time()
        model.fit(X[~held], y[~held])
        seconds = time.process_time() - started
        if rare:
            risks = model.predict_proba(X[held])[:, list(model.classes_).index(rarest)]
            merit = average_precision_score(y[held] == rarest, risks)
        else:
            merit = np.mean(model.predict(X[held]) == y[held])
        folds.append((merit, size_of(model), seconds))
    merit, rules, seconds = np.mean(folds, axis=0)
    return Score(merit, rules, seconds * count)


def print_line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_scores(title, scores):
    print_line(title, *(f"{s.merit:.3f} ({s.rules:,.0f}, {s.seconds:.1f} s)" for s in scores))


def score_table(paths, models, rare):
    merit = "Average precision for the rarest class" if rare else "Accuracy"
    print(f"{merit} (rules or leaves in a model, CPU time of all the fits)\n")
    print_line("Table", *models)
    print_line("---", *["---:"] * len(models))
    lines = []
    for title, frame in tables(paths, rare):
        lines.append([cross_validate(name, frame, rare) for name in models])
        print_scores(title, lines[-1])
    if not lines:
        return
    means = dict(zip(models, map(Score._make, np.mean(lines, 0) * [1, 1, len(lines)]), strict=True))
    print_scores("mean, with total time", means.values())
    for name, peer in RARE_PEERS.items():
        if rare and {name, peer} <= set(models):
            ours, goal = means[name].merit, means[peer].merit
            verdict = "met" if ours >= goal else "missed"
            print(f"\n{name}: {ours:.3f}, against a target of {goal:.3f} ({peer}): {verdict}")


def synthetic(rows):
    """Five numeric and five text columns, with a class that takes many rules to describe."""
    chance = np.random.default_rng(0)
    numbers, words = chance.normal(size=(5, rows)).round(2), chance.integers(6, size=(5, rows))
    frame = {f"n{k}": numbers[k] for k in range(5)}
    frame |= {f"t{k}": np.array(list("abcdef"))[words[k]] for k in range(5)}
    total = numbers.sum(axis=0) + (words % 2 - 0.5).sum(axis=0) * 2
    return pd.DataFrame(frame), np.array(["low", "mid", "high"])[np.digitize(total, [-1, 1])]


def prediction_rates(rows):
    X, y = synthetic(rows)
    print(f"\nMillions of rows a CPU second, on {rows:,} rows of {X.shape[1]} columns\n")
    print_line("Model", "`predict` on a frame", "The command, CSV to CSV")
    print_line("---", "---:", "---:")
    with tempfile.TemporaryDirectory() as folder:
        X.to_csv(Path(folder, "rows.csv"), index=False)
        command = [sys.executable, Path(__file__).resolve().parent.parent / "cli.py", "predict"]
        for model in (RuleClassifier("list", max_rules=100), RuleClassifier()):
            model.fit(X[:50_000], y[:50_000]).write(Path(folder, "model.json"))
            model.predict(X[:100])
            started = time.process_time()
            model.predict(X)
            in_frame = time.process_time() - started
            started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            arguments = ["model.json", "rows.csv", "-o", "out.csv"]
            subprocess.run([*command, *arguments], cwd=folder, check=True, capture_output=True)
            in_file = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - started
            rates = (f"{rows / seconds / 1e6:.1f}" for seconds in (in_frame, in_file))
            print_line(f"{model.strategy} of {size_of(model)} rules", *rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("paths", nargs="*", type=Path, metavar="FOLDER_OR_CSV")
    parser.add_argument("--models", nargs="+", choices=[*STRATEGIES, *MAKERS])
    parser.add_argument(
        "--rare", action="store_true", help="rank the rarest class (needs lightgbm)"
    )
    parser.add_argument("--rows", type=int, default=2_000_000, help="to predict; 0 skips that")
    arguments = parser.parse_args()
    for strategy in STRATEGIES:  # compiles the kernels, if this is the first run
        RuleClassifier(strategy).fit(*synthetic(200))
    usual = [*itertools.chain(*RARE_PEERS.items())] if arguments.rare else [*STRATEGIES, *PEERS]
    score_table(arguments.paths, arguments.models or usual, arguments.rare)
    if arguments.rows and not arguments.rare:
        prediction_rates(arguments.rows)


if __name__ == "__main__":
    main()
