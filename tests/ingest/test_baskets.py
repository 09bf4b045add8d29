import random

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import rulevault
from rulevault import UsageError

BASKETS = [{"tea", "jam"}, {"tea"}, {"oat", "jam", "tea"}]


@pytest.mark.parametrize(
    "text",
    [
        "tea,jam,\ntea,,\noat,jam,tea\n",
        "tea jam \ntea\n\noat jam  tea",
        "tea;jam;tea\r\ntea\r\noat; jam; tea\r\n",
        '"tea", "jam"\n"tea"\n,,\noat,jam,?,tea\n',
        "Item 1,Item 2,Item 3\ntea,jam,\ntea,,\noat,jam,tea\n",
        "Item(s),Item 1,Item 2,Item 3\n2,tea,jam,\n1,tea,,\n3,oat,jam,tea\n",
        "# Sales\ntea,jam\ntea\noat,jam,tea\n",
    ],
)
def test_basket_files(read, write, text):
    result = read(write(text), layout="baskets")
    assert result.rows == BASKETS
    assert result.schema.products == ("jam", "oat", "tea")


def test_dat_means_baskets_whose_numbers_sort_by_size(read, write):
    result = read(write("10\t9 2\n2 10\n", "sales.dat"))
    assert result.schema.products == ("2", "9", "10")
    assert result.rows == [{"2", "9", "10"}, {"2", "10"}]


def test_items_that_look_like_a_header_are_kept(read, write):
    assert len(read(write("i1,i2,i3\ni2,i5\n"), layout="baskets").rows) == 2


def test_a_title_above_baskets(read, write):
    result = read(write("Weekly sales\n\n" + "tea,jam\n" * 10), layout="baskets")
    assert (result.schema.products, len(result.rows)) == (("jam", "tea"), 10)
    assert "Weekly sales" in result.notes


def test_baskets_with_an_id_and_a_weight(read, write):
    path = write("id,n,first,second\nb1,2,tea,jam\nb2,0,rye\nb3,5,tea\n")
    result = read(path, layout="baskets", id_column="id", weight="n")
    assert (result.rows, result.weights, result.numbers) == (BASKETS[:2], [2, 5], [1, 3])
    assert result.schema.products == ("jam", "tea")


def test_padded_baskets_read_as_a_table_suggest_the_layout(read, write):
    with pytest.raises(UsageError, match="--layout baskets"):
        read(write("Item 1,Item 2,Item 3\ntea,jam,\ntea,,\noat,jam,tea\n"))


def test_python_baskets(read):
    lists = [sorted(basket) for basket in BASKETS]
    padded = pd.DataFrame([[*items, None, None][:3] for items in lists])
    for source in (BASKETS, lists, iter(lists), pd.Series(lists), pl.Series(lists)):
        assert read(source).rows == BASKETS
    for source in (padded, pl.DataFrame({"id": [1, 2, 3], "items": lists})):
        assert read(source, layout="baskets").rows == BASKETS
    assert read([[1, 2.0, None], []]).rows == [{"1", "2"}, set()]
    with pytest.raises(UsageError, match="must be a list of values"):
        read(["tea", "jam"])


def test_zeros_are_not_items(write):
    path = write("tea,jam,oat\n1,1,0\n1,1,0\n0,0,1\n")
    with rulevault.mine(path, layout="onehot", min_confidence=1) as rules:
        assert oracle.as_dict(rules) == {
            (frozenset(["tea"]), "jam"): (2, 2),
            (frozenset(["jam"]), "tea"): (2, 2),
        }


def test_onehot(read, write):
    text = "id,tea,jam,oat,rye\na,TRUE,2,,0\nb,yes,0.0,no,0\n,,,,\nc,1,x,1.0,0\nd,0,0,0,0\n"
    result = read(write(text), layout="onehot", id_column="id")
    assert (result.rows, result.reading["skipped"]) == ([*BASKETS, set()], {"blank": 1})
    with pytest.raises(UsageError, match=r"'who' holds 'a'.*--ignore"):
        read(write(text.replace("id", "who")), layout="onehot")
    for matrix in (np.eye(2, dtype=bool), scipy.sparse.eye(2)):
        assert read(matrix, layout="onehot").rows == [{"column1"}, {"column2"}]


@pytest.mark.parametrize("name", ["id", "TID", "Transaction", "order_no", ""])
def test_the_numbers_of_onehot_rows_are_no_item(read, write, name):
    result = read(write(f"{name},tea,no\n1,1,0\n2,1,1\n3,0,1\n"), layout="onehot")
    assert result.rows == [{"tea"}, {"tea", "no"}, {"no"}]
    assert list(result.left_out) == [name or "column1"]


def test_onehot_columns_may_differ_in_type(read):
    columns = {"tea": [True, False], "jam": [0, 2], "oat": ["no", "yes"], "rye": [1, 0]}
    assert read(columns, layout="onehot").rows == [{"tea", "rye"}, {"jam", "oat"}]


def test_long_form_joins_rows_that_are_apart(read, write):
    result = read(write("id,item\n1,crème\n2,thé\n1,thé\n,jam\n3,\n"), layout="long")
    assert (result.rows, result.numbers) == ([{"crème", "thé"}, {"thé"}], [1, 2])
    assert result.reading["skipped"] == {"with no id": 1, "with no item": 1}


def test_long_form_needs_its_columns(read, write):
    path = write("when,who,what\nmon,ada,tea\ntue,ada,jam\n")
    assert read(path, id_column="WHO", item_column="what").rows == BASKETS[:1]
    with pytest.raises(UsageError, match="--id-column and --item-column"):
        read(path, layout="long")


@pytest.mark.parametrize("seed", range(4))
def test_long_form_beyond_memory(read, write, tiny_chunks, seed):
    rng = random.Random(seed)
    ids = [rng.choice(["huge", f"order {rng.randrange(150)}"]) for _ in range(900)]
    pairs = [(name, f"p{rng.randrange(200)}") for name in ids]
    expected = {}
    for name, item in pairs:
        expected.setdefault(name, set()).add(item)
    path = write("id,item\n" + "".join(f"{name},{item}\n" for name, item in pairs))
    result = read(path, layout="long", page_bytes=256)
    assert result.rows == list(expected.values())
    assert result.numbers == [ids.index(name) + 1 for name in expected]
    assert sum(traffic.records_read for traffic in result.io.parts.values()) > 3 * len(pairs)


@pytest.mark.parametrize("delimiter", " ,")
def test_baskets_across_blocks(read, write, tiny_chunks, delimiter):
    rng = random.Random(5)
    lists = [[str(rng.randrange(300)) for _ in range(rng.randint(1, 9))] for _ in range(400)]
    path = write("\n".join(map(delimiter.join, lists)), "sales.dat")
    assert read(path, page_bytes=256).rows == list(map(set, lists))


def test_table_options_are_refused(read):
    with pytest.raises(UsageError, match="--consequent"):
        read(BASKETS, target="tea")
