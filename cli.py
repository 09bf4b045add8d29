"""The entry point: `python cli.py VERB` in a clone, or `rulevault VERB` once installed."""

import argparse
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from rulevault import RuleVaultError, TooLargeError, __version__
from rulevault.commands.arguments import CommandParser, command_with_options
from rulevault.text import printable

VERBS = {
    "discover": "find the few true, distinct rules of a table or of baskets",
    "mine": "find every confident rule in a table or in baskets",
    "itemsets": "find the frequent, closed or maximal itemsets",
    "rules": "filter, sort, test and export a store's rules",
    "apply": "match rules against new rows, flag violations, or recommend products",
    "explain": "show one rule's counts, its shorter versions, and its rows",
    "report": "write a store's result as one HTML page",
    "train": "build a classifier from rules",
    "predict": "classify rows with a trained model",
    "info": "show what a store holds, and what mining it cost",
    "check": "verify every page of a store",
    "compile": "compile every kernel now, so that no later run waits for one",
}


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = CommandParser(prog="rulevault", description="Find every confident rule, however rare.")
    parser.add_argument("--version", action="version", version=f"rulevault {__version__}")
    verbs = parser.add_subparsers(metavar="VERB", required=True)
    for name, summary in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:
            command = import_module(f"rulevault.commands.{name}")
            command.add_arguments(verb)
            verb.set_defaults(run=command.run)
    return parser.parse_args(arguments or ["--help"])


def main(arguments: Sequence[str] | None = None) -> int:
    # No verb multiplies matrices, and starting BLAS's threads doubles NumPy's import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to tens of megabytes, which a small budget cannot spare.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    gc.set_threshold(500_000)  # a run makes few cycles, and importing makes many objects to scan
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a letter gets its code
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        values = vars(parse(arguments))
        values.pop("run")(values)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except TooLargeError as error:
        advice = (
            f" This fits:\n  {command_with_options(arguments, error.remedy)}"
            if error.remedy
            else ""
        )
        return fail(error.args[0] + advice, error.exit_status)
    except RuleVaultError as error:
        return fail(str(error), error.exit_status)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return fail(f"The disk is full ({error.strerror}); make room and run this again.", 1)
        return fail(str(error), 1)
    return 0


def fail(message: str, status: int) -> int:
    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return status


def command() -> NoReturn:
    """The whole life of a process."""
    status = main()
    gc.freeze()  # or Python would end by searching every module for garbage, several times
    sys.exit(status)


if __name__ == "__main__":
    command()
