"""Users' text as SQL and XML, in which it stays text."""

import re

from ..errors import UsageError

PMML_NAMESPACE = "http://www.dmg.org/PMML-4_4"

_XML_MARKUP = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
    | {chr(code): f"&#{code};" for code in (9, 10, 13, *range(0x7F, 0xA0), 0x2028, 0x2029)}
)
# The second branch is text that only looks like an escape, so that no two texts become one.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-F]{4})")


def xml_attribute(text: str) -> str:
    """A quoted value. A character that XML cannot hold becomes `_x001B_`, as in Office Open XML."""
    text = _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    return f'"{text.translate(_XML_MARKUP)}"'


def sql_string(text: str) -> str:
    return _sql_quoted(text, "'")


def sql_name(text: str) -> str:
    return _sql_quoted(text, '"')


def _sql_quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise UsageError(f"SQL cannot hold the NUL character in {text!r}; use another format.")
    return quote + text.replace(quote, quote * 2) + quote
