"""Getting data in and rules out. Library times are of a repeated call, without start-up."""

from typing import Any

import convert
from harness import Harness, Job, product
from inputs import Input, Inputs

from rulevault.export import FORMATS
from rulevault.options.base import flag

# So little mining that reading is most of the time, yet enough rules to notice a misreading.
_LIGHT = {"max_length": 1, "min_confidence": 0.1, "min_count": 2}
_TABLE_FILES = {
    ".tsv": convert.tsv,
    ".csv.gz": convert.gzip,
    ".parquet": convert.parquet,
    ".xlsx": convert.xlsx,
    ".arff": convert.arff,
}
_TABLE_OBJECTS = {
    "pandas": "import pandas; source = pandas.read_csv(path)",
    "polars": "import polars; source = polars.read_csv(path)",
    "Arrow": "import pyarrow.csv; source = pyarrow.csv.read_csv(path)",
    "DuckDB relation": "import duckdb; source = duckdb.read_csv(path)",
    "NumPy": "import numpy; source = numpy.loadtxt(path, int, delimiter=',', skiprows=1)",
}
_BASKET_OBJECTS = {"lists": "source = [line.split() for line in open(path)]"}
CONVERSIONS = {
    "to_arrow()": "len(rules.to_arrow())",
    "to_pandas()": "len(rules.to_pandas())",
    "to_batches()": "sum(map(len, rules.to_batches()))",
}


def loading(harness: Harness) -> None:
    """Loading a CSV file, against pyarrow streaming it as text and dictionary-encoding it"""
    rows = []
    tables = [harness.inputs.paper(10_000_000), harness.inputs.untuned("many-values", 10_000_000)]
    for job in harness.chosen(map(Job, tables)):
        call = f"load({str(job.input.path)!r})"
        ours, read = harness.call(call, "from load_only import load")
        arrow, streamed = harness.call(call, "from peers.arrow_load import load")
        harness.same(job.name, [read, streamed])
        rows.append({"Job": job.name, "RuleVault s": ours, "pyarrow s": arrow})
        harness.report.at_most(f"{job.name}: loading / pyarrow's time", ours / arrow, 1.5, "x")
    harness.report.table(rows)


def inputs(harness: Harness) -> None:
    """Every kind of input, mined to length 1"""
    for each in forms(harness.inputs):
        _read(harness, *each)


def forms(inputs: Inputs) -> list[tuple[Input, list[tuple[Input, dict]], dict[str, str]]]:
    """A plain file, its other forms with the options that read them, and its Python objects."""
    table, baskets = inputs.paper(), inputs.quest(10, 4)
    tables = [(table.converted(end, end, write), {}) for end, write in _TABLE_FILES.items()]
    long = {"layout": "long", "id_column": "basket", "item_column": "item"}
    lists = [
        (baskets.converted("long CSV", ".long.csv", convert.long), long),
        (baskets.converted("one-hot CSV", ".onehot.csv", convert.onehot), {"layout": "onehot"}),
    ]
    return [(table, tables, _TABLE_OBJECTS), (baskets, lists, _BASKET_OBJECTS)]


def light_job(file: Input, options: dict) -> Job:
    return Job(file, [f"{flag(name)}={value}" for name, value in (_LIGHT | options).items()])


def light_call(file: Input, options: dict, setup: str = "source = path") -> tuple[str, str]:
    """The arguments of `Harness.call`."""
    call = f"len(rulevault.mine(source, **{_LIGHT | options}))"
    return call, f"import rulevault; path = {str(file.path)!r}; {setup}"


def _read(
    harness: Harness, plain: Input, files: list[tuple[Input, dict]], objects: dict[str, str]
) -> None:
    def library(*source: Any) -> dict[str, object]:
        seconds, rules = harness.call(*light_call(*source))
        return {"Rules": rules, "Library s": seconds}

    rows, found = [], []
    for file, options in [(plain, {}), *files]:
        if harness.wants(file.name):
            [run] = harness.timed(light_job(file, options).command())
            rows.append({"Input": file.name, **library(file, options), "Command s": run.seconds})
            found.append(run.stats["rules"])
    for name in filter(harness.wants, objects):
        rows.append({"Input": name, **library(plain, {}, objects[name])})
    harness.report.table(rows)
    if rows:
        harness.same(f"The forms of {plain.name}", found + [row["Rules"] for row in rows])


def exports(harness: Harness) -> None:
    """Every kind of output, from a store of the paper's table"""
    endings = [*FORMATS, "html"]
    names = list(filter(harness.wants, [*(f"rules.{end}" for end in endings), *CONVERSIONS]))
    if not names:
        return
    rows = []
    with harness.store(Job(harness.inputs.paper_100k())) as store:
        setup = f"import rulevault; rules = rulevault.open({str(store)!r})"
        for name in names:
            if name in CONVERSIONS:
                seconds, _ = harness.call(CONVERSIONS[name], setup)
                rows.append({"Output": name, "Library s": seconds})
                continue
            verb, method = ("report", "report") if name.endswith("html") else ("rules", "write")
            [run] = harness.timed(product(verb, store, "-o", name))
            seconds, _ = harness.call(f"rules.{method}({name!r})", setup)
            figures = {"Library s": seconds, "Command s": run.seconds, "MB": run.written}
            rows.append({"Output": name, **figures})
    harness.report.table(rows)
