"""Input that workers read in sections gives what the driver reads in one piece."""

import gzip
import os
import random

import oracle
import pandas as pd
import pytest

import rulevault
from rulevault.errors import UsageError
from rulevault.ingest import sections


@pytest.fixture
def both(read, monkeypatch):
    """Reads a source both ways, and returns how many sections succeeded, or 0 if any failed."""

    def both(source, **options):
        whole, staged, counts = read(source, **options), sections.Sections.staged, [0]

        def counted(*arguments):
            counts.append(sum(1 for _ in map(results.append, staged(*arguments))))
            return iter(results)

        with monkeypatch.context() as patch:
            patch.setattr(sections, "SMALLEST_BYTES", 700)
            patch.setattr(sections.Sections, "staged", counted)
            for cores in (1, 2):
                results = []
                assert read(source, cores=cores, **options)[:-1] == whole[:-1]
        return counts[-1]

    return both


def lines(seed, rows=600):
    chance = random.Random(seed)
    cells = [
        [
            chance.choice(["red", '"a, b"', "é", "", "?"]),
            str(chance.randrange(400) / 4),
            f"v{chance.randrange(200)}",
            str(chance.randrange(3)),
            chance.choice(["yes", "no", ""]),
        ]
        for _ in range(rows)
    ]
    return ["colour,size,code,n,y", *(",".join(row) * (chance.random() > 0.02) for row in cells)]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_table_as_it_may_be_saved(both, write, ending, encoding):
    path = write(ending.join(["sep=,", *lines(1)]).encode(encoding))
    assert both(path, **({"encoding": encoding} if encoding == "cp1252" else {})) > 8


@pytest.mark.parametrize(
    "options",
    [{"weight": "n"}, {"discretize": "mdlp"}, {"want_class": False}, {"target": "colour"}],
)
def test_a_table_with_options(both, write, tiny_chunks, options):
    assert both(write("\n".join(lines(2)) + "\n"), **options) > 8


def test_padding_and_classes_that_are_not_available(both, write):
    rows = [f"{n % 7},{n % 5},{n % 3 or 'NA'},," for n in range(900)]
    assert both(write("\n".join(["a,b,y,,", *rows]))) > 8


def test_a_cut_inside_quotes_leaves_the_reading_to_the_driver(both, write):
    rows = [f'"{n % 3}' + "\nk,l" * 40 + f'",{n % 2}' for n in range(60)]
    assert both(write("\n".join(["text,y", *rows]))) == 0


def test_an_error_names_the_line_of_the_whole_file(read, write, monkeypatch):
    monkeypatch.setattr(sections, "SMALLEST_BYTES", 700)
    with pytest.raises(UsageError, match="Line 602 has 2 cells"):
        read(write("\n".join([*lines(3), "a,b"])), cores=2)


def test_dots_after_a_link_lead_where_the_system_says(both, tmp_path):
    (tmp_path / "real" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to("real/inner")
    (tmp_path / "real" / "t.csv").write_text("\n".join(lines(8)), "utf-8")
    (tmp_path / "t.csv").write_text("\n".join(lines(9)), "utf-8")
    assert both(f"{tmp_path}/link/../t.csv") > 8


def test_a_byte_order_mark_in_a_row_is_read_alike_wherever_the_cuts_are(both, write):
    rows = [f"\ufeffv{n % 7},{n % 3}" for n in range(900)]
    assert both(write("\n".join(["a,y", *rows]))) > 8


def test_baskets_after_an_empty_file_take_the_delimiter_of_the_first_with_rows(both, write):
    texts = "", "tea;ice cream\njam;tea;egg\n" * 48, "ice cream\n" * 130
    both([write(text, f"{n}.basket") for n, text in enumerate(texts)])


def test_what_cannot_be_cut_is_read_whole(both, write):
    text = "\n".join(lines(4))
    assert both(write(text.encode("utf-16"))) == 0
    assert both(write(gzip.compress(text.encode()), "t.csv.gz")) == 0


def test_parquet_by_row_groups_and_a_folder_by_files(both, write, tmp_path):
    frame = pd.read_csv(write("\n".join(lines(5))), dtype=str)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=100)
    assert both(tmp_path / "t.parquet") == 6
    for day in range(6):
        (folder := tmp_path / "days" / f"day={day}").mkdir(parents=True)
        part = frame[day::6] if day % 2 else frame[day::6][frame.columns[::-1]]
        part.to_csv(folder / ("p.csv.gz" if day == 3 else "p.csv"), index=False)
    assert both(tmp_path / "days", target="y") > 6


@pytest.mark.parametrize("form", ["plain", "numbered", "packed", "onehot"])
def test_baskets_are_read_as_their_first_rows_settle(both, write, form):
    chance = random.Random(6)
    baskets = [chance.choices("abcdefghijk", k=chance.randrange(90) % 70) for _ in range(300)]
    if form == "onehot":
        rows = [",".join(str(item in basket) for item in "abcde") for basket in baskets]
        assert both(write("\n".join(["a,b,c,d,e", *rows]))) > 8
        return
    separator = ";" if form == "packed" else ","
    rows = [f"T{n:04}," * (form == "numbered") + separator.join(b) for n, b in enumerate(baskets)]
    options = {"item_separator": ";", "delimiter": ","} if form == "packed" else {"ignore": "k"}
    assert both(write("\n".join(rows), "b.basket"), **options) > 8


@pytest.mark.parametrize(("first", "is_cut"), [("# a comment", True), ("@ITEM=1=tea", False)])
def test_baskets_of_numbers(both, write, first, is_cut):
    rows = [f"{n % 7} {n % 5 + 7} {n % 11 + 12}" if n % 50 else "% more" for n in range(900)]
    assert bool(both(write("\n".join([first, *rows]), "b.dat"))) == is_cut


def test_a_file_that_changes_is_not_read_in_sections(read, write, monkeypatch):
    path, of = write("\n".join(lines(7))), sections.Sections.of

    def touching(*arguments):
        cut = of(*arguments)
        os.utime(path, (1, 1))
        return cut

    whole = read(path)
    monkeypatch.setattr(sections, "SMALLEST_BYTES", 700)
    monkeypatch.setattr(sections.Sections, "of", touching)
    again = read(path, cores=2)
    assert again.rows == whole.rows and "the driver read all of it" in again.notes


@pytest.mark.parametrize("algorithm", ["confidence", "apriori", "families"])
@pytest.mark.parametrize("memory", ["64KB", "64MB"])
def test_every_miner_mines_rows_in_several_buckets(tmp_path, monkeypatch, algorithm, memory):
    header, rows = oracle.random_table(random.Random(5), 1500, [12, 9, 4, 3], 3, missing=0.02)
    path, store = oracle.write_table(tmp_path / "t.csv", header, rows), tmp_path / "s"
    monkeypatch.setattr(sections, "SMALLEST_BYTES", 3000)
    options = {"algorithm": algorithm, "memory": memory, "workers": 2, "store": store}
    rulevault.mine(path, **options).close()
    with rulevault.mine(min_confidence=0.6, **options) as result:
        assert len(result.stored.rows.buckets) > 4
        assert oracle.as_dict(result) == oracle.class_rules(header, rows, 0.6)
    with rulevault.mine(min_confidence=0.6, max_length=2, min_count=2, store=store) as result:
        expected = oracle.class_rules(header, rows, 0.6, min_count=2, max_length=2)
        assert oracle.as_dict(result) == expected


def test_a_run_resumes_although_its_rows_are_cut_otherwise(tmp_path, monkeypatch):
    header, rows = oracle.random_table(random.Random(5), 1500, [12, 9, 4, 3], 3)
    path = oracle.write_table(tmp_path / "t.csv", header, rows)
    options = {"store": tmp_path / "s", "min_confidence": 0.6, "workers": 2}

    def interrupt(stage, *_):
        if stage.startswith("Length 2"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sections, "SMALLEST_BYTES", 3000)
        rulevault.mine(path, progress=interrupt, **options)
    with rulevault.mine(path, **options) as result:
        assert result.stats["resumed"] and len(result.stored.rows.buckets) > 4
        assert oracle.as_dict(result) == oracle.class_rules(header, rows, 0.6)
