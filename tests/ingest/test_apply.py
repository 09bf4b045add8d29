import itertools
import random

import numpy as np
import oracle
import pandas as pd
import pytest

from rulevault import UsageError
from rulevault.ingest.encode.apply import apply_schema
from rulevault.options.input import Format

TRAINING = "note,age,kids,member,y\nx,20,1,TRUE,yes\nx,40,2.0,FALSE,no\n"
YOUNG, OLD = "age=(-inf, 30)", "age=[30, inf)"


@pytest.fixture
def schema(read, write):
    return read(write(TRAINING), ignore="note", discretize="age=cuts:30", missing="-1").schema


def applied(source, schema, **options):
    return list(apply_schema(source, Format(**options), schema))


def labels(parts, schema, which="rows"):
    return [
        {schema.labels[item] for item in rows.items[start:stop]}
        for rows in (getattr(part, which) for part in parts)
        for start, stop in itertools.pairwise(rows.starts)
    ]


def test_columns_meet_by_name_and_no_row_is_dropped(schema, write):
    text = "Y,extra,member,KIDS,age\nno,?,true,2,1e9\nmaybe,?,perhaps,01,-5\n?,,,7,-1\n"
    parts = applied(write(text), schema)
    assert labels(parts, schema) == [{OLD, "kids=2.0", "member=TRUE", "y=no"}, {YOUNG}, set()]
    assert parts[0].classes == ["no", "maybe", ""]
    assert parts[0].items.tolist() == [[1, 3, 5, 6], [0, -1, -1, -1], [-1] * 4]
    assert parts[0].batch.schema.names == ["Y", "extra", "member", "KIDS", "age"]
    assert len(labels(parts, schema, "usable_rows")) == 2


def test_a_frame_meets_a_file(schema):
    frame = pd.DataFrame({"member": [True, False], "kids": [1.0, np.nan], "age": [30.0, -1]})
    parts = applied(frame, schema)
    assert labels(parts, schema) == [{OLD, "kids=1", "member=TRUE"}, {"member=FALSE"}]
    assert parts[0].classes is None


@pytest.mark.parametrize("row", [["x", 5, 1, True, "yes"], ["x", 5, 1, True], [5, 1, True]])
def test_sources_with_no_names_meet_by_place(schema, write, row):
    for source in (np.array([row], object), [row], write(",".join(map(str, row)))):
        (found,) = labels(applied(source, schema), schema)
        assert found - {"y=yes"} == {YOUNG, "kids=1", "member=TRUE"}


def test_absent_columns_are_named(schema, write):
    with pytest.raises(UsageError, match="lacks the columns 'kids', 'member'"):
        applied(write("age,y\n1,no\n"), schema)
    with pytest.raises(UsageError, match="has 2 columns"):
        applied(np.zeros((1, 2)), schema)


def test_the_decimal_mark_may_differ(read, write):
    schema = read(write("a;y\n0,5;p\n1,5;q\n"), discretize="a=cuts:1.2").schema
    for source in (write("a,y\n1.125,p\n"), write("a;y\n1,125;p\n"), {"a": [1.125], "y": ["p"]}):
        assert labels(applied(source, schema), schema) == [{"a=(-inf, 1.2)", "y=p"}]


def test_the_weight_column_is_inherited(read, write):
    schema = read(write("a,y,n\np,q,2\n"), weight="n").schema
    assert applied(write("n,a,y\n5,p,q\n"), schema)[0].weights.tolist() == [5]
    assert applied(write("a,y\np,q\n"), schema)[0].weights.tolist() == [1]


def test_the_training_data_gives_the_stored_rows(read, tmp_path, tiny_chunks):
    rng = random.Random(2)
    header, rows = oracle.random_table(rng, 300, [3, 40], missing=0.1)
    rows = [[round(rng.gauss(row[-1] == "k0", 0.5), 6), *row] for row in rows]
    path = oracle.write_table(tmp_path / "data.csv", ["size", *header], rows)
    stored = read(path)
    assert stored.column("size").cuts
    for source in (path, pd.read_csv(path, na_values="?")):
        assert labels(applied(source, stored.schema), stored.schema) == stored.rows


def test_baskets_in_every_layout(read, write):
    schema = read([["tea", "jam"]]).schema
    expected = [{"tea", "jam"}, set()]
    for source, layout in [
        ([["tea", "jam", "tea"], ["rye"]], None),
        (write("jam,tea\nrye\n"), None),
        (write("tea,jam,rye\n1,1,0\n0,0,1\n"), "onehot"),
        (write("id,item\n1,tea\n2,rye\n1,jam\n"), "long"),
    ]:
        assert labels(applied(source, schema, layout=layout), schema) == expected


def test_the_long_layout_is_inherited(read, write):
    path = write("when,who,what\nmon,ada,tea\ntue,ada,jam\n")
    schema = read(path, id_column="who", item_column="what").schema
    assert labels(applied(path, schema), schema) == [{"tea", "jam"}]


@pytest.mark.parametrize(
    "mined", [("True", "False"), ("1", "0"), ("1.0", "0.0"), ("TRUE", "false")]
)
def test_true_and_false_meet_one_and_zero(read, write, mined):
    schema = read(write("a,y\n{},p\n{},q\n".format(*mined))).schema
    expected = [{f"a={value}"} for value in mined]
    for cells in ([True, False], [1, 0], [1.0, 0.0], ["true", "FALSE"], ["1.0", "0.0"]):
        assert labels(applied({"a": cells}, schema), schema) == expected


@pytest.mark.parametrize(
    ("later", "words"),
    [
        (
            "plan,age,paid\na,1,yes.\na,1,yes.\nb,1,no\n",
            r"'paid' .* 'yes\.' \(2 of 3\).*'no', 'yes'",
        ),
        ("plan,age,paid\nA,1,yes\n?,1,no\n?,1,no\n", r"'plan' .* 'A' \(1 of 1\).*'a'; letter case"),
        ("plan,age,paid\na,1 year,yes\n", "'age' .* '1 year' .* numbers"),
    ],
)
def test_a_column_of_values_never_seen_is_named(read, write, later, words):
    schema = read(write("plan,age,paid\na,1,yes\nb,9,no\n"), discretize="age=cuts:5").schema
    with pytest.warns(UserWarning, match=words) as caught:
        applied(write(later), schema)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_a_few_new_values_and_missing_cells_pass_in_silence(read, write):
    schema = read(write("plan,age,paid\na,1,yes\nb,9,no\n"), discretize="age=cuts:5").schema
    assert applied(write("plan,age,paid\na,NA,\nc,NA,\n"), schema)


def test_baskets_of_items_never_seen_are_named(read):
    with pytest.warns(UserWarning, match=r"items are mostly .* 'TEA' \(2 of 3\)"):
        applied([["TEA", "jam"], ["TEA"]], read([["tea", "jam"]]).schema)
