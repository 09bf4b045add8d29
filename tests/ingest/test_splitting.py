import csv
import io
import random

import pytest

from rulevault.ingest.readers.splitting import split, whole_rows_end


@pytest.mark.parametrize("delimiter", ",\t")
def test_any_text_is_split_as_pythons_reader_splits_it(delimiter):
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices('ab"", \t\n', k=rng.randrange(25))) + "\n"
        rows, end = split(text.encode(), delimiter), whole_rows_end(text.encode(), delimiter)
        assert rows.offsets[-1] == end, text
        expected = csv.reader(io.StringIO(text[:end]), delimiter=delimiter, skipinitialspace=True)
        found = rows.rows(0, 99)
        assert found == [row or [""] for row in expected], text


def test_a_run_of_spaces_and_tabs_is_one_delimiter():
    rows = split(b'  a \t "b c"  \n\nd\te\n', " ")
    assert rows.rows(0, 99) == [["a", "b c"], [""], ["d", "e"]]
