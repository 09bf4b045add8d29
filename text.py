"""Text for people to read: users' values made safe to show, counts and averages."""


def printable(text: str) -> str:
    """Spell out control characters, so that a value cannot break a line or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    """As in "1 rule" and "1,024 rules"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def average_text(value: float) -> str:
    """Four significant digits, or from 1,000 on a whole number."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
