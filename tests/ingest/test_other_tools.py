"""Files as SPMF, Orange, Weka, R, pandas and spreadsheets write them."""

import datetime
import json
import subprocess
import sys

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import rulevault
from rulevault import UsageError

BASKETS = [{"ale", "rye bread", "nut"}, {"ale", "rye bread"}, {"egg"}, {"nut", "ale"}]
LISTS = [sorted(basket) for basket in BASKETS]
PLAIN = "".join(",".join(items) + "\n" for items in LISTS)


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


PACKINGS = {
    "pipes": "|".join,
    "commas": ", ".join,
    "semicolons": ";".join,
    "lines": "\n".join,
    "python": repr,
    "json": json.dumps,
    "numpy": lambda items: repr(items).replace("', '", "' '"),
    "arules": lambda items: "{" + ",".join(items) + "}",
    "frozenset": lambda items: repr(frozenset(items)),
}


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
def test_a_cell_that_holds_a_basket(read, write, pack):
    cells = [pack(items) for items in LISTS]
    path = write("sale,goods\n" + "".join(f"{n},{quoted(c)}\n" for n, c in enumerate(cells)))
    result = read(path, layout="baskets", item_column="goods")
    assert result.rows == BASKETS and "--item-separator" in result.notes
    assert read(path, id_column="sale", item_column="goods").rows == BASKETS
    assert read({"goods": cells}, layout="baskets").rows == BASKETS
    if "\n" not in cells[0]:
        lone = "".join(f"{quoted(cell)}\n" for cell in cells)
        for text in (lone, "Items\n" + lone):
            assert read(write(text), layout="baskets").rows == BASKETS


def test_lists_that_are_printed_a_line_each(read, write):
    lists = [["it's", 'a "b", c'], [], ["é", "it's"]]
    for spell in (repr, json.dumps):
        path = write("".join(spell(items) + "\n" for items in lists))
        assert read(path, layout="baskets").rows == list(map(set, lists))


def test_the_separator_can_be_named_and_carries_over(read, write):
    path = write('id,goods\n1,"nuts, salted + ale"\n2,"ale + nuts, salted"\n')
    options = {"item_column": "goods", "item_separator": "+"}
    assert read(path, **options).rows == [{"nuts, salted", "ale"}] * 2
    assert read(path, item_column="goods", item_separator="none").rows[0] == {"nuts, salted + ale"}
    with rulevault.mine(path, **options) as rules:
        assert [rule.extra["holdout_count"] for rule in rules.filter(holdout=path)] == [2, 2]
    assert read(write("id,item\n1,oat milk\n2,plum jam\n"), layout="long").rows[0] == {"oat milk"}
    assert read([["a,b"], ["c,d"]]).rows == [{"a,b"}, {"c,d"}]


def test_spmf(read, write, tiny_chunks):
    names = '@CONVERTED_FROM_TEXT\n@ITEM=1=ale\n# a, "b\n@ITEM=2=rye, dark\n'
    text = names + "1 2\n% note\n" * 200 + "@ITEM=3=egg=big\n3 4\n"
    result = read(write(text, "sales.txt"), layout="baskets")
    assert result.rows == [{"ale", "rye, dark"}] * 200 + [{"egg=big", "4"}]
    assert read(write("1 2\n" * 200 + "#end\n", "sales.dat")).rows == [{"1", "2"}] * 200
    assert read(write("#1 menu,ale\n@home,ale\n"), layout="baskets").rows[1] == {"@home", "ale"}
    with pytest.raises(UsageError, match="@ITEM lines"):
        read(write(names + "1 9\n" * 900 + "@ITEM=9=late\n"), layout="baskets")


@pytest.mark.parametrize(
    "header",
    [
        "ill\tage\twho\tzone\nd\tc\ts\td\nclass\t\tmeta\t\n",
        "ill\tage\twho\tzone\nno yes\tcontinuous\tstring\tdiscrete\nclass\t\ti\n",
        "cD#ill\tC#age\tmS#who\tD#zone\n",
    ],
)
def test_orange_tables(read, write, header):
    path = write(header + "no\t30\tAda\t1\nyes\t60\tBo\t2\n", "people.tab")
    result = read(path)
    assert result.rows == [{"ill=no", "age=30", "zone=1"}, {"ill=yes", "age=60", "zone=2"}]
    assert result.schema.columns[-1].name == "ill" and result.column("age").numeric
    assert list(result.left_out) == ["who"]
    assert read(path, target="who").schema.columns[-1].name == "who"


def test_letters_that_are_data_are_not_oranges_types(read, write):
    assert len(read(write("p,q,y\nc,d,d\nm,c,i\nc,d,s\nd,d,d\n")).rows) == 4


def test_orange_quantities(read, write):
    text = "ale=2, nut\nale, egg=0, nut = 1.5\n"
    assert read(write(text, "sales.basket")).rows == [{"ale", "nut"}] * 2
    assert "ale=2" in read(write(text), layout="baskets").rows[0]


@pytest.mark.parametrize("index", [False, True])
def test_baskets_saved_by_pandas(read, write, index):
    assert (
        read(write(pd.DataFrame(map(pd.Series, LISTS)).to_csv(index=index)), layout="baskets").rows
        == BASKETS
    )


def test_baskets_of_numbers_that_only_look_numbered(read, write):
    assert read(write("0 1 2\n3 4\n5 1 2\n", "a.dat")).rows[::2] == [set("012"), set("512")]


@pytest.mark.parametrize("header", ["", "order,items\n"])
@pytest.mark.parametrize("form", ["{}", "T{}00", "2024-{:03}"])
def test_the_number_before_a_basket_is_no_item(read, write, header, form):
    lines = (f"{form.format(3 * n + 8)},{line}\n" for n, line in enumerate(PLAIN.splitlines()))
    result = read(write(header + "".join(lines)), layout="baskets")
    assert result.rows == BASKETS and len(result.left_out) == 1


def test_a_counter_before_baskets_of_numbers(read, write):
    assert read(write("".join(f"{n} 5 7\n" for n in range(30)), "a.dat")).rows == [{"5", "7"}] * 30


@pytest.mark.parametrize(
    "title", ["Weekly sales\n", "Shop data\nExported: Monday\n\n", "Till 4, March 2024\n"]
)
def test_a_title_line_is_no_basket(read, write, title):
    text = title + PLAIN
    assert read(write(text), layout="baskets").rows == BASKETS
    assert len(read(write(text), layout="baskets", no_header=True).rows) > len(BASKETS)


def test_a_lone_product_is_no_title(read, write):
    assert read(write("oat milk\n" + PLAIN), layout="baskets").rows == [{"oat milk"}, *BASKETS]
    assert len(read(write("Corner shop\n1 2\n2 3\n", "a.dat")).rows) == 2


def test_a_first_column_of_row_numbers_is_not_one_hot(read, write):
    result = read(write("sale,ale,nut\n1,1,1\n2,1,0\n3,0,1\n"), layout="onehot")
    assert result.rows == [{"ale", "nut"}, {"ale"}, {"nut"}]
    assert "egg" in read(write("egg,ale,nut\n1,2,1\n2,1,0\n3,0,1\n"), layout="onehot").rows[0]


def test_padded_baskets_are_not_taken_for_a_table(read, write):
    padded = pd.DataFrame(
        map(pd.Series, map(str.split, ["ale egg nut rye", "nut ale", "rye", "egg nut"]))
    )
    for source in (padded, write(padded.to_csv(header=False, index=False))):
        with pytest.raises(UsageError, match="--layout baskets"):
            read(source)
    assert len(read(write("a,b,y\nno,no,no\nno,yes,\nyes,yes,\n")).rows) == 1


def test_true_and_false_columns_are_baskets_unless_a_target_is_named(read, write):
    frame = pd.DataFrame([{name: name in b for name in set().union(*BASKETS)} for b in BASKETS])
    for source in (frame, write(frame.to_csv()), write(frame.to_csv(index=False))):
        assert read(source).rows == BASKETS
    for options in ({"target": "egg"}, {"layout": "table"}, {"want_class": None}):
        assert "egg=True" in read(frame, **options).rows[2]
    assert "egg=1" in read(frame.astype(int)).rows[2]


@pytest.mark.parametrize(
    "header", ["InvoiceNo,Description,Country", "Member_number,Date,itemDescription"]
)
def test_order_lines_get_a_note(read, write, header):
    assert "--layout long" in read(write(header + "\n1,p,q\n1,r,q\n2,p,s\n")).notes
    assert "--layout long" not in read(write(header + "\n1,p,q\n2,r,q\n3,p,s\n")).notes


def test_several_columns_name_a_basket(read, write):
    path = write("who,day,what\n1,2,ale\n2,1,egg\n1,2,nut\n1,1,ale\n2,2,nut\n,2,egg\n")
    options = {"id_column": ["who", "day"], "item_column": "what"}
    assert read(path, **options).rows == [{"ale", "nut"}, {"egg"}, {"ale"}, {"nut"}]
    with rulevault.mine(path, min_confidence=0.5, min_count=1, **options) as rules:
        assert [rule.extra["holdout_confidence"] for rule in rules.filter(holdout=path)] == [
            0.5
        ] * 2


def test_ignoring_a_product_keeps_its_baskets(read, write):
    rest = [basket - {"nut", "egg"} for basket in BASKETS]
    long = "id,item\n" + "".join(f"{n},{item}\n" for n, b in enumerate(LISTS) for item in b)
    for source, layout in ((write(PLAIN), "baskets"), (LISTS, None), (write(long), "long")):
        assert read(source, layout=layout, ignore=["NUT", "egg"]).rows == rest
    assert read(write("2 7\n2 9 1\n", "a.dat"), ignore=2).rows == [{"7"}, {"1", "9"}]
    with pytest.raises(UsageError, match="did you mean 'nut'"):
        read(LISTS, ignore="nuts")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ('"","diet","y"\n"1","meat","rare"\n"2","grass",NA\n', "--missing NA"),
        ("town,y\nSan\u00a0Jose,p\nOslo,q\n", "no-break spaces"),
        ("size,y\n１２,p\n7,q\n", "full-width digits"),
        ("town,y\nOslo.,p\nOslo,q\n", "a full stop"),
        ("order_date,y\n45292,p\n45300,q\n", "a spreadsheet's dates"),
    ],
)
def test_what_may_be_misread_gets_a_note(read, write, text, note):
    assert note in read(write(text)).notes


def test_doubtful_baskets_are_pointed_out(read, write):
    notes = read(write("id,item\n１,ale\nn/a,NA\n"), layout="long").notes
    assert all(each in notes for each in ("Some ids have", "--missing n/a", "--missing NA"))
    with pytest.raises(UsageError, match="Markdown"):
        read(write("```csv\n" + PLAIN + "```\n"), layout="baskets")


ARFF_HEAD = "% By,\n@relation r\n@attribute a { x, 'z%'} % one, two,\n@attribute n integer [1,10]\n"
ARFF_HEAD += "@attribute s string\n@data\n"


def test_arff_comments_ranges_and_tabs(read, write):
    path = write(ARFF_HEAD + "x\t1\tword% a remark\n'z%',,'5\\'%' % it's so\n", "a.arff")
    assert read(path).rows == [{"a=x", "n=1", "s=word"}, {"a=z%", "s=5'%"}]


def test_arff_weights(read, write):
    path = write(ARFF_HEAD + "x,1,p\nx,1,q,{3}\n{2 q}, {2}\n", "a.arff")
    result = read(path)
    assert (result.weights, result.rows[2]) == ([1, 3, 2], {"a=x", "n=0", "s=q"})
    with rulevault.mine(write(ARFF_HEAD + "x,1,q\n", "a.arff")) as rules:
        assert max(rule.extra["holdout_count"] for rule in rules.filter(holdout=path)) == 5


def test_a_hidden_sheet_is_passed_over(read, tmp_path):
    book = openpyxl.Workbook()
    for sheet, value in ((book.active, "hidden"), (book.create_sheet("Shown"), "shown")):
        sheet.append(["a", "y"])
        sheet.append([value, 1])
    book.active = 1
    book.worksheets[0].sheet_state = "hidden"
    book.save(tmp_path / "book.xlsx")
    assert read(tmp_path / "book.xlsx").rows == [{"a=shown", "y=1"}]


def arrow_files(table, folder):
    pyarrow.parquet.write_table(table, folder / "t.parquet")
    pyarrow.feather.write_feather(table, folder / "t.feather")
    with pa.ipc.new_stream(folder / "t.arrow", table.schema) as stream:
        stream.write_table(table)
    return [folder / f"t.{suffix}" for suffix in ("parquet", "feather", "arrow")]


@pytest.mark.parametrize("name", [None, "who"])
def test_a_pandas_index_is_never_a_column(read, tmp_path, name):
    frame = pd.DataFrame({"a": [*"pqr"], "y": [*"stu"]}, pd.Index([7, 2, 3], name=name))
    table = pa.Table.from_pandas(frame)
    for source in (table, *arrow_files(table, tmp_path)):
        assert read(source).schema.source_columns == ("a", "y")


def test_columns_that_share_a_name_keep_their_data(read, tmp_path):
    for path in arrow_files(pa.table([["p"], ["q"], ["r"], ["s"]], [*"abay"]), tmp_path):
        assert read(path).rows == [{"a=p", "b=q", "a_2=r", "y=s"}]


def test_typed_times_read_as_pandas_prints_them_with_or_without_it(read, tmp_path):
    stamps = pd.to_datetime([1_700_000_000_000_000_001, 1_700_000_000_000_000_002, -1])
    frequencies = ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min", "s"]
    columns = {f"per {each}": stamps.to_period(each) for each in frequencies}
    columns |= {"at": stamps, "zoned": stamps.tz_localize("Europe/Oslo")}
    columns |= {"band": pd.interval_range(0, 3), "span": pd.interval_range(0.5, 3.5, closed="left")}
    frame = pd.DataFrame(columns)
    expected = {name: sorted(set(map(str, frame[name]))) for name in frame}
    paths = arrow_files(pa.Table.from_pandas(frame), tmp_path)
    for path in paths:
        assert {c.name: sorted(c.values) for c in read(path).schema.columns} == expected
    script = """
import json, sys, rulevault
class Absent:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
with rulevault.mine(sys.argv[1], max_length=1) as rules:
    print(json.dumps({c.name: sorted(c.values) for c in rules.stored.schema.columns}))
"""
    output = subprocess.check_output([sys.executable, "-c", script, paths[0]], cwd=tmp_path)
    assert json.loads(output) == expected


def test_binned_numbers(read, tmp_path):
    frame = pd.DataFrame({"band": pd.cut([1, 9], [0, 5, 10]), "y": 1})
    assert read(pa.Table.from_pandas(frame)).column("band").values == ("(0, 5]", "(5, 10]")
    frame.to_feather(tmp_path / "t.feather")
    with pytest.raises(UsageError, match="save them as text"):
        read(tmp_path / "t.feather")


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamp_ns"])
def test_infinite_dates(read, kind):
    cells = ["-infinity", str(datetime.date(2024, 3, 1)), "infinity"]
    rows = duckdb.sql(f"select unnest({cells})::{kind} as until, 1 as y")
    assert read(rows).rows == [{f"until={cell}", "y=1"} for cell in cells]
