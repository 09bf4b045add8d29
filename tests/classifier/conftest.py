import numpy as np
import pandas as pd
import pytest

from rulevault import RuleClassifier

ODD = 'it\'s "odd" <&>'


def messy_table(rows, seed, classes=3, new=()):
    """Text that needs quoting, numbers, truths and missing cells, with a noisy class."""
    chance = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": chance.normal(size=rows) * 1e-3,
            "grade": chance.integers(0, 9 + len(new), rows) / 2,
            ODD: chance.choice(["a b", "O'Neil", "x & y", '"q"', "é<", "=1+1", *new], rows),
            "place": chance.choice(["007", "7", "NA", "north", *new], rows),
            "flag": chance.random(rows) < 0.5,
        }
    )
    total = (X["size"] > 0) * 1 + (X["grade"] > 2) + X[ODD].isin(["O'Neil", '"q"', "é<"])
    total += (X["place"] == "007") + X["flag"] * 1 + (chance.random(rows) < 0.1)
    names = np.array(["lo'w", "<mid>", "hi, & up"])
    y = pd.Series(names[np.minimum(total * classes // 5, classes - 1)], name="the class")
    for name in X.columns[:4]:
        X[name] = X[name].mask(chance.random(rows) < 0.08)
    return X, y


@pytest.fixture(scope="session")
def messy():
    return messy_table


@pytest.fixture(scope="session", params=["vote-2", "vote-3", "list-3", "cba-3"])
def fitted(request):
    """A classifier and its training rows."""
    strategy, classes = request.param.split("-")
    X, y = messy_table(900, 0, int(classes))
    return RuleClassifier(strategy).fit(X, y), X, y


@pytest.fixture(scope="session")
def fresh(fitted):
    """Other rows: with unseen values, a number on every cut, and nothing at all."""
    X, _ = messy_table(500, 1, new=["never seen"])
    conditions = [each for rule in fitted[0].model_.rules for each in rule.conditions]
    for name in "size", "grade":
        cuts = {cut for c in conditions if c.column == name for cut in (c.low, c.high)} - {None}
        X.loc[: len(cuts) - 1, name] = sorted(cuts)
    X.iloc[-1, :4] = None
    return X
