import random

import oracle
import pyarrow as pa
import pytest

import rulevault

AWKWARD_VALUES = [
    'say "hi"',
    "it's",
    "a,b",
    "Salt & Pepper",
    "R&D \\& co",
    "two\nlines",
    "carriage\rreturn",
    "tab\there",
    "<script>alert(1)</script>",
    "]]> --> &amp;",
    "\x1b[31mred",
    "_x001B_",
    "back\\slash\\",
    "'); DROP TABLE data; --",
    "crème 日本 🙂",
    "line\u2028separator",
    "<=50K",
    "{0} %s $1",
    "long " * 40 + "end",
]
AWKWARD_HEADER = ["=1+1", "na\"me's", "select", "@class, <b>"]


class Case:
    """A table in a file, its mined rules, and the oracle's."""

    def __init__(self, folder, header, rows, confidence, **options):
        self.header, self.rows = header, rows
        self.path = oracle.write_table(folder / "data.csv", header, rows)
        self.expected = oracle.class_rules(header, rows, confidence)
        # A file's line breaks would be normalized, and a frame's are not.
        frame = pa.table(list(map(list, zip(*rows, strict=True))), names=header)
        self.rules = rulevault.mine(frame, min_confidence=confidence, **options)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    chance = random.Random(3)
    rows = [[chance.choice(AWKWARD_VALUES) for _ in AWKWARD_HEADER] for _ in range(25)]
    rows += [[value, "?", "x", value] for value in AWKWARD_VALUES]
    case = Case(tmp_path_factory.mktemp("awkward"), AWKWARD_HEADER, rows, 0.5)
    with case.rules:
        yield case


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    """Stored as families, with missing cells and a constant column."""
    header, rows = oracle.random_table(random.Random(5), 60, [3, 4, 1, 5, 2, 6], 3, missing=0.1)
    case = Case(tmp_path_factory.mktemp("family"), header, rows, 0.6, algorithm="families")
    with case.rules:
        assert case.rules.stats["families"] < len(case.expected)
        yield case


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """A store whose CSV takes many buffers and many blocks."""
    folder = tmp_path_factory.mktemp("large")
    header, rows = oracle.random_table(random.Random(7), 400, [6] * 10)
    path = oracle.write_table(folder / "data.csv", header, rows)
    with rulevault.mine(path, store=folder / "store", algorithm="families") as rules:
        assert rules.count > 200_000
    return folder / "store"
