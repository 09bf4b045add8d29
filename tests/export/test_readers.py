"""SWI-Prolog, R's arules, SQLite and DuckDB get the same rules back."""

import csv
import dataclasses
import json
import random
import re
import shutil
import sqlite3
import subprocess
from datetime import date, datetime
from xml.etree import ElementTree

import duckdb
import oracle
import pytest

import rulevault
from rulevault.model.column import DATES, FLOATS, INTEGERS, Column
from rulevault.model.conditions import parse_condition
from rulevault.model.schema import Schema


def output_of(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def prolog(goal, folder):
    """The lines of JSON that the goal prints after loading rules.pl with no warning."""
    if not shutil.which("swipl"):
        pytest.skip("SWI-Prolog is not installed; see .ci/readers")
    (folder / "check.pl").write_text(
        "label(C=V, Codes) :- !, atomic_list_concat([C, V], =, A), atom_codes(A, Codes).\n"
        "label(A, Codes) :- atom_codes(A, Codes).\n"
        f"main :- consult('rules.pl'), {goal}.\n"
    )
    lines = output_of("swipl", "-q", "-g", "main", "-t", "halt", "check.pl", folder=folder)
    return [json.loads(line) for line in lines.splitlines()]


def text(codes):
    return "".join(map(chr, codes))


def test_prolog_loads_every_rule(awkward, tmp_path):
    awkward.rules.write(tmp_path / "rules.pl", measures="all")
    goal = """forall(rule(A, C, K, N, _, F, _, More), (
        maplist(label, [C|A], Labels), memberchk(conviction = V, More), float(V), F =:= K / N,
        write([Labels, K, N]), nl))"""
    rows = prolog(goal, tmp_path)
    found = {(frozenset(map(text, items[1:])), text(items[0])): (k, n) for items, k, n in rows}
    assert len(rows) == len(found)
    assert found == awkward.expected


def test_prolog_applies_the_rules(family, tmp_path):
    family.rules.write(tmp_path / "rules.pl")
    goal = "forall(predicts([c0=v1, c1=v2, c2=v0], C, F), (label(C, L), write([L, F]), nl))"
    expected = [
        (consequent, count / matched)
        for (antecedent, consequent), (count, matched) in family.expected.items()
        if antecedent <= {"c0=v1", "c1=v2", "c2=v0"}
    ]
    assert expected
    assert sorted((text(c), f) for c, f in prolog(goal, tmp_path)) == sorted(expected)


def test_prolog_families_itemsets_and_nothing(family, tmp_path):
    family.rules.write(tmp_path / "rules.pl", compact=True)
    goal = "aggregate_all(sum(2^P), (rule(_,_,_,_,_,_,_,[optional=O]), length(O, P)), S), write(S)"
    assert prolog(goal, tmp_path) == [len(family.expected)]
    family.rules.filter(min_count=1000).write(tmp_path / "rules.pl")
    assert prolog(goal, tmp_path) == [0]
    rulevault.mine([["It's", "b"], ["b"]], min_count=1, itemsets=tmp_path / "rules.pl").close()
    assert prolog("itemset([b], K, _), itemset([_, _], _, S), write([K, S])", tmp_path) == [
        [2, 0.5]
    ]


def from_xml(value):
    return re.sub("_x([0-9A-F]{4})_", lambda match: chr(int(match[1], 16)), value)


def test_arules_reads_the_pmml(awkward, tmp_path):
    probe = ["Rscript", "-e", 'quit(status = !all(c("arules", "XML") %in% dir(.libPaths())))']
    if not shutil.which("Rscript") or subprocess.run(probe, check=False).returncode:
        pytest.skip("R's arules and XML packages are not installed; see .ci/readers")
    awkward.rules.write(tmp_path / "rules.pmml")
    (tmp_path / "read.R").write_text("""
        rules <- suppressMessages(arules::read.PMML("rules.pmml"))
        hex <- function(item) paste(charToRaw(item), collapse = "")
        cell <- function(items) paste(sapply(items, hex), collapse = " ")
        side <- function(matrix) sapply(as(matrix, "list"), cell)
        sides <- cbind(side(arules::lhs(rules)), side(arules::rhs(rules)))
        write.csv(cbind(sides, arules::quality(rules)), row.names = FALSE)
    """)
    _, *rows = csv.reader(output_of("Rscript", "read.R", folder=tmp_path).splitlines())
    assert len(rows) == len(awkward.expected)

    def items(cell):
        return [from_xml(bytes.fromhex(item).decode()) for item in cell.split()]

    found = {}
    for antecedent, consequent, support, confidence, _ in rows:
        count = float(support) * len(awkward.rows)
        key = frozenset(items(antecedent)), *items(consequent)
        found[key] = round(count), round(count / float(confidence))
    assert found == awkward.expected


def test_pmml_has_the_standard_order_and_true_counts(family, tmp_path):
    family.rules.write(tmp_path / "rules.pmml")
    root = ElementTree.parse(tmp_path / "rules.pmml").getroot()
    assert root.tag == "{http://www.dmg.org/PMML-4_4}PMML"
    model = root.find("{*}AssociationModel")
    kinds = {"Item": "Items", "Itemset": "Itemsets", "AssociationRule": "Rules"}
    assert [child.tag.split("}")[1] for child in model] == ["MiningSchema"] + [
        kind for kind, name in kinds.items() for _ in range(int(model.get(f"numberOf{name}")))
    ]
    labels = {item.get("id"): item.get("value") for item in model.findall("{*}Item")}
    sets = {
        each.get("id"): frozenset(labels[member.get("itemRef")] for member in each)
        for each in model.findall("{*}Itemset")
    }
    assert family.expected == {
        (sets[rule.get("antecedent")], *sets[rule.get("consequent")]): tuple(
            int(extension.get("value")) for extension in rule
        )
        for rule in model.findall("{*}AssociationRule")
    }


def load_text(connection, header, rows, kind):
    columns = ", ".join('"' + name.replace('"', '""') + f'" {kind}' for name in header)
    connection.execute(f"CREATE TABLE data ({columns})")
    connection.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(header))})", rows)
    return connection


def sniffed(path):
    connection = duckdb.connect()
    connection.execute("CREATE TABLE data AS FROM read_csv(?, header = true)", [str(path)])
    return connection


DATABASES = {
    "SQLite, text": lambda path, *table: load_text(sqlite3.connect(":memory:"), *table, "TEXT"),
    "SQLite, typed": lambda path, *table: load_text(sqlite3.connect(":memory:"), *table, "NUMERIC"),
    "DuckDB, text": lambda path, *table: load_text(duckdb.connect(), *table, "TEXT"),
    "DuckDB, typed": lambda path, *table: sniffed(path),
}


def check_queries(rules, connection, folder):
    rules.write(folder / "rules.sql")
    results, statement = [], ""
    for line in (folder / "rules.sql").read_bytes().decode().split("\n"):
        statement += line + "\n"
        if sqlite3.complete_statement(statement):
            rows = connection.execute(statement).fetchall()
            results += rows if statement.lstrip().startswith("SELECT") else []
            statement = ""
    connection.close()
    assert results
    assert results == [
        (
            " & ".join(re.sub(r" (\\*&) ", r" \\\1 ", item) for item in rule.antecedent),
            rule.consequent,
            rule.count,
            rule.antecedent_count,
        )
        for rule in rules
    ]


@pytest.mark.parametrize("database", ["SQLite, text", "DuckDB, text"])
def test_sql_with_awkward_names(awkward, database, tmp_path):
    connection = DATABASES[database](awkward.path, awkward.header, awkward.rows)
    check_queries(awkward.rules, connection, tmp_path)


@pytest.mark.parametrize("database", DATABASES)
@pytest.mark.parametrize(
    "options",
    [{}, {"weight": "n", "missing": "-1"}, {"any_consequent": True}],
    ids=["class", "weights", "any"],
)
def test_sql_on_a_raw_table(database, options, tmp_path):
    chance = random.Random(9)
    header = ["age", "ratio", "price", "size", "member", "town", "n", "y"]
    rows = [
        [
            chance.choice(["?", "NA", "inf", "9", "30", "44.5", "45", "100", "-1"]),
            repr(chance.randint(1, 9) / 7),
            chance.choice(["$1,200.50", "999", "1 000", ""]),
            chance.choice(["1.0", "2.50", "10"]),
            chance.choice(["Yes", "No"]),
            chance.choice([" Oslo", "Oslo ", "Rome", "?", "NA"]),
            str(chance.randint(0, 3)),
            chance.choice(["a", "b", "a", "b", "?"]),
        ]
        for _ in range(80)
    ]
    path = oracle.write_table(tmp_path / "data.csv", header, rows)
    cuts = {"age": [30, 45], "ratio": [2 / 7, 5 / 7], "price": [1000]}
    with rulevault.mine(path, discretize=cuts, min_confidence=0, max_length=2, **options) as rules:
        view = rules.filter(max_length=1) if "SQLite" not in database else rules
        view = view.filter(consequent=["y=a", "member=No"]) if "any_consequent" in options else view
        check_queries(view, DATABASES[database](path, header, rows), tmp_path)


@pytest.mark.parametrize("database", ["SQLite, text", "DuckDB, text"])
def test_sql_with_decimal_commas_and_two_spellings_of_a_number(database, tmp_path):
    header = ["cut", "kept", "y"]
    rows = [["1.200,5", "1,0", "a"], ["1,5", "1", "b"], ["1.100", "1,5", "a"], ["20", "1", "b"]]
    path = oracle.write_table(tmp_path / "data.csv", header, rows)
    with rulevault.mine(path, discretize={"cut": [2, 1150]}, decimal="comma") as rules:
        check_queries(rules, DATABASES[database](path, header, rows), tmp_path)


@pytest.mark.parametrize("database", DATABASES)
def test_sql_on_long_baskets(database, tmp_path):
    chance = random.Random(10)
    products = ["tea", "it's", "jam & co", "oat", "?"]
    header = ["order no", "what"]
    rows = [[chance.choice([*"123456789", ""]), chance.choice(products)] for _ in range(30)]
    path = oracle.write_table(tmp_path / "data.csv", header, rows)
    options = {"id_column": "order no", "item_column": "what", "min_count": 1}
    with rulevault.mine(path, layout="long", min_confidence=0.3, **options) as rules:
        check_queries(rules, DATABASES[database](path, header, rows), tmp_path)


def test_sql_refuses_a_nul(tmp_path):
    with rulevault.mine([["a\0b", "c"]] * 2) as rules, pytest.raises(ValueError, match="NUL"):
        rules.write(tmp_path / "rules.sql")


# Results whose items are conditions on raw columns.

BIG = 2**60
COLUMNS = (
    Column("color", ("blue", "it's", "red")),
    Column("size", (), numeric=True, dtype=FLOATS),
    Column("id", (), numeric=True, dtype=INTEGERS),
    Column("sold", (), dtype=DATES),
)
CELLS = (
    COLUMNS[0].values,
    (-1.5, 1e-07, 30.0, 44.5, 45.0),
    (BIG - 1, BIG, BIG + 1, BIG + 2),
    (datetime(2024, 2, 29, 23, 30), datetime(2024, 3, 1), datetime(2024, 3, 1, 8, 0, 0, 500)),
)
TESTS = {
    "color=red": lambda x: x == "red",
    "color!=red": lambda x: x != "red",
    "color in {blue, it's}": lambda x: x in ("blue", "it's"),
    "color not in {blue, it's}": lambda x: x == "red",
    "color is missing": None,
    "size is missing": None,
    "size is present": lambda x: True,
    "size<1e-07": lambda x: x < 1e-07,
    "size=[30, 45)": lambda x: 30 <= x < 45,
    "size in {30, -1.5}": lambda x: x in (30, -1.5),
    f"id>={BIG + 1}": lambda x: x > BIG,
    f"id<{BIG}": lambda x: x < BIG,
    f"id!={BIG + 1}": lambda x: x != BIG + 1,
    "sold<2024-03-01": lambda x: x.month < 3,
    "sold>2024-03-01 08:00": lambda x: x > datetime(2024, 3, 1, 8),
    "sold=2024-03-01": lambda x: x.date() == date(2024, 3, 1),
    "sold!=2024-03-01 00:00": lambda x: x != datetime(2024, 3, 1),
    "sold is missing": None,
    "weekday(sold) in {Thu, Sun}": lambda x: x.weekday() in (3, 6),
    "hour(sold)>=22": lambda x: x.hour >= 22,
    "month(sold)=3": lambda x: x.month == 3,
}
HEADER = [column.name for column in COLUMNS]
CONDITIONS = tuple(parse_condition(COLUMNS, text) for text in TESTS)
_chance = random.Random(2)
ROWS = [[_chance.choice([None, *cells]) for cells in CELLS] for _ in range(40)]


def meets(row, item):
    cell, test = row[HEADER.index(CONDITIONS[item].column)], list(TESTS.values())[item]
    return cell is None if test is None else cell is not None and test(cell)


@pytest.fixture(scope="module")
def result():
    """A rule from each condition to each other one, and those pairs in their order."""
    names = [f"{item:02}" for item in range(len(TESTS))]
    with rulevault.mine([names], min_count=1, max_length=1) as mined:
        schema = Schema(COLUMNS, conditions=CONDITIONS)
        rules = rulevault.Rules(dataclasses.replace(mined.stored, schema=schema), lambda: None)
        yield rules, [(int(rule.antecedent[0]), int(rule.consequent)) for rule in mined]


def query_results(rules, database, header, rows, folder):
    connection = DATABASES[database](
        oracle.write_table(folder / "t.csv", header, rows), header, rows
    )
    rules.write(folder / "rules.sql")
    setup, queries = (folder / "rules.sql").read_text().split("\n\n")
    connection.execute(setup.split(";", 1)[1])
    found = [connection.execute(query).fetchone()[2:] for query in queries.splitlines()]
    connection.close()
    return found


@pytest.mark.parametrize("database", DATABASES)
def test_sql_of_every_kind_of_condition(result, database, tmp_path):
    rules, pairs = result
    rows = [["" if cell is None else str(cell) for cell in row] for row in ROWS]
    assert query_results(rules, database, HEADER, rows, tmp_path) == [
        (sum(meets(row, a) and meets(row, b) for row in ROWS), sum(meets(row, a) for row in ROWS))
        for a, b in pairs
    ]


@pytest.mark.parametrize("database", DATABASES)
def test_wide_cuts_stay_exact(database, tmp_path):
    rows = [[str(BIG + n), "ab"[n > 22]] for n in range(50)] * 2
    with rulevault.mine(oracle.write_table(tmp_path / "t.csv", ["at", "y"], rows)) as rules:
        found = query_results(rules, database, ["at", "y"], rows, tmp_path)
        assert sorted(found) == [(46, 46), (54, 54)]
        for path in tmp_path / "rules.pl", tmp_path / "rules.pmml":
            rules.write(path)
            assert f"[{BIG + 23}, inf)" in path.read_text()


def test_prolog_of_every_kind_of_condition(result, tmp_path):
    def term(cell):
        if isinstance(cell, datetime):
            return f"date{(*cell.timetuple()[:6], cell.microsecond)}"
        return "'" + cell.replace("'", "''") + "'" if isinstance(cell, str) else f"{cell:.9f}"

    def fact(row):
        cells = zip(HEADER, row, strict=True)
        pairs = (f"{k} = {x if k == 'id' else term(x)}" for k, x in cells if x is not None)
        return f"[{', '.join(pairs)}]"

    rules, pairs = result
    rules.write(tmp_path / "rules.pl")
    goal = f"""forall(member(R, [{", ".join(map(fact, ROWS))}]), (
        findall(N, (rule([A], _, _, _, _, _, _, _), (holds(A, R) -> N = 1 ; N = 0)), Ns),
        aggregate_all(count, predicts(R, _, _), K), write([K|Ns]), nl))"""
    met = [[int(meets(row, a)) for a, _ in pairs] for row in ROWS]
    assert prolog(goal, tmp_path) == [[sum(flags), *flags] for flags in met]


def test_sql_tells_baskets_apart_by_all_of_their_keys(tmp_path):
    lines = [(1, "mon", "tea"), (1, "mon", "jam"), (1, "tue", "tea"), (2, "tue", "jam")]
    path = oracle.write_table(
        tmp_path / "t.csv", ["who", "day", "item"], [[*map(str, each)] for each in lines]
    )
    options = {"id_column": ["who", "day"], "item_column": "item", "min_count": 1}
    rulevault.mine(path, min_confidence=0.5, **options).write(tmp_path / "r.sql")
    database, script = sqlite3.connect(":memory:"), (tmp_path / "r.sql").read_text()
    database.execute("CREATE TABLE data (who, day, item)")
    database.executemany("INSERT INTO data VALUES (?, ?, ?)", lines)
    database.executescript(script)
    queries = [line for line in script.splitlines() if line.startswith("SELECT '")]
    assert [database.execute(query).fetchone()[2:] for query in queries] == [(1, 2), (1, 2)]
