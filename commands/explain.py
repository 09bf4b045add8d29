"""`explain`: one rule's counts and measures, its shorter versions, and its rows."""

import argparse
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..export.guard import is_store_folder
from ..options.engine import Resources
from ..options.input import Input
from ..options.query import MEASURES
from ..text import printable
from .arguments import add_options
from .console import Console, console
from .tables import counts_text, number_text, print_table

if TYPE_CHECKING:
    from ..model.stored import StoredResult
    from ..query.explain import Explanation

_ROWS_AT_A_TIME = 1 << 14


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STORE|FILE RULE [options]"
    parser.add_argument("store", metavar="STORE|FILE", help="a folder that --store wrote, or data")
    parser.add_argument("rule", metavar="RULE", help="any rule, such as 'a=x & b<5 -> class=1'")
    parser.add_argument(
        "--rows",
        metavar="N|all",
        default="10",
        help="how many matching rows and violating rows to list (default 10 of each)",
    )
    add_options(parser, Input, Resources)


def run(values: dict[str, Any]) -> None:
    text, rows = values.pop("rule"), values.pop("rows")
    if not (rows.isdecimal() or rows == "all"):
        raise UsageError(f"--rows must be a whole number or all, not {rows!r}.")

    source, options = values.pop("store"), Input.take(values)
    is_store = is_store_folder(source)

    from ..api import open as open_store
    from ..jobs.explain import rows_for
    from ..query.explain import explain

    with ExitStack() as stack:
        if is_store:
            stored = stack.enter_context(open_store(source, **values)).stored
        else:
            stored = stack.enter_context(rows_for(text, source, options, Resources(**values)))
        found, out = explain(stored, text, None if rows == "all" else int(rows)), console()
        rule = found.rule
        out.print(rule.text, bold=True)
        out.print(
            f"Holds in {rule.count:,} of the {rule.antecedent_count:,} rows that have the "
            f"antecedent. The consequent is in {rule.consequent_count:,} of all {rule.rows:,}."
        )
        if is_store:
            out.print("It is in this result." if found.in_result else "It is not in this result.")
        if rule.antecedent_count:
            _print_measures(out, found)
        _print_shorter(out, found)
        _print_rows(out, stored, "match", found.matching, rule.count)
        violations = rule.antecedent_count - rule.count
        _print_rows(out, stored, "violate", found.violating, violations)


def _print_measures(out: Console, found: "Explanation") -> None:
    table = [[name, number_text(name, getattr(found.rule, name))] for name in MEASURES]
    if found.improvement is not None:
        table.append(["improvement", _points(found.improvement)])
    out.print("")
    print_table(out, ["measure", "value"], table)


def _print_shorter(out: Console, found: "Explanation") -> None:
    from ..model.notation import spell

    table = [
        [
            spell(rule.antecedent),
            counts_text(rule.count, rule.antecedent_count),
            number_text("confidence", rule.confidence),
            _points(gain),
            number_text("fisher", p_value),
        ]
        for rule, gain, p_value in found.shorter
    ]
    versions = 2**found.rule.length - 1
    which = "its" if len(table) == versions else f"{len(table)} of its {versions:,}"
    out.print(f"\nWhat the rule gains over {which} shorter versions:")
    print_table(out, ["antecedent", "rows", "confidence", "gain", "p-value"], table)


def _print_rows(
    out: Console, stored: "StoredResult", verb: str, numbers: list[int], total: int
) -> None:
    from ..query.explain import rows_numbered

    out.print(f"\nRows that {verb} it: {f'{total:,}' if total else 'none'}")
    left = total
    for start in range(0, len(numbers), _ROWS_AT_A_TIME):
        lines = []
        for row in rows_numbered(stored, numbers[start : start + _ROWS_AT_A_TIME]).values():
            copies = f" (weight {row.weight:,})" if row.weight > 1 else ""
            lines.append(f"  row {row.number}{copies}: {printable(', '.join(row.items))}")
            left -= row.weight
        out.print("\n".join(lines))
    if left:
        out.print(f"  and {left:,} more; --rows all lists them")


def _points(gain: float) -> str:
    return "-" if gain != gain else f"{100 * gain:+.3g} pt"
