import bisect
import math
import random
from collections import Counter
from fractions import Fraction

import pytest

from rulevault import UsageError
from rulevault.ingest.encode.apply import apply_schema
from rulevault.ingest.numbers import parse
from rulevault.ingest.texts import Texts
from rulevault.model.numbers import number_of
from rulevault.options.input import Format, Input


@pytest.fixture
def cut(read, write):
    def cut(values, method, classes=None, **options):
        rows = zip(values, classes or "p" * len(values), strict=True)
        text = "a,b,y\n" + "".join(f"{value},k,{label}\n" for value, label in rows)
        return read(write(text), discretize=f"a={method}", **options)

    return cut


def test_mdlp_on_iris(read):
    from sklearn.datasets import load_iris

    columns = read(load_iris(as_frame=True).frame).schema.columns
    assert [column.cuts for column in columns] == [
        (5.55, 6.15),
        (2.95, 3.35),
        (2.45, 4.75),
        (0.8, 1.75),
        None,
    ]


def test_mdlp_needs_a_cut_to_pay(cut):
    # For ppqq the gain is 4 bits, against log2(3) + log2(7) - 2 = 2.39.
    assert cut([1, 2, 3, 4], "mdlp", "ppqq").column("a").cuts == (2.5,)
    # For pqpq the best gain is 1.25 bits, against log2(3) + log2(7) - (2 - 2 * 0.918) = 4.23.
    assert list(cut([1, 2, 3, 4], "mdlp", "pqpq").left_out) == ["a"]


def test_entropy_makes_the_one_best_cut(cut):
    # After the third row 0 + 5 H(1/5) = 3.61 bits are left, and after the fifth 5 H(1/5) too.
    assert cut([1, 2, 4, 8, 9, 10, 11, 12], "entropy", "pppqpqqq").column("a").cuts == (6,)


def test_equal_width(cut):
    result = cut([0, 10, 30, 45, 60], "width:4")
    assert result.column("a").values == ("(-inf, 15)", "[15, 30)", "[30, 45)", "[45, inf)")
    assert list(result.item_counts.values())[:4] == [2, 0, 1, 2]
    assert cut([0.1, 0.3, 0.5], "width:2").column("a").cuts == (0.3,)
    assert cut([0, 10, "inf"], "width:3").column("a").cuts == (3.33333, 6.66667)
    assert cut([0, 3.333331, 10], "width:3").column("a").cuts == (3.333333, 6.66667)


def test_equal_frequency(cut):
    assert cut(range(1, 13), "frequency:3").column("a").cuts == (5, 9)
    assert cut([1, 2, 3, *[9] * 9], "frequency:2").column("a").cuts == (9,)


def test_midpoints(cut):
    assert cut([1, 2, 3, 10, 11, 12], "midpoints:2").column("a").cuts == (6.5,)


def test_tied_quantiles_share_a_bin_and_leave_none_empty(cut):
    result = cut([0, 0, 0, 0, 0, 0, 5, 9, "?"], "frequency:3")
    assert list(result.item_counts.items())[:3] == [
        ("a=(-inf, 5)", 6),
        ("a=[5, 9)", 1),
        ("a=[9, inf)", 1),
    ]
    assert result.rows[-1] == {"b=k", "y=p"}
    assert result.column("a").missing == 1


def test_weights_count_as_rows(read, write):
    path = write("a,y,n\n1,p,6\n2,p,1\n3,p,2\n4,p,3\n")
    assert read(path, weight="n", discretize="frequency:2").column("a").cuts == (2,)


def test_srikant(cut):
    # 2 * 1 / (0.2 * (3 - 1)) = 5 intervals of 4 rows, and two of them fit a support of 40%.
    support = Fraction(1, 5)
    assert cut(range(20), "srikant:3", min_support=support).column("a").cuts == (4, 8, 12, 16)
    assert cut(range(20), "srikant:3:40%", min_count=4).column("a").cuts == (8, 16)
    with pytest.raises(UsageError, match="--min-support"):
        cut(range(20), "srikant:3")


def test_srikant_counts_the_quantitative_columns(read, write):
    path = write("a,b,y\n" + "".join(f"{n},{n},p\n" for n in range(20)))
    result = read(path, discretize="srikant:3", min_support=Fraction(1, 5))
    assert result.column("b").cuts == tuple(range(2, 20, 2))


def test_explicit_cuts(read, write):
    result = read(write("age,y\n29.9,p\n30,p\n45,q\n"), discretize={"AGE": [45, 30]})
    assert [min(row) for row in result.rows] == ["age=(-inf, 30)", "age=[30, 45)", "age=[45, inf)"]


@pytest.mark.parametrize("text", ["bins", "width:1", "width:x", "cuts:", "cuts:nan", "srikant:1"])
def test_wrong_methods(text):
    with pytest.raises(UsageError, match="METHOD is"):
        Input(discretize=text)


def test_methods_that_cannot_apply(cut):
    with pytest.raises(UsageError, match="text such as 'x'"):
        cut([1, "x"], "width:2")
    with pytest.raises(UsageError, match="--target"):
        cut([1, 2], "mdlp", want_class=False)


def naive_mdlp(pairs):
    def entropy(part):
        counts = Counter(label for _, label in part).values()
        return -sum(n / len(part) * math.log2(n / len(part)) for n in counts)

    def spread(part):
        return len({label for _, label in part}) * entropy(part)

    def left_over(at):
        return round(at * entropy(pairs[:at]) + (len(pairs) - at) * entropy(pairs[at:]), 9)

    edges = [at for at in range(1, len(pairs)) if pairs[at][0] != pairs[at - 1][0]]
    if not edges:
        return []
    at = min(edges, key=left_over)
    left, right, classes = pairs[:at], pairs[at:], len({label for _, label in pairs})
    cost = (
        math.log2((len(pairs) - 1) * (3**classes - 2))
        - spread(pairs)
        + spread(left)
        + spread(right)
    )
    if len(pairs) * entropy(pairs) - left_over(at) <= cost:
        return []
    return [*naive_mdlp(left), (left[-1][0] + right[0][0]) / 2, *naive_mdlp(right)]


@pytest.mark.parametrize("seed", range(5))
def test_mdlp_equals_its_naive_twin(cut, tiny_chunks, seed):
    rng = random.Random(seed)
    classes = [rng.randrange(4) for _ in range(300)]
    values = [round(rng.gauss(20 * label, 9)) for label in classes]
    expected = naive_mdlp(sorted(zip(values, classes, strict=True)))
    assert cut(values, "mdlp", classes).column("a").cuts == tuple(expected)


@pytest.mark.parametrize("method", ["mdlp", "frequency:4", "width:4"])
def test_labels_are_exact_when_the_cuts_come_from_a_sample(cut, tiny_chunks, monkeypatch, method):
    monkeypatch.setattr("rulevault.ingest.inference.histogram.MAX_RANGES", 100)
    rng = random.Random(3)
    values = [rng.random() for _ in range(600)]
    result = cut(values, method, [value > 0.5 for value in values])
    column = result.column("a")
    assert min(abs(each - 0.5) for each in column.cuts) < 0.05
    for value, row in zip(values, result.rows, strict=True):
        label = column.values[bisect.bisect(column.cuts, value)]
        low, high = map(float, label[1:-1].split(","))
        assert f"a={label}" in row
        assert low <= value < high


@pytest.mark.parametrize("count", [50, 5000])
@pytest.mark.parametrize("oddities", [[], ["1-2"], ["", "-", ".", "1.2.3", "0x1f", "1_0", "１"]])
def test_every_parser_agrees_with_float(count, oddities):
    rng = random.Random(count)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randrange(-8, 20) for _ in range(count)]
    texts = [*map(repr, numbers), *(f"{number:.3f}" for number in numbers), ".5", "5.", "+5"]
    for mark in ".,":
        marked = [text.replace(".", mark) for text in texts]
        parsed = parse(Texts.of(marked + oddities), mark).tolist()
        assert parsed[: len(texts)] == [number_of(t, mark) for t in marked] == [*map(float, texts)]
        assert all(map(math.isnan, parsed[len(texts) :]))


@pytest.mark.parametrize("start", [2**60, -(2**62), 2**63 + 5])
@pytest.mark.parametrize("method", ["mdlp", "entropy", "frequency:2", "midpoints:2", "width:2"])
def test_integers_that_a_float_would_round_are_cut_exactly(cut, start, method):
    result = cut([start + n for n in range(100)], method, "p" * 50 + "q" * 50)
    assert result.column("a").values == (f"(-inf, {start + 50})", f"[{start + 50}, inf)")
    assert list(result.item_counts.values())[:2] == [50, 50]


@pytest.mark.parametrize("method", ["frequency:7", "width:7", "cuts:1700000000000000301,1.7e18"])
@pytest.mark.parametrize("odd", [[], [0.5], [10**30]])
def test_a_count_of_nanoseconds_is_that_of_its_printed_interval(cut, method, odd):
    rng = random.Random(0)
    values = [17 * 10**17 + rng.randrange(-2000, 2000) for _ in range(300)] + odd
    result = cut(values, method)
    bounds = [Fraction(label[1:].split(",")[0]) for label in result.column("a").values[1:]]
    counts = Counter(bisect.bisect_right(bounds, value) for value in values)
    assert list(result.item_counts.values())[:-2] == [counts[at] for at in range(len(bounds) + 1)]
    (applied,) = apply_schema({"a": values, "b": ["k"] * len(values)}, Format(), result.schema)
    assert Counter(applied.cells[0].tolist()) == counts
