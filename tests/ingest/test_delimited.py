import bz2
import csv
import gzip
import io
import lzma
import random
import sys
import threading
import unicodedata
import zipfile

import oracle
import pyarrow as pa
import pytest

from rulevault import UsageError

CLEAN = "city,rate,y\nZürich,0.5,yes\nSão Paulo,1.25,no\nZürich,?,no\nOslo,2,yes\n"
ROWS = [
    {"city=Zürich", "rate=0.5", "y=yes"},
    {"city=São Paulo", "rate=1.25", "y=no"},
    {"city=Zürich", "y=no"},
    {"city=Oslo", "rate=2", "y=yes"},
]
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
    "declared delimiter": "sep=;\n" + CLEAN.replace(",", ";"),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "no-break spaces": CLEAN.replace(",", ",\u00a0"),
    "space before a quote": CLEAN.replace(",yes", ', "yes"'),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of delimiters": CLEAN.replace("no\n", "no\n,,\n"),
    "rows of spaces": CLEAN.replace("no\n", "no\n  \n"),
    "title": "Churn by city\n" + CLEAN,
    "padded title": "Churn by city,,\n,,\n" + CLEAN,
    "title with a comma": "Churn\nExported on Monday, by Ada\n\n" + CLEAN,
    "comments": "# one\n# two\n" + CLEAN,
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows only": CLEAN.replace("s\n", "s,\n").replace("o\n", "o,\n"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "mixed accents": CLEAN.replace("ü", "u\u0308", 1),
    "NA among numbers": CLEAN.replace("?", "NA"),
    "spreadsheet error": CLEAN.replace("?", "#DIV/0!"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_variants_give_the_clean_rows(read, write, text):
    assert read(write(text)).rows == ROWS


def _zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.csv", data)
    return buffer.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": _zipped,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_are_read_and_cut_ones_refused(read, write, suffix):
    data = COMPRESSORS[suffix](CLEAN.encode())
    assert read(write(data, f"data.csv.{suffix}")).rows == ROWS
    with pytest.raises(UsageError, match="cannot be read"):
        read(write(data[:-20], f"data.csv.{suffix}"))


def test_streams_are_read_and_stay_open(read, monkeypatch):
    binary = io.BytesIO(CLEAN.encode())
    assert read(binary).rows == read(io.StringIO(CLEAN.replace("\n", "\r\n"))).rows == ROWS
    assert not binary.closed
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read("-").rows == ROWS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_gives_the_encoding(read, write, encoding):
    data = ("\ufeff" + CLEAN).encode(encoding)
    for source in (write(data), io.BytesIO(data), write(gzip.compress(data), "data.csv.gz")):
        assert read(source).rows == ROWS


def test_other_encodings_need_the_option(read, write):
    path = write(CLEAN.encode("cp1252"))
    with pytest.raises(UsageError, match="--encoding"):
        read(path)
    assert read(path, encoding="cp1252").rows == ROWS


def test_a_late_bad_byte_names_the_option(read, write, tiny_chunks):
    with pytest.raises(UsageError, match="--encoding"):
        read(write(b"a,y\n" + b"p,q\n" * 5000 + b"\xe9,q\n"))


def test_the_first_row_of_a_file_with_no_header_is_kept(read, write):
    result = read(write("3, red, hi\n4, red, lo\n5, ?, hi\n"))
    assert result.rows == [
        {"column1=3", "column2=red", "column3=hi"},
        {"column1=4", "column2=red", "column3=lo"},
        {"column1=5", "column3=hi"},
    ]
    assert "--header" in result.notes


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("low,high,no\nlow,low,yes\nhigh,high,no\nhigh,low,yes\n", 4),
        ("a,b,y\na,b,y\nb,a,n\na,a,y\nb,b,n\n", 4),
        ("a,b,c,class\na,b,c,yes\nb,a,c,no\n", 2),
        ("0,1,2\n5,1,0\n7,0,1\n", 2),
        ("land,2019,2020,2021\nx,1,2,3\nz,4,5,6\n", 2),
        ("0,1,2\n0,1,0\n1,0,2\n", 3),
        ("red,no\nred,no\nred,no\nblue,yes\n", 4),
        ("1,2,3\n0,1,0\n1,0,1\n", 2),
        ("rare,small,yes\nblue,big,no\nred,big,yes\nblue,small,no\n", 4),
        ("tea,jam,class\ntea,,yes\n,jam,no\n", 2),
        ("Sales report, 2020\na,b,y\nx,p,1\nx,q,1\nz,p,0\n", 3),
    ],
)
def test_header_detection(read, write, text, rows):
    assert len(read(write(text)).rows) == rows


@pytest.mark.parametrize("memory", [1 << 20, 512 << 20])
def test_a_wide_table_is_read_as_pythons_reader_reads_it(read, write, tiny_chunks, memory):
    chance = random.Random(0)
    cells = ["", "p", "é", '""', '"p"', '"p,q"', '"p\nq"', '"p""q"', '""""', 'p"q', '"p"q', " p "]
    lines = [",".join(f"c{at}" for at in range(200))]
    lines += [",".join(chance.choices(cells, k=200)) if row % 7 else "" for row in range(40)]
    text = "\n".join(lines)
    rows = csv.DictReader(io.StringIO(text))
    expected = [{f"{name}={cell.strip()}" for name, cell in row.items() if cell} for row in rows]
    assert read(write(text), want_class=False, memory=memory).rows == expected
    with pytest.raises(UsageError, match="has 201 cells"):
        read(write(text + ",p\n"), memory=memory)


def test_options_settle_the_header(read, write):
    assert read(write("1,2\n3,4\n"), header=True).rows == [{"1=3", "2=4"}]
    assert read(write("a,b\nc,d\n"), no_header=True).rows[0] == {"column1=a", "column2=b"}
    assert read(write("1,2\n3,4\n"), target="1").schema.columns[-1].name == "column1"


def test_blank_and_repeated_names_become_distinct(read, write):
    names = read(write(",a,a,a_2,y\n0,p,q,r,s\n")).schema.source_columns
    assert names == ("column1", "a", "a_3", "a_2", "y")


def test_a_ragged_row_is_refused_with_its_line(read, write, tiny_chunks):
    text = "Title\n\na,b,y\n" + 'p,"two\nlines",r\n' * 200 + "p,q\n" + "p,q,r\n" * 50
    with pytest.raises(UsageError, match=r"Line 404 has 2 cells .* 3;.*--layout baskets"):
        read(write(text))
    assert not any(thread.name.startswith("ThreadPool") for thread in threading.enumerate())


def test_a_basket_file_read_as_a_table_suggests_the_layout(read, write):
    with pytest.raises(UsageError, match=r"Line \d .*--layout baskets"):
        read(write("tea,jam\noat\ntea,jam,oat\ntea\n"))


def test_a_quote_that_is_never_closed_loses_no_rows_silently(read, write):
    with pytest.raises(UsageError, match="line 3 is never closed"):
        read(write('a,y\np,q\np,"q\np,q\np,q\n'))


def test_a_quote_inside_a_cell_is_a_character(read, write):
    assert read(write('a,y\n5" disk,p\ntape,q\n')).rows == [{'a=5" disk', "y=p"}, {"a=tape", "y=q"}]


def test_limits_are_refused(read, write, monkeypatch):
    with pytest.raises(UsageError, match="100,001 columns"):
        read(write("a" + ",a" * 100_000 + "\n"))
    monkeypatch.setattr("rulevault.ingest.readers.delimited.MAX_ROW_BYTES", 1000)
    with pytest.raises(UsageError, match="line 2 is longer than the limit"):
        read(write("a,y\n" + "x" * 100_000 + ",p\n"))


@pytest.mark.parametrize(
    ("text", "message"), [("", "no rows"), ("a,y\n", "no rows"), ("a\np\nq\n", "only one column")]
)
def test_tables_with_nothing_to_mine(read, write, text, message):
    with pytest.raises(UsageError, match=message):
        read(write(text))


def test_missing_files_and_folders(read, tmp_path):
    with pytest.raises(UsageError, match="There is no file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(UsageError, match="no file that matches"):
        read(tmp_path / "*.csv")
    with pytest.raises(UsageError, match="holds no data files"):
        read(tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_awkward_cells_survive_any_block_page_and_thread(read, write, tiny_chunks, seed):
    rng = random.Random(seed)
    pool = ["p", 'say "hi"', "a,b", "x;y", "two\nlines", "é", "long value one", "long value two"]
    pool += ["", "?", *(f"v{n}" for n in range(rng.choice([2, 60])))]
    header = [f"name{column}" for column in range(rng.choice([2, 4, 20]))]
    rows = [[rng.choice(pool) for _ in header] for _ in range(200)]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting).writerows([header, *rows])
    path = write(text.getvalue())
    kept = [number for number, row in enumerate(rows, 1) if row[-1] not in ("", "?")]
    small = read(path, page_bytes=256, memory=1 << 16, header=True)
    large = read(path, cores=3, header=True)
    assert small.rows == oracle.baskets_of(header, [rows[number - 1] for number in kept])
    assert small.numbers == kept
    assert sum(small.reading["skipped"].values()) == len(rows) - len(kept)
    assert small[:-1] == large[:-1]
    assert sum(traffic.pages_read for traffic in small.io.parts.values()) > 0
