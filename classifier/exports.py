"""A model as a file: our own JSON, or PMML and SQL that decide as `Predictor` does."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..export import check_outputs
from ..files import whole_file

if TYPE_CHECKING:
    from .model import Model

FORMATS = ("json", "pmml", "sql")


def format_of(path: str | os.PathLike[str]) -> str:
    """The format that the name's ending asks for. Raises UsageError."""
    form = Path(path).suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise UsageError(
            f"{os.fspath(path)} names no model format; end the name in .json, .pmml or .sql."
        )
    return form


def write_model(model: "Model", path: str | os.PathLike[str]) -> None:
    from .modelfile import to_json
    from .pmml import to_pmml
    from .sql import to_sql

    check_outputs(path)
    text = {"json": to_json, "pmml": to_pmml, "sql": to_sql}[format_of(path)](model)
    with whole_file(path) as file:
        file.write(text.encode())
