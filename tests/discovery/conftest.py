import re
import sys
from pathlib import Path

import pandas as pd
import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def meets(frame, text):
    """The rows that meet a printed condition, read with no code of the product's."""
    subject, sign, rest = re.fullmatch(r"(.+?)( is | in |!=|>=|<|=)(.*)", text).groups()
    if call := re.fullmatch(r"(weekday|hour|month)\((.*)\)", subject):
        cells = getattr(frame[call[2]].dt, call[1].replace("weekday", "day_of_week"))
        cells = cells.map(dict(enumerate(DAYS))) if call[1] == "weekday" else cells
    else:
        cells = frame[subject]
    read = {"M": pd.Timestamp, "f": float, "i": int}.get(cells.dtype.kind, str)
    if sign == " is ":
        return cells.isna()
    if sign == " in ":
        return cells.isin([read(each) for each in rest[1:-1].split(", ")])
    if rest.startswith("["):
        low, high = map(read, rest[1:-1].split(", "))
        return (cells >= low) & (cells < high)
    compare = {"!=": cells.ne, ">=": cells.ge, "<": cells.lt, "=": cells.eq}[sign]
    return compare(read(rest)) & cells.notna()


@pytest.fixture
def rows_of():
    def rows(frame, conditions):
        return pd.concat([meets(frame, text) for text in conditions], axis=1).all(axis=1).to_numpy()

    return rows
