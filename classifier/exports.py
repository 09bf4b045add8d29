"""A model as a file: our own JSON, or PMML and SQL that decide as `Predictor` does."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..export import check_folder
from ..files import whole_file

if TYPE_CHECKING:
    from .model import Model

FORMATS = ("json", "pmml", "sql")


def check_target(path: str | os.PathLike[str]) -> str:
    """Return the format that `path` names. Raises UsageError if it cannot be written."""
    form = Path(path).suffix.lower().removeprefix(".")
    if form not in FORMATS:
        raise UsageError(
            f"{os.fspath(path)} names no model format; end the name in .json, .pmml or .sql."
        )
    check_folder(path)
    return form


def write_model(model: "Model", path: str | os.PathLike[str]) -> None:
    from .modelfile import to_json
    from .pmml import to_pmml
    from .sql import to_sql

    path = os.path.expanduser(path)
    text = {"json": to_json, "pmml": to_pmml, "sql": to_sql}[check_target(path)](model)
    with whole_file(path) as file:
        file.write(text.encode())
