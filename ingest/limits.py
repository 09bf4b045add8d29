"""What is refused. docs/input.md states each limit."""

from ..errors import UsageError
from ..model.layout import MAX_ROWS
from ..options.base import size_text

MAX_COLUMNS = 100_000
MAX_VALUES = 10_000_000
MAX_ROW_BYTES = 16 << 20

_VALUE_BYTES = 300  # a value's string, label and counts, besides the copies of its text
_FREE_BYTES = 24 << 20  # of the dictionary, which the process's own allowance covers


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise UsageError(
            f"The input has {count:,} columns, and the limit is {MAX_COLUMNS:,}; "
            "list each row's items instead, and give --layout baskets."
        )


def check_rows(total: int) -> None:
    if total > MAX_ROWS:
        raise UsageError(
            f"The input stands for more than {MAX_ROWS:,} rows, which is the limit; "
            "mine a sample, or scale the weights down."
        )


def check_dictionary(values: int, text_bytes: int, memory: int, remedy: str) -> None:
    if values > MAX_VALUES:
        raise UsageError(f"The input has more than {MAX_VALUES:,} distinct values; {remedy}.")
    if values * _VALUE_BYTES + 3 * text_bytes > memory + _FREE_BYTES:
        raise UsageError(
            f"The input has {values:,} or more distinct values, which do not fit in "
            f"{size_text(memory)}; raise --memory, or {remedy}."
        )
