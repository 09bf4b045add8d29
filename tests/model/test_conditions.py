"""Conditions print and parse back, and select the rows that a plain reading of each cell does."""

import json
import math
import operator
import random
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest

from rulevault import UsageError
from rulevault.model.column import DATES, FLOATS, INTEGERS, MISSING_INTEGER, UNSEEN, Column
from rulevault.model.conditions import Condition, parse_condition
from rulevault.model.layout import NO_ITEM


def printed(value):
    """A float stands for its shortest digits, which beyond 2^53 are another whole number."""
    return (
        int(Decimal(repr(value)))
        if isinstance(value, float) and 2**53 <= abs(value) < math.inf
        else value
    )


PIECES = [*"aAb=<>!,{}[)\\&'\"é\n", " ", " in ", " in {", " is ", "missing", " not", "hour(", "1"]
DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
FLOAT_CELLS = [-1e300, -2.5, -5e-324, 0.0, 1e-7, 0.1 + 0.2, 0.3, 30.0, 2.0**53, 2.0**60, 1e22]
INTEGER_CELLS = [1 - 2**63, -(2**60) - 1, -3, 0, 30, 2**53, 2**53 + 1, 2**60, 2**60 + 1, 2**63 - 1]
NUMBERS = sorted({*FLOAT_CELLS, *INTEGER_CELLS, 2**60 - 1, 2**63, 2**70 + 1, -(2**64)}, key=printed)
MOMENTS = [
    datetime(1, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 999_999),
    datetime(2024, 2, 29, 22, 0, 7),
    *(datetime(2024, 3, 1) + timedelta(hours=41 * n * n) for n in range(20)),
    datetime(2024, 3, 1, 0, 0, 0, 1),
    datetime(9999, 12, 31),
]
PARTS = {
    None: lambda cell: cell,
    "weekday": lambda cell: DAYS[cell.weekday()],
    "hour": lambda cell: cell.hour,
    "month": lambda cell: cell.month,
}
COLUMNS = [
    Column("color", ("blue", "red")),
    Column("age", (), numeric=True, dtype=FLOATS),
    Column("id", (), numeric=True, dtype=INTEGERS),
    Column("sold", (), dtype=DATES),
]
each_seed = pytest.mark.parametrize("seed", range(4))


def awkward(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(1, 4))).strip() or "x"


def spelled(value):
    if isinstance(value, datetime):
        whole_minutes = not (value.second or value.microsecond)
        return value.isoformat(" ", "minutes" if whole_minutes else "auto")
    return str(value).removesuffix(".0")


def random_condition(rng, name, values, cuts, part=None):
    """One of any kind that the values and the cuts allow."""
    kind = rng.choice(["missing", "present", *["values"] * 4 * bool(values), *"<>[" * bool(cuts)])
    if kind == "values":
        chosen = rng.sample(values, rng.randint(1, min(3, len(values))))
        return Condition(name, tuple(map(spelled, chosen)), negated=rng.random() < 0.4, part=part)
    if kind in ("missing", "present"):
        return Condition(name, missing=kind == "missing", part=part)
    low, high = sorted(rng.sample(cuts, 2), key=printed)
    return Condition(
        name, low=None if kind == "<" else low, high=None if kind == ">" else high, part=part
    )


def raw(dtype, cells):
    missing = {FLOATS: math.nan, INTEGERS: MISSING_INTEGER, DATES: "NaT"}[dtype]
    return np.array([missing if cell is None else cell for cell in cells], dtype)


def random_cases(rng):
    """A column, its cells as held and as Python values, and a condition, for each kind."""
    name = awkward(rng)

    def coded(column, cells, values, cuts):
        codes = np.array([*range(len(cells)), NO_ITEM], np.int8)
        return column, codes, [*cells, None], random_condition(rng, name, values, cuts)

    words = sorted({awkward(rng) for _ in range(6)})
    yield coded(Column(name, tuple(words)), words, words, [])
    yield coded(Column(name, tuple(map(spelled, NUMBERS)), True), NUMBERS, NUMBERS, NUMBERS)
    cuts = sorted(rng.sample(NUMBERS, 4), key=printed)
    yield coded(Column(name, (*"abcde",), True, tuple(cuts)), [-math.inf, *cuts], [], cuts)
    for dtype, known in (FLOATS, [*FLOAT_CELLS, math.inf, -math.inf]), (INTEGERS, INTEGER_CELLS):
        condition = random_condition(rng, name, [*NUMBERS, math.inf, -math.inf], NUMBERS)
        cells = [*known, None]
        yield Column(name, (), True, dtype=dtype), raw(dtype, cells), cells, condition
    for part, read in PARTS.items():
        values = sorted(set(map(read, MOMENTS)))
        condition = random_condition(rng, name, values, [] if part == "weekday" else values, part)
        cells = [*MOMENTS, None]
        yield Column(name, (), dtype=DATES), raw(DATES, cells), cells, condition


def meets(cell, condition):
    if cell is None or condition.missing:
        return cell is None and condition.missing
    cell = printed(PARTS[condition.part](cell))
    if condition.values:
        spellings = {spelled(cell)} if isinstance(cell, str | datetime) else set()
        if not spellings:
            spellings = {
                spelled(n)
                for n in [*NUMBERS, *range(24), math.inf, -math.inf]
                if printed(n) == cell
            }
        return spellings.isdisjoint(condition.values) == condition.negated
    low, high = printed(condition.low), printed(condition.high)
    return (low is None or cell >= low) and (high is None or cell < high)


@each_seed
def test_a_mask_equals_a_reading_of_each_cell(seed):
    rng = random.Random(seed)
    for _ in range(150):
        for column, held, cells, condition in random_cases(rng):
            mask = condition.mask(column, held)
            assert mask.dtype == bool
            assert mask.tolist() == [meets(cell, condition) for cell in cells], (column, condition)


@each_seed
def test_a_condition_prints_and_parses_back(seed):
    rng = random.Random(seed)
    for _ in range(150):
        for column, _, _, condition in random_cases(rng):
            assert parse_condition([*COLUMNS, column], condition.text) == condition
            assert Condition.from_plain(json.loads(json.dumps(condition.to_plain()))) == condition


@each_seed
def test_a_name_that_begins_with_another_name(seed):
    """Two conditions can then have one text, so the reading need only print the same."""
    rng = random.Random(seed)
    for _ in range(500):
        values = sorted({"".join(rng.choices("a=!<", k=rng.randint(1, 3))) for _ in range(5)})
        names = {"a" + "".join(rng.choices("a=!<", k=rng.randint(0, 2))) for _ in range(6)}
        columns = [Column(name, tuple(values)) for name in sorted(names)]
        text = random_condition(rng, rng.choice(columns).name, values, []).text
        assert parse_condition(columns, text).text == text


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("color=red", Condition("color", ("red",))),
        ("color!=red", Condition("color", ("red",), negated=True)),
        ("color in {blue, red}", Condition("color", ("blue", "red"))),
        ("age<30", Condition("age", high=30.0)),
        ("age>=30", Condition("age", low=30.0)),
        ("age=[30, 45)", Condition("age", low=30.0, high=45.0)),
        ("age is missing", Condition("age", missing=True)),
        ("id>=9200000000000000001", Condition("id", low=9200000000000000001)),
        ("sold<2024-03-01", Condition("sold", high=datetime(2024, 3, 1))),
        ("weekday(sold) in {Sat, Sun}", Condition("sold", ("Sat", "Sun"), part="weekday")),
        ("hour(sold)>=22", Condition("sold", low=22, part="hour")),
        ("month(sold)=12", Condition("sold", ("12",), part="month")),
    ],
)
def test_the_notation(text, condition):
    assert (parse_condition(COLUMNS, text), condition.text) == (condition, text)


@pytest.mark.parametrize("text", ["tea", "size=XL", "a in {b}"])
def test_a_product_is_its_own_text(text):
    condition = parse_condition([], text)
    assert (condition, condition.text) == (Condition(None, (text,)), text)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        (" Color == RED ", "color=red"),
        ("color in{red,blue,red}", "color in {red, blue}"),
        ("age=(-inf, 30)", "age<30"),
        ("age = [45,inf)", "age>=45"),
        ("age >= 1,500.0", "age>=1500"),
        ("id<=7", "id<8"),
        ("Hour(sold) <= 5", "hour(sold)<6"),
        ("sold<=2024-02-29", "sold<2024-03-01"),
        ("sold>=2024-03-01T08:30:00", "sold>=2024-03-01 08:30"),
    ],
)
def test_other_ways_to_type_a_condition(typed, printed):
    assert parse_condition(COLUMNS, typed).text == printed


@pytest.mark.parametrize("sign", ["<", "<=", ">", ">=", "=", "!="])
def test_each_comparison_is_exact(sign):
    names = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "=": "eq", "!=": "ne"}
    compare = getattr(operator, names[sign])
    for column, cells in zip(COLUMNS[1:], (FLOAT_CELLS, INTEGER_CELLS, MOMENTS), strict=True):
        held = raw(column.dtype, cells)
        for cut in MOMENTS if cells is MOMENTS else [*NUMBERS, math.inf, -math.inf]:
            mask = parse_condition(COLUMNS, f"{column.name}{sign}{spelled(cut)}").mask(column, held)
            assert mask.tolist() == [compare(printed(c), printed(cut)) for c in cells], (
                column,
                cut,
            )
    for day in {moment.date() for moment in MOMENTS}:
        mask = parse_condition(COLUMNS, f"sold{sign}{day}").mask(COLUMNS[3], raw(DATES, MOMENTS))
        assert mask.tolist() == [compare(moment.date(), day) for moment in MOMENTS], day


def test_an_unseen_value_is_present_and_is_no_known_value():
    texts = ["color=red", "color!=red", "color is missing", "color is present"]
    masks = [parse_condition(COLUMNS, text).mask(COLUMNS[0], np.array([UNSEEN])) for text in texts]
    assert np.concatenate(masks).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("color", "not a condition"),
        ("colour=red", "did you mean 'color'"),
        ("color=green", "no color value 'green'"),
        ("color<3", "has no order"),
        ("color in {}", "a set such as"),
        ("color is red", "is missing"),
        ("age<old", "with a number"),
        ("age<nan", "with a number"),
        ("sold<3", "with a date"),
        ("hour(age)=3", "not read as dates"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UsageError, match=message):
        parse_condition(COLUMNS, text)


def test_a_bound_between_the_stored_cuts_is_refused():
    column = Column("age", ("(-inf, 30)", "[30, inf)"), True, (30.0,))
    with pytest.raises(UsageError, match="cut at 30, so it cannot count age<31"):
        Condition("age", high=31.0).mask(column, np.array([0, 1]))
