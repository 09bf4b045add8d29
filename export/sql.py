"""SQL: a view that reads the table `data` as the source was read, and a query for each rule."""

from ..model.notation import AND, joinable
from ..model.stored import StoredResult
from .lines import Document, Items, Line, Piece, RulePart
from .listing import Listing
from .plain import item_speller, named_pieces, number_columns
from .predicates import sql_cell, sql_number, sql_predicate, sql_text
from .quoting import sql_name, sql_string

_VIEW = "rulevault_rows"
_HEAD = f"""\
-- Each query counts one rule on the table `data`, and its comment holds the mined figures.
-- The view trims cells, reads numbers, and turns missing cells into NULL.
DROP VIEW IF EXISTS {_VIEW};
CREATE TEMPORARY VIEW {_VIEW} AS """


def queries(listing: Listing) -> Document:
    stored = listing.stored
    view, counting = _on_table(listing) if stored.schema.columns else _on_baskets(stored)
    yield f"{_HEAD}{view};\n\n"
    inside = item_speller(listing, lambda label: sql_string(joinable(label))[1:-1])
    names: list[Piece] = ["SELECT '", Items(RulePart.ANTECEDENT, inside, AND), "' AS antecedent, "]
    names += [Items(RulePart.CONSEQUENT, item_speller(listing, sql_string)), " AS consequent, "]
    figures = [*named_pieces(number_columns(listing), " {}=")]
    yield Line([*names, *counting, "; --", *figures, "\n"])


def _on_table(listing: Listing) -> tuple[str, list[Piece]]:
    """`data` needs only the class, the weight, and the columns that the rules use."""
    schema, weight = listing.stored.schema, listing.stored.reading.get("weight")
    used = set(map(schema.column_of, listing.stream.used_items().tolist()))
    if schema.has_class or not used:
        used.add(len(schema.columns) - 1)
    columns = (schema.columns[index] for index in sorted(used))
    cells = {column.name: sql_cell(column, schema.markers) for column in columns}
    each = "1"
    if weight:
        cells[weight], each = sql_number(weight, schema.markers), sql_name(weight)
    listed = ",\n".join(f"  {cell} AS {sql_name(name)}" for name, cell in cells.items())
    view = f"SELECT\n{listed}\nFROM data"
    if schema.has_class:
        has_class = f"{sql_name(schema.columns[-1].name)} IS NOT NULL"
        view = f"SELECT * FROM ({view}) AS cells WHERE {has_class}"
    predicates = {column.name: sql_predicate(column) for column in schema.columns}

    def test(item: int) -> str:
        condition = schema.condition(item)
        return predicates[condition.column or ""](condition)

    before, after = ("CAST(COALESCE(SUM(", "), 0) AS BIGINT)") if weight else ("COUNT(", ")")
    return view, [
        f"{before}CASE WHEN ",
        Items(RulePart.CONSEQUENT, test),
        f" THEN {each} END{after} AS count, {before}{each}{after} AS antecedent_count",
        f" FROM {_VIEW} WHERE ",
        Items(RulePart.ANTECEDENT, test, " AND "),
    ]


def _on_baskets(stored: StoredResult) -> tuple[str, list[Piece]]:
    """`data` is in long form: a row for each item of each basket."""
    schema, reading = stored.schema, stored.reading
    keys = reading.get("id_columns") or [reading.get("id_column") or "id"]
    basket = " || '\x1f' || ".join(sql_text(key, schema.markers) for key in keys)
    item = sql_text(reading.get("item_column") or "item", schema.markers)
    cells = f"SELECT\n  {basket} AS id,\n  {item} AS item\nFROM data"

    def having(item: int) -> str:
        return f"SELECT id FROM {_VIEW} WHERE item = {sql_string(schema.products[item])}"

    return f"SELECT DISTINCT * FROM ({cells}) AS cells WHERE id IS NOT NULL", [
        "COUNT(CASE WHEN id IN (",
        Items(RulePart.CONSEQUENT, having),
        ") THEN 1 END) AS count, COUNT(*) AS antecedent_count FROM (",
        Items(RulePart.ANTECEDENT, having, " INTERSECT "),
        ") AS matched",
    ]
