"""Turns option groups into command-line arguments.

A verb's module has `add_arguments(parser)` and `run(values)`. It imports NumPy, Arrow and Rich only
inside `run`.
"""

import argparse
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ..errors import UsageError
from ..options.base import Options, fields_of, flag


class CommandParser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`.")


def add_options(parser: argparse.ArgumentParser, *groups: type[Options]) -> None:
    """Add each group under its docstring. An option that is not typed arrives as None."""
    for group in groups:
        section = parser.add_argument_group(group.__doc__)
        for field in fields_of(group):
            text = field.metadata["help"].replace("%", "%%")
            section.add_argument(
                flag(field.name), default=None, help=text, **field.metadata["argparse"]
            )


def command_with_options(arguments: Sequence[str], options: Mapping[str, object]) -> str:
    """The command as it was typed, with these options in place of any that it had."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words, added = list(arguments[:end]), []
    for name, value in options.items():
        option = [flag(name)] if value is True else [flag(name), str(value)]
        words = [word for word in words if not word.startswith(f"{flag(name)}=")]
        while flag(name) in words:
            at = words.index(flag(name))
            del words[at : at + len(option)]
        added += option
    words += [*added, *arguments[end:]]
    program = [sys.executable, sys.argv[0]] if sys.argv[0].endswith(".py") else [sys.argv[0]]
    if shutil.which(os.path.basename(program[0])) == program[0]:
        program[0] = os.path.basename(program[0])
    return shlex.join([*program, *words])
