"""`rules`: query a store, and print the rules or write them."""

import argparse
from typing import TYPE_CHECKING, Any

from .. import export
from ..errors import UsageError
from ..options.base import flag
from ..options.engine import Resources
from ..options.input import Format
from ..options.query import DEFAULT_COVER, MEASURES, Output, Query
from .arguments import add_options
from .console import console, note, progress_bar
from .tables import best_heading, print_rules

if TYPE_CHECKING:
    from ..model.rule import Rule
    from ..result import Rules

_SHOWN = 20
_MOST_SHOWN = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STORE [options]"
    parser.epilog = "The input format options say how to read the --holdout file."
    parser.add_argument("store", metavar="STORE", help="a folder that a search's --store wrote")
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help=f"write the rules to a file ({', '.join(export.FORMATS)}), or - for standard output",
    )
    add_options(parser, Query, Output, Format, Resources)


def run(values: dict[str, Any]) -> None:
    target, output, query = values.pop("output"), Output.take(values), Query.take(values)
    reading = Format.take(values).given()
    if reading and query.holdout is None:
        raise UsageError(f"{flag(next(iter(reading)))} says how to read --holdout FILE; add that.")
    if target:
        export.check_outputs(target, inputs=[query.holdout], store=values["store"])
        export.check_target(target, compact=output.compact)
    elif output.compact:
        raise UsageError("--compact shapes a file; add -o FILE, or -o - for standard output.")

    from ..api import open as open_store

    with open_store(**values) as whole:
        whole.stored.require_rules()
        with progress_bar() as progress:
            rules = whole.filter(progress=progress, **vars(query), **reading)
            if target:
                rules.write(target, progress=progress, **vars(output))
            elif (query.top or 0) > _MOST_SHOWN and rules.count > _MOST_SHOWN:
                raise UsageError(
                    f"That is over {_MOST_SHOWN:,} rules to show; add -o FILE or -o -."
                )
            else:
                shown = list(rules) if query.cover else rules.top(query.top or _SHOWN)
        if not target:
            _print(whole, rules, shown, query, output)
        elif target != "-":
            shape = ", as families," if output.compact else ""
            note(f"Wrote {_rules_text(rules.count)}{shape} to {target}.")
        if target and not rules:
            note(_nothing(whole, query))


def _print(
    whole: "Rules", rules: "Rules", shown: list["Rule"], query: Query, output: Output
) -> None:
    out = console()
    if not shown:
        out.print(_nothing(whole, query))
        return
    if query.cover:
        out.print(f"A greedy cover, of at most {_rules_text(query.top or DEFAULT_COVER)} a class:")
    else:
        # With --top the other rules are never counted, which is what makes it quick.
        if not query.top:
            matching = "" if rules.count == whole.count else f" of the store's {whole.count:,}"
            out.print(f"{_rules_text(rules.count)}{matching}.")
        first = f"The first {_rules_text(len(shown))} by {query.sort}:"
        if query.broken and not query.sort:
            first = "Their confidence fell by more than chance. The worst first:"
        out.print(
            first
            if query.sort or query.broken
            else best_heading(len(shown), bool(whole.stored.findings))
        )
    # The measures that the user sorted or filtered by are shown beside the usual ones.
    bounds = (f"min_{name}" for name in MEASURES)
    used = [name[4:] for name in bounds if getattr(query, name, None) is not None]
    used += ["lift"] * (query.max_lift is not None)
    used += ["fisher"] if query.significant or query.max_fisher else []
    used += [query.sort] if query.sort in MEASURES else []
    print_rules(out, shown, [*used, *output.measures])
    if not (query.top or query.cover) and rules.count > len(shown):
        rest = "--top N shows more" if len(shown) == _SHOWN else "The rest add few rows to these"
        out.print(f"{rest}; -o FILE writes them all.")


def _nothing(whole: "Rules", query: Query) -> str:
    if not whole and whole.stored.findings:
        return "The store has no findings."
    if not whole:
        return "The store has no rules; mine again with a lower --min-confidence."
    if query.broken:
        return "No rule's confidence fell by more than chance, given how many were tested."
    if query.significant:
        return (
            f"None of the store's {_rules_text(whole.count)} passes and is significant at "
            f"{query.significant:g}, given all the rules that were searched."
        )
    return f"None of the store's {_rules_text(whole.count)} passes; loosen a filter."


def _rules_text(count: int) -> str:
    return "1 rule" if count == 1 else f"{count:,} rules"
