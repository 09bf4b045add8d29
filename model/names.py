"""Names as people type them: tidied, made distinct, and found again."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from ..errors import UsageError

_LISTED = 12


def tidy(text: str) -> str:
    """The one form of a cell or a name: composed accents, and no space around it."""
    return unicodedata.normalize("NFC", text.strip())


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def typo_key(text: str) -> str:
    """The form that values share if only a slip of typing parts them."""
    return folded(text).rstrip(".\0")


def numbered(count: int) -> list[str]:
    """The names of columns that have none."""
    return [f"column{position + 1}" for position in range(count)]


def distinct(names: Iterable[object]) -> list[str]:
    """A blank name becomes `columnN`, and a repeated one `name_2`."""
    given = [tidy(str(name)) for name in names]
    reserved, chosen = set(given), dict[str, None]()
    for own, default in zip(given, numbered(len(given)), strict=True):
        name, copy = own or default, 1
        while name in chosen or (name != own and name in reserved):
            copy += 1
            name = f"{own or default}_{copy}"
        chosen[name] = None
    return list(chosen)


def matches(wanted: str, names: Sequence[str]) -> list[int]:
    """Where `wanted` stands exactly, or failing that in another letter case or spacing."""
    forms: tuple[Callable[[str], str], ...] = (str, tidy, folded)
    for form in forms:
        key = form(wanted)
        if found := [index for index, name in enumerate(names) if form(name) == key]:
            return found
    return []


def find(wanted: str, names: Sequence[str], what: str = "column") -> int:
    found = matches(wanted, names)
    if len(found) == 1:
        return found[0]
    if found:
        choices = listing([names[index] for index in found])
        raise UsageError(f"The {what} {wanted!r} could be any of {choices}; type one exactly.")
    import difflib

    by_fold = {folded(name): name for name in names}
    if "," in wanted and matches(re.split("[,=]", wanted)[0], names):
        hint = "separate several with spaces, not commas."
    elif near := difflib.get_close_matches(folded(wanted), by_fold, cutoff=0.7):
        hint = "did you mean " + " or ".join(repr(by_fold[name]) for name in near) + "?"
    else:
        hint = f"choose from {listing(names)}."
    raise UsageError(f"There is no {what} {wanted!r}; {hint}")


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(repr(name[:60]) for name in names[:_LISTED]) + more
