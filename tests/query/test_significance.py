"""--significant finds nothing in noise, and finds a rare rule that was planted in it."""

import dataclasses

import numpy as np
import oracle
import pyarrow as pa
import pytest

import rulevault

HEADER = [*"abcdefgh", "y"]


def noise(seed, rows):
    random = np.random.default_rng(seed)
    return np.column_stack([random.integers(3, size=(rows, 8)), random.random(rows) < 0.05])


def mined(folder, table, confidence):
    path = oracle.write_table(folder / "table.csv", HEADER, table.tolist())
    return rulevault.mine(path, min_confidence=confidence, categorical=HEADER)


@pytest.mark.parametrize("seed", range(20))
def test_noise_has_many_rules_and_none_is_significant(tmp_path, seed):
    with mined(tmp_path, noise(seed, 500), 0.9) as rules:
        assert 25_000 < len(rules) < 35_000
        assert 0.4 < len(rules.filter(min_count=2)) / len(rules) < 0.6
        assert len(rules.filter(max_fisher=0.05)) > 0
        assert len(rules.filter(significant=True)) == 0


@pytest.mark.parametrize("seed", range(20))
def test_a_planted_rule_on_eight_rows_is_found(tmp_path, seed):
    table = noise(seed, 500)
    planted = (table[:, :3] == 0).all(axis=1)
    table[planted, 0] = 1
    table[:8, :3], table[:8, -1] = 0, 1
    with mined(tmp_path, table, 0.9) as rules:
        found = rules.filter(significant=True, consequent="y=1").top(1)
    assert [(rule.text, rule.count) for rule in found] == [("a=0 & b=0 & c=0 -> y=1", 8)]


def test_false_alarms_stay_under_alpha_with_no_confidence_threshold(tmp_path):
    alarms = 0
    for seed in range(40):
        table = np.random.default_rng(seed).integers(2, size=(300, 9))
        with mined(tmp_path, table, 0) as rules:
            alarms += bool(rules.filter(significant=0.2))
    assert alarms <= 0.2 * 40


def as_of_0_1_0(rules):
    reading = {k: v for k, v in rules.stored.reading.items() if k != "supervised_cuts"}
    return rulevault.Rules(dataclasses.replace(rules.stored, reading=reading), lambda: None)


def numbers(seed, planted=False):
    random = np.random.default_rng(seed)
    columns = {f"x{n}": random.random(70) for n in range(150)}
    classes = columns["x0"] < 0.5 if planted else random.random(70) < 0.5
    return pa.table(columns | {"y": np.where(classes, "p", "q")})


def test_cuts_that_were_chosen_from_the_class_are_paid_for():
    tempting = 0
    for seed in range(8):
        with rulevault.mine(numbers(seed), max_length=2) as rules:
            tempting += bool(rules.filter(max_fisher=0.001))
            assert not rules.filter(significant=True)
            assert not as_of_0_1_0(rules).filter(significant=True)
    assert tempting >= 4


def test_a_real_cut_among_them_is_found():
    with rulevault.mine(numbers(0, planted=True), max_length=2) as rules:
        for result in rules, as_of_0_1_0(rules):
            found = result.filter(significant=True, max_length=1)
            assert [rule.antecedent[0][:3] for rule in found] == ["x0="] * 2


def test_a_filter_does_not_shrink_the_space_that_was_searched(tmp_path):
    table = noise(0, 500)
    table[(table[:, :2] == 0).all(axis=1), -1] = 1
    with mined(tmp_path, table, 0.3) as rules:
        significant = oracle.as_dict(rules.filter(significant=True))
        narrow = oracle.as_dict(rules.filter(significant=True, max_length=3, has="a=0"))
    assert narrow
    assert narrow == {r: n for r, n in significant.items() if len(r[0]) <= 3 and "a=0" in r[0]}


@pytest.mark.parametrize("algorithm", ["confidence", "families"])
def test_the_bound_tightens_with_length_inside_a_family(tmp_path, algorithm):
    """Every rule has p = 1 / C(24, 12), which allows 5,633 antecedents in each of 12 lengths.

    There are 1,760 of length 3 and 7,920 of length 4. Length 12 has only 4,096, but is no easier.
    """
    header = [f"c{column}" for column in range(12)] + ["y"]
    path = oracle.write_table(tmp_path / "twins.csv", header, [["u"] * 13, ["v"] * 13] * 12)
    with rulevault.mine(path, algorithm=algorithm) as rules:
        significant = rules.filter(significant=0.05)
        assert len(significant) == len(oracle.as_dict(significant)) == 2 * (12 + 66 + 220)
        assert max(rule.length for rule in significant) == 3
