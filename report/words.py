"""Conditions in plain words."""

from datetime import datetime

from ..model.conditions import Condition, cut_text


def in_words(condition: Condition) -> tuple[str, str]:
    """The subject with its verb, and then the value. A product is a value with no subject."""
    values, low, high = condition.values, condition.low, condition.high
    if condition.column is None:
        return "", values[0]
    name = f"the {condition.part} of {condition.column}" if condition.part else condition.column
    subject, is_date = f"{name} is ", isinstance(high if low is None else low, datetime)
    if condition.missing:
        return subject, "missing"
    if values:
        listed = f"{', '.join(values[:-1])} or {values[-1]}" if values[1:] else values[0]
        return subject, "not " * condition.negated + listed
    if low is None and high is None:
        return subject, "present"
    under = "" if high is None else f"{'before' if is_date else 'under'} {cut_text(high)}"
    if low is None:
        return subject, under
    if under:
        return subject, f"from {cut_text(low)} to {under}"
    return subject, f"{cut_text(low)} or {'later' if is_date else 'more'}"
