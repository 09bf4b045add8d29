"""Small inputs that other miners get wrong."""

import oracle
import pytest

import rulevault


def found(path, **options):
    with rulevault.mine(path, **options) as result:
        return {
            f"{' '.join(sorted(antecedent))}>{consequent}": f"{count}/{matched}"
            for (antecedent, consequent), (count, matched) in oracle.as_dict(result).items()
        }


def baskets(tmp_path, lines):
    (tmp_path / "b.dat").write_text("\n".join(lines) + "\n")
    return tmp_path / "b.dat"


PAIRS = {f"{a}>{b}": "3/4" for a in "abc" for b in "abc" if a != b}


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        (
            ["tea jam"] * 4 + ["tea", "oat"],
            {"min_confidence": 0.8},
            {"tea>jam": "4/5", "jam>tea": "4/4"},
        ),
        (
            ["tea jam"] * 7 + ["oat"] * 93,
            {"min_support": 0.07},
            {"tea>jam": "7/7", "jam>tea": "7/7"},
        ),
        (["tea jam"] * 7 + ["oat"] * 94, {"min_support": 0.07}, {}),
        (["tea jam"] * 2 + ["jam"], {"min_confidence": 1}, {"tea>jam": "2/2"}),
        (["a", "b"], {"min_count": 1, "min_confidence": 0}, {}),
        (
            ["a b", "a c"] * 2,
            {"min_confidence": 0.5},
            {"a>b": "2/4", "a>c": "2/4", "b>a": "2/2", "c>a": "2/2"},
        ),
        (["a b c"] * 2 + ["a b", "a c", "b c"], {"min_support": 0.4, "min_confidence": 0.7}, PAIRS),
        (["a b", "a c"], {"min_count": 1, "min_confidence": 1}, {"b>a": "1/1", "c>a": "1/1"}),
        (
            ["tea tea jam", "tea", "oat"],
            {"min_count": 1, "min_confidence": 0.5},
            {"tea>jam": "1/2", "jam>tea": "1/1"},
        ),
        (["a b"], {}, {}),
    ],
)
def test_baskets(tmp_path, lines, options, expected):
    assert found(baskets(tmp_path, lines), **options) == expected


def test_no_hidden_length_cap(tmp_path):
    assert len(found(baskets(tmp_path, [" ".join("abcdefghijkl")] * 2))) == 24_564


def test_baskets_with_no_limit_get_a_support_of_a_thousandth(tmp_path):
    path = baskets(tmp_path, ["a b"] * 3 + ["c d"] * 2 + ["e"] * 2995)
    assert set(found(path)) == {"a>b", "b>a"}
    assert len(found(path, min_count=1)) == len(found(path, general=True)) == 4


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
def test_missing_cells_do_not_break_the_pruning(tmp_path, algorithm):
    path = oracle.write_table(tmp_path / "t.csv", "aby", ["x?1", "x?1", "zp0"])
    assert found(path, min_confidence=1, algorithm=algorithm) == {
        "a=x>y=1": "2/2",
        "a=z>y=0": "1/1",
        "b=p>y=0": "1/1",
        "a=z b=p>y=0": "1/1",
    }


def test_ties_are_no_improvement(tmp_path):
    path = oracle.write_table(tmp_path / "t.csv", "aby", ["xp1", "xq1", "zp0", "zq0"] * 2)
    assert len(found(path, min_confidence=1)) == 6
    assert set(found(path, min_confidence=1, min_improvement=0)) == {"a=x>y=1", "a=z>y=0"}


def test_an_improvement_exactly_on_the_threshold_is_kept(tmp_path):
    rows = ["x1"] * 7 + ["x0"] * 3 + ["z1"] * 5 + ["z0"] * 5  # 0.7 against 0.6
    path = oracle.write_table(tmp_path / "t.csv", "ay", rows)
    assert set(found(path, min_confidence=0.7, min_improvement=0.1)) == {"a=x>y=1"}
    assert not found(path, min_confidence=0.7, min_improvement="0.1000000000000001")


@pytest.mark.parametrize("algorithm", ["auto", "confidence", "apriori", "families"])
def test_a_class_with_no_column_beside_it_has_no_rule(tmp_path, algorithm):
    path = oracle.write_table(tmp_path / "t.csv", "ay", ["?v", "?v"])
    with rulevault.mine(path, algorithm=algorithm) as result:
        assert (len(result), oracle.as_dict(result)) == (0, {})


def test_only_pairs_that_occur_are_counted():
    with rulevault.mine(
        [[n, n + 1] for n in range(0, 20_000, 2)], min_count=1, algorithm="apriori"
    ) as result:
        assert (len(result), result.stats["levels"][0]["candidates"]) == (20_000, 10_000)
