import io
import random

import msgpack
import pytest

from rulevault import UsageError
from rulevault.commands.console import Console
from rulevault.commands.reading import print_reading
from rulevault.model.column import Column
from rulevault.model.schema import Schema


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_text_is_not_retyped(read, write):
    result = read(write(table(a=["007", "7", "NA", "None"], y="ppqq")))
    assert set(result.column("a").values) == {"007", "7", "NA", "None"}
    assert result.column("a").missing == 0


def test_na_is_missing_among_numbers_which_sort_by_size(read, write):
    result = read(write(table(a=[10, "NA", 9, -1.5, "?"], y="ppqqq")))
    assert result.column("a") == Column("a", ("-1.5", "9", "10"), numeric=True, missing=2)


def test_rows_with_no_class_are_counted_and_their_values_forgotten(read, write):
    result = read(write(table(a=["p", "q", "r", "s", "t"], y=[1, "?", "NA", 0, "-"])), missing="-")
    assert result.rows == [{"a=p", "y=1"}, {"a=s", "y=0"}]
    assert result.numbers == [1, 4]
    assert result.column("a").values == ("p", "s")
    assert result.reading["skipped"] == {"with no class": 3}


def test_with_no_class_every_row_and_column_is_ordinary(read, write):
    result = read(write("a,y\np,?\n?,?\n,\nq,r\n"), want_class=False)
    assert result.rows == [{"a=p"}, set(), {"a=q", "y=r"}]
    assert not result.schema.has_class
    assert result.reading["skipped"] == {"blank": 1}


def test_columns_are_named_in_any_case_or_unicode_form(read, write):
    result = read(write("Catégorie,b,c\np,q,r\n"), target="cate\u0301gorie", ignore=" B")
    assert [column.name for column in result.schema.columns] == ["c", "Catégorie"]
    with pytest.raises(UsageError, match="did you mean 'Catégorie'"):
        read(write("Catégorie,b\np,q\n"), target="categorie")


def test_weights(read, write):
    result = read(write("a,y,n\np,q,3\nr,q,0\ns,t,2.0\nu,t,\n"), weight="n")
    assert (result.rows, result.weights) == ([{"a=p", "y=q"}, {"a=s", "y=t"}], [3, 2])
    assert result.reading["skipped"] == {"with no weight": 2}


@pytest.mark.parametrize(
    ("weight", "message"),
    [("1.5", "whole number"), ("-1", "whole number"), ("x", "'x'"), ("1e30", "2,147,483,647")],
)
def test_wrong_weights(read, write, weight, message):
    with pytest.raises(UsageError, match=message):
        read(write(f"a,y,n\np,q,1\np,q,{weight}\n"), weight="n")


def test_twenty_numbers_stay_and_twenty_one_are_cut(read, write):
    rows = range(420)
    path = write(
        table(a=[n // 21 for n in rows], b=[n // 20 for n in rows], y=[n >= 200 for n in rows])
    )
    result = read(path)
    assert len(result.column("a").values) == 20
    assert result.column("b").values == ("(-inf, 9.5)", "[9.5, inf)")
    assert read(path, want_class=False).column("b").method == "frequency"
    assert len(read(path, categorical="b").column("b").values) == 21
    assert len(read(path, discretize="none").column("b").values) == 21


def test_useless_columns_are_left_out_and_each_remedy_works(read, write):
    rows = range(100)
    columns = {
        "customer_id": rows,
        "name": [f"n{n}" for n in rows],
        "noise": [n % 50 for n in rows],
        "dirty": ["oops", *rows[1:]],
        "empty": [""] * 100,
        "size": rows,
        "constant": "k" * 100,
        "y": [n >= 50 for n in rows],
    }
    path = write(table(**columns))
    result = read(path)
    assert [column.name for column in result.schema.columns] == ["size", "constant", "y"]
    assert {name: entry["remedy"] for name, entry in result.left_out.items()} == {
        "customer_id": "--categorical customer_id",
        "name": "--categorical name",
        "noise": "--discretize noise=frequency:5",
        "dirty": "--missing oops",
        "empty": "",
    }
    options = {"categorical": ["customer_id", "name"], "discretize": "noise=frequency:5"}
    assert list(read(path, missing="oops", **options).left_out) == ["empty"]


def test_an_identifier_is_recognised_from_a_sketch(read, write, tiny_chunks, monkeypatch):
    monkeypatch.setattr("rulevault.ingest.inference.profile.SKETCH", 512)
    rows = range(2000)
    result = read(
        write(table(a=[f"k{n}" for n in rows], b=[f"k{n // 2}" for n in rows], y="pq" * 1000))
    )
    assert list(result.left_out) == ["a"]
    assert len(result.column("b").values) == 1000


def test_a_dictionary_beyond_the_budget_is_refused(read, write, monkeypatch):
    monkeypatch.setattr("rulevault.ingest.limits._FREE_BYTES", 0)
    path = write(table(a=[f"k{n // 2}" for n in range(2000)], y="pq" * 1000))
    with pytest.raises(UsageError, match=r"raise --memory.*'a' with --ignore"):
        read(path, memory=1 << 16)


def test_a_target_of_whole_numbers_is_classes_and_an_amount_is_cut(read, write):
    assert len(read(write(table(a="pq" * 300, y=[*range(300)] * 2))).column("y").values) == 300
    amounts = read(write(table(a="pq" * 50, y=[n / 4 for n in range(100)])))
    assert amounts.column("y").cuts == (5, 10, 15, 20)
    assert "--categorical y" in amounts.notes


def test_codes_with_leading_zeros_are_not_cut(read, write):
    result = read(write(table(a=[f"{n // 4:03}" for n in range(120)], y="p" * 60 + "q" * 60)))
    assert result.column("a").values[7] == "007"


@pytest.mark.parametrize(
    ("text", "options", "below"),
    [
        ('a,y\n"1,200",p\n"3,400",q\n', {}, 0),
        ("a;y\n1,200;p\n3,400;q\n", {}, 2),
        ("a;y\n1,200;p\n3,400;q\n", {"decimal": "point"}, 0),
        ("a;y\n1.200;p\n3.400;q\n", {}, 2),
        ("a;b;y\n1.200;0,5;p\n3.400;1,5;q\n", {}, 0),
        ("a;y\n1.200,5;p\n7,5 €;q\n", {}, 1),
        ('a,y\n"$1,200.50",p\n45%,q\n', {}, 1),
    ],
)
def test_separators(read, write, text, options, below):
    result = read(write(text), discretize="a=cuts:100", **options)
    assert result.item_counts["a=(-inf, 100)"] == below


def test_doubts_are_pointed_out(read, write):
    result = read(write(table(a=["Yes", "yes", "no"], b=[2, 2.0, 3], c=['"1,200"', 5, 6], y="ppq")))
    assert result.column("a").values == ("Yes", "no", "yes")
    assert "letter case or spacing stay distinct: 'Yes', 'yes'" in result.notes
    assert "'2', '2.0'" in result.notes
    assert "--decimal comma" in result.notes


SCHEMA = Schema(
    (
        Column("Âge", ("(-inf, 30)", "[30, inf)"), True, (30.0,)),
        Column("a", ("X", "b=c", "x")),
        Column("y", ("<=50K", "yes")),
    ),
    has_class=True,
    source_columns=("id", "Âge", "a", "y"),
)


@pytest.mark.parametrize(
    ("text", "item"),
    [("a\u0302ge = [30,inf)", 1), ("a=X", 2), ("A = x", 4), ("a=b=c", 3), ("<=50k", 5), ("YES", 6)],
)
def test_items_are_found_as_typed(text, item):
    assert SCHEMA.find_item(text) == item


@pytest.mark.parametrize(
    ("text", "message"),
    [("y=yess", "did you mean 'yes'"), ("y", "is a column"), ("zzz", "choose from")],
)
def test_unknown_items_get_help(text, message):
    with pytest.raises(UsageError, match=message):
        SCHEMA.find_item(text)


def test_a_column_that_was_left_out_says_so():
    with pytest.raises(UsageError, match="was left out"):
        SCHEMA.find_column("ID")


def test_labels_stay_distinct():
    labels = Schema((Column("a", ("b=c",)), Column("a=b", ("c",)))).labels
    assert len(set(labels)) == 2


def test_a_schema_survives_the_catalog(read, write):
    schema = read(write("a,y,n\n1,p,2\n5,q,1\n"), discretize="width:2", weight="n").schema
    assert Schema.from_plain(msgpack.unpackb(msgpack.packb(schema.to_plain()))) == schema


def test_the_summary_shows_each_column_and_escapes_controls(read, write):
    result = read(
        write("age,a,y\n1,\x1b[2J,p\n?,[b],q\n9,[b],q\n3,[b],\n"), discretize="age=width:2"
    )
    console = Console(io.StringIO(), 40)
    print_reading(console, result.schema, result.reading)
    assert [" ".join(line.split()) for line in console.file.getvalue().splitlines()] == [
        "Read data.csv: 3 rows, 3 columns, target y.",
        "column type missing values",
        "age number 1 2 intervals by equal width, cut at 5",
        "a text 0 2: \\x1b[2J, [b]",
        "y text 0 2: p, q",
        "Skipped 1 row with no class.",
    ]


def test_the_order_of_rows_does_not_change_the_schema(read, write, tiny_chunks):
    rng = random.Random(1)
    rows = [f"{rng.gauss(n % 2, 1):.3f},v{rng.randrange(40)},{n % 2}\n" for n in range(400)]
    schema = read(write("a,b,y\n" + "".join(rows))).schema
    assert schema.columns[0].cuts
    assert read(write("a,b,y\n" + "".join(sorted(rows)))).schema == schema
